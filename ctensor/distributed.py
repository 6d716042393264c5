"""Collectives between the processes of an MPI job, whose results repeat bit for bit. Needs `mpi4py`.

Note [Agreement]. Before each collective the ranks compare what they are about to do, and leaving the job counts as one.
So a call that does not match, or a rank that has gone, is an error on every rank and not a hang.
"""

from __future__ import annotations

import atexit
import contextlib
import enum
import functools
import importlib.util
import os
import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ctensor import _core
from ctensor._core import Tensor
from ctensor._pickling import as_bytes
from ctensor.autograd import no_grad

if TYPE_CHECKING:
    from ctensor.nn import Module

__all__ = [
    "ReduceOp",
    "all_gather",
    "all_gather_into_tensor",
    "all_gather_object",
    "all_reduce",
    "average_gradients",
    "barrier",
    "broadcast",
    "destroy_process_group",
    "get_rank",
    "get_world_size",
    "init_process_group",
    "is_available",
    "is_initialized",
]

_PIECE = 1 << 22  # elements in one message, which bounds the temporaries and keeps MPI's counts within an int
_LEAVING = "its exit"
_RELAY_SECONDS = 2  # an abort drops the output that the launcher has not yet relayed, and MPI cannot ask whether it has
_world: Any = None  # our own communicator, so that the application's messages never meet ours
_is_awaited = False  # whether other ranks would hang if this one died: from the start of joining to the group's end
# Where launchers say how many processes they started: torchrun and its like, Slurm's srun, Open MPI, MPICH.
_SIZE_VARIABLES = ("WORLD_SIZE", "SLURM_STEP_NUM_TASKS", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE")


class ReduceOp(enum.Enum):
    """How `all_reduce` combines the ranks' tensors."""

    SUM = enum.auto()
    AVG = enum.auto()
    PRODUCT = enum.auto()
    MIN = enum.auto()
    MAX = enum.auto()


_COMBINE: dict[ReduceOp, Callable[[Tensor, Tensor], Tensor]] = {
    ReduceOp.SUM: _core.add,
    ReduceOp.AVG: _core.add,
    ReduceOp.PRODUCT: _core.mul,
    ReduceOp.MIN: _core.minimum,
    ReduceOp.MAX: _core.maximum,
}


def is_available() -> bool:
    """Tell whether `mpi4py` is installed."""
    return importlib.util.find_spec("mpi4py") is not None


def is_initialized() -> bool:
    """Tell whether this process is in a group."""
    return _world is not None


def init_process_group(backend: str | None = None, *, world_size: int = -1, rank: int = -1) -> None:
    """Join the processes that `mpiexec` started. Until they leave, an uncaught exception in one ends them all."""
    global _world, _is_awaited
    if backend not in (None, "mpi"):
        raise ValueError(f'init_process_group: the only backend is "mpi", not {backend!r}')
    if _world is not None:
        raise ValueError("init_process_group: the group is already initialized")
    if not is_available():
        raise ImportError("init_process_group: mpi4py is missing; run `pip install mpi4py`")
    everyone = importlib.import_module("mpi4py.MPI").COMM_WORLD
    if everyone.size == 1 and world_size != 1:
        _refuse_other_launchers()
    _watch_exits(everyone.Abort if everyone.size > 1 else None)
    _is_awaited = True
    if world_size not in (-1, everyone.size) or rank not in (-1, everyone.rank):
        raise ValueError(f"init_process_group: MPI made this rank {everyone.rank} of {everyone.size}")
    _world = everyone.Dup()


def _refuse_other_launchers() -> None:
    """MPI knows nothing of processes that its own launcher did not start, so each would train alone."""
    for name in _SIZE_VARIABLES:
        size = os.environ.get(name, "").strip()
        if size.isdecimal() and int(size) > 1:
            raise ValueError(
                f"init_process_group: {name} is {size}, but MPI finds this process alone. Start the job with "
                f"`mpiexec -n {size}`, from the MPI that mpi4py uses; or pass world_size=1 to run alone"
            )


@functools.cache  # so that it acts once
def _watch_exits(abort: Callable[[int], None] | None) -> None:
    report, process = sys.excepthook, os.getpid()

    def end_job(*error: Any) -> None:
        if not (abort and _is_awaited and os.getpid() == process):  # a forked child is no rank
            report(*error)
            return
        try:
            report(*error)
            for stream in sys.stdout, sys.stderr:
                with contextlib.suppress(Exception):  # a job may close or remove the output of some ranks
                    stream.flush()
            time.sleep(_RELAY_SECONDS)
        finally:
            abort(1)
            os._exit(1)  # MPICH may return from it, and leaving in good order would make the others raise too

    def leave() -> None:
        if _world is not None and os.getpid() == process and not sys.modules["mpi4py.MPI"].Is_finalized():
            destroy_process_group()

    sys.excepthook = end_job
    atexit.register(leave)


def destroy_process_group() -> None:
    """Leave the group, once the other ranks reach their next collective. It happens by itself at exit."""
    _compare_calls(_communicator("destroy_process_group"), _LEAVING)


def _communicator(op: str, group: None = None, async_op: bool = False) -> Any:
    if group is not None or async_op:
        raise NotImplementedError(f"{op}: there are no subgroups and no asynchronous collectives")
    if _world is None:
        raise ValueError(f"{op}: there is no process group; call init_process_group first")
    return _world


def _compare_calls(world: Any, call: str) -> list[str]:
    """Return what each rank is about to do. The group ends when one leaves."""
    global _world, _is_awaited
    calls: list[str] = world.allgather(call)
    if _LEAVING in calls:
        _world, _is_awaited = None, False
        world.Free()
    return calls


def _agree(world: Any, op: str, details: str = "") -> None:
    """See Note [Agreement]."""
    _core.interrupt(f"it calls `{op}`")
    calls = _compare_calls(world, f"{op}({details})")
    for rank, call in enumerate(calls):
        if call != calls[0]:
            raise RuntimeError(f"{op}: the ranks disagree: rank 0 is at {calls[0]}, but rank {rank} is at {call}")


def _describe(x: Tensor) -> str:
    return f"{x.dtype} of shape {tuple(x.shape)}" + " on meta" * x.is_meta


def _flat_copy(x: Tensor) -> Tensor:
    flat = _core.empty(x.numel(), dtype=x.dtype, device="cpu")
    flat.view(x.shape).copy_(x.detach().rename(None))
    return flat


def get_rank(group: None = None) -> int:
    """Return this process's position in the group, from 0."""
    return int(_communicator("get_rank", group).rank)


def get_world_size(group: None = None) -> int:
    """Return the number of processes in the group."""
    return int(_communicator("get_world_size", group).size)


def barrier(group: None = None, async_op: bool = False) -> None:
    """Wait until every rank has called this."""
    _agree(_communicator("barrier", group, async_op), "barrier")


@no_grad()
def broadcast(tensor: Tensor, src: int, group: None = None, async_op: bool = False) -> None:
    """Overwrite `tensor` with that of rank `src`. Autograd does not record it."""
    world = _communicator("broadcast", group, async_op)
    tensor, src = _core.parse_tensor(tensor, "broadcast"), _core.parse_int(src, "broadcast")
    _agree(world, "broadcast", f"{_describe(tensor)}, src={src}")
    if not 0 <= src < world.size:
        raise ValueError(f"broadcast: src is {src}, but the ranks are 0 to {world.size - 1}")
    if tensor.is_meta:  # on every rank, so none is left waiting
        raise NotImplementedError("broadcast: a meta tensor has no values to send, and no room for any")
    flat = _flat_copy(tensor) if world.rank == src else tensor.new_empty(tensor.numel(), device="cpu")
    for start in range(0, len(flat), _PIECE):
        world.Bcast(as_bytes(flat[start : start + _PIECE]), src)
    if world.rank != src:
        tensor.copy_(flat.view(tensor.shape))


def _gathered(world: Any, tensor: Tensor, outputs: list[Tensor], fits: bool, op: str) -> Tensor:
    """Return the ranks' tensors as rows. Whether the outputs suit is agreed too, so that all ranks raise or none."""
    fits = fits and all(x.dtype == tensor.dtype for x in outputs)
    _agree(world, op, _describe(tensor) + ", with outputs that do not suit" * (not fits))
    if not fits:
        raise ValueError(f"{op}: the output must have room for {world.size} tensors of {_describe(tensor)}")
    for x in outputs:
        _core.check_writable(x, op)
    flat = _flat_copy(tensor)
    rows = flat.new_empty(world.size, len(flat))
    for start in range(0, len(flat), _PIECE):
        piece = flat[start : start + _PIECE]
        received = flat.new_empty(world.size, len(piece))
        world.Allgather(as_bytes(piece), as_bytes(received))
        rows[:, start : start + _PIECE] = received
    return rows


@no_grad()
def all_gather(tensor_list: list[Tensor], tensor: Tensor, group: None = None, async_op: bool = False) -> None:
    """Overwrite each of `tensor_list` with the `tensor` of that rank. Autograd does not record it."""
    world, tensor = _communicator("all_gather", group, async_op), _core.parse_tensor(tensor, "all_gather")
    outputs = [_core.parse_tensor(x, "all_gather") for x in tensor_list]
    fits = [x.numel() for x in outputs] == [tensor.numel()] * world.size
    for output, row in zip(outputs, _gathered(world, tensor, outputs, fits, "all_gather"), strict=True):
        output.copy_(row.view(output.shape))


@no_grad()
def all_gather_into_tensor(
    output_tensor: Tensor, input_tensor: Tensor, group: None = None, async_op: bool = False
) -> None:
    """Overwrite `output_tensor` with the ranks' tensors, stacked or joined along their first dim."""
    op = "all_gather_into_tensor"
    world = _communicator(op, group, async_op)
    output, tensor = _core.parse_tensor(output_tensor, op), _core.parse_tensor(input_tensor, op)
    rows = _gathered(world, tensor, [output], output.numel() == world.size * tensor.numel(), op)
    output.copy_(rows.view(output.shape))


def all_gather_object(object_list: list[Any], obj: Any, group: None = None) -> None:
    """Fill `object_list` with the `obj` of each rank. They travel as pickles."""
    world = _communicator("all_gather_object", group)
    _agree(world, "all_gather_object", f"a list of {len(object_list)}")
    if len(object_list) != world.size:
        raise ValueError(f"all_gather_object: the list must have {world.size} places, not {len(object_list)}")
    object_list[:] = world.allgather(obj)


def _combine(rows: Tensor, op: ReduceOp) -> Tensor:
    """Combine the ranks' rows in their order. 16-bit floats are combined in float32, and rounded once."""
    if not rows.is_floating_point() or op in (ReduceOp.MIN, ReduceOp.MAX):
        return functools.reduce(_COMBINE[op], rows)
    wide = rows.to(_core.promote_types(rows.dtype, _core.float32))
    total = functools.reduce(_COMBINE[op], wide)
    if op is ReduceOp.AVG:
        total = total / len(rows)
    # Some of these left the dtype's range only on the way, which the reductions know how to avoid.
    is_lost = ~total.isfinite() | (total == 0) if op is ReduceOp.PRODUCT else ~total.isfinite()
    if is_lost.any():
        reduction = wide.prod if op is ReduceOp.PRODUCT else wide.mean if op is ReduceOp.AVG else wide.sum
        total = _core.where(is_lost, reduction(0), total)
    return total.to(rows.dtype)


def _reduce_flat(world: Any, flat: Tensor, op: ReduceOp) -> None:
    """Each rank combines one slice of everyone's elements. MPI only moves bytes: its order of sums is unspecified."""
    for start in range(0, len(flat), _PIECE):
        piece = flat[start : start + _PIECE]
        slices = flat.new_zeros(world.size, -(-len(piece) // world.size))
        unpadded, received = slices.view(-1)[: len(piece)], _core.empty_like(slices)
        unpadded.copy_(piece)
        world.Alltoall(as_bytes(slices), as_bytes(received))
        world.Allgather(as_bytes(_combine(received, op)), as_bytes(slices))
        piece.copy_(unpadded)


@no_grad()
def all_reduce(tensor: Tensor, op: ReduceOp = ReduceOp.SUM, group: None = None, async_op: bool = False) -> None:
    """Overwrite `tensor` with `op` over all ranks, combined in rank order. Autograd does not record it."""
    world = _communicator("all_reduce", group, async_op)
    tensor = _core.parse_tensor(tensor, "all_reduce")
    if not isinstance(op, ReduceOp):
        raise TypeError(f"all_reduce: op must be a ReduceOp, not {op!r}")
    _agree(world, "all_reduce", f"{_describe(tensor)}, {op}")
    if op is ReduceOp.AVG and not tensor.is_floating_point():
        raise RuntimeError(f"all_reduce: AVG needs a floating tensor, not {tensor.dtype}")
    flat = _flat_copy(tensor)
    _reduce_flat(world, flat, op)
    tensor.copy_(flat.view(tensor.shape))


@no_grad()
def average_gradients(module: Module) -> None:
    """Replace each parameter's gradient by its mean over the ranks, in one flat buffer per dtype.

    A gradient that only some ranks have counts as zero on the others. One that no rank has stays None.
    """
    world = _communicator("average_gradients")
    if not hasattr(module, "parameters"):
        raise TypeError(f"average_gradients: expected a module, not {type(module).__name__}")
    parameters = list(module.parameters())
    _agree(world, "average_gradients", ", ".join(map(_describe, parameters)))
    present = zip(*world.allgather([p.grad is not None for p in parameters]), strict=True)
    parameters = [p for p, on_ranks in zip(parameters, present, strict=True) if any(on_ranks)]
    for dtype in dict.fromkeys(p.dtype for p in parameters):
        alike = [p for p in parameters if p.dtype is dtype]
        sizes = [p.numel() for p in alike]
        flat = _core.zeros(sum(sizes), dtype=dtype, device="cpu")
        windows = [(p, part.view(p.shape)) for p, part in zip(alike, flat.split(sizes), strict=True)]
        for p, window in windows:
            if p.grad is not None:
                window.copy_(p.grad.rename(None))
        _reduce_flat(world, flat, ReduceOp.AVG)
        for p, window in windows:
            if p.grad is None:
                p.grad = _core.empty_like(p)
            p.grad.copy_(window)
