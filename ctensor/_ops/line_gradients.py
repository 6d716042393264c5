"""The gradients of softmax's and layer_norm's backward steps, which only higher derivatives need."""

from __future__ import annotations

from typing import Any

from ctensor import _core, _families
from ctensor._core import DType, Primitive, Task, Tensor, built_in_primitive, defer_mul, grad_div, grad_mul, total_over
from ctensor._ops.statistics import deviations

_SOFTMAX_BACKWARD = built_in_primitive("softmax_backward")
_LAYER_NORM, _MEAN = built_in_primitive("layer_norm"), built_in_primitive("mean")


@_SOFTMAX_BACKWARD.define_vjp
def _softmax_backward_vjp(task: Task, h: Tensor) -> Any:
    """The step is `y * (g - sum(g * y))`."""
    y, (dims,) = task.load(0), task.params
    for_y = None
    if task.wants(0):
        g = task.load(1)
        for_y = grad_mul(h, g - total_over(grad_mul(g, y), dims)) - grad_mul(total_over(grad_mul(h, y), dims), g)
    return for_y, _SOFTMAX_BACKWARD.run((y, h), (dims,)) if task.wants(1) else None


@built_in_primitive("log_softmax_backward").define_vjp
def _log_softmax_backward_vjp(task: Task, h: Tensor) -> Any:
    """The step is `g - exp(y) * sum(g)`."""
    weighted, (dims,) = grad_mul(h, task.load(0).exp()), task.params
    return (
        defer_mul(weighted, -total_over(task.load(1), dims)) if task.wants(0) else None,
        h - total_over(weighted, dims) if task.wants(1) else None,
    )


# Below, `y` is the input normalised, before any weight or bias. A backward step has the operands g, x and the weight.
# Its params are the dims, eps, the forward primitive, and the dtype of its result.


def standardised(x: Tensor, dims: int, eps: float, forward: Primitive = _LAYER_NORM) -> Tensor:
    """Return `layer_norm`, or `rms_norm`, without parameters, over any dims."""
    return forward.run((x, None, None), (dims, eps))


def _mean_of_product(a: Tensor, b: Tensor, dims: int) -> Tensor:
    product = grad_mul(a, b)
    return _MEAN.run((product,), (dims, True, product.dtype))


def _input_step_vjp(task: Task, h: Tensor) -> Any:
    """The map from the gradient of y to that of x is linear and symmetric."""
    dims, eps, forward, _ = task.params
    g, x, weight = task.load(0), task.load(1), task.load(2)
    from_h = _STEPS[0].run((h, x, None), task.params)
    for_x = None
    if task.wants(1):
        y, centred = standardised(x, dims, eps, forward), deviations(x, dims) if forward is _LAYER_NORM else x
        from_g, of_y = task.load(-1), g if weight is None else grad_mul(g, weight)
        terms = (
            grad_mul(_mean_of_product(h, from_g, dims), y)
            + grad_mul(_mean_of_product(h, y, dims), from_g)
            + grad_mul(_mean_of_product(of_y, y, dims), from_h)
        )
        for_x = grad_div(terms, -(_mean_of_product(centred, centred, dims) + eps).sqrt())
    return (
        from_h if weight is None else defer_mul(from_h, weight),
        for_x,
        defer_mul(from_h, g) if task.wants(2) else None,
    )


def _weight_step_vjp(task: Task, h: Tensor) -> Any:
    """The step is the sum of `g * y`."""
    dims, eps, forward, _ = task.params
    x = task.load(1)
    for_g = defer_mul(h.expand(x.shape), standardised(x, dims, eps, forward)) if task.wants(0) else None
    if not task.wants(1):
        return for_g, None, None
    return for_g, _STEPS[0].run((grad_mul(h, task.load(0)).to(x.dtype), x, None), (dims, eps, forward, x.dtype)), None


def _step(position: int, family: _families.Family, vjp: Any, reads: tuple[tuple[int, ...], ...]) -> Primitive:
    def launch(g: Tensor, x: Tensor, weight: Tensor, dims: int, eps: float, forward: Primitive, dtype: DType) -> Any:
        dtypes = [dtype if i == position else None for i in range(3)]
        return _core.launch_norm_backward(forward, g, x, weight, dims, eps, dtypes)[position]

    return Primitive("norm_backward", family, launch, vjp, reads)


_STEPS = (
    _step(0, _families.OPAQUE, _input_step_vjp, ((1, 2), (0, 1, 2, -1), (0, 1, 2))),
    _step(1, _families.OPAQUE, _weight_step_vjp, ((1,), (0, 1))),
    _step(2, _families.OPAQUE, lambda task, h: (h.expand(task.shape_of(0)), None, None), ()),
)


@built_in_primitive("rms_norm").define_vjp
@_LAYER_NORM.define_vjp
def _normalisation_vjp(task: Task, g: Tensor) -> Any:
    """The extension's own rule makes all three gradients in one pass, but nothing can follow that."""
    operands = [(g, task.load(0), task.load(1)), (g, task.load(0), None), (g, None, None)]
    return [
        step.run(operands[i], (*task.params, task.primitive, task.dtype_of(i))) if task.wants(i) else None
        for i, step in enumerate(_STEPS)
    ]
