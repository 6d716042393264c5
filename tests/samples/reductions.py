"""Reductions, and `sum_to_size`."""

import functools

import numpy as np
from helpers.data import FLOATS, NUMBERS, anything, few_values, near_one
from helpers.gradients import sum_to_shape

from samples.spec import Call, Dim, Fails, Op, T, index, same, widened

reduction = functools.partial(Op, kind="reduction")


def one_dim(values=anything):
    x = T(3, 4, 5, values=values)
    return [
        *(Call(x, dim=Dim(dim)) for dim in (1, 0, -1)),
        *(Call(x, Dim(-2), True), Call(x, dim=Dim(2), keepdim=True), Call(T(37, values=values), Dim(0))),
        *(Call(T(3, 1, values=values), Dim(1)), Call(T(0, 3), Dim(1)), Call(T(values=values), Dim(0))),
        Call(T(values=values), Dim(-1), keepdim=True),
    ]


def all_dims(values=anything):
    return [Call(T(3, 4, 2, values=values)), Call(T(values=values))]


def any_dims(values=anything):
    x = T(2, 3, 2, 4, values=values)
    several = [Call(x, Dim(dims)) for dims in [(0, 2), (-1, 1), (1,), (0, 1, 2, 3)]]
    return [*one_dim(values), *all_dims(values), *several, Call(x, Dim((3, 0)), True), Call(x, None, keepdim=True)]


def over(function):
    """A NumPy reduction under PyTorch's argument names. A 0-d tensor counts as having one dim."""
    return lambda x, dim=None, keepdim=False: function(x, axis=dim if x.ndim else None, keepdims=keepdim)


def mean(x, axis, keepdims):
    """`np.mean` without its warning about empty axes."""
    return np.sum(x, axis, keepdims=keepdims) / np.sum(np.ones_like(x), axis, keepdims=keepdims)


def with_indices(values, indices):
    return lambda *args, **kwargs: (over(values)(*args, **kwargs), over(indices)(*args, **kwargs))


def truth(dtype):
    return "uint8" if dtype == "uint8" else "bool"


def whole(name):
    return lambda library, x: getattr(library, name)(x)


EMPTY = [Call(T(2, 0), Dim(1)), Call(T(0, 3))]
NO_DIMS = [Call(T(3, 4), Dim(())), Call(T(3, 4), dim=Dim(()), keepdim=True)]
BAD_DIM = [Fails(IndexError, T(2, 3), 2), Fails(IndexError, T(2, 3), -3), Fails(IndexError, T(), 1),
           Fails(TypeError, T(2, 3), 1.0)]  # fmt: skip
BAD_DIMS = [*BAD_DIM, Fails(RuntimeError, T(2, 3), (0, 0)), Fails(RuntimeError, T(2, 3), (1, -1)),
            Fails(IndexError, T(2, 3), (0, 2))]  # fmt: skip
NO_IDENTITY = [Fails(IndexError, T(2, 0), 1)]
BAD_EXTREME = [*BAD_DIMS, *NO_IDENTITY, Fails(RuntimeError, T(0))]
BAD_PICK = [*BAD_DIM, *NO_IDENTITY, Fails(TypeError, T(2, 3), (0, 1))]
POSITIONS = [*one_dim(few_values), *one_dim(), *all_dims(few_values), Call(T(3, 4), keepdim=True)]
FACTORS = [*one_dim(near_one), *all_dims(near_one), *EMPTY, Call(T(6, 4, values=few_values), Dim(1))]
TRUTHS = any_dims(few_values) + EMPTY + NO_DIMS
SIZES = [Call(T(2, 3, 4), size) for size in [(3, 1), (4,), (2, 1, 4), (1, 1, 1), (), (2, 3, 4)]]

OPS = [
    reduction("sum", over(np.sum), any_dims() + EMPTY, BAD_DIMS, beyond_torch=NO_DIMS, result=widened, eps=16),
    reduction("mean", over(mean), any_dims() + EMPTY, BAD_DIMS, beyond_torch=NO_DIMS, dtypes=FLOATS, eps=4),
    reduction("prod", over(np.prod), FACTORS, BAD_DIM, result=widened, eps=16),
    reduction("amax", over(np.max), any_dims(), BAD_EXTREME, beyond_torch=NO_DIMS),
    reduction("amin", over(np.min), any_dims(), BAD_EXTREME, beyond_torch=NO_DIMS),
    reduction("max", with_indices(np.max, np.argmax), one_dim(), BAD_PICK, result=(same, index)),
    reduction("min", with_indices(np.min, np.argmin), one_dim(), BAD_PICK, result=(same, index)),
    Op("max of all", np.max, all_dims(), [Fails(RuntimeError, T(0))], via=whole("max")),
    Op("min of all", np.min, all_dims(), [Fails(RuntimeError, T(0))], via=whole("min")),
    reduction("argmax", over(np.argmax), POSITIONS, BAD_PICK, dtypes=NUMBERS, result=index, differentiable=False),
    reduction("argmin", over(np.argmin), POSITIONS, BAD_PICK, dtypes=NUMBERS, result=index, differentiable=False),
    reduction("any", over(np.any), TRUTHS, BAD_DIMS, result=truth, differentiable=False),
    reduction("all", over(np.all), TRUTHS, BAD_DIMS, result=truth, differentiable=False),
    Op("Tensor.sum_to_size", sum_to_shape, [*SIZES, Call(T(3, 0), (3, 1))],
       [Fails(RuntimeError, T(2, 3), (2,)), Fails(RuntimeError, T(3), (1, 3))], result=widened, eps=16),
]  # fmt: skip
