"""What the ops on the drivers of csrc/ops/layers share: dense arrays in either memory format, and the launch."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ctensor import _core
from ctensor._core import DType, Task, Tensor


def dense(x: Tensor, dtype: DType, shape: Sequence[int], channels_last: bool = False) -> Tensor:
    """Return the elements as a driver reads them. The object is new, so no other thread can rebind it."""
    own = x.detach()
    if own.shape != tuple(shape):
        raise RuntimeError(f"a tensor has changed its shape during an op; it now has shape {tuple(own.shape)}")
    return (own.movedim(1, -1) if channels_last else own).to(dtype).contiguous()


def new_result(model: Tensor, shape: Sequence[int], channels_last: bool = False, dtype: DType | None = None) -> Tensor:
    """Return an uninitialised tensor in one of the two memory formats."""
    if channels_last:
        return model.new_empty((shape[0], *shape[2:], shape[1]), dtype=dtype).movedim(-1, 1).detach()
    return model.new_empty(tuple(shape), dtype=dtype)


def launch(
    driver: str, arrays: tuple[Any, ...], integers: Iterable[int], reals: Iterable[float] = (), work: int = 0
) -> None:
    """Run a driver in the dtype of its second array. `work` counts elements, if the first two arrays understate it."""
    packed = array("q", integers).tobytes(), array("d", reals).tobytes()
    work = max(work, arrays[0].numel(), arrays[1].numel())
    _core.launch_layer(driver.encode(), arrays[1].dtype, arrays, *packed, min(work, 2**62), driver)


def gradients_by_reference(
    task: Task, reference: Callable[..., Sequence[Any]], count: int, upstream: Sequence[Tensor | None]
) -> list[Tensor | None]:
    """Differentiate the composite that a fused primitive stands for, so that its gradients have gradients too."""
    wanted = [i for i in range(count) if task.wants(i)]
    creates_graph = _core._swap_grad_enabled(True)
    try:
        operands = [task.load(i) for i in range(count)]
        for i in wanted:  # an alias of its own keeps out the paths from one operand to another
            x = operands[i]
            operands[i] = x.view(x.shape) if x.requires_grad else x.detach().requires_grad_()
        results = reference(*operands, *task.params)
        pairs = [(y, g) for y, g in zip(results, upstream, strict=False) if g is not None and y.requires_grad]
        if not pairs:
            return [None] * count
        from ctensor.autograd import grad

        ends, seeds = zip(*pairs, strict=True)
        found = grad(ends, [operands[i] for i in wanted], seeds, create_graph=creates_graph, allow_unused=True)
    finally:
        _core._swap_grad_enabled(creates_graph)
    by_position = dict(zip(wanted, found, strict=True))
    return [by_position.get(i) for i in range(count)]


def batch_as_samples(call: Any) -> tuple[Tensor, ...]:
    """The rule of `vmap` for a primitive whose operands and results all have independent samples along dim 0."""
    operands = call.all_whole()
    results = call.run([x.flatten(0, 1) for x in operands], *call.params)
    return tuple(y.unflatten(0, operands[0].shape[:2]) for y in results)


def parse_ints(value: object, count: int, role: str, op: str, error: type[Exception] = RuntimeError) -> tuple[int, ...]:
    """Return an int for each of `count` dims, from one int or a sequence."""
    values = tuple(value) if isinstance(value, tuple | list) else (value,)
    if len(values) not in (1, count):
        raise error(f"{op}: {role} must be one int or {count} of them, not {value}")
    return tuple([_core.parse_int(item, op) for item in values]) * (count // len(values))
