"""The one primitive of all the transforms. Its operand and its result are real tensors.

Their last dim holds the parts of a number: two for a complex one, and one for a real one. The params are:

dims: the mask of the transformed dims. They are taken from the last to the first, whatever the strides.
real: None if the result is a whole spectrum. Otherwise the dim, counted from the end, along which the spectrum of a
    real signal is cut in half, and the signal's length along it.
inverse: whether the exponent's sign is +.
scale, edge_scale: the factor of the result; and a further one for the bins along `real` that mirror themselves.
"""

from __future__ import annotations

from ctensor._core import Primitive, Task, Tensor, empty, launch_fft
from ctensor._families import ALONG, dims_in


def _transformed(
    x: Tensor, dims: int, real: tuple[int, int] | None, inverse: bool, scale: float, edge_scale: float
) -> Tensor:
    shape, dtype, out = list(x.shape), x.dtype, None
    half, length = (real[0] + len(shape), real[1]) if real else (len(shape), 0)
    to_real = real is not None and shape[-1] == 2
    if real and not to_real:
        shape[half], shape[-1] = length // 2 + 1, 2
        x = out = launch_fft(empty(shape, dtype=dtype), x, half, inverse, scale, edge_scale, "fft")
        scale = 1.0
    if dims := dims & ~(1 << half):
        out = empty(*shape[:-1], 2, dtype=dtype) if out is None else out
        for dim in reversed(dims_in(dims)):
            x, scale = launch_fft(out, x, dim, inverse, scale, 1.0, "fft"), 1.0
    if to_real:
        shape[half], shape[-1] = length, 1
        x = launch_fft(empty(shape, dtype=dtype), x, half, inverse, scale, edge_scale, "fft")
    return x


def _adjoint(task: Task, g: Tensor) -> Tensor:
    """The transform in the other direction. On the way to a real signal, every bin but the edges counts twice."""
    dims, real, inverse, scale, edge_scale = task.params
    factor = 1 if real is None else 2 if g.shape[-1] == 1 else 0.5
    gradient = FOURIER.run((g,), (dims, real, not inverse, scale * factor, edge_scale / factor))
    return gradient if real else gradient[..., : task.shape_of(0)[-1]]


FOURIER: Primitive = Primitive("fft", ALONG, _transformed, _adjoint)
