"""`nn.DataParallel` under the alias. Scripts wrap a model in it even without a GPU, where it only calls the model."""

from __future__ import annotations

from typing import Any

from ctensor.nn import Module


class DataParallel(Module):
    """Holds `module`, so the keys of a state dict start with "module.". There are no devices to share a batch among."""

    def __init__(self, module: Module, device_ids: Any = None, output_device: Any = None, dim: int = 0) -> None:
        super().__init__()
        self.module = module
        self.device_ids: list[int] = []

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        return self.module(*inputs, **kwargs)
