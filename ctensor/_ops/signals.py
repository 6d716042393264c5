"""`stft`, `istft` and the older spellings of the windows. What they stand on is imported at their first call."""

from __future__ import annotations

import ctensor
from ctensor import _core
from ctensor._core import Tensor, float64, op, parse_dtype, parse_flag, parse_int, parse_number
from ctensor._typing import DTypeLike, Int, Number


def _optional_flag(value: bool | None, name: str) -> bool | None:
    return None if value is None else parse_flag(value, name)


@op(method=True, takes_complex=True)
def stft(
    input: Tensor,
    n_fft: Int,
    hop_length: Int | None = None,
    win_length: Int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
    align_to_window: bool | None = None,
) -> Tensor:
    """Return the spectra of a signal's windowed frames, with the shape `([batch,] bins, frames)`.

    Frames have `n_fft` samples and start `hop_length` apart, by default a quarter of that. With `center` the signal is
    padded by half a frame at each end. With `return_complex=False` a further last dim holds the two parts.
    """
    from ctensor.fft._short_time import framing, spectra

    if not (input.is_floating_point() or input.is_complex()):
        raise NotImplementedError(f"stft: not defined for {input.dtype}; cast to a floating dtype")
    if input.ndim not in (1, 2):
        raise RuntimeError(f"stft: expected 1 or 2 dims, not shape {tuple(input.shape)}")
    frames = framing(input, n_fft, hop_length, win_length, window, center, normalized, "stft")
    if center and align_to_window is not None:
        raise RuntimeError("stft: align_to_window needs center=False")
    if return_complex is None and not input.is_complex() and (window is None or not window.is_complex()):
        raise RuntimeError("stft: a real signal needs the argument return_complex")
    aligned = bool(_optional_flag(align_to_window, "stft"))
    result = spectra(input, frames, pad_mode, _optional_flag(onesided, "stft"), aligned)
    return _core.as_real(result) if _optional_flag(return_complex, "stft") is False else result


@op(method=True, takes_complex=True)
def istft(
    input: Tensor,
    n_fft: Int,
    hop_length: Int | None = None,
    win_length: Int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool | None = None,
    length: Int | None = None,
    return_complex: bool = False,
) -> Tensor:
    """Undo `stft` with the same arguments. The signal is cut or padded with zeros to `length`."""
    from ctensor.fft._short_time import framing, signals

    if input.ndim not in (2, 3) or not input.is_complex() or not input.numel():
        raise RuntimeError(
            f"istft: expected complex numbers with 2 or 3 dims, not {input.dtype} of shape {tuple(input.shape)}"
        )
    frames = framing(input, n_fft, hop_length, win_length, window, center, normalized, "istft")
    samples = None if length is None else parse_int(length, "istft")
    if samples is not None and samples < 1:
        raise RuntimeError(f"istft: length must be positive, not {samples}")
    return signals(input, frames, _optional_flag(onesided, "istft"), samples, parse_flag(return_complex, "istft"))


def _window(name: str, kind: str, length: Int, periodic: bool, dtype: DTypeLike | None, **options: object) -> Tensor:
    count, result = parse_int(length, name), parse_dtype(dtype, _core.get_default_dtype(), name)
    if count < 0 or not result.is_floating_point:
        raise RuntimeError(f"{name}: expected a length of 0 or more and a floating dtype, not {count} and {result}")
    window = getattr(ctensor.signal.windows, kind)
    values: Tensor = window(count, sym=not parse_flag(periodic, name), dtype=float64, **options)
    return values.to(result)


@op(factory=True)
def hann_window(window_length: Int, periodic: bool = True, *, dtype: DTypeLike | None = None) -> Tensor:
    """Return Hann's window. A periodic window is the symmetric one of one more point, without its last."""
    return _window("hann_window", "hann", window_length, periodic, dtype)


@op(factory=True)
def hamming_window(
    window_length: Int,
    periodic: bool = True,
    alpha: Number = 0.54,
    beta: Number = 0.46,
    *,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """Return Hamming's window, `alpha - beta * cos(x)` over a whole turn."""
    weights = [parse_number(weight, "hamming_window") for weight in (alpha, beta)]
    return _window("hamming_window", "general_cosine", window_length, periodic, dtype, a=weights)


@op(factory=True)
def blackman_window(window_length: Int, periodic: bool = True, *, dtype: DTypeLike | None = None) -> Tensor:
    """Return Blackman's window."""
    return _window("blackman_window", "blackman", window_length, periodic, dtype)


@op(factory=True)
def bartlett_window(window_length: Int, periodic: bool = True, *, dtype: DTypeLike | None = None) -> Tensor:
    """Return Bartlett's triangular window."""
    return _window("bartlett_window", "bartlett", window_length, periodic, dtype)


@op(factory=True)
def kaiser_window(
    window_length: Int, periodic: bool = True, beta: Number = 12.0, *, dtype: DTypeLike | None = None
) -> Tensor:
    """Return Kaiser's window, which narrows as `beta` grows."""
    return _window(
        "kaiser_window", "kaiser", window_length, periodic, dtype, beta=abs(parse_number(beta, "kaiser_window"))
    )
