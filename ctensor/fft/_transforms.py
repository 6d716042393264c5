"""The eighteen transforms: three kinds, in two directions, over one dim, two or any."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod, sqrt
from typing import Literal, NamedTuple

from ctensor import _core
from ctensor._core import Tensor, as_complex, as_real, float32, float64, op, parse_int, parse_real_dim
from ctensor._ops.strided import padded
from ctensor._typing import Dim, Dims, Int, Ints
from ctensor.fft._primitive import FOURIER


class Kind(NamedTuple):
    """Which side of a transform is real, and its direction."""

    real_side: Literal["input", "result"] | None
    inverse: bool


def as_signal(x: Tensor, name: str) -> Tensor:
    """Return `x` as float32, float64 or complex."""
    if not x.dtype.is_floating_point and not x.dtype.is_complex:
        x = x.to(_core.get_default_dtype())
    if x.dtype is not float32 and x.dtype is not float64 and not x.dtype.is_complex:
        raise NotImplementedError(f"{name}: not defined for {x.dtype}; cast to float32")
    return x


def _scale(norm: str | None, points: int, inverse: bool, name: str) -> float:
    if norm is not None and not isinstance(norm, str):
        raise TypeError(f"{name}: norm must be a string or None, not {type(norm).__name__}")
    if norm == "ortho":
        return 1 / sqrt(points)
    if norm not in (None, "backward", "forward"):
        raise RuntimeError(f"{name}: norm must be 'backward', 'forward' or 'ortho', not {norm!r}")
    return 1 / points if (norm == "forward") != inverse else 1.0


def _resized(parts: Tensor, dim: int, size: int) -> Tensor:
    lacking = size - parts.shape[dim]
    if lacking < 0:
        return parts.narrow(dim, 0, size)
    return padded(parts, (0,) * parts.ndim, tuple(lacking * (d == dim) for d in range(parts.ndim)), 0)


def transform(
    x: Tensor, kind: Kind, dims: Sequence[int], lengths: list[int | None], norm: str | None, name: str
) -> Tensor:
    """Transform along `dims`, of which the last is the halved one. A length of None is taken from the shape."""
    x, shape, (real_side, inverse) = as_signal(x, name), x.shape, kind
    if x.dtype.is_complex:
        if real_side == "input":
            raise RuntimeError(f"{name}: expected a real tensor, not {x.dtype}")
        parts = as_real(x)
    else:
        parts = x.unsqueeze(-1) if real_side != "result" and dims else _resized(x.unsqueeze(-1), len(shape), 2)
    mask, points = 0, []
    for dim, length in zip(dims, lengths, strict=True):
        is_halved = real_side == "result" and dim == dims[-1]
        if length is None:
            length = 2 * (shape[dim] - 1) if is_halved else shape[dim]
        if length < 1:
            raise RuntimeError(f"{name}: cannot transform {length} points along dim {dim} of shape {tuple(shape)}")
        if (size := length // 2 + 1 if is_halved else length) != shape[dim]:
            parts = _resized(parts, dim, size)
        mask |= 1 << dim
        points.append(length)
    scale = _scale(norm, prod(points), inverse, name)
    if not dims:
        if real_side:
            raise RuntimeError(f"{name}: there must be a dim to transform")
        return as_complex(parts.clone())
    real = (dims[-1] - len(shape) - 1, points[-1]) if real_side else None
    result = FOURIER.run((parts,), (mask, real, inverse, scale, 1.0), name)
    return result.squeeze(-1) if real_side == "result" else as_complex(result)


def as_items(value: object) -> Sequence[object]:
    """A lone dim or size stands for a sequence of one."""
    return value if isinstance(value, tuple | list) else (value,)


def _over_dims(x: Tensor, kind: Kind, s: Ints | None, dim: Dims | None, norm: str | None, name: str) -> Tensor:
    sizes = None if s is None else [parse_int(size, name) for size in as_items(s)]
    if dim is not None:
        dims = [parse_real_dim(x, each, name) for each in as_items(dim)]
    elif sizes is not None and len(sizes) > x.ndim:
        raise RuntimeError(f"{name}: s={s} has more sizes than shape {tuple(x.shape)} has dims")
    else:
        dims = list(range(0 if sizes is None else x.ndim - len(sizes), x.ndim))
    if len(set(dims)) < len(dims):
        raise RuntimeError(f"{name}: the dims {dim} must be distinct")
    if sizes is not None and len(sizes) != len(dims):
        raise RuntimeError(f"{name}: s={s} must have one size for each of the dims {dim}")
    return transform(x, kind, dims, [None if size == -1 else size for size in sizes or [-1] * len(dims)], norm, name)


def _define(name: str, kind: Kind, result: str) -> list[Callable[..., Tensor]]:
    """Return the ops over one dim, over two and over any."""

    def one(input: Tensor, n: Int | None = None, dim: Dim = -1, norm: str | None = None) -> Tensor:
        length = None if n is None else parse_int(n, name)
        return transform(input, kind, (parse_real_dim(input, dim, name),), [length], norm, name)

    def two(input: Tensor, s: Ints | None = None, dim: Dims = (-2, -1), norm: str | None = None) -> Tensor:
        return _over_dims(input, kind, s, dim, norm, f"{name}2")

    def many(input: Tensor, s: Ints | None = None, dim: Dims | None = None, norm: str | None = None) -> Tensor:
        return _over_dims(input, kind, s, dim, norm, f"{name}n")

    one.__doc__ = f"Return {result}, along `dim`. The input is cut or padded with zeros to suit `n` points."
    two.__doc__ = f"Return `{name}n` over two dims, by default the last two."
    many.__doc__ = f"Return {result}, over `dim`: by default the last `len(s)` dims, or all. `s` has their points."
    forms: dict[str, Callable[..., Tensor]] = {name: one, f"{name}2": two, f"{name}n": many}
    return [op(module="fft", out=True, axis="dim", takes_complex=True, name=each)(form) for each, form in forms.items()]


fft, fft2, fftn = _define("fft", Kind(None, False), "the discrete Fourier transform")
ifft, ifft2, ifftn = _define("ifft", Kind(None, True), "the inverse Fourier transform")
rfft, rfft2, rfftn = _define("rfft", Kind("input", False), "the first half of a real signal's spectrum")
irfft, irfft2, irfftn = _define("irfft", Kind("result", True), "the real signal that has this half spectrum")
hfft, hfft2, hfftn = _define("hfft", Kind("result", False), "the real spectrum of half a Hermitian signal")
ihfft, ihfft2, ihfftn = _define("ihfft", Kind("input", True), "half the Hermitian signal of a real spectrum")
