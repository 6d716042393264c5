"""Named tensors and text metadata, to and from safetensors files."""

from __future__ import annotations

import contextlib
import errno
import io
import json
import mmap
import os
import re
import shutil
import stat
from collections.abc import Callable, Iterator
from typing import IO, Any

import numpy as np

from ctensor import _core
from ctensor._core import Tensor
from ctensor._pickling import as_bytes

DTYPES = {
    "BOOL": _core.bool,
    "U8": _core.uint8,
    "U16": _core.uint16,
    "U32": _core.uint32,
    "U64": _core.uint64,
    "I8": _core.int8,
    "I16": _core.int16,
    "I32": _core.int32,
    "I64": _core.int64,
    "F16": _core.float16,
    "BF16": _core.bfloat16,
    "F32": _core.float32,
    "F64": _core.float64,
    "C64": _core.complex64,
}
METADATA = "__metadata__"
LENGTH_BYTES = 8  # a file starts with the length of its JSON header


class BadFile(Exception):
    """Why a file cannot be loaded."""


def array_dtype(code: object) -> np.dtype[Any]:
    """Return a NumPy dtype of numbers or text. Others may hold pointers, which must never come from a file."""
    if not isinstance(code, str) or not re.fullmatch(r"[<>|]?[biufcSU][1-9]\d{0,8}", code):
        raise ValueError("an array holds neither numbers nor text")
    return np.dtype(code)


def _safetensors() -> Any:
    try:
        import safetensors
    except ImportError:
        pass
    else:
        if hasattr(safetensors, "TensorSpec"):
            return safetensors
    raise ImportError("ct.save and ct.load need the safetensors package: pip install 'safetensors>=0.8'")


def _is_path(f: object, method: str, op: str) -> bool:
    if not isinstance(f, str | os.PathLike) and (not hasattr(f, method) or isinstance(f, io.TextIOBase)):
        raise TypeError(f"{op}: expected a path or a binary file, not {type(f).__name__}")
    return isinstance(f, str | os.PathLike)


def write(tensors: dict[str, Tensor], metadata: dict[str, str], f: Any) -> None:
    """Write to a binary file, or atomically to a path."""
    package = _safetensors()
    # The package takes bare addresses and knows no strides. These buffers are contiguous, and live until it is done.
    buffers = {key: as_bytes(x) for key, x in tensors.items()}
    specs = {
        key: package.TensorSpec(
            dtype=str(x.dtype).partition(".")[2],
            shape=list(x.shape),
            data_ptr=buffers[key].ctypes.data,
            data_len=buffers[key].nbytes,
        )
        for key, x in tensors.items()
    }
    try:
        if not _is_path(f, "write", "save"):
            _write_all(f, _in_order(package.serialize(specs, metadata)))
        elif os.path.exists(f) and not os.path.isfile(f):  # a device or a pipe must not be replaced
            with open(f, "wb") as stream:
                stream.write(_in_order(package.serialize(specs, metadata)))
        else:
            with _replacing(f) as temporary:
                package.serialize_file(specs, temporary, metadata)
                with open(temporary, "r+b") as written:
                    header = _ordered_header(written)
                    written.seek(LENGTH_BYTES)
                    written.write(header)
    except package.SafetensorError as error:
        raise OSError(f"save: cannot write {f}: {error}") from None


def _ordered_header(stream: IO[bytes]) -> bytes:
    """Return the header with its metadata sorted. The package shuffles it, and one object must give one file."""
    length = int.from_bytes(stream.read(LENGTH_BYTES), "little")
    header = json.loads(stream.read(length))
    header[METADATA] = dict(sorted(header[METADATA].items()))
    return json.dumps(header, ensure_ascii=False, separators=(",", ":")).encode().ljust(length)  # no JSON is shorter


def _in_order(content: bytes) -> bytes:
    header = _ordered_header(io.BytesIO(content))
    return b"".join([content[:LENGTH_BYTES], header, memoryview(content)[LENGTH_BYTES + len(header) :]])


def _write_all(stream: Any, data: bytes) -> None:
    """A raw stream may take only a part. Any other object that does not return a count has taken everything."""
    rest: bytes | memoryview = data
    while rest:
        count = stream.write(rest)
        if count is None and isinstance(stream, io.RawIOBase):
            raise BlockingIOError(errno.EAGAIN, f"save: the stream would block, with {len(rest)} bytes left to write")
        if type(count) is not int:
            return
        if count <= 0:
            raise OSError(f"save: the stream takes no more, with {len(rest)} bytes left to write")
        rest = memoryview(rest)[count:]


@contextlib.contextmanager
def _replacing(path: str | os.PathLike[str]) -> Iterator[str]:
    """Give a temporary path. Once that is written and on the disk, it takes the place, owner and mode of `path`."""
    target = os.path.realpath(path)
    temporary = os.path.join(os.path.dirname(target), f".ctensor-{os.urandom(8).hex()}.tmp")
    try:
        with contextlib.suppress(FileNotFoundError):
            os.close(os.open(target, os.O_WRONLY))  # a rename would not ask whether the file may be written
        open(temporary, "xb").close()
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    try:
        old = os.stat(target if os.path.exists(target) else temporary)
        yield temporary
        with open(temporary, "r+b") as written:
            os.fsync(written.fileno())
        if _take_owner(temporary, old):
            _copy_extended_attributes(target, temporary)
            os.chmod(temporary, stat.S_IMODE(old.st_mode))
            os.replace(temporary, target)
            return
    except BaseException:
        with contextlib.suppress(FileNotFoundError):
            os.remove(temporary)
        raise
    _overwrite(target, temporary)


def _take_owner(path: str, model: os.stat_result) -> bool:
    """Give `path` the owner and group of `model`, or tell that this user may not."""
    present = os.stat(path)
    try:
        if (present.st_uid, present.st_gid) != (model.st_uid, model.st_gid):
            os.chown(path, model.st_uid, model.st_gid)
    except OSError:
        return False
    return True


def _copy_extended_attributes(source: str, destination: str) -> None:
    """Access control lists are among them. Not every system has them, nor lets every user set them all."""
    with contextlib.suppress(OSError, AttributeError):
        for name in os.listxattr(source):
            with contextlib.suppress(OSError):
                os.setxattr(destination, name, os.getxattr(source, name))


def _overwrite(target: str, temporary: str) -> None:
    """Move the content into a file that must stay its owner's. That is not atomic, so a failure spares `temporary`."""
    try:
        with open(temporary, "rb") as source, open(target, "wb") as destination:
            shutil.copyfileobj(source, destination)
            destination.flush()
            os.fsync(destination.fileno())
    except OSError as error:
        raise OSError(error.errno, f"save: {error.strerror}; the new content is whole in {temporary}", target) from None
    os.remove(temporary)


def _open(f: Any) -> IO[bytes]:
    """Return a stream that can seek. A pipe can be opened and read only once, so it is read into memory."""
    if not _is_path(f, "read", "load"):
        return io.BytesIO(f.read())
    if not stat.S_ISFIFO(os.stat(f).st_mode):
        return open(f, "rb")
    with open(f, "rb") as pipe:
        return io.BytesIO(pipe.read())


class Source:
    """A file that is being loaded, and how its bytes become tensors."""

    def __init__(self, f: Any, maps: bool, placed: Callable[[Tensor, str], Tensor]) -> None:
        if maps and not _is_path(f, "read", "load"):
            raise ValueError("load: mmap=True needs a path, not an open file")
        self.file, self.stream, self.placed = f, _open(f), placed
        self.mapping: mmap.mmap | None = None
        # Before any read, since on Windows mapping rewinds the file behind the stream's buffer.
        if maps and not isinstance(self.stream, io.BytesIO) and os.fstat(self.stream.fileno()).st_size:
            self.mapping = mmap.mmap(self.stream.fileno(), 0, access=mmap.ACCESS_COPY)  # writes stay in this process
        self.head = self.stream.read(64)
        self.stream.seek(0)

    def close(self) -> None:
        """The mapping lives on, for as long as a tensor uses it."""
        self.stream.close()

    def copied(self, start: int, size: int, name: str) -> Tensor:
        raw = _core.empty(size, dtype=_core.uint8, device="cpu")
        self.stream.seek(start)
        if self.stream.readinto(as_bytes(raw)) != size:  # type: ignore[attr-defined]
            raise BadFile(f"it is truncated in {name!r}")
        return raw

    def mapped(self, start: int, size: int, alignment: int) -> Tensor:
        """Bytes that are misaligned are read instead, since the kernels need each element on its own boundary."""
        if self.mapping is None or start % alignment or not size or start + size > len(self.mapping):
            return self.copied(start, size, f"the data at byte {start}")
        return _core.from_numpy(np.frombuffer(self.mapping, np.uint8, size, start))


def read(source: Source) -> tuple[dict[str, Tensor], dict[str, str]]:
    """Return the tensors, each with a storage of its own, and the metadata. The package checks the file first."""
    package, stream = _safetensors(), source.stream
    try:
        if isinstance(stream, io.BytesIO):
            package.deserialize(stream.getvalue())
        else:
            package.safe_open(source.file, "numpy")
    except package.SafetensorError as error:
        raise BadFile(_diagnose(stream, error)) from None
    header = json.loads(stream.read(int.from_bytes(stream.read(LENGTH_BYTES), "little")))
    metadata, start = header.pop(METADATA, None) or {}, stream.tell()
    return {key: _read_tensor(source, start, key, entry) for key, entry in header.items()}, metadata


def _read_tensor(source: Source, start: int, key: str, entry: dict[str, Any]) -> Tensor:
    if entry["dtype"] not in DTYPES:
        raise BadFile(f"{key!r} has the dtype {entry['dtype']}, which ctensor lacks")
    dtype, (first, end) = DTYPES[entry["dtype"]], entry["data_offsets"]
    raw = source.mapped(start + first, end - first, dtype.itemsize)
    try:
        return (raw != 0 if dtype == _core.bool else raw.view(dtype)).view(entry["shape"]).detach()
    except RuntimeError as error:
        raise BadFile(f"{key!r} has an impossible shape ({error})") from None


def _diagnose(stream: IO[bytes], error: Exception) -> str:
    """Say what a file is that the package has refused."""
    head, size = stream.read(64), stream.seek(0, os.SEEK_END)
    if not head:
        return "it is empty"
    if head[LENGTH_BYTES : LENGTH_BYTES + 1] == b"{":
        stream.seek(LENGTH_BYTES)
        needed = LENGTH_BYTES + int.from_bytes(head[:LENGTH_BYTES], "little")
        with contextlib.suppress(ValueError, TypeError, LookupError, RecursionError):
            header = json.loads(stream.read(min(needed, size) - LENGTH_BYTES))
            needed += max(entry["data_offsets"][1] for key, entry in header.items() if key != METADATA)
        if size < needed:
            return f"it is truncated: it has {size} bytes, and its header calls for at least {needed}"
        return f"it is corrupt ({error})"
    if head.startswith((b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")):
        return (
            "it is a bare pickle, as torch.save wrote before PyTorch 1.6, and only the zip format is read. "
            "Load it in PyTorch, and save it again. If torch.save under ctensor-run wrote it, use pickle.load"
        )
    if head.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer; fetch the file itself with `git lfs pull`"
    return f"it is truncated, or not a safetensors file ({error})"
