"""The short-time transform and its inverse, as composites. Their ops are in _ops/signals.py."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ctensor import _core
from ctensor._arguments import holds_everywhere
from ctensor._core import Tensor, as_complex, as_real, parse_int
from ctensor._ops.strided import FOLD, with_constant_borders
from ctensor._typing import Int
from ctensor.fft._transforms import Kind, as_signal, transform
from ctensor.nn.functional import pad

_LEAST_ENVELOPE = 1e-11


class Framing(NamedTuple):
    """How a signal is cut into frames of `size`. `window` has been padded to that from its own `width`."""

    size: int
    hop: int
    width: int
    window: Tensor | None
    center: bool
    norm: str | None


def _in_parts(x: Tensor, function: Callable[[Tensor], Tensor]) -> Tensor:
    """Apply a linear `function` of the last dims to a tensor that has a batch dim. Complex parts become a second."""
    return as_complex(function(as_real(x).movedim(-1, 1)).movedim(1, -1)) if x.is_complex() else function(x)


def _zero_padded(x: Tensor, before: int, after: int) -> Tensor:
    return _in_parts(x, lambda parts: with_constant_borders(parts, [before, after], 0, "stft"))


def framing(
    x: Tensor,
    n_fft: Int,
    hop_length: Int | None,
    win_length: Int | None,
    window: Tensor | None,
    center: bool,
    normalized: bool,
    name: str,
) -> Framing:
    """Check the arguments that both directions have."""
    size = parse_int(n_fft, name)
    hop = size // 4 if hop_length is None else parse_int(hop_length, name)
    width = size if win_length is None else parse_int(win_length, name)
    if hop < 1 or not 0 < width <= size:
        raise RuntimeError(f"{name}: expected hop_length > 0 and 0 < win_length <= n_fft, not {hop}, {width}, {size}")
    if window is not None and window.shape != (width,):
        raise RuntimeError(f"{name}: the window must have the shape ({width},), not {tuple(window.shape)}")
    if width < size:
        window = _core.ones(width, dtype=x.dtype.to_real()) if window is None else window
        window = _zero_padded(window[None], (size - width) // 2, (size - width + 1) // 2)[0]
    norm = "ortho" if _core.parse_flag(normalized, name) else None
    return Framing(size, hop, width, window, _core.parse_flag(center, name), norm)


def spectra(x: Tensor, frames: Framing, pad_mode: str, onesided: bool | None, aligned: bool) -> Tensor:
    """Return the complex spectrogram of one signal, or of a batch."""
    size, hop, width, window, center, norm = frames
    signals = as_signal(x if x.ndim == 2 else x[None], "stft")
    if center:
        signals = _in_parts(signals, lambda parts: pad(parts, [size // 2] * 2, pad_mode))
    elif aligned:
        signals = _zero_padded(signals, (size - width) // 2, (size - width + 1) // 2)
    if signals.shape[1] < size:
        raise RuntimeError(f"stft: a frame of n_fft={size} does not fit a signal of {signals.shape[1]} samples")
    pieces = _in_parts(signals, lambda parts: parts.unfold(-1, size, hop))
    pieces = pieces if window is None else pieces * window
    if onesided and pieces.is_complex():
        raise RuntimeError("stft: a complex signal or window has no one-sided spectrum")
    kind = Kind(None if onesided is False or pieces.is_complex() else "input", False)
    result = transform(pieces, kind, (2,), [size], norm, "stft").transpose(1, 2)
    return result if x.ndim == 2 else result[0]


def _overlap_added(pieces: Tensor, hop: int) -> Tensor:
    count, size = pieces.shape[1:]
    length = size + hop * (count - 1)
    return _in_parts(pieces, lambda parts: FOLD.run((parts,), ((*parts.shape[:-2], length), parts.ndim - 2, size, hop)))


def signals(x: Tensor, frames: Framing, onesided: bool | None, length: int | None, is_complex: bool) -> Tensor:
    """Return the signals that are closest to having the spectrograms `x`."""
    size, hop, width, window, center, norm = frames
    bins, count = x.shape[-2:]
    onesided = bins != size if onesided is None else onesided
    if bins != (size // 2 + 1 if onesided else size):
        raise RuntimeError(f"istft: shape {tuple(x.shape)} has the wrong number of bins for {size=}, {onesided=}")
    if hop > width:
        raise RuntimeError(f"istft: a hop_length of {hop} leaves gaps between windows of {width}")
    if is_complex and onesided:
        raise RuntimeError("istft: a one-sided spectrum has no complex signal")
    if window is not None and window.is_complex() and not is_complex:
        raise RuntimeError("istft: a complex window needs return_complex=True")
    kind = Kind(None if is_complex else "result", True)
    pieces = transform((x if x.ndim == 3 else x[None]).transpose(1, 2), kind, (2,), [size], norm, "istft")
    window = _core.ones(size, dtype=x.dtype.to_real()) if window is None else window
    start = size // 2 if center else 0
    kept = slice(start, (-start or None) if length is None else start + length)
    envelope = _overlap_added((window * window).expand(1, count, size), hop)[:, kept]
    if not envelope.numel() or not holds_everywhere(~(envelope.detach().abs() < _LEAST_ENVELOPE)):
        raise RuntimeError("istft: the windows must overlap so that their squares add up to more than 0 at each sample")
    result = _overlap_added(pieces * window, hop)[:, kept] / envelope
    if length is not None and result.shape[1] < length:
        result = _zero_padded(result, 0, length - result.shape[1])
    return result if x.ndim == 3 else result[0]
