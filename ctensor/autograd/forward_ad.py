"""Forward-mode derivatives.

Note [Tangents]. A backward pass is linear in its seeds, and its transpose carries tangents forward. So a tangent is
found by differentiating a recorded backward pass in those seeds, and no op needs a rule for it. The price is reverse
mode's memory, and that `no_grad` stops tangents.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ctensor import _core
from ctensor._core import Tensor
from ctensor._ops.gradients import grad
from ctensor.autograd.function import _pass
from ctensor.autograd.grad_mode import inference_mode

__all__ = ["UnpackedDualTensor", "dual_level", "enter_dual_level", "exit_dual_level", "make_dual", "unpack_dual"]


def with_own_node(x: Tensor, keeps_history: bool) -> Tensor:
    """Return the elements of `x` as a tensor that can be differentiated in, apart from any other use of `x`."""
    return x.view_as(x) if keeps_history and x.requires_grad else x.detach().requires_grad_()


def gradients_or_none(
    outputs: Sequence[Tensor],
    inputs: Sequence[Tensor],
    seeds: Sequence[Tensor | None],
    create_graph: bool,
    retain: bool = True,
) -> Sequence[Tensor | None]:
    """Return a gradient for each input, or None if no output depends on it."""
    live = [(y, seed) for y, seed in zip(outputs, seeds, strict=True) if y.requires_grad]
    if not live or not inputs:
        return [None] * len(inputs)
    with inference_mode(False):
        roots, weights = zip(*live, strict=True)
        return grad(roots, inputs, weights, retain, create_graph, allow_unused=True)


def or_zeros(derivatives: Sequence[Tensor | None], models: Sequence[Tensor]) -> list[Tensor]:
    """Replace each None by zeros like its model."""
    return [_core.zeros_like(x) if d is None else d for d, x in zip(derivatives, models, strict=True)]


def push_forward(
    outputs: Sequence[Tensor], inputs: Sequence[Tensor]
) -> Callable[[Sequence[Tensor], bool], list[Tensor | None]]:
    """Return `push(vectors, create_graph)`, which gives each output's tangent, or None if it depends on no input."""
    live = [i for i, y in enumerate(outputs) if y.requires_grad]
    seeds = [
        _core.zeros(outputs[i].shape, dtype=outputs[i].dtype, device=outputs[i].device, requires_grad=True)
        for i in live
    ]
    previous, _pass.is_for_tangents = _pass.is_for_tangents, True
    try:
        gradients = gradients_or_none([outputs[i] for i in live], inputs, seeds, True)
    finally:
        _pass.is_for_tangents = previous

    def push(vectors: Sequence[Tensor], create_graph: bool) -> list[Tensor | None]:
        pairs = [(g, v) for g, v in zip(gradients, vectors, strict=True) if g is not None]
        found = gradients_or_none([g for g, _ in pairs], seeds, [v for _, v in pairs], create_graph)
        tangents = dict(zip(live, found, strict=True))
        return [tangents.get(i) for i in range(len(outputs))]

    return push


class UnpackedDualTensor(NamedTuple):
    """The result of `unpack_dual`."""

    primal: Tensor
    tangent: Tensor | None


class _Level(threading.local):
    duals: list[tuple[Tensor, Tensor]] | None = None  # each with its tangent
    mark = 0  # where the level's part of the graph begins


_level = _Level()


def enter_dual_level() -> int:
    """Start the calling thread's level of dual tensors, and return its number. Levels do not nest."""
    if _level.duals is not None:
        raise RuntimeError("dual_level: levels cannot be nested; nest ct.func.jvp instead")
    _level.duals, _level.mark = [], _core.graph_mark()
    return 0


def _duals(level: int | None, op: str) -> list[tuple[Tensor, Tensor]]:
    if _level.duals is None or level not in (None, 0):
        raise RuntimeError(f"{op}: there is no such level; enter one with dual_level()")
    return _level.duals


def exit_dual_level(*, level: int | None = None) -> None:
    """End the level, and forget its tangents."""
    _duals(level, "exit_dual_level")
    _level.duals = None


class dual_level:
    """A context manager, inside which `make_dual` gives tensors a tangent."""

    def __enter__(self) -> int:
        return enter_dual_level()

    def __exit__(self, *exception: object) -> None:
        exit_dual_level()


def make_dual(tensor: Tensor, tangent: Tensor, *, level: int | None = None) -> Tensor:
    """Return a view of `tensor` whose derivative is `tangent`. It requires grad, since ops on it must be recorded."""
    duals = _duals(level, "make_dual")
    tensor, tangent = _core.parse_tensor(tensor, "make_dual"), _core.parse_tensor(tangent, "make_dual")
    if (
        not (tensor.is_floating_point() or tensor.is_complex())
        or tangent.dtype.is_floating_point != tensor.is_floating_point()
    ):
        raise ValueError(f"make_dual: expected floating tensors, not {tensor.dtype} and {tangent.dtype}")
    if tensor.shape != tangent.shape:
        raise RuntimeError(f"make_dual: a tangent of shape {tuple(tangent.shape)} does not fit {tuple(tensor.shape)}")
    if not _core.is_recording():
        raise RuntimeError("make_dual: tangents follow the recorded graph, so grad mode must be on")
    duals.append((with_own_node(tensor, True), tangent))
    return duals[-1][0]


def unpack_dual(tensor: Tensor, *, level: int | None = None) -> UnpackedDualTensor:
    """Return a tensor's value and its tangent, which is None if it depends on no dual tensor of the level."""
    _core.parse_tensor(tensor, "unpack_dual")
    if level is None and _level.duals is None:
        return UnpackedDualTensor(tensor, None)
    duals = _duals(level, "unpack_dual")
    return _core.eagerly(_unpacked, (tensor, [dual for dual, _ in duals], [tangent for _, tangent in duals]))


def _unpacked(tensor: Tensor, duals: list[Tensor], tangents: list[Tensor]) -> UnpackedDualTensor:
    is_nested = _core.is_recording() and bool(_core.nodes_before([tensor, *tangents], _level.mark))
    (tangent,) = push_forward([tensor], duals)(tangents, is_nested)
    return UnpackedDualTensor(tensor if is_nested or tangent is None else tensor.detach(), tangent)
