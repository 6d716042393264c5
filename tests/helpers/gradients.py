"""Leaves, upstream gradients and finite differences."""

import numpy as np

import ctensor as ct

STEP = 1e-6


def leaf(values, dtype=None):
    """A tensor that requires a gradient. An array keeps its dtype and layout; other values become float32."""
    if isinstance(values, np.ndarray):
        return ct.from_numpy(values).requires_grad_()
    return ct.tensor(values, dtype=dtype or ct.float32, requires_grad=True)


def uneven(shape, dtype="float64", seed=1):
    """An upstream gradient, equal in both float dtypes. One of ones would hide a wrong permutation."""
    return np.random.default_rng(seed).uniform(-2, 2, tuple(shape)).astype("float32").astype(dtype)


def gradient_of_sum(function, values):
    """The gradient of `function(x).sum()` at `values`."""
    x = leaf(values)
    function(x).sum().backward()
    return x.grad


def finite_differences(function, arrays, which):
    """The gradient of the scalar `function(arrays)` in `arrays[which]`, by central differences in float64."""
    arrays = list(arrays)
    x = arrays[which] = np.array(arrays[which], dtype=np.float64)
    gradient = np.zeros(x.shape)
    for index in np.ndindex(x.shape):
        centre = x[index]
        x[index] = centre + STEP
        above = function(arrays)
        x[index] = centre - STEP
        below = function(arrays)
        x[index] = centre
        gradient[index] = (above - below) / (2 * STEP)
    return gradient


def sum_to_shape(array, shape):
    """Undo a broadcast in NumPy."""
    array = np.sum(array, axis=tuple(range(array.ndim - len(shape))))
    return np.sum(array, axis=tuple(axis for axis, size in enumerate(shape) if size == 1), keepdims=True)


def derivative(function, order):
    """The derivative of a pointwise function, as a function."""

    def differentiate(x):
        y = function(x.requires_grad_())
        for _ in range(order):
            (y,) = ct.autograd.grad(y.sum(), x, create_graph=True)
        return y.detach()

    return differentiate
