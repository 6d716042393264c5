"""Checkpoints: our own in the safetensors format, and PyTorch's. Loading never runs code. See docs/checkpoints.md."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, closing, nullcontext
from typing import IO, Any

from ctensor._core import Tensor, empty, parse_tensor
from ctensor._types import device
from ctensor.serialization import _files, _structure

__all__ = ["load", "safe_globals", "save"]


def save(obj: object, f: str | os.PathLike[str] | IO[bytes]) -> None:
    """Write tensors, NumPy arrays, numbers, strings and None, in any nesting of dicts, lists and tuples.

    `f` is a path or a binary file. A path is replaced atomically: a failed save leaves the old file whole.
    """
    tensors, metadata = _structure.flatten(obj)
    _files.write(tensors, metadata, f)


def safe_globals(safe_globals: Iterable[Any]) -> AbstractContextManager[None]:
    """Return a block in which `load` works as ever. Libraries use it to allow NumPy's arrays, which always load here.

    The allow-list never grows: a file that names any other class is still an error.
    """
    return nullcontext()


def _placer(map_location: Any) -> Callable[[Tensor, str], Tensor]:
    """Return the function that moves a storage, given the device that it was saved from."""
    if not (map_location is None or callable(map_location) or isinstance(map_location, Mapping)):
        empty(0, device=map_location)  # an absent device is an error, even for a file without tensors

    def placed(storage: Tensor, location: str) -> Tensor:
        if callable(map_location):
            moved = map_location(storage, location)
            return storage if moved is None else parse_tensor(moved, "load")
        target = map_location.get(location) if isinstance(map_location, Mapping) else map_location
        return storage if target is None else storage.to(device(target))

    return placed


def load(
    f: str | os.PathLike[str] | IO[bytes],
    map_location: device | str | Mapping[str, str] | Callable[[Any, str], Any] | None = None,
    *,
    weights_only: bool | None = None,
    mmap: bool | None = None,
) -> Any:
    """Return what `save` or `torch.save` wrote, or the dict of tensors in any other safetensors file.

    Only tensors and plain data are ever made, whatever `weights_only` says. Tensors come to the CPU, unless
    `map_location` sends them to "meta". With `mmap` they are read as they are used, and writes never reach the file.
    """
    placed = _placer(map_location)
    try:
        with closing(_files.Source(f, bool(mmap), placed)) as source:
            if source.head.startswith(b"PK\x03\x04") and source.head[_files.LENGTH_BYTES :][:1] != b"{":
                from ctensor.serialization import _torch_archive  # zipfile is slow to import

                return _torch_archive.read(source)
            return _structure.rebuild(*_files.read(source), placed)
    except _files.BadFile as cause:
        name = os.fspath(f) if isinstance(f, str | os.PathLike) else getattr(f, "name", "the stream")
        raise RuntimeError(f"load: cannot read {name}: {cause}") from None
