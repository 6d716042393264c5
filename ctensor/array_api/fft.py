"""The standard's extension for Fourier transforms."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Literal, Protocol, TypeAlias

from ctensor import fft as _fft
from ctensor._core import DType, Tensor
from ctensor._typing import Device
from ctensor.array_api._naming import named

__all__ = [
    "fft", "fftfreq", "fftn", "fftshift", "hfft", "ifft", "ifftn", "ifftshift", "ihfft", "irfft", "irfftn", "rfft",
    "rfftfreq", "rfftn",
]  # fmt: skip

_Norm: TypeAlias = Literal["backward", "ortho", "forward"]
_Ints: TypeAlias = Sequence[int] | None


class _AlongAxis(Protocol):
    def __call__(self, x: Tensor, /, *, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Tensor: ...


class _AlongAxes(Protocol):
    def __call__(self, x: Tensor, /, *, s: _Ints = None, axes: _Ints = None, norm: _Norm = "backward") -> Tensor: ...


def _along_axis(op: Callable[..., Tensor]) -> _AlongAxis:
    def transform(x: Tensor, /, *, n: int | None = None, axis: int = -1, norm: _Norm = "backward") -> Tensor:
        return op(x, n, axis, norm)

    return named(transform, op, module=__name__)


def _along_axes(op: Callable[..., Tensor]) -> _AlongAxes:
    def transform(x: Tensor, /, *, s: _Ints = None, axes: _Ints = None, norm: _Norm = "backward") -> Tensor:
        return op(x, s, axes, norm)

    return named(transform, op, module=__name__)


fft, ifft = _along_axis(_fft.fft), _along_axis(_fft.ifft)
rfft, irfft = _along_axis(_fft.rfft), _along_axis(_fft.irfft)
hfft, ihfft = _along_axis(_fft.hfft), _along_axis(_fft.ihfft)
fftn, ifftn = _along_axes(_fft.fftn), _along_axes(_fft.ifftn)
rfftn, irfftn = _along_axes(_fft.rfftn), _along_axes(_fft.irfftn)


def fftfreq(n: int, /, *, d: float = 1.0, dtype: DType | None = None, device: Device | None = None) -> Tensor:
    """Return the frequency of each bin of `fft`, for `n` samples that are `d` apart."""
    return _fft.fftfreq(n, d, dtype=dtype, device=device)  # type: ignore[call-arg]  # the door serves `device`


def rfftfreq(n: int, /, *, d: float = 1.0, dtype: DType | None = None, device: Device | None = None) -> Tensor:
    """Return the frequency of each bin of `rfft`, for `n` samples that are `d` apart."""
    return _fft.rfftfreq(n, d, dtype=dtype, device=device)  # type: ignore[call-arg]  # the door serves `device`


def fftshift(x: Tensor, /, *, axes: int | _Ints = None) -> Tensor:
    """Put the bins in the order of their frequencies, along `axes` or along every axis."""
    return _fft.fftshift(x, axes)


def ifftshift(x: Tensor, /, *, axes: int | _Ints = None) -> Tensor:
    """Undo `fftshift`."""
    return _fft.ifftshift(x, axes)
