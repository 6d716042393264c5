"""The same values in different memory layouts.

Each function takes a NumPy array and returns one of the same shape; `ct.from_numpy` keeps its strides. The memory
around and between the elements is filled with a value that spoils the result of a kernel that strays into it.
"""

import numpy as np


def contiguous(array):
    return np.array(array, order="C")


def transposed(array):
    return np.array(array, order="F")


def stepped(array):
    return _embedded(array, [2 * size for size in array.shape], [slice(None, None, 2)] * array.ndim)


def reversed_(array):
    return _embedded(array, array.shape, [slice(None, None, -1)] * array.ndim)


def padded(array):
    """Dense rows with gaps between them, so that no two axes can be merged."""
    return _embedded(array, [size + 3 for size in array.shape], [slice(1, -2)] * array.ndim)


def misaligned(array):
    """Dense, and starting one element past a 64-byte boundary."""
    buffer = _poison(array.size + 130, array.dtype)
    start = -buffer.ctypes.data % 64 // array.itemsize + 1
    view = buffer[start : start + array.size].reshape(array.shape)
    view[...] = array
    return view


def broadcast_first(array):
    return np.broadcast_to(contiguous(array[:1]), array.shape) if array.ndim else array


def broadcast_last(array):
    return np.broadcast_to(contiguous(array[..., :1]), array.shape) if array.ndim else array


LAYOUTS = (contiguous, transposed, stepped, reversed_, padded, misaligned)
# A broadcast repeats one slice and so changes the values: take the expected result from the array that it returns.
ALL_LAYOUTS = (*LAYOUTS, broadcast_first, broadcast_last)


def _poison(shape, dtype):
    return np.full(shape, np.nan if dtype.kind == "f" else 113, dtype)


def _embedded(array, shape, index):
    view = _poison(shape, array.dtype)[(*index, ...)]
    view[...] = array
    return view
