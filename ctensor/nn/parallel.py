"""Training one model in several processes."""

from __future__ import annotations

import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from ctensor import distributed
from ctensor._core import Tensor, is_grad_enabled
from ctensor._runtime.after_backward import call_after_backward
from ctensor.nn.modules.module import Module
from ctensor.utils.hooks import RemovableHandle

__all__ = ["DistributedDataParallel"]


def _on_gradient(owner: weakref.ref[DistributedDataParallel], gradient: Tensor) -> None:
    if (wrapper := owner()) is not None and wrapper._is_armed:
        call_after_backward(wrapper._average, outermost=True)


def _tracked_tensors(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor) and value.requires_grad:
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _tracked_tensors(item)


class DistributedDataParallel(Module):
    """Wraps `module`, so that every rank starts from rank 0's state, and `backward` averages the gradients.

    Parameters that a rank does not use are always allowed. `bucket_cap_mb`, `gradient_as_bucket_view` and
    `static_graph` only tune PyTorch's overlap of the exchange with the pass; here it follows the pass.
    """

    def __init__(
        self,
        module: Module,
        device_ids: Sequence[Any] | None = None,
        output_device: Any = None,
        dim: int = 0,
        broadcast_buffers: bool = True,
        init_sync: bool = True,
        process_group: None = None,
        bucket_cap_mb: float | None = None,
        find_unused_parameters: bool = False,
        check_reduction: bool = False,
        gradient_as_bucket_view: bool = False,
        static_graph: bool = False,
    ) -> None:
        super().__init__()
        if device_ids or output_device is not None:
            raise ValueError("DistributedDataParallel: on the CPU, device_ids and output_device must be None")
        distributed._communicator("DistributedDataParallel", process_group)
        if not any(p.requires_grad for p in module.parameters()):
            raise RuntimeError("DistributedDataParallel: the module has no parameter that requires a gradient")
        self.module, self.broadcast_buffers, self.require_backward_grad_sync = module, broadcast_buffers, True
        self._is_armed, self._shares_buffers_next = False, True
        self._handles: dict[Tensor, RemovableHandle] = {}
        if init_sync:
            self._share([*module.parameters(), *(module.buffers() if broadcast_buffers else ())])

    def __setstate__(self, state: Any) -> None:
        super().__setstate__(state)
        self._handles = {}  # a copy of a tensor has no hooks

    @staticmethod
    def _share(tensors: list[Tensor]) -> None:
        """Through `.data`, since the graph of an earlier `forward` may have saved a buffer."""
        op = "DistributedDataParallel"
        distributed._agree(distributed._communicator(op), op, ", ".join(map(distributed._describe, tensors)))
        for x in tensors:
            distributed.broadcast(x.data, 0)

    def _average(self) -> None:
        distributed.average_gradients(self.module)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        if self.broadcast_buffers and self._shares_buffers_next and (buffers := list(self.module.buffers())):
            self._share(buffers)
        # So one rank can go on to evaluate alone, after one call that all have made.
        self._shares_buffers_next = is_grad_enabled() and self.require_backward_grad_sync
        output = self.module(*args, **kwargs)
        if is_grad_enabled():
            self._is_armed, hook = self.require_backward_grad_sync, partial(_on_gradient, weakref.ref(self))
            for p in self.module.parameters():
                if p.requires_grad and p not in self._handles:
                    self._handles[p] = p.register_hook(hook)
            for x in _tracked_tensors(output):  # a rank that used no parameter must join the exchange too
                if not x.is_leaf:
                    x.register_hook(hook)
        return output

    @contextmanager
    def no_sync(self) -> Iterator[None]:
        """The gradients of a `forward` within the block stay local, until one outside it has them all averaged."""
        before, self.require_backward_grad_sync = self.require_backward_grad_sync, False
        try:
            yield
        finally:
            self.require_backward_grad_sync = before
