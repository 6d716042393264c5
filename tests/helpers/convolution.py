"""Convolutions in NumPy, a tap at a time."""

import numpy as np


def per_dim(value, dims):
    return np.broadcast_to(value, dims)


def _taps(kernel, sizes, stride, dilation):
    """Each tap, and the index of the pixels of the padded image that it meets."""
    for tap in np.ndindex(*kernel):
        starts = np.multiply(tap, dilation)
        yield (..., *tap), (..., *map(slice, starts, starts + np.multiply(sizes, stride), stride))


def _split(x, axis, groups):
    return x.reshape(*x.shape[:axis], groups, x.shape[axis] // groups, *x.shape[axis + 1 :])


def _with_bias(out, bias):
    out = out.reshape(len(out), out.shape[1] * out.shape[2], *out.shape[3:])
    return out if bias is None else out + bias.reshape(-1, *[1] * (out.ndim - 2))


def _padded(x, before, after):
    return np.pad(x, [(0, 0)] * (x.ndim - len(before)) + list(zip(before, after, strict=True)))


def _mix(matrices, x):
    """(groups, m, k) times (batch, groups, k, *pixels)."""
    flat = x.reshape(*x.shape[:3], np.prod(x.shape[3:]))
    return (matrices @ flat).reshape(*x.shape[:2], matrices.shape[1], *x.shape[3:])


def convolve(x, weight, bias=None, stride=1, padding=0, dilation=1, groups=1):
    if x.ndim < weight.ndim:
        return convolve(x[None], weight, bias, stride, padding, dilation, groups)[0]
    kernel = np.array(weight.shape[2:])
    stride, dilation = per_dim(stride, len(kernel)), per_dim(dilation, len(kernel))
    reach = (kernel - 1) * dilation
    total = reach * (padding == "same") if isinstance(padding, str) else 2 * per_dim(padding, len(kernel))
    x, weight = _split(_padded(x, total // 2, total - total // 2), 1, groups), _split(weight, 0, groups)
    sizes = (x.shape[3:] - reach - 1) // stride + 1
    return _with_bias(sum(_mix(weight[tap], x[at]) for tap, at in _taps(kernel, sizes, stride, dilation)), bias)


def convolve_transposed(x, weight, bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1):
    if x.ndim < weight.ndim:
        return convolve_transposed(x[None], weight, bias, stride, padding, output_padding, groups, dilation)[0]
    kernel, sizes = np.array(weight.shape[2:]), np.array(x.shape[2:])
    stride, padding, dilation = (per_dim(value, len(kernel)) for value in (stride, padding, dilation))
    whole = (sizes - 1) * stride + (kernel - 1) * dilation + 1 + output_padding
    x, weight = _split(x, 1, groups), _split(weight, 0, groups)
    out = np.zeros((len(x), groups, weight.shape[2], *whole), x.dtype)
    for tap, at in _taps(kernel, sizes, stride, dilation):
        out[at][(..., *map(slice, sizes))] += _mix(weight[tap].swapaxes(1, 2), x)
    return _with_bias(out[(..., *map(slice, padding, whole - padding))], bias)


def weight_gradient(x, g, kernel, stride, padding, dilation, groups):
    """Of `convolve`, whose result has the gradient `g`."""
    x, g = _split(_padded(x, padding, padding), 1, groups), _split(g, 1, groups)
    out = np.zeros((groups, g.shape[2], x.shape[2], *kernel))
    flat, pixels = g.reshape(*g.shape[:3], -1), (..., *map(slice, g.shape[3:]))
    for tap, at in _taps(kernel, g.shape[3:], stride, dilation):
        out[tap] = (flat @ x[at][pixels].reshape(*x.shape[:3], -1).swapaxes(2, 3)).sum(0)
    return out.reshape(-1, *out.shape[2:])


def _patch_count(image, kernel, dilation, padding, stride):
    return (image + 2 * padding - (kernel - 1) * dilation - 1) // stride + 1


def unfold(x, kernel_size, dilation=1, padding=0, stride=1):
    kernel, dilation, padding, stride = (per_dim(value, 2) for value in (kernel_size, dilation, padding, stride))
    count, x = _patch_count(x.shape[-2:], kernel, dilation, padding, stride), _padded(x, padding, padding)
    columns = np.stack([x[at] for _, at in _taps(kernel, count, stride, dilation)], -3)
    return columns.reshape(*x.shape[:-3], x.shape[-3] * kernel.prod(), count.prod())


def fold(columns, output_size, kernel_size, dilation=1, padding=0, stride=1):
    image, kernel, dilation, padding, stride = (
        per_dim(value, 2) for value in (output_size, kernel_size, dilation, padding, stride)
    )
    count = _patch_count(image, kernel, dilation, padding, stride)
    patches = columns.reshape(*columns.shape[:-2], columns.shape[-2] // kernel.prod(), *kernel, *count)
    out = np.zeros((*patches.shape[:-4], *(image + 2 * padding)), columns.dtype)
    for tap, at in _taps(kernel, count, stride, dilation):
        out[at] += patches[(*tap, slice(None), slice(None))]
    return out[(..., *map(slice, padding, padding + image))]
