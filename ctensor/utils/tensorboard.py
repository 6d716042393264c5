"""Logs for TensorBoard, written by the package tensorboardX."""

from __future__ import annotations

import os
from typing import Any

try:
    import tensorboardX
except ModuleNotFoundError as _error:
    raise ModuleNotFoundError(
        "ctensor.utils.tensorboard needs tensorboardX: pip install 'ctensor[tensorboard]'", name=_error.name
    ) from _error

from ctensor._core import Tensor

__all__ = ["SummaryWriter"]


def _as_arrays(value: Any) -> Any:
    if isinstance(value, Tensor):
        return (value.float() if value.is_floating_point() and value.itemsize < 4 else value).detach().numpy()
    return {key: _as_arrays(item) for key, item in value.items()} if isinstance(value, dict) else value


class SummaryWriter:
    """tensorboardX's writer with PyTorch's arguments. Its `add_` methods take tensors; `add_graph` is absent."""

    def __init__(
        self,
        log_dir: str | os.PathLike[str] | None = None,
        comment: str = "",
        purge_step: int | None = None,
        max_queue: int = 10,
        flush_secs: int = 120,
        filename_suffix: str = "",
    ) -> None:
        folder = None if log_dir is None else os.fspath(log_dir)
        self._writer = tensorboardX.SummaryWriter(folder, comment, purge_step, max_queue, flush_secs, filename_suffix)
        self.log_dir: str = self._writer.logdir

    def get_logdir(self) -> str:
        """Return the folder of the logs."""
        return self.log_dir

    def __getattr__(self, name: str) -> Any:
        if name == "add_graph" or not (name.startswith("add_") or name in ("flush", "close")):
            raise AttributeError(f"ctensor's SummaryWriter has no {name}")
        method = getattr(self._writer, name)
        return lambda *args, **kwargs: method(*map(_as_arrays, args), **_as_arrays(kwargs))

    def __enter__(self) -> SummaryWriter:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
