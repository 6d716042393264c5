"""Fourier transforms. Complex operands and results are given as their parts, along a last dim."""

import numpy as np
import scipy.fft
from helpers.data import DTYPES, FLOATS, positive

from samples.spec import Call, Fails, Fixed, Op, T, floating

LINEAR = {"dtypes": FLOATS, "eps": 32, "keeps_zero": False, "rounds_once": False, "takes_16_bits": False}
LINEAR |= {"chains_ops": True, "stays_in_range": False}  # a bin that overflows can make others NaN
ANY_REALS = {"dtypes": DTYPES, "result": floating}


def joined(parts):
    return parts[..., 0] + 1j * parts[..., 1]


def split(z):
    return np.stack([z.real, z.imag], -1) if np.iscomplexobj(z) else z


def as_complex(library, parts):
    return library.complex(parts[..., 0], parts[..., 1])


def transform(name, calls, errors=()):
    """`calls` and `errors` hold the input's shape, and then the other arguments."""
    takes_real = name.startswith(("rfft", "ihfft"))

    def reference(x, *args):
        return split(getattr(scipy.fft, name)(x if takes_real else joined(x), *args))

    def via(library, x, *args):
        y = getattr(library.fft, name)(x if takes_real else as_complex(library, x), *args)
        return library.view_as_real(y.resolve_conj()) if y.dtype.is_complex else y

    def operand(shape):
        return T(*shape) if takes_real else T(*shape, 2)

    calls = [Call(operand(shape), *args) for shape, *args in calls]
    errors = [Fails(error, operand(shape), *args) for error, shape, *args in errors]
    options = LINEAR | (ANY_REALS if takes_real else {})
    return Op(f"fft.{name}", reference, calls, errors, via=via, **options)


def stft(x, window):
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(x, ((0, 0), (2, 2)), "reflect"), 4, -1)[:, ::2]
    transform = np.fft.fft if np.iscomplexobj(frames * window) else np.fft.rfft
    return split(transform(frames * window).swapaxes(1, 2))


def istft(parts, window):
    frames = np.fft.irfft(joined(parts), axis=0) * window[:, None]
    return ((frames[2:, :-1] + frames[:2, 1:]) / (window[2:] ** 2 + window[:2] ** 2)[:, None]).T.ravel()


KINDS = ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft")
ONE_DIM = [((2, 4),), ((3, 2), 5, 0, "ortho")]
BAD = [(RuntimeError, (3,), 0), (IndexError, (3,), 3, 1), (RuntimeError, (3,), 3, 0, "none")]
WINDOW = Fixed(4, values=positive)

OPS = [
    *(transform(kind, ONE_DIM, BAD) for kind in KINDS),
    *(transform(f"{kind}2", [((2, 3),)], [(IndexError, (3,))]) for kind in KINDS),
    *(transform(f"{kind}n", [((3, 1, 2), (3, 2), (2, 0), "forward")], [(RuntimeError, (3, 2), None, (0, 0))])
      for kind in KINDS),
    Op("fft.fft of reals", lambda x: split(np.fft.fft(x)), [Call(T(2, 5))], **LINEAR | ANY_REALS,
       via=lambda library, x: library.view_as_real(library.fft.fft(x))),
    *(Op(f"fft.{name}", getattr(np.fft, name), [Call(T(3, 4)), Call(T(5, 2), 0)])
      for name in ("fftshift", "ifftshift")),
    Op("stft", stft, [Call(T(2, 7), WINDOW)], **LINEAR,
       via=lambda library, x, window: library.stft(x, 4, 2, window=window, return_complex=False)),
    Op("istft", istft, [Call(T(3, 3, 2), WINDOW)], **LINEAR,
       via=lambda library, x, window: library.istft(as_complex(library, x), 4, 2, window=window)),
]  # fmt: skip
