"""Ops whose gradient rule is written in Python."""

from __future__ import annotations

import functools
import threading
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple, cast

from ctensor import _core
from ctensor._core import DType, Node, Task, Tensor
from ctensor._runtime.scoped import F
from ctensor.autograd.grad_mode import no_grad

__all__ = ["Function", "FunctionCtx", "once_differentiable"]


class _Output(NamedTuple):
    """What a call remembers of a tensor that it returned. The tensor itself would form a cycle with the call."""

    shape: tuple[int, ...]
    dtype: DType
    tensor: weakref.ref[Tensor]


class _Pass(threading.local):
    is_for_tangents = False  # the backward pass will be transposed; see Note [Tangents]


_pass = _Pass()


def _position(value: object, among: tuple[Any, ...]) -> int | None:
    return next((i for i, other in enumerate(among) if other is value), None)


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


class FunctionCtx:
    """What `forward` leaves for `backward`. Tensors go through `save_for_backward`, and the rest may be attributes."""

    def __init__(self, function: type[Function], needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad
        self._function = function
        self._to_save: tuple[Tensor | None, ...] = ()
        self._dirty: tuple[Tensor, ...] = ()
        self._constant: tuple[Tensor, ...] = ()
        self._materializes = True
        self._takes_tensor: list[bool] = []
        self._outputs: list[_Output | None] = []
        self._saved_positions: list[int | None] = []  # of each saved tensor among the differentiable outputs
        self._running: list[Node] = []  # the call's node, once for each backward pass that is inside it

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep tensors for `saved_tensors`, until the graph is freed. A later write to one of them is an error then."""
        self._to_save = tuple(x if x is None else _core.parse_tensor(x, "save_for_backward") for x in tensors)

    def mark_dirty(self, *tensors: Tensor) -> None:
        """Declare the inputs that `forward` has written to. It must return them."""
        self._dirty = tuple(_core.parse_tensor(x, "mark_dirty") for x in tensors)

    def mark_non_differentiable(self, *tensors: Tensor) -> None:
        """Declare the outputs that have no gradient. `backward` still takes an argument for each."""
        self._constant = tuple(_core.parse_tensor(x, "mark_non_differentiable") for x in tensors)

    def set_materialize_grads(self, value: bool) -> None:
        """Choose whether `backward` gets zeros, the default, or None for an output that no gradient has reached."""
        self._materializes = value

    @property
    def saved_tensors(self) -> tuple[Any, ...]:
        """What was given to `save_for_backward`."""
        if not self._running:
            raise RuntimeError(f"{self._function.__name__}: saved_tensors can be read only during backward")
        return tuple(self._load(self._running[-1], i, at) for i, at in enumerate(self._saved_positions))

    def _load(self, call: Node, index: int, position: int | None) -> Tensor | None:
        value = _core.load_saved(call, index)
        if value is None or position is None or not _core.is_grad_enabled():
            return value
        original = cast(_Output, self._outputs[position]).tensor()
        return _core.as_output(value, call, position) if original is None else original

    def _record(self, inputs: tuple[Any, ...], results: tuple[Any, ...]) -> tuple[Any, ...]:
        """Enter the call into the graph, and return its outputs."""
        name = self._function.__name__
        if any(_position(x, inputs) is None or _position(x, results) is None for x in self._dirty):
            raise RuntimeError(f"{name}: a tensor given to mark_dirty must be both an input and an output")
        call = _core.record_call(name, inputs, self._backward)
        outputs = list(results)
        differentiable: list[Tensor | None] = [None] * len(results)
        for i, y in enumerate(results):
            if not isinstance(y, Tensor):
                continue
            is_dirty = _position(y, self._dirty) is not None
            if (y.is_floating_point() or y.is_complex()) and _position(y, self._constant) is None:
                differentiable[i], outputs[i] = y, _core.as_output(y, call, i, inputs)
            elif y.requires_grad:
                outputs[i] = y.detach()
            if is_dirty:
                outputs[i] = _core.record_overwrite(y, outputs[i], name)
        self._takes_tensor = [isinstance(x, Tensor) for x in inputs]
        self._outputs = [_Output(y.shape, y.dtype, weakref.ref(y)) if isinstance(y, Tensor) else None for y in outputs]
        kept = []
        for x in self._to_save:
            is_unchanged_input = _position(x, inputs) is not None and _position(x, self._dirty) is None
            position = None if x is None or is_unchanged_input else _position(x, tuple(differentiable))
            self._saved_positions.append(position)
            kept.append(x if x is None or position is None else x.detach())
        _core.keep_saved(call, kept)
        self._to_save = self._dirty = self._constant = ()
        return tuple(outputs)

    def _backward(self, task: Task, arrived: dict[int, Tensor]) -> tuple[Any, ...]:
        upstream = [arrived.get(i) for i in range(len(self._outputs))]
        for i, output in enumerate(self._outputs):
            if upstream[i] is None and output is not None and self._materializes:
                upstream[i] = _core.zeros(output.shape, dtype=output.dtype)
        self._running.append(task.node)
        mark = _core.graph_mark()
        try:
            gradients = _as_tuple(self._function.backward(self, *upstream))
        finally:
            self._running.pop()
        name, count = self._function.__name__, len(self._takes_tensor)
        if len(gradients) < count or any(g is not None for g in gradients[count:]):
            raise RuntimeError(f"{name}: backward returned {len(gradients)} gradients for {count} inputs")
        for i, takes_tensor in enumerate(self._takes_tensor):
            if gradients[i] is not None and not takes_tensor:
                raise RuntimeError(f"{name}: backward returned a gradient for input {i}, which is no tensor")
            if gradients[i] is not None and task.wants(i):
                _check_shape(_core.parse_tensor(gradients[i], name), task.shape_of(i), i, name)
        if _pass.is_for_tangents:
            wanted = [g for i, g in enumerate(gradients[:count]) if g is not None and task.wants(i)]
            _check_followed(wanted, list(arrived.values()), mark, name)
        return gradients[:count]


def _check_followed(gradients: list[Tensor], upstream: list[Tensor], mark: int, name: str) -> None:
    """A tangent would silently be zero where no graph leads from the upstream gradients to the returned ones."""
    sources = set(_core.nodes_before(upstream, mark))
    if gradients and sources and sources.isdisjoint(_core.nodes_before(gradients, mark)):
        raise RuntimeError(
            f"{name}: forward mode needs a backward that computes its results from its arguments by differentiable "
            "ops; for a gradient that is zero, return None"
        )


def _check_shape(gradient: Tensor, shape: tuple[int, ...], position: int, name: str) -> None:
    """The input must broadcast to its gradient, which the engine then sums down."""
    sizes = zip(reversed(shape), reversed(gradient.shape), strict=False)
    if len(shape) > gradient.ndim or any(size not in (1, full) for size, full in sizes):
        raise RuntimeError(
            f"{name}: returned a gradient of shape {tuple(gradient.shape)} for input {position}, of shape {shape}"
        )


class Function:
    """The base of a custom op. Give it a static `forward` and `backward`, and call `apply`.

    `forward(ctx, *inputs)` runs without recording. Alternatively it takes no `ctx`, and a static
    `setup_context(ctx, inputs, output)` follows it. `backward(ctx, *gradients)` takes a gradient for each output, and
    returns one, or None, for each input.
    """

    @staticmethod
    def forward(*args: Any, **kwargs: Any) -> Any:
        """Compute the output, or a tuple of them."""
        raise NotImplementedError("a Function must define forward")

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> Any:
        """Save what `backward` needs, for a `forward` that takes no `ctx`."""
        raise NotImplementedError

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> Any:
        """Turn the gradients of the outputs into those of the inputs."""
        raise NotImplementedError(f"{ctx._function.__name__} must define backward to be differentiated")

    @classmethod
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        """Run the op, and record it if an input requires a gradient."""
        if cls.setup_context is not Function.setup_context:
            args = _by_position(cls.forward, args, kwargs)
        elif kwargs:
            raise TypeError(f"{cls.__name__}.apply takes keyword arguments only if there is a setup_context")
        mode = _core.current_mode()
        return cls._apply(args) if mode is None else mode.apply_function(cls, args)

    @classmethod
    def _apply(cls, args: tuple[Any, ...]) -> Any:
        has_setup = cls.setup_context is not Function.setup_context
        ctx = FunctionCtx(cls, tuple(isinstance(x, Tensor) and x.requires_grad for x in args))
        was_enabled = _core._swap_grad_enabled(False)
        try:
            result = cls.forward(*args) if has_setup else cls.forward(ctx, *args)
            if has_setup:
                cls.setup_context(ctx, args, result)
        finally:
            _core._swap_grad_enabled(was_enabled)
        if was_enabled and any(ctx.needs_input_grad) and not _core.is_inference_mode_enabled():
            outputs = ctx._record(args, _as_tuple(result))
        else:
            outputs = tuple(_without_history(y, ctx._dirty) for y in _as_tuple(result))
        return outputs if isinstance(result, tuple) else outputs[0]


def _without_history(value: Any, dirty: tuple[Tensor, ...]) -> Any:
    has_history = isinstance(value, Tensor) and value.requires_grad and _position(value, dirty) is None
    return value.detach() if has_history else value


def _by_position(forward: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
    import inspect  # slow to import

    bound = inspect.signature(forward).bind(*args, **kwargs)
    bound.apply_defaults()
    if bound.kwargs:
        raise TypeError(f"apply: forward must not have keyword-only parameters, such as {min(bound.kwargs)!r}")
    return bound.args


class _OnceDifferentiable(Function):
    """Passes its first `count` tensors on, as a function of the others that cannot be differentiated."""

    @staticmethod
    def forward(ctx: Any, count: int, *tensors: Any) -> Any:
        return tensors[:count]

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> Any:
        raise RuntimeError("backward: trying to differentiate twice a function that is marked @once_differentiable")


def once_differentiable(backward: F) -> F:
    """Mark a `backward` that autograd cannot follow, so that a second derivative is an error and not silently wrong."""

    @functools.wraps(backward)
    def guarded(ctx: FunctionCtx, *upstream: Any) -> Any:
        with no_grad():
            gradients = _as_tuple(backward(ctx, *upstream))
        if not _core.is_grad_enabled():
            return gradients
        # The result may depend on the call's inputs, even where the upstream gradients are constants.
        inputs = _core.as_output(_core.zeros(()), ctx._running[-1], None)
        return _OnceDifferentiable.apply(len(gradients), *gradients, *upstream, inputs)

    return cast(F, guarded)
