"""The frequencies of a spectrum's bins, and their order."""

from __future__ import annotations

from ctensor import _core
from ctensor._core import Tensor, float64, op, parse_dtype, parse_int, parse_number, parse_real_dim
from ctensor._typing import Dims, DTypeLike, Int, Number
from ctensor.fft._transforms import as_items


def _frequencies(n: Int, d: Number, dtype: DTypeLike | None, one_sided: bool, name: str) -> Tensor:
    count, spacing = parse_int(n, name), parse_number(d, name)
    result = parse_dtype(dtype, _core.get_default_dtype(), name)
    if count < 0:
        raise RuntimeError(f"{name}: the number of points must not be negative, but is {count}")
    if not result.is_floating_point and not result.is_complex:
        raise RuntimeError(f"{name}: expected a floating or complex dtype, not {result}")
    bins = _core.arange(count // 2 + 1 if one_sided else count, dtype=float64)
    if not one_sided:
        bins = _core.where(bins < count / 2, bins, bins - count)
    return (bins / (count * float(spacing))).to(result)


@op(module="fft", factory=True, out=True, takes_complex=True)
def fftfreq(n: Int, d: Number = 1.0, *, dtype: DTypeLike | None = None) -> Tensor:
    """Return the frequency of each bin of `fft`, for `n` samples that are `d` apart."""
    return _frequencies(n, d, dtype, False, "fftfreq")


@op(module="fft", factory=True, out=True, takes_complex=True)
def rfftfreq(n: Int, d: Number = 1.0, *, dtype: DTypeLike | None = None) -> Tensor:
    """Return the frequency of each bin of `rfft`, for `n` samples that are `d` apart."""
    return _frequencies(n, d, dtype, True, "rfftfreq")


def _shifted(x: Tensor, dim: Dims | None, sign: int, name: str) -> Tensor:
    dims = list(range(x.ndim)) if dim is None else [parse_real_dim(x, each, name) for each in as_items(dim)]
    return x.roll([sign * (x.shape[d] // 2) for d in dims], dims) if dims else x.clone()


@op(module="fft", axis="dim", takes_complex=True)
def fftshift(input: Tensor, dim: Dims | None = None) -> Tensor:
    """Put the bins in the order of their frequencies, along `dim` or along every dim."""
    return _shifted(input, dim, 1, "fftshift")


@op(module="fft", axis="dim", takes_complex=True)
def ifftshift(input: Tensor, dim: Dims | None = None) -> Tensor:
    """Undo `fftshift`."""
    return _shifted(input, dim, -1, "ifftshift")
