"""`save` and `load`, and the files that earlier versions wrote."""

import contextlib
import io
import json
import os
import pickle
import signal
import sys
import tempfile
import zipfile
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from helpers.layouts import broadcast_first, reversed_, stepped, transposed
from helpers.running import needs_posix, run_python

import ctensor as ct
from ctensor.nn.parameter import Parameter

DATA = Path(__file__).parents[1] / "data"
DTYPES = ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors"


def everything():
    """What data/checkpoint_v1.safetensors holds."""
    weight = ct.arange(6.0).view(2, 3)
    return {
        "model": OrderedDict(embedding=weight, head=weight.detach(), transposed=weight.T),
        "model.head": Parameter(ct.ones(2)),
        "state": {0: {"step": ct.tensor(3.0)}, "0": {"step": ct.zeros(0, 2)}, (1, None): [], 2.5: ()},
        "numbers": [True, 1, 1.0, -0.0, 2**70, 0.1, ct.inf, -ct.inf, ct.nan, None, "é\n", weight.shape, ct.bfloat16],
        "named": ct.ones(1, 2, names=("N", None), requires_grad=True),
        "dtypes": tuple(ct.arange(3).to(getattr(ct, name)) for name in DTYPES),
        "__metadata__": ct.Generator().manual_seed(5).get_state(),
    }


def described(value):
    if isinstance(value, ct.Tensor):
        return type(value), value.dtype, value.shape, value.names, value.requires_grad, value.tolist()
    if isinstance(value, dict | list | tuple):
        return type(value), [described(item) for item in (value.items() if isinstance(value, dict) else value)]
    return repr(value)


def test_a_round_trip_by_path_and_by_stream(path):
    stream = io.BytesIO()
    ct.save(everything(), path)
    ct.save(everything(), stream)
    assert stream.getvalue() == path.read_bytes()
    stream.seek(0)
    for loaded in (ct.load(path), ct.load(str(path), "cpu", weights_only=True), ct.load(stream)):
        assert described(loaded) == described(everything())
        loaded["model"]["head"].zero_()
        assert not loaded["model"]["embedding"].any()
    for alone in (ct.ones(2), {}, None, [1]):
        ct.save(alone, path)
        assert described(ct.load(path)) == described(alone)


def test_numpy_arrays_and_scalars(path):
    codes = ["?", "i1", "u4", "u8", "f2", ">f4", "f8", "c8", "U3", "S2"]
    arrays = [np.arange(6).reshape(2, 3).astype(code).T for code in codes] + [np.array(2.5), np.zeros((0, 3))]
    ct.save([arrays, np.float32(0.5), np.int8(3), np.complex64(2j)], path)
    for mmap in (False, True):
        loaded, *scalars = ct.load(path, mmap=mmap)
        assert [*map(repr, loaded)] == [*map(repr, arrays)] and scalars == [0.5, 3, 2j]
        assert all(array.flags.writeable for array in loaded)
    del loaded, scalars  # Windows does not replace a mapped file
    for value, version in [(np.ones(2), 2), (np.float32(1), 1)]:
        ct.save({"x": value}, path)
        assert json.loads(safetensors.safe_open(path, "numpy").metadata()["ctensor"])["version"] == version


@pytest.mark.parametrize("padding", range(4))
def test_a_mapped_file_of_any_alignment_loads_and_is_never_written(path, padding):
    header = json.dumps({"x": {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]}}).ljust(96 + padding).encode()
    path.write_bytes(content := len(header).to_bytes(8, "little") + header + np.arange(6, dtype="f4").tobytes())
    x = ct.load(path, mmap=True)["x"]
    assert x.add_(1).tolist() == [[1, 2, 3], [4, 5, 6]] and path.read_bytes() == content
    assert (x.data_ptr() % 4096 == 104) == (padding == 0)
    if os.name == "nt" and padding == 0:  # it keeps a mapped file from being replaced
        with pytest.raises(PermissionError):
            ct.save(everything(), path)
        assert path.read_bytes() == content and os.listdir(path.parent) == [path.name]
        x = x.clone()
    ct.save(everything(), path)
    assert x.sum() == 21 and described(ct.load(path, mmap=True)) == described(everything())
    with pytest.raises(ValueError, match="needs a path"):
        ct.load(io.BytesIO(content), mmap=True)


def test_files_of_version_1_open():
    assert described(ct.load(DATA / "checkpoint_v1.safetensors")) == described(everything())
    x = pickle.loads((DATA / "tensor_v1.pickle").read_bytes())
    assert (x.tolist(), x.stride(), x.names, x.requires_grad) == ([[0, 3], [1, 4], [2, 5]], (1, 3), ("N", "C"), True)


def test_other_tools_read_a_flat_dict_of_any_layout(path):
    values = np.arange(12.0).reshape(3, 4)
    tensors = {f.__name__: f(values) for f in (broadcast_first, reversed_, stepped, transposed)}
    tensors = {key: ct.as_tensor(x) for key, x in tensors.items()}
    tensors["tied"] = tensors["stepped"]
    ct.save(tensors, path)
    assert {k: x.tolist() for k, x in safetensors.numpy.load_file(path).items()} == {
        k: x.tolist() for k, x in tensors.items()
    }
    loaded = ct.load(path)
    assert list(loaded) == list(tensors) and loaded["tied"] is loaded["stepped"]


def test_files_pass_to_and_from_pytorch(torch, path):
    from safetensors.torch import load_file, save_file

    theirs = {name: (torch.arange(6) * 1.3).to(getattr(torch, name)).view(2, 3) for name in DTYPES}
    save_file(theirs, path, {"format": "pt"})
    ours = ct.load(path)
    assert all(ours[n].dtype == getattr(ct, n) and ours[n].tolist() == theirs[n].tolist() for n in DTYPES)
    ct.save(ours, path)
    assert all(torch.equal(x, theirs[name]) for name, x in load_file(path).items())


def test_training_resumes_with_the_same_bits(path):
    def train(weight, optimizer):
        for _ in range(3):
            optimizer.zero_grad()
            (weight - ct.randn(5)).square().sum().backward()
            optimizer.step()
        return weight.tolist()

    weight = ct.zeros(5, requires_grad=True)
    optimizer = ct.optim.AdamW([weight])
    train(weight, optimizer)
    ct.save({"weight": weight, "optimizer": optimizer.state_dict(), "rng": ct.get_rng_state()}, path)
    expected, saved = train(weight, optimizer), ct.load(path)
    optimizer = ct.optim.AdamW([saved["weight"]], lr=9)
    optimizer.load_state_dict(saved["optimizer"])
    ct.set_rng_state(saved["rng"])
    assert train(saved["weight"], optimizer) == expected


def test_a_refused_save_leaves_the_old_file(path):
    ct.save(1, path)
    with pytest.raises(TypeError, match="arrays of numbers or text"):
        ct.save(np.array([None]), path)
    loop = []
    loop.append(loop)
    with pytest.raises(TypeError, match=r"obj\['a'\]\[0\] is of type object"):
        ct.save({"a": [object()]}, path)
    with pytest.raises(ValueError, match="contains itself"):
        ct.save(loop, path)
    with pytest.raises(FileNotFoundError, match=r"absent[/\\]+file'"):
        ct.save(1, path.parent / "absent" / "file")
    assert ct.load(path) == 1 and os.listdir(path.parent) == [path.name]


@needs_posix
@pytest.mark.parametrize("killed", [False, True])
def test_a_save_that_stops_midway_leaves_the_old_file(path, killed):
    ct.save(1, path)
    process = run_python(f"""
        import resource, signal, ctensor as ct
        save = ct.save
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if {killed} else signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
        save(ct.ones(100_000), {str(path)!r})
    """)
    assert ct.load(path) == 1
    if killed:
        assert process.returncode == -signal.SIGXFSZ
    else:
        assert f"OSError: save: cannot write {path}" in process.stderr and os.listdir(path.parent) == [path.name]


@needs_posix
def test_a_save_keeps_links_and_permissions(path):
    link, plain = path.with_name("latest"), path.with_name("plain")
    link.symlink_to(path)
    plain.touch()
    ct.save(1, link)
    assert path.stat().st_mode == plain.stat().st_mode
    path.chmod(0o640)
    ct.save(2, link)
    assert link.is_symlink() and ct.load(path) == 2 and path.stat().st_mode & 0o777 == 0o640


NOBODY = 65534
needs_root = pytest.mark.skipif(
    os.name != "posix" or os.geteuid() != 0, reason="only root can make another user's file"
)


@pytest.fixture
def shared_path():
    """A checkpoint in a folder that every user may write to."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        ct.save(ct.ones(1000), Path(folder, "model.safetensors"))
        yield Path(folder, "model.safetensors")


@contextlib.contextmanager
def unprivileged():
    user = os.geteuid()
    os.seteuid(user or NOBODY)
    try:
        yield
    finally:
        os.seteuid(user)


@needs_posix
def test_a_file_that_may_not_be_written_is_not_replaced(shared_path):
    shared_path.chmod(0o444)
    with unprivileged(), pytest.raises(PermissionError, match=shared_path.name):
        ct.save(2, shared_path)
    assert (len(ct.load(shared_path)), os.listdir(shared_path.parent)) == (1000, [shared_path.name])


@needs_root
@pytest.mark.parametrize("user", [contextlib.nullcontext, unprivileged])
def test_another_users_file_stays_theirs(shared_path, user):
    os.chown(shared_path, 1234, 5678)
    shared_path.chmod(0o666)
    with user():
        ct.save(2, shared_path)
    kept = shared_path.stat()
    assert (kept.st_uid, kept.st_gid, kept.st_mode & 0o777) == (1234, 5678, 0o666)
    assert (ct.load(shared_path), os.listdir(shared_path.parent)) == (2, [shared_path.name])


def test_a_save_keeps_extended_attributes(path):
    ct.save(1, path)
    try:
        os.setxattr(path, "user.run", b"7")
    except (OSError, AttributeError):
        pytest.skip("this file system has none")
    ct.save(2, path)
    assert os.getxattr(path, "user.run") == b"7"


class Sipping(io.RawIOBase):
    """It takes 7 bytes at a time, and when it holds `capacity` it returns `refusal`."""

    def __init__(self, capacity=ct.inf, refusal=None):
        self.content, self.capacity, self.refusal = b"", capacity, refusal

    def write(self, data):
        self.content += bytes(data[:7])
        return min(len(data), 7) if len(self.content) < self.capacity else self.refusal


def test_a_stream_that_takes_a_part_gets_the_rest_or_is_an_error():
    ct.save(ct.arange(50), stream := Sipping())
    assert ct.load(io.BytesIO(stream.content)).tolist() == list(range(50))
    for refusal, error in [(None, BlockingIOError), (0, OSError)]:
        with pytest.raises(error, match="left to write"):
            ct.save(ct.arange(50), Sipping(100, refusal))


def test_a_writer_that_returns_no_count_has_taken_everything():
    class Collector(list):
        write = list.append

    ct.save(3, pieces := Collector())
    assert ct.load(io.BytesIO(b"".join(pieces))) == 3


@needs_posix
def test_a_checkpoint_passes_through_a_named_pipe(path):
    os.mkfifo(path)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(ct.save, ct.arange(100_000), path)
        assert ct.equal(ct.load(path), ct.arange(100_000))
        pool.submit(path.write_bytes, b"")
        with pytest.raises(RuntimeError, match="it is empty"):
            ct.load(path)


def test_one_object_always_gives_the_same_bytes(path):
    awkward, contents = {"".join(map(chr, [*range(256), 0x2028, 0x1F600])): ct.arange(3)}, set()
    for _ in range(10):
        ct.save(awkward, path)
        ct.save(awkward, stream := io.BytesIO())
        contents |= {path.read_bytes(), stream.getvalue()}
    assert len(contents) == 1
    assert described(ct.load(path)) == described(awkward)


def test_the_metadata_has_the_format_that_hugging_face_asks_for(path):
    ct.save({"weight": ct.ones(2)}, path)
    assert safetensors.safe_open(path, "numpy").metadata()["format"] == "pt"


def with_float8():
    header = json.dumps({"x": {"dtype": "F8_E5M2", "shape": [2], "data_offsets": [0, 2]}}).encode()
    return len(header).to_bytes(8, "little") + header + bytes(2)


def with_tree(tree, version=1):
    return safetensors.numpy.save({"x": np.ones(2)}, {"ctensor": json.dumps({"version": version, "object": tree})})


def archive():
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as file:
        file.writestr(zipfile.ZipInfo("data.pkl"), pickle.dumps({}))
    return stream.getvalue()


GOOD = with_tree({"tensor": "x"})
BAD_FILES = [
    ("empty", b""),
    ("truncated", GOOD[:5]),
    ("truncated", GOOD[:30]),
    ("truncated", GOOD[:-1]),
    ("corrupt", GOOD + b"more"),
    ("corrupt", GOOD.replace(b"shape", b"sh\xffpe")),
    ("pickle", pickle.dumps({"a": 1})),
    ("pickle", archive()),
    ("not a safetensors file", b"<!DOCTYPE html><html></html>"),
    ("version 4", with_tree(None, 4)),
    ("metadata is corrupt", with_tree({"tensor": "y"})),
    ("metadata is corrupt", with_tree({"set": []})),
    ("metadata is corrupt", with_tree({"tensor": "x", "names": ["a", "b"]})),
    ("no place for", with_tree(None)),
    ("dtype F8_E5M2", with_float8()),
]


@pytest.mark.parametrize(("cause", "content"), BAD_FILES, ids=[cause for cause, _ in BAD_FILES])
def test_a_bad_file_is_named_with_its_cause(path, cause, content):
    path.write_bytes(content)
    with pytest.raises(RuntimeError, match=f"{path.name}: .*{cause}"):
        ct.load(path)
    with path.open("rb") as stream, pytest.raises(RuntimeError, match=f"{path.name}: .*{cause}"):
        ct.load(stream)


def test_damage_anywhere_gives_an_object_or_the_error(rng):
    good = (DATA / "checkpoint_v1.safetensors").read_bytes()
    for _ in range(300):
        damaged = bytearray(good)
        damaged[rng.integers(len(good))] = rng.integers(32, 127)
        try:
            ct.load(io.BytesIO(damaged))
        except RuntimeError as error:
            assert str(error).startswith("load: cannot read the stream: ")


def test_a_missing_package_says_what_to_install(path, monkeypatch):
    ct.save(1, path)
    monkeypatch.setitem(sys.modules, "safetensors", None)
    for call in (lambda: ct.save(1, path), lambda: ct.load(path)):
        with pytest.raises(ImportError, match=r"pip install.*safetensors"):
            call()
