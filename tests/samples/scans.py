"""Scans."""

import numpy as np
from helpers.data import FLOATS, anything, few_values, near_one

from samples.spec import Call, Dim, Fails, Op, T, index, same, widened


def along(function):
    """A NumPy scan along the last axis, under our argument names. A 0-d tensor counts as having one dim."""

    def scan(x, dim, reverse=False):
        step = -1 if reverse else 1

        def restored(result):
            return np.moveaxis(result[..., ::step], -1, dim).reshape(x.shape)

        lines = np.moveaxis(np.atleast_1d(x), dim, -1)[..., ::step]
        result = function(lines)
        if isinstance(result, tuple):
            values, steps = result
            return restored(values), restored(lines.shape[-1] - 1 - steps if reverse else steps)
        return restored(result)

    return scan


def running_extreme(ufunc):
    def scan(lines):
        values = ufunc.accumulate(lines, -1)
        leads = (lines == values) | (lines != lines)
        return values, np.maximum.accumulate(np.where(leads, np.arange(lines.shape[-1]), 0), -1)

    return along(scan)


REFERENCES = {
    "cumsum": along(lambda lines: np.cumsum(lines, -1)),
    "cumprod": along(lambda lines: np.cumprod(lines, -1)),
    "cummax": running_extreme(np.maximum),
    "cummin": running_extreme(np.minimum),
    "logcumsumexp": along(lambda lines: np.logaddexp.accumulate(lines, -1)),
}


def forward(values=anything):
    x = T(3, 4, 2, values=values)
    return [
        *(Call(x, Dim(1)), Call(x, dim=Dim(0)), Call(x, Dim(-1)), Call(T(37, values=values), Dim(0))),
        *(Call(T(3, 1, values=values), Dim(1)), Call(T(0, 3), Dim(1)), Call(T(0, 3), Dim(0))),
        Call(T(values=values), Dim(-1)),
    ]


def backward(values=anything):
    return [Call(T(*shape, values=values), Dim(0), reverse=True) for shape in [(19,), (3, 9), ()]]


BAD_DIM = [Fails(IndexError, T(2, 3), 2), Fails(IndexError, T(2, 3), -3), Fails(IndexError, T(), 1),
           Fails(TypeError, T(2, 3), 1.0), Fails(TypeError, T(2, 3), (0, 1)), Fails(TypeError, T(2, 3))]  # fmt: skip


def scan(name, calls, beyond_torch, **options):
    return Op(name, REFERENCES[name], calls, BAD_DIM, beyond_torch=beyond_torch, **options)


OPS = [
    scan("cumsum", forward(), backward(), result=widened, eps=16),
    scan("cumprod", [*forward(near_one), Call(T(6, 4, values=few_values), Dim(0))], backward(near_one), result=widened,
         eps=1),
    scan("cummax", forward(), backward(), result=(same, index)),
    scan("cummin", forward(), backward(), result=(same, index)),
    scan("logcumsumexp", forward(), backward(), dtypes=FLOATS, eps=4),
]  # fmt: skip
