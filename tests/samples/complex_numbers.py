"""The ops that make complex tensors and take them apart. These rows are real at both ends; see test_complex.py."""

import functools

import numpy as np
from helpers.data import FLOATS, nonzero, positive

from samples.pointwise import unary
from samples.spec import Call, Fixed, Op, T, boolean, floating
from samples.views import X, view

RADII = Fixed(3, 5, values=positive)
PAIRS = [Call(T(3, 5), T(3, 5)), Call(T(4, 1), T(3))]
through_complex = functools.partial(Op, dtypes=FLOATS, takes_16_bits=False, rounds_once=False, chains_ops=True)


def conj(x):
    return x.conj() if x.dtype.kind == "c" else x


def pairs(real, imag):
    return np.stack(np.broadcast_arrays(real, imag), -1)


OPS = [
    through_complex("complex", pairs, PAIRS, via=lambda lib, x, y: lib.view_as_real(lib.complex(x, y))),
    through_complex("polar", lambda r, t: pairs(r * np.cos(t), r * np.sin(t)), [Call(RADII, T(3, 5))], eps=3,
                    via=lambda lib, r, t: lib.view_as_real(lib.polar(r, t))),
    through_complex("imag", lambda x: x[..., 1], [Call(T(3, 4, 2))],
                    via=lambda lib, x: lib.imag(lib.view_as_complex(x.clone(memory_format=lib.contiguous_format))) * 1),
    view("ctensor.real", np.real, [Call(X)]),
    *(view(name, conj, [Call(X)]) for name in ("conj", "conj_physical")),
    *(view(name, np.copy, [Call(X)]) for name in ("resolve_conj", "resolve_neg")),
    view("adjoint", lambda x: conj(x).swapaxes(-1, -2), [Call(X)]),
    Op("sgn", lambda x: x if x.dtype == bool else np.sign(x), unary()),
    Op("angle", lambda x: np.where(x != x, x, np.where(x < 0, np.pi, 0)), [Call(T(3, 5, values=nonzero))],
       result=floating),
    Op("isreal", np.isreal, [Call(X)], result=boolean, differentiable=False),
]  # fmt: skip
