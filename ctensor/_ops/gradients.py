"""Asking for gradients: the functions and methods that wrap the engine."""

from __future__ import annotations

from typing import Any, Literal, overload

from ctensor import _core
from ctensor._core import Tensor, autograd_backward, op, public
from ctensor._runtime.after_backward import passes
from ctensor._typing import Flag, Tensors


@overload
def grad(
    outputs: Tensors,
    inputs: Tensors,
    grad_outputs: Any = ...,
    retain_graph: Flag | None = ...,
    create_graph: Flag | None = ...,
    only_inputs: Flag | None = ...,
    allow_unused: Literal[False] | None = ...,
    is_grads_batched: Flag = ...,
    materialize_grads: Flag | None = ...,
) -> tuple[Tensor, ...]: ...
@overload
def grad(
    outputs: Tensors,
    inputs: Tensors,
    grad_outputs: Any = ...,
    retain_graph: Flag | None = ...,
    create_graph: Flag | None = ...,
    only_inputs: Flag | None = ...,
    allow_unused: Flag = ...,
    is_grads_batched: Flag = ...,
    materialize_grads: Flag | None = ...,
) -> tuple[Tensor | None, ...]: ...
@op(module="autograd")
def grad(
    outputs: Tensors,
    inputs: Tensors,
    grad_outputs: Any = None,
    retain_graph: Flag | None = None,
    create_graph: Flag | None = False,
    only_inputs: Flag | None = True,
    allow_unused: Flag | None = None,
    is_grads_batched: Flag = False,
    materialize_grads: Flag | None = False,
) -> Any:
    """Return the gradients of `outputs` with respect to each of `inputs`, leaving every `.grad` alone.

    An input that the outputs do not depend on is an error, or gets None with `allow_unused`, or zeros with
    `materialize_grads`. With `is_grads_batched`, `grad_outputs` and the results have a further first dim, along which
    the passes run together. The other arguments are as for `backward`.
    """
    if not only_inputs:
        raise NotImplementedError("grad: only_inputs must be True; `backward` fills the `.grad` of the other leaves")
    if materialize_grads and allow_unused is False:
        raise ValueError("grad: materialize_grads=True contradicts allow_unused=False")
    tensors = (inputs,) if isinstance(inputs, Tensor) else tuple(inputs)
    if is_grads_batched:
        return _batched(outputs, tensors, grad_outputs, retain_graph, create_graph, allow_unused, materialize_grads)
    found = _core.eagerly(_core.gradients_of, (outputs, tensors, grad_outputs, retain_graph, create_graph))
    gradients: list[Tensor | None] = []
    for x, (is_reached, total) in zip(tensors, found, strict=True):
        if not is_reached and not (allow_unused or materialize_grads):
            raise RuntimeError(f"grad: input {len(gradients)} was not used in the graph; see allow_unused")
        if total is None and (materialize_grads or not allow_unused):
            total = _core.zeros_like(x, requires_grad=bool(create_graph))
        gradients.append(_core.named_like(total, x))
    return tuple(gradients)


@op(module="autograd", name="backward")
def backward_from(
    tensors: Tensors,
    grad_tensors: Any = None,
    retain_graph: Flag | None = None,
    create_graph: Flag | None = False,
    *,
    inputs: Tensors | None = None,
) -> None:
    """Add the gradients of `tensors` to the `.grad` of the leaves behind them, or of `inputs` alone.

    `grad_tensors` weights the outputs, and may be left out for scalars. The pass frees the graph unless
    `retain_graph`; with `create_graph` it is itself recorded, for higher derivatives.
    """
    (queues := passes.queues).append({})
    try:
        autograd_backward(tensors, grad_tensors, retain_graph, create_graph, inputs=inputs)
    finally:
        callbacks = queues.pop()
    for callback in callbacks:
        callback()


def _batched(outputs: Tensors, inputs: tuple[Tensor, ...], seeds: Any, retain: Any, create: Any, *unused: Any) -> Any:
    from ctensor.func import vmap

    def reached(seeds: Any) -> dict[int, Tensor]:
        found = grad(outputs, inputs, seeds, retain, create, allow_unused=unused[0], materialize_grads=unused[1])
        return {i: g for i, g in enumerate(found) if g is not None}

    if seeds is None:
        raise RuntimeError("grad: is_grads_batched needs grad_outputs")
    return tuple(map(vmap(reached)(seeds).get, range(len(inputs))))


@op(function=False, method=True)
def backward(
    self: Tensor,
    gradient: Tensor | None = None,
    retain_graph: Flag | None = None,
    create_graph: Flag | None = False,
    inputs: Tensors | None = None,
) -> None:
    """Add this tensor's gradient to the `.grad` of the leaves behind it. See `ct.autograd.backward`."""
    backward_from(self, None if gradient is None else (gradient,), retain_graph, create_graph, inputs=inputs)


@op(function=False, method=True)
def requires_grad_(self: Tensor, requires_grad: Flag = True) -> Tensor:
    """Set whether ops on this leaf are recorded for autograd, and return it."""
    self.requires_grad = _core.parse_flag(requires_grad, "requires_grad_")
    return self


@public
def is_anomaly_enabled() -> Flag:
    """Tell whether `autograd.detect_anomaly` is in force."""
    return _core._anomaly_mode()[0] is not None


@public
def is_anomaly_check_nan_enabled() -> Flag:
    """Tell whether anomaly detection, when it is in force, looks for NaN gradients."""
    find_origin, checks_nan = _core._anomaly_mode()
    return checks_nan or find_origin is None
