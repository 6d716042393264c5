"""Ops that are short forms of others, and the remaining arithmetic."""

import numpy as np
from helpers.data import INTEGERS, NUMBERS, nonzero

from samples.indexing import mask
from samples.pointwise import unary
from samples.spec import Call, Fixed, Op, T
from samples.views import WHOLE, X, view

DIVISIONS = [Call(T(3, 5), Fixed(5, values=nonzero)), Call(X, 3)]
SHIFTS = [Call(T(3, 5), Fixed(5, values=lambda rng, shape, dtype: rng.integers(0, 3, shape).astype(dtype))), Call(X, 2)]


def like(name, reference, shape, *calls):
    """The row of a view that takes its shape from a second tensor."""
    return view(name, lambda x, other: reference(x, other.shape), [Call(T(*shape), other) for other in calls])


OPS = [
    view("t", np.transpose, [Call(T(3, 4)), Call(T(3)), Call(T())]),
    view("ravel", np.ravel, WHOLE),
    like("Tensor.view_as", np.reshape, (6,), mask(2, 3)),
    like("Tensor.reshape_as", np.reshape, (3, 4), mask(2, 6)),
    like("Tensor.expand_as", np.broadcast_to, (3, 1), mask(2, 3, 4)),
    view("broadcast_tensors", lambda x, y: np.broadcast_arrays(x, y)[0], [Call(T(3, 1), mask(4))],
         via=lambda library, x, y: library.broadcast_tensors(x, y)[0]),
    Op("reversed(x)", lambda x: x[::-1], [Call(X)], via=lambda library, x: reversed(x)),
    Op("Tensor.where", lambda x, condition, y: np.where(condition, x, y), [Call(T(3, 4), mask(4), T(3, 1))]),
    view("+x", np.copy, WHOLE, dtypes=NUMBERS, via=lambda library, x: +x),
    Op("sign", lambda x: x if x.dtype == bool else np.sign(x), unary()),
    Op("clamp_min", np.maximum, [Call(T(3, 5), T(5)), Call(X, 1)]),
    Op("clamp_max", np.minimum, [Call(T(3, 5), T(5)), Call(X, 1)]),
    *(Op(name, getattr(np, name), DIVISIONS, dtypes=NUMBERS, eps=1) for name in ("remainder", "fmod")),
    *(Op(f"bitwise_{name}", getattr(np, name), SHIFTS, dtypes=INTEGERS, differentiable=False)
      for name in ("left_shift", "right_shift")),
]  # fmt: skip
