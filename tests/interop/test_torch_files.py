"""Loading what `torch.save` writes."""

import argparse
import collections
import io
import pickle
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import ctensor as ct

GOOD = (Path(__file__).parents[1] / "data" / "from_torch.pt").read_bytes()
DTYPES = ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64"]


def everything(lib):
    """What data/from_torch.pt holds, for `lib` PyTorch."""
    base, tagged = lib.arange(12.0), lib.nn.Parameter(lib.ones(2), requires_grad=False)
    noted = lib.ones(1, requires_grad=True)
    tagged.note, noted.note = "a", 3
    return {
        "views": [base.view(3, 4).t(), base[2:6], base[4:9:2], base[3].expand(2, 2), base[12:]],
        "tied": collections.OrderedDict(embedding=base, head=base.detach()),
        "parameters": (lib.nn.Parameter(lib.ones(2, 1)), tagged, noted),
        "dtypes": [lib.arange(3).to(getattr(lib, name)) for name in DTYPES],
        "plain": [None, True, -(2**70), 0.1, "é", b"\xff", b"", bytearray(b"a"), 1j, {1}, collections.Counter("aab")],
        "numpy": [np.float32(0.5), np.arange(6, dtype="u4").reshape(2, 3).T, np.array(["ab"])],
        (1, 2): [base.shape, lib.bfloat16, lib.device("cpu")],
    }


def described(value):
    if hasattr(value, "requires_grad"):
        layout = value.numel() and (value.stride(), value.storage_offset())
        facts = type(value).__name__, value.dtype, value.shape, layout, value.requires_grad, vars(value), value.tolist()
        return repr(facts).replace("torch", "ctensor")
    if isinstance(value, dict | list | tuple):
        return type(value).__name__, [*map(described, value.items() if isinstance(value, dict) else value)]
    return repr(value).replace("torch", "ctensor")


def repacked(edit=lambda name, content: content, compression=zipfile.ZIP_STORED):
    """The good file with other members, and checksums that suit them."""
    stream = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(GOOD)) as old, zipfile.ZipFile(stream, "w", compression) as new:
        for name in old.namelist():
            new.writestr(name, edit(name.partition("/")[2], old.read(name)))
    return stream.getvalue()


def with_member(member, replacement):
    return repacked(lambda name, content: replacement if name == member else content)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.pt"


@pytest.mark.parametrize("mmap", [False, True])
@pytest.mark.parametrize("packing", ["original", "misaligned", "deflated"])
def test_values_layouts_and_sharing_are_kept(path, mmap, packing):
    content = GOOD if packing == "original" else repacked(compression=8 * (packing == "deflated"))
    path.write_bytes(content)
    loaded = ct.load(path, mmap=mmap)
    assert described(loaded) == described(everything(ct))
    loaded["views"][1][2] = -1
    assert loaded["views"][0][0, 1] == loaded["views"][2][0] == loaded["tied"]["head"][4] == -1
    assert path.read_bytes() == content


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_each_protocol_of_pytorch(torch, path, protocol):
    torch.save(everything(torch), path, pickle_protocol=protocol)
    assert described(ct.load(path)) == described(everything(torch))


def test_training_goes_on_from_a_pytorch_checkpoint(torch, path):
    def step(lib, model, optimizer):
        optimizer.zero_grad()
        model(lib.ones(3)).square().sum().backward()
        optimizer.step()
        return model.weight.tolist()

    theirs, ours = torch.nn.Linear(3, 2), ct.nn.Linear(3, 2)
    their_optimizer, our_optimizer = torch.optim.Adam(theirs.parameters(), 0.1), ct.optim.Adam(ours.parameters())
    step(torch, theirs, their_optimizer)
    torch.save([theirs.state_dict(), their_optimizer.state_dict(), torch.empty(2, 3, device="meta").t()], path)
    weights, state, meta = ct.load(path)
    ours.load_state_dict(weights)
    our_optimizer.load_state_dict(state)
    assert weights._metadata == {"": {"version": 1}} and meta.is_meta and meta.stride() == (1, 3)
    assert np.allclose(step(ct, ours, our_optimizer), step(torch, theirs, their_optimizer), atol=1e-6)


def test_map_location():
    from_gpu = repacked(lambda name, data: data.replace(b"\x03\0\0\0cpu", b"\x06\0\0\0cuda:0", 1))
    for where in (None, "cpu", ct.device("cpu"), {"cuda:0": "cpu"}, lambda storage, location: storage):
        assert ct.load(io.BytesIO(from_gpu), where)["views"][1].tolist() == [2, 3, 4, 5]
    ct.save([ct.ones(2)], own := io.BytesIO())
    assert ct.load(io.BytesIO(GOOD), "meta")["views"][0].is_meta
    assert ct.load(io.BytesIO(own.getvalue()), "meta")[0].is_meta
    with pytest.raises((RuntimeError, AssertionError), match=r"(?i)cuda"):
        ct.load(io.BytesIO(GOOD), "cuda")


def one_view(offset, size, stride):
    storage = b"(Vstorage\nctorch\nFloatStorage\nV0\nVcpu\nI12\ntQ"
    return b"ctorch._utils\n_rebuild_tensor_v2\n(%bI%d\n(I%d\nt(I%d\nt\x89NtR." % (storage, offset, size, stride)


BAD_PICKLES = [
    ("names 'builtins.print'", b"cbuiltins\nprint\n(Vcalled\ntR."),
    ("names 'this.s'", b"cthis\ns\n."),
    ("names 'this.s'", b"(ithis\ns\n."),
    ("names 'torch.load'", b"ctorch\nload\n."),
    ("names 'collections.deque'", pickle.dumps(collections.deque(), 4)),
    ("attribute '__class__'", b"cargparse\nNamespace\n)R}V__class__\nNsb."),
    ("neither numbers nor text", pickle.dumps(np.array([None]), 2)),
    ("gives state to a Maker", b"ctorch\nSize\n}b."),
    ("attribute 'items'", b"ccollections\nOrderedDict\n)R}Vitems\nNsb."),
    ("1000 parts", b"})" + b"\x85" * 5000 + b"Ns."),
    ("outside its storage", one_view(0, 13, 1)),
    ("outside its storage", one_view(12, 1, 1)),
    ("outside its storage", one_view(0, 5, 2**62)),
    ("negative", one_view(-1, 2, 1)),
    ("negative", one_view(5, 2, -1)),
    ("should have 52 bytes", one_view(0, 13, 1).replace(b"I12", b"I13")),
    ("lacks the storage", one_view(0, 1, 1).replace(b"V0", b"V99")),
]


@pytest.mark.parametrize(("cause", "content"), BAD_PICKLES, ids=[cause for cause, _ in BAD_PICKLES])
def test_a_bad_pickle_is_named_with_its_cause(path, capsys, cause, content):
    path.write_bytes(with_member("data.pkl", content))
    for mmap in (False, True):
        allowed = ct.serialization.safe_globals([collections.deque])
        with allowed, pytest.raises(RuntimeError, match=f"{path.name}: .*{cause}"):
            ct.load(path, weights_only=False, mmap=mmap)
    assert "this" not in sys.modules and not capsys.readouterr().out


def test_a_scripts_arguments_load_from_both_formats(path):
    arguments = argparse.Namespace(lr=0.1, nested=argparse.Namespace(sizes=[1, 2]))
    path.write_bytes(with_member("data.pkl", pickle.dumps(arguments, 2)))
    assert ct.load(path) == arguments
    path.write_bytes(with_member("data.pkl", b"ctorch.torch_version\nTorchVersion\n(V2.13.0\nt\x81."))
    assert ct.load(path) == "2.13.0"
    pytest.importorskip("safetensors")
    arguments.device, arguments.scale = ct.device("cuda:1"), ct.tensor(2.0)
    ct.save({"args": arguments}, path)
    assert ct.load(path) == {"args": arguments}


def test_a_bad_archive_is_named_with_its_cause(path):
    flipped = GOOD.replace(np.float32(11).tobytes(), np.float32(12).tobytes())
    for cause, content in [
        ("truncated", GOOD[:-30]),
        ("checksum", flipped),
        ("endian", with_member("byteorder", "big")),
    ]:
        path.write_bytes(content)
        with pytest.raises(RuntimeError, match=f"{path.name}: .*{cause}"):
            ct.load(path)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_damage_anywhere_gives_an_object_or_the_error(path, rng):
    def damaged(content):
        content = bytearray(content)
        for place in rng.integers(len(content), size=rng.integers(1, 4)):
            content[place] = rng.integers(256)
        return bytes(content[: rng.integers(len(content))] if rng.random() < 0.1 else content)

    def in_pickle(name, content):
        return damaged(content) if name == "data.pkl" else content

    refused = 0
    for turn in range(300):
        path.write_bytes(damaged(GOOD) if turn % 2 else repacked(in_pickle))
        try:
            ct.load(path, mmap=turn % 3 == 0)
        except RuntimeError as error:
            assert str(error).startswith(f"load: cannot read {path}: ")
            refused += 1
    assert refused > 150
