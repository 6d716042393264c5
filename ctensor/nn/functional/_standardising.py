"""Standardising channels or groups of them, with a weight and a bias for each channel.

In float32 it is a fused primitive. Its reference is built on the line op of `layer_norm`, and serves float64, which
needs that op's guards against overflow, and higher derivatives.

`groups` is how many each sample has; 0 stands for one for each channel, over the whole batch.
"""

from __future__ import annotations

from math import prod
from typing import Any

from ctensor import _core
from ctensor._core import Primitive, Task, Tensor, addcmul, float32, float64, grad_mul, op
from ctensor._families import OPAQUE
from ctensor._ops.line_gradients import standardised
from ctensor.nn.functional._launch import dense, gradients_by_reference, is_channels_last, launch, new_result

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
    return (affine(y.movedim(1, -1).contiguous().movedim(-1, 1) if is_channels_last(x) else y, weight, bias),)


class _Channels:
    """A float32 input as the drivers see it: samples, channels and positions. Coefficients are (samples, channels)."""

    def __init__(self, x: Tensor, groups: int) -> None:
        x = x.detach()
        self.shape, self.groups, self.channels_last = x.shape, groups, is_channels_last(x)
        self.x = dense(x, float32, x.shape, self.channels_last)
        samples, channels, positions = x.size(0), x.size(1), prod(x.shape[2:])
        self.count = channels // groups * positions if groups else samples * positions
        if positions == 1 and not groups:  # a matrix is one sample, with its rows for positions
            self.sizes = (1, channels, samples, True)
        else:
            self.sizes = (samples, channels, positions, self.channels_last or positions == 1)

    def grouped(self, values: Tensor) -> Tensor:
        """Return a view of coefficients against which those of the groups broadcast."""
        return values.unflatten(-1, (self.groups, -1)) if self.groups else values

    def mean(self, totals: Tensor) -> Tensor:
        """Return the mean over each group, from totals over each channel of each sample."""
        return self.grouped(totals).sum(-1 if self.groups else -2, keepdim=True) / self.count

    def first_elements(self) -> Tensor:
        samples, channels, _, channels_last = self.sizes
        firsts = self.x.view(samples, -1)[:, :channels] if channels_last else self.x.view(samples, channels, -1)[..., 0]
        return (self.grouped(firsts)[..., :1] if self.groups else firsts[:1]).double().nan_to_num(0, 0, 0)

    def _spread(self, values: Tensor) -> Tensor:
        samples, channels = self.sizes[:2]
        shape = (samples, self.groups, channels // self.groups) if self.groups else (samples, channels)
        return dense(values.expand(shape), float64, shape)

    def totals(self, g: _Optional, shift: Tensor) -> Tensor:
        out = self.x.new_empty((2, *self.sizes[:2]), dtype=float64)
        launch("channel_totals", (out, self.x, g, self._spread(shift)), self.sizes)
        return out

    def mapped(self, g: _Optional, *coefficients: Tensor) -> Tensor:
        out = new_result(self.x, self.shape, self.channels_last)
        launch("channel_affine", (out, self.x, g, *map(self._spread, coefficients)), self.sizes)
        return out


def _forward(x: Tensor, weight: _Optional, bias: _Optional, groups: int, eps: float) -> tuple[Tensor, Tensor, Tensor]:
    """Shifted by an element, the sums of float32's squares lose at most log2(count) of float64's 29 spare bits."""
    channels = _Channels(x, groups)
    shift = channels.first_elements()
    offset, square = channels.mean(channels.totals(None, shift)).unbind()
    mean, var = shift + offset, (square - offset * offset).clamp_min(0)
    slope = (var + eps).rsqrt() if weight is None else channels.grouped(weight) / (var + eps).sqrt()
    return channels.mapped(None, mean, slope, mean.new_zeros(()) if bias is None else channels.grouped(bias)), mean, var


def _backward(
    g: Tensor, x: Tensor, weight: _Optional, mean: Tensor, var: Tensor, groups: int, eps: float, for_x: bool
) -> tuple[Tensor, Tensor, Tensor]:
    channels = _Channels(x, groups)
    g, rstd = dense(g, float32, channels.shape, channels.channels_last), (var + eps).rsqrt()
    totals = channels.totals(g, mean)
    for_weight = grad_mul(channels.grouped(totals[1]), rstd).sum(0).flatten().float()
    if not for_x:
        return g.new_empty(0), for_weight, totals[0].sum(0).float()
    g_mean, g_product = channels.mean(totals if weight is None else grad_mul(totals, weight.double())).unbind()
    gain = rstd if weight is None else rstd * channels.grouped(weight)
    x_grad = channels.mapped(g, mean, grad_mul(g_product, -rstd * rstd * rstd), grad_mul(g_mean, -rstd), gain)
    return x_grad, for_weight, totals[0].sum(0).float()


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
