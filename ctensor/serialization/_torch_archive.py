"""The zip archives that `torch.save` writes: one pickle, and a member for each storage."""

from __future__ import annotations

import io
import struct
import zipfile
import zlib
from typing import Any

from ctensor import _core
from ctensor._core import DType, Tensor
from ctensor._pickling import as_bytes
from ctensor.serialization._files import BadFile, Source
from ctensor.serialization._torch_objects import Storage, build, checked, counts, find
from ctensor.serialization._unpickling import unpickle

_LOCAL_HEADER = struct.Struct("<4s22xHH")  # the signature, and the lengths of the name and the padding that follow
_DAMAGE = (ValueError, TypeError, LookupError, RuntimeError, OverflowError, AttributeError, EOFError, struct.error)


class _Archive:
    def __init__(self, source: Source) -> None:
        self._source, self._size = source, source.stream.seek(0, io.SEEK_END)
        self._zip = zipfile.ZipFile(source.stream)
        self._members = {info.filename.partition("/")[2]: info for info in self._zip.infolist()}
        self._storages: dict[str, Tensor] = {}

    def load(self) -> Any:
        if "constants.pkl" in self._members:
            raise BadFile("it is a TorchScript program, not a checkpoint")
        if "data.pkl" not in self._members:
            raise BadFile("it is a zip archive, but lacks the pickle that torch.save writes")
        if "byteorder" in self._members and self._content("byteorder") != b"little":
            raise BadFile("it is not little-endian")
        return unpickle(self._content("data.pkl"), find, self._storage, build)

    def _content(self, name: str) -> bytes:
        return as_bytes(self._read(name, 1, may_map=False)).tobytes()

    def _storage(self, identity: Any) -> Storage:
        _, dtype, key, location, length = checked(identity, tuple)
        name, size = "data/" + checked(key, str), counts([length])[0] * checked(dtype, DType).itemsize
        if name not in self._members:
            raise BadFile(f"it is corrupt: it lacks the storage {name!r}")
        if (held := self._members[name].file_size) != size:
            raise BadFile(f"it is corrupt: the storage {name!r} should have {size} bytes, but has {held}")
        if name not in self._storages:
            raw = self._read(name, dtype.itemsize, may_map=True)
            self._storages[name] = self._source.placed(raw, checked(location, str))
        return Storage(self._storages[name], dtype)

    def _read(self, name: str, alignment: int, may_map: bool) -> Tensor:
        info, stream = self._members[name], self._source.stream
        if not 0 <= info.header_offset < self._size:
            raise BadFile(f"it is corrupt: {name!r} lies outside the file")
        if info.compress_type == zipfile.ZIP_DEFLATED:  # another tool has packed it again
            content = self._zip.read(info)
            if len(content) != info.file_size:
                raise BadFile(f"it is truncated in {name!r}")
            raw = _core.empty(len(content), dtype=_core.uint8, device="cpu")
            as_bytes(raw).data[:] = content
            return raw
        stream.seek(info.header_offset)
        signature, name_length, padding = _LOCAL_HEADER.unpack(stream.read(_LOCAL_HEADER.size))
        start = stream.tell() + name_length + padding
        if signature != b"PK\x03\x04" or info.compress_type != zipfile.ZIP_STORED:
            raise BadFile(f"it is corrupt, or compressed in an unknown way, at {name!r}")
        if start + info.file_size > self._size:
            raise BadFile(f"it is truncated in {name!r}")
        if may_map and self._source.mapping is not None:  # a checksum would read every page
            return self._source.mapped(start, info.file_size, alignment)
        raw = self._source.copied(start, info.file_size, name)
        if info.CRC and zlib.crc32(as_bytes(raw).data) != info.CRC:  # PyTorch can be told to leave it 0
            raise BadFile(f"it is corrupt: {name!r} fails its checksum")
        return raw


def read(source: Source) -> Any:
    """Return the object in the archive."""
    try:
        return _Archive(source).load()
    except (zipfile.BadZipFile, zlib.error) as error:
        raise BadFile(f"it is a truncated or corrupt zip archive ({error})") from None
    except _DAMAGE as error:
        raise BadFile(f"its archive or its pickle is corrupt ({type(error).__name__}: {error})") from None
