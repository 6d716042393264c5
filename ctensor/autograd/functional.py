"""Derivatives of a function at a point: Jacobians, Hessians, and their products with vectors.

`func` takes the tensors in `inputs`, which is one tensor or a tuple. Results are nested as the inputs and outputs are.
With `create_graph` they can be differentiated further. A derivative that is zero because nothing connects an output to
an input is an error with `strict`. With `vectorize`, the passes for a Jacobian's rows or columns run as one batch.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ctensor import _core
from ctensor._core import Tensor
from ctensor.autograd.forward_ad import gradients_or_none, or_zeros, push_forward, with_own_node
from ctensor.autograd.grad_mode import enable_grad, set_grad_enabled

__all__ = ["hessian", "hvp", "jacobian", "jvp", "vhp", "vjp"]

_Tensors = tuple[Tensor, ...]
_Nested = Tensor | _Tensors
_Function = Callable[..., Any]


def _flat(value: object, op: str) -> _Tensors:
    return tuple(_core.parse_tensor(x, op) for x in (value if isinstance(value, tuple) else (value,)))


def _nested_as(model: object, items: Sequence[Any]) -> Any:
    return tuple(items) if isinstance(model, tuple) else items[0]


class _Evaluation:
    """One call of a function, on inputs that stand apart from the caller's in the graph."""

    def __init__(self, func: _Function, inputs: _Nested, create_graph: bool, strict: bool, op: str) -> None:
        self.create_graph, self.strict, self.op = create_graph, strict, op
        self.inputs = tuple(with_own_node(x, create_graph) for x in _flat(inputs, op))
        self.result = func(*self.inputs)
        self.outputs = _flat(self.result, op)

    def _complete(self, found: Sequence[Tensor | None], models: _Tensors, outputs: _Tensors) -> _Tensors:
        if self.strict and (any(d is None for d in found) or not all(y.requires_grad for y in outputs)):
            raise RuntimeError(f"{self.op}: an output or a gradient is independent of an input, and strict=True")
        return tuple(or_zeros(found, models))

    def pull_back(self, outputs: _Tensors, seeds: _Tensors, create_graph: bool) -> _Tensors:
        """Return a gradient for each input, whether or not the outputs depend on it."""
        return self._complete(gradients_or_none(outputs, self.inputs, seeds, create_graph), self.inputs, outputs)

    def push_forward(self, outputs: _Tensors, vectors: _Tensors) -> _Tensors:
        """Return the derivatives of `outputs` along `vectors`."""
        if self.strict:  # a tangent does not show an input that nothing reads
            self.pull_back(outputs, tuple(_core.zeros_like(y) for y in outputs), False)
        found = push_forward(outputs, self.inputs)(vectors, self.create_graph)
        return self._complete(found, tuple(y.to(_core.result_type(y, 1.0)) for y in outputs), outputs)

    def gradient(self) -> _Tensors:
        """Return the gradient of a function whose result is one number, with its graph."""
        if not isinstance(self.result, Tensor) or self.result.numel() != 1:
            raise RuntimeError(f"{self.op}: the function must return one tensor of one element")
        return self.pull_back(self.outputs, (_core.ones_like(self.result),), True)

    def vectors(self, v: _Nested | None, models: _Tensors) -> _Tensors:
        """Check that `v` has the shapes of `models`. For one number it may be left out."""
        if v is None:
            if len(models) != 1 or models[0].numel() != 1:
                raise RuntimeError(f"{self.op}: v may be left out only where it would be a single number")
            return (_core.ones_like(models[0]),)
        vectors = _flat(v, self.op)
        found, expected = ([tuple(x.shape) for x in tensors] for tensors in (vectors, models))
        if found != expected:
            raise RuntimeError(f"{self.op}: v has the shapes {found}, but should have {expected}")
        return vectors

    def jacobian(self, y: Tensor) -> _Tensors:
        """Return the derivatives of `y` in each input, by one backward pass for each of its elements."""
        if y.numel() == 0:
            return tuple(x.new_zeros(y.shape + x.shape) for x in self.inputs)
        one = (y.new_ones(()),)
        rows = [self.pull_back((element,), one, self.create_graph) for element in y.reshape(-1)]
        blocks = zip(self.inputs, zip(*rows, strict=True), strict=True)
        return tuple(_core.stack(block).view(y.shape + x.shape) for x, block in blocks)

    def finish(self, model: object, tensors: _Tensors) -> Any:
        return _nested_as(model, tensors if self.create_graph else [x.detach() for x in tensors])

    def with_value(self, model: object, product: _Tensors) -> tuple[Any, Any]:
        return self.finish(self.result, self.outputs), self.finish(model, product)


@enable_grad
def vjp(
    func: _Function, inputs: _Nested, v: _Nested | None = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """Return the function's value, and `v` times its Jacobian. `v` is shaped like the outputs."""
    at = _Evaluation(func, inputs, create_graph, strict, "vjp")
    return at.with_value(inputs, at.pull_back(at.outputs, at.vectors(v, at.outputs), create_graph))


@enable_grad
def jvp(
    func: _Function, inputs: _Nested, v: _Nested | None = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """Return the function's value, and its Jacobian times `v`. `v` is shaped like the inputs."""
    at = _Evaluation(func, inputs, create_graph, strict, "jvp")
    return at.with_value(at.result, at.push_forward(at.outputs, at.vectors(v, at.inputs)))


@enable_grad
def vhp(
    func: _Function, inputs: _Nested, v: _Nested | None = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """Return a scalar function's value, and `v` times its Hessian. It takes one pass fewer than `hvp`."""
    at = _Evaluation(func, inputs, create_graph, strict, "vhp")
    return at.with_value(inputs, at.pull_back(at.gradient(), at.vectors(v, at.inputs), create_graph))


@enable_grad
def hvp(
    func: _Function, inputs: _Nested, v: _Nested | None = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """Return a scalar function's value, and its Hessian times `v`."""
    at = _Evaluation(func, inputs, create_graph, strict, "hvp")
    return at.with_value(inputs, at.push_forward(at.gradient(), at.vectors(v, at.inputs)))


def _transform(vectorize: bool, strategy: str, strict: bool, op: str) -> _Function | None:
    """Return the transform that gives a Jacobian in one batched pass, or None for a loop."""
    if strategy not in ("reverse-mode", "forward-mode"):
        raise ValueError(f"{op}: the strategy must be 'reverse-mode' or 'forward-mode', not {strategy!r}")
    if strategy == "forward-mode" and not vectorize:
        raise NotImplementedError(f"{op}: the strategy 'forward-mode' needs vectorize=True")
    if vectorize and strict:
        raise RuntimeError(f"{op}: strict=True needs vectorize=False")
    if not vectorize:
        return None
    from ctensor.func import jacfwd, jacrev

    return jacfwd if strategy == "forward-mode" else jacrev


def _vectorized(transform: _Function, func: _Function, inputs: _Nested, create_graph: bool, op: str) -> Any:
    flat = [with_own_node(x, True) if create_graph else x for x in _flat(inputs, op)]
    with set_grad_enabled(create_graph):
        return transform(func, tuple(range(len(flat))) if isinstance(inputs, tuple) else 0)(*flat)


@enable_grad
def jacobian(
    func: _Function,
    inputs: _Nested,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    strategy: str = "reverse-mode",
) -> Any:
    """Return the Jacobian. Block [i][j] has the dims of output i, and then those of input j."""
    if transform := _transform(vectorize, strategy, strict, "jacobian"):
        return _vectorized(transform, func, inputs, create_graph, "jacobian")
    at = _Evaluation(func, inputs, create_graph, strict, "jacobian")
    return _nested_as(at.result, [at.finish(inputs, at.jacobian(y)) for y in at.outputs])


@enable_grad
def hessian(
    func: _Function,
    inputs: _Nested,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    outer_jacobian_strategy: str = "reverse-mode",
) -> Any:
    """Return a scalar function's Hessian. Block [i][j] has the dims of input i, and then those of input j."""
    if transform := _transform(vectorize, outer_jacobian_strategy, strict, "hessian"):

        def gradient(*args: Tensor) -> Any:
            return _nested_as(inputs, _Evaluation(func, args, True, False, "hessian").gradient())

        return _vectorized(transform, gradient, inputs, create_graph, "hessian")
    at = _Evaluation(func, inputs, create_graph, strict, "hessian")
    return _nested_as(inputs, [at.finish(inputs, at.jacobian(g)) for g in at.gradient()])
