"""Standardising channels or groups of them, with a weight and a bias for each channel.

In float32 it is a fused primitive. Its reference is built on the line op of `layer_norm`, and serves float64, which
needs that op's guards against overflow, and higher derivatives.

`groups` is how many each sample has; 0 stands for one for each channel, over the whole batch.
"""

from __future__ import annotations

from math import prod
from typing import Any

from ctensor import _core
from ctensor._core import Primitive, Task, Tensor, addcmul, float32, float64, op
from ctensor._families import OPAQUE
from ctensor._layouts import channels_last_copy, has_channels_last
from ctensor._ops.line_gradients import standardised
from ctensor.nn.functional._launch import dense, gradients_by_reference, launch, new_result

_Optional = Tensor | None


def by_channel(vector: Tensor, x: Tensor) -> Tensor:
    """Return a view of `vector` that broadcasts along dim 1 of `x`."""
    return vector if x.ndim == 2 else vector.view(len(vector), *[1] * (x.ndim - 2))


def affine(y: Tensor, weight: _Optional, bias: _Optional) -> Tensor:
    """Apply each channel's weight and bias."""
    if weight is None:
        return y if bias is None else y + by_channel(bias, y)
    return y * by_channel(weight, y) if bias is None else addcmul(by_channel(bias, y), y, by_channel(weight, y))


def _lines(x: Tensor, groups: int) -> tuple[Tensor, tuple[int, ...]]:
    """Return `x` in three dims, and those that a group spans. It is contiguous, so its layout changes no bit."""
    samples, channels, positions = x.size(0), x.size(1), prod(x.shape[2:])
    if groups:
        return x.contiguous().view(samples, groups, channels // groups * positions), (2,)
    return x.contiguous().view(samples, channels, positions), (0, 2)


def _reference(x: Tensor, weight: _Optional, bias: _Optional, groups: int, eps: float) -> tuple[Tensor]:
    lines, dims = _lines(x, groups)
    y = standardised(lines, sum(1 << d for d in dims), eps).view(x.shape)
    return (affine(channels_last_copy(y) if has_channels_last(x) else y, weight, bias),)


def _layout(x: Tensor, groups: int) -> tuple[bool, tuple[int, ...], tuple[int, int]]:
    """Return whether the channels are last, a `ct_channels`, and the shape of the groups' moments."""
    channels_last, (samples, channels, *rest) = has_channels_last(x), x.shape
    if not (positions := prod(rest)) * samples * channels or (groups and channels % groups):
        raise RuntimeError(f"a tensor has changed its shape during an op; it now has shape {tuple(x.shape)}")
    if positions == 1 and not groups:  # a matrix is one sample, with its rows for positions
        return channels_last, (1, channels, samples, True, 0), (1, channels)
    sizes = (samples, channels, positions, channels_last or positions == 1, groups)
    return channels_last, sizes, (samples, groups) if groups else (1, channels)


def _vector(parameter: _Optional, x: Tensor) -> _Optional:
    return None if parameter is None else dense(parameter, float32, (x.size(1),))


def _forward(x: Tensor, weight: _Optional, bias: _Optional, groups: int, eps: float) -> tuple[Tensor, Tensor, Tensor]:
    x = x.detach()
    (channels_last, sizes, moments), shape = _layout(x, groups), x.shape
    out = new_result(x, shape, channels_last, float32)
    mean, var = x.new_empty(moments, dtype=float64), x.new_empty(moments, dtype=float64)
    arrays = (out, dense(x, float32, shape, channels_last), _vector(weight, x), mean, var, _vector(bias, x))
    launch("standardise", arrays, sizes, (eps,))
    return out, mean, var


def _backward(
    g: Tensor, x: Tensor, weight: _Optional, mean: Tensor, var: Tensor, groups: int, eps: float, for_x: bool
) -> tuple[Tensor, Tensor, Tensor]:
    x = x.detach()
    (channels_last, sizes, moments), shape = _layout(x, groups), x.shape
    g, own = dense(g, float32, shape, channels_last), dense(x, float32, shape, channels_last)
    x_grad = new_result(g, shape, channels_last) if for_x else g.new_empty(0)
    for_weight, for_bias = g.new_empty(shape[1]), g.new_empty(shape[1])
    arrays = (for_weight, own, _vector(weight, x), dense(mean, float64, moments), dense(var, float64, moments), g)
    launch("standardise_backward", (*arrays, x_grad if for_x else None, for_bias), sizes, (eps,))
    return x_grad, for_weight, for_bias


def _vjp(task: Task, g: Tensor) -> Any:
    if _core.is_grad_enabled():
        return gradients_by_reference(task, _reference, 3, (g,))
    operands = (g, task.load(0), task.load(1), task.load(-2), task.load(-3))
    grads = _BACKWARD.run(operands, (*task.params, task.wants(0)))
    return [grad if task.wants(i) else None for i, grad in enumerate(grads)]


_FUSED = Primitive("standardise_channels", OPAQUE, _forward, _vjp, ((0, 1, 2, -2, -3),) * 3)
_BACKWARD = Primitive("standardise_channels_backward", OPAQUE, _backward, outputs=0)


@op(function=False)
def standardise(
    x: Tensor, weight: _Optional, bias: _Optional, groups: int, eps: float, with_moments: bool, name: str
) -> tuple[Tensor, Any, Any]:
    """Return the result for a float32 or float64 input; and `with_moments`, each group's mean and biased variance."""
    if x.dtype == float32 and x.numel():
        fused = _FUSED.run((x, weight, bias), (groups, eps), name)
        return fused[0].rename(*x.names) if x.has_names() else fused[0], fused[1], fused[2]
    out = _reference(x, weight, bias, groups, eps)[0]
    out = out.rename(*x.names) if x.has_names() else out
    var, mean = _core.var_mean(*_lines(x.detach(), groups), correction=0) if with_moments else (None, None)
    return out.clone() if weight is None and bias is None else out, mean, var


def _rescale(x: Tensor, mean: Tensor, scale: Tensor, bias: _Optional) -> Tensor:
    x = x.detach()
    (channels_last, sizes, _), shape = _layout(x, 0), x.shape
    out = new_result(x, shape, channels_last, float32)
    launch(
        "rescale", (out, dense(x, float32, shape, channels_last), *(_vector(v, x) for v in (mean, scale, bias))), sizes
    )
    return out


_RESCALE = Primitive("rescale_channels", OPAQUE, _rescale, outputs=0)
_FEWEST_RESCALED = 1 << 15  # elements that pay for the launch


@op(function=False)
def rescaled(x: Tensor, mean: Tensor, scale: Tensor, bias: _Optional) -> Tensor:
    """Return `(x - mean) * scale + bias`, with those of each channel.

    The kernel has the composite's bits, in one pass. It runs only where nobody wants to see the steps.
    """
    if x.dtype == float32 and x.numel() >= _FEWEST_RESCALED and _core.current_mode() is None and not x.has_names():
        is_tracked = _core.is_grad_enabled() and any(v is not None and v.requires_grad for v in (x, mean, scale, bias))
        if not is_tracked and (x.is_contiguous() or (has_channels_last(x) and x.movedim(1, -1).is_contiguous())):
            out: Tensor = _RESCALE.run((x, mean, scale, bias), ())
            return out
    return affine(x - by_channel(mean, x), scale, bias)
