"""The bytes behind a tensor, for libraries that look for shared weights or map a file."""

from __future__ import annotations

import math
import os
from typing import Any

import numpy as np

from ctensor import _core, _types
from ctensor._core import Tensor, op


class UntypedStorage:
    """A run of bytes that tensors may share, made from a size or a sequence. `asarray` makes a tensor of it."""

    _is_private_map = False

    def __init__(self, data: Any = 0, /, *, device: _types.device | str | None = None) -> None:
        make = _core.empty if isinstance(data, int) else _core.tensor
        self._bytes: Tensor = make(data, dtype=_core.uint8, device=device)

    @classmethod
    def _over(cls, raw: Tensor) -> UntypedStorage:
        storage = cls.__new__(cls)
        storage._bytes = raw
        return storage

    @classmethod
    def from_file(cls, filename: str | os.PathLike[str], shared: bool = False, nbytes: int = 0) -> UntypedStorage:
        """Map the first `nbytes` of a file. Writes reach the file only if `shared`.

        Without `shared`, a slice at a misaligned offset is a copy, since the elements of a tensor must be aligned.
        """
        import mmap

        with open(os.fspath(filename), "r+b" if shared else "rb") as file:
            size = os.fstat(file.fileno()).st_size
            if not 0 <= nbytes <= size:
                raise RuntimeError(f"from_file: cannot map {nbytes} bytes of {filename}, which has {size}")
            if nbytes == 0:
                return cls(device="cpu")
            mapped = mmap.mmap(file.fileno(), nbytes, access=mmap.ACCESS_WRITE if shared else mmap.ACCESS_COPY)
        storage = cls._over(_core.from_numpy(np.frombuffer(mapped, np.uint8)))
        storage._is_private_map = not shared
        return storage

    @property
    def device(self) -> _types.device:
        """The CPU, or "meta"."""
        return self._bytes.device

    def data_ptr(self) -> int:
        """Return the address of the first byte, or 0 if there is none."""
        return self._bytes.data_ptr() if len(self) else 0

    def nbytes(self) -> int:
        """Return the number of bytes."""
        return len(self._bytes)

    size = __len__ = nbytes

    def element_size(self) -> int:
        """Return 1."""
        return 1

    def untyped(self) -> UntypedStorage:
        """Return the storage itself."""
        return self

    def tolist(self) -> list[int]:
        """Return the bytes as numbers."""
        return list(self._bytes.tolist())

    def __getitem__(self, key: int | slice) -> Any:
        if not isinstance(key, slice):
            return self._bytes[key].item()
        if key.step not in (None, 1):
            raise RuntimeError(f"a slice of a storage must have step 1, not {key.step}")
        part = self._bytes[key]
        if self._is_private_map and part.data_ptr() % math.gcd(len(part), 8):
            return self._over(part.clone())
        # Through NumPy the part gets a storage of its own extent, so that two parts do not look like tied weights.
        return self._over(part if part.is_meta else _core.from_numpy(part.numpy()))

    def __repr__(self) -> str:
        return f"<UntypedStorage of {len(self)} bytes on {self.device}>"


@op(function=False, method=True, bypasses_overrides=True)
def untyped_storage(self: Tensor) -> Any:
    """Return the `UntypedStorage` that the tensor looks into."""
    return UntypedStorage._over(_core.whole_storage(self))


@op(function=False, method=True)
def to_dense(self: Tensor) -> Tensor:
    """Return the tensor itself, since every tensor is dense."""
    return self
