"""Pooling and resampling in NumPy: a dense matrix for each dim, or a loop over whole windows."""

import math

import numpy as np


def each(value, count):
    return tuple(value) if isinstance(value, tuple | list) else (value,) * count


def sliding(length, size, stride, padding=0, dilation=1, ceil_mode=False):
    """The positions in each window, with those in the padding."""
    last = (length + 2 * padding - dilation * (size - 1) - 1) / stride
    starts = [i * stride - padding for i in range((math.ceil if ceil_mode else math.floor)(last) + 1)]
    windows = [range(start, start + size * dilation, dilation) for start in starts if start < length or not ceil_mode]
    return [[i for i in window if i < length + padding] for window in windows]


def adaptive(length, outputs):
    return [range(i * length // outputs, -(-(i + 1) * length // outputs)) for i in range(outputs)]


def all_sliding(x, count, size, stride, padding, dilation, ceil_mode):
    settings = (each(value, count) for value in (size, stride or size, padding, dilation))
    return [sliding(*own, ceil_mode) for own in zip(x.shape[-count:], *settings, strict=True)]


def all_adaptive(x, count, sizes):
    return [adaptive(*pair) for pair in zip(x.shape[-count:], each(sizes, count), strict=True)]


def through(x, matrices):
    for d, matrix in enumerate(matrices, -len(matrices)):
        x = np.moveaxis(np.moveaxis(x, d, -1) @ matrix.T, -1, d)
    return x


def means(x, windows, counts_padding=True):
    matrices = []
    for length, own in zip(x.shape[-len(windows) :], windows, strict=True):
        inside = np.array([np.isin(np.arange(length), window) for window in own], float)
        counts = np.array([len(window) for window in own]) if counts_padding else inside.sum(1)
        matrices.append(inside / counts[:, None])
    return through(x, matrices)


def maxima(x, windows):
    """The values and the flat indices."""
    batch, lengths = x.shape[: -len(windows)], x.shape[-len(windows) :]
    flat, indices = x.reshape(*batch, -1), np.empty((*batch, *map(len, windows)), np.int64)
    for place in np.ndindex(*map(len, windows)):
        inside = [[i for i in own[at] if 0 <= i < n] for own, at, n in zip(windows, place, lengths, strict=True)]
        members = np.ravel_multi_index(np.ix_(*inside), lengths).ravel()
        indices[(..., *place)] = members[flat[..., members].argmax(-1)]
    return np.take_along_axis(flat, indices.reshape(*batch, -1), -1).reshape(indices.shape), indices


def avg_pool(count):
    def reference(x, kernel_size, stride=None, padding=0, ceil_mode=False, count_include_pad=True):
        return means(x, all_sliding(x, count, kernel_size, stride, padding, 1, ceil_mode), count_include_pad)

    return reference


def max_pool(count):
    def reference(x, kernel_size, stride=None, padding=0, dilation=1, ceil_mode=False, return_indices=False):
        found = maxima(x, all_sliding(x, count, kernel_size, stride, padding, dilation, ceil_mode))
        return found if return_indices else found[0]

    return reference


def _keys(t, a):
    return np.select([t < 1, t < 2], [(a + 2) * t**3 - (a + 3) * t**2 + 1, a * (t**3 - 5 * t**2 + 8 * t - 4)])


def _resizing(old, new, mode, align_corners, antialias):
    scale = old / new
    centres = np.linspace(0, old - 1, new) if align_corners else (np.arange(new) + 0.5) * scale - 0.5
    if mode.startswith("nearest"):
        places = (np.arange(new) + 0.5 * (mode != "nearest")).astype(np.float32) * np.float32(scale)
        return np.eye(old)[np.minimum(places.astype(int), old - 1)]
    taps = np.arange(old) if antialias else np.arange(-3, old + 3)
    t = abs(taps - centres[:, None]) / (max(scale, 1) if antialias else 1)
    filters = {"bicubic": _keys(t, -0.5 if antialias else -0.75), "lanczos": np.sinc(t) * np.sinc(t / 3) * (t < 3)}
    weights = filters.get(mode, np.maximum(1 - t, 0))
    return weights / weights.sum(1, keepdims=True) @ np.eye(old)[taps.clip(0, old - 1)]


def interpolate(x, size, mode="nearest", align_corners=None, antialias=False):
    if mode == "area":
        return means(x, all_adaptive(x, x.ndim - 2, size))
    pairs = zip(x.shape[2:], each(size, x.ndim - 2), strict=True)
    return through(x, [_resizing(*pair, mode, align_corners, antialias) for pair in pairs])


def standardised(x, groups, weight=None, bias=None, eps=1e-5):
    """`groups` of 0 is batch normalisation."""
    lines = x.reshape(len(x), groups or x.shape[1], -1)
    dims = 2 if groups else (0, 2)
    y = ((lines - lines.mean(dims, keepdims=True)) / np.sqrt(lines.var(dims, keepdims=True) + eps)).reshape(x.shape)
    return (y.swapaxes(1, -1) * (1 if weight is None else weight) + (0 if bias is None else bias)).swapaxes(1, -1)
