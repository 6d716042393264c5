"""Pooling, resampling and the normalisation of channels."""

import numpy as np
from helpers import windows
from helpers.data import DTYPES, FLOATS, NUMBERS, positive

from samples.spec import Call, Fails, Fixed, Op, T, floating

SUMS = {"dtypes": FLOATS, "eps": 8}
NORMS = {"dtypes": FLOATS, "eps": 32, "stays_in_range": False}


def row(name, reference, calls, errors=(), **options):
    return Op(f"nn.functional.{name}", reference, calls, errors, **options)


def float_row(name, reference, calls, errors=(), **options):
    """What PyTorch does with integers in these ops is an accident, so the input is made floating first."""

    def via(library, x, *args, **kwargs):
        return getattr(library.nn.functional, name)(x if x.dtype.is_floating_point else x * 1.0, *args, **kwargs)

    return row(name, reference, calls, errors, via=via, result=floating, **options | {"dtypes": DTYPES})


def unpool(x, indices, kernel_size):
    lengths = [n * kernel_size for n in x.shape[1:]]
    out = np.zeros((len(x), np.prod(lengths)))
    np.put_along_axis(out, indices.reshape(len(x), -1), x.reshape(len(x), -1), 1)
    return out.reshape(len(x), *lengths)


def distinct(rng, shape, dtype):
    return rng.permuted(np.tile(np.arange(np.prod(shape[1:])) * 2, (shape[0], 1)), axis=1).reshape(shape)


def pools(n):
    shape = (2, *(3, 2, 5)[-n:])
    x, wide = T(*shape), [Fails(RuntimeError, T(*shape), 6), Fails(RuntimeError, T(*shape), 2, 0)]
    places = Fixed(*shape, values=distinct, dtype="int64")
    return [
        (row if n > 1 else float_row)(f"max_pool{n}d", windows.max_pool(n), [Call(x, 2, 1, 1)], wide, dtypes=NUMBERS),
        row(f"avg_pool{n}d", truncated(windows.avg_pool(n)), [Call(x, 2, 2, 1)], wide,
            dtypes=("int64", *FLOATS), eps=8),
        float_row(f"lp_pool{n}d", lambda x, p, size: (windows.avg_pool(n)(x**p, size) * size**n) ** (1 / p),
            [Call(T(*shape, values=positive), 2, 2)], **NORMS),
        row(f"adaptive_avg_pool{n}d", lambda x, size: windows.means(x, windows.all_adaptive(x, n, size)),
            [Call(x, 2)], **SUMS),
        row(f"adaptive_max_pool{n}d", lambda x, size: windows.maxima(x, windows.all_adaptive(x, n, size))[0],
            [Call(x, 2)], dtypes=FLOATS),
        row(f"max_unpool{n}d", unpool, [Call(x, places, 2)], dtypes=FLOATS),
    ]  # fmt: skip


def truncated(reference):
    """The mean of integers is rounded towards zero. Python's ints keep it exact."""

    def for_any_dtype(x, size, stride, padding):
        if x.dtype.kind == "f":
            return reference(x, size, stride, padding)
        count = x.ndim - 1
        padded = np.pad(x, [(0, 0)] + [(padding, padding)] * count).astype(object)
        tiles = np.lib.stride_tricks.sliding_window_view(padded, (size,) * count, tuple(range(1, x.ndim)))
        sums = tiles[(slice(None), *[slice(None, None, stride)] * count)].sum(tuple(range(-count, 0)))
        return (np.sign(sums) * (abs(sums) // size**count)).astype(np.int64)

    return for_any_dtype


def local_response_norm(x, size, alpha):
    squares = np.pad(x * x, [(0, 0), (size // 2, (size - 1) // 2), (0, 0)])
    return x / (1 + alpha * np.lib.stride_tricks.sliding_window_view(squares, size, 1).mean(-1)) ** 0.75


def pixel_shuffle(x, r):
    return np.einsum("cijhw->chiwj", x.reshape(-1, r, r, *x.shape[1:])).reshape(-1, x.shape[1] * r, x.shape[2] * r)


def pixel_unshuffle(x, r):
    h, w = x.shape[1] // r, x.shape[2] // r
    return np.einsum("chiwj->cijhw", x.reshape(-1, h, r, w, r)).reshape(-1, h, w)


IMAGE = T(1, 2, 3, 4)
OPS = [
    *(op for n in (1, 2, 3) for op in pools(n)),
    float_row("interpolate", windows.interpolate,
        [Call(IMAGE, (4, 3), mode="bilinear"), Call(IMAGE, (5, 2), mode="bicubic", align_corners=True), Call(IMAGE, 5)],
        [Fails(ValueError, IMAGE), Fails(NotImplementedError, IMAGE, 2, mode="linear"), Fails(RuntimeError, IMAGE, 0)],
        **SUMS),
    row("group_norm", windows.standardised, [Call(T(2, 4, 3), 2, T(4), T(4)), Call(T(2, 4), 1)],
        [Fails(RuntimeError, T(2, 4, 3), 3)], **NORMS),
    row("instance_norm", lambda x, **affine: windows.standardised(x, x.shape[1], **affine),
        [Call(T(2, 2, 5), weight=T(2), bias=T(2))], [Fails(ValueError, T(2, 2, 1))], **NORMS),
    float_row("local_response_norm", local_response_norm, [Call(T(1, 5, 2), 2, 0.5)], **NORMS),
    row("pixel_shuffle", pixel_shuffle, [Call(T(4, 2, 3), 2)], [Fails(RuntimeError, T(3, 2, 3), 2)]),
    row("pixel_unshuffle", pixel_unshuffle, [Call(T(2, 2, 4), 2)], [Fails(RuntimeError, T(1, 2, 3), 2)]),
    row("channel_shuffle", lambda x, groups: x.reshape(len(x), groups, -1, x.shape[2]).swapaxes(1, 2).reshape(x.shape),
        [Call(T(2, 6, 2), 2)], [Fails(RuntimeError, T(2, 6, 2), 4)]),
]  # fmt: skip
