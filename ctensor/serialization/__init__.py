"""Checkpoints in the safetensors format. Loading one never runs code. docs/checkpoints.md gives the format."""

from __future__ import annotations

import os
from typing import IO, Any

from ctensor._types import device, is_meta_device
from ctensor.serialization import _files, _structure

__all__ = ["load", "save"]


def save(obj: object, f: str | os.PathLike[str] | IO[bytes]) -> None:
    """Write tensors, numbers, strings and None, in any nesting of dicts, lists and tuples.

    `f` is a path or a binary file. A path is replaced atomically: a failed save leaves the old file whole.
    """
    tensors, metadata = _structure.flatten(obj)
    _files.write(tensors, metadata, f)


def load(
    f: str | os.PathLike[str] | IO[bytes], map_location: device | str | None = None, *, weights_only: bool | None = None
) -> Any:
    """Return what `save` wrote, or the dict of tensors in any other safetensors file.

    `map_location` can only be the CPU. Nothing is ever unpickled, whatever `weights_only` says.
    """
    if map_location is not None:
        is_meta_device(map_location)
    try:
        return _structure.rebuild(*_files.read(f))
    except _files.BadFile as cause:
        name = os.fspath(f) if isinstance(f, str | os.PathLike) else getattr(f, "name", "the stream")
        raise RuntimeError(f"load: cannot read {name}: {cause}") from None
