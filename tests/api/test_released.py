"""What the first release stored still opens and works, and its seeds give what they gave."""

import functools
import importlib
import json
import pickle

import numpy as np
import pytest
from helpers.released import FOLDER, OBJECTS, drawn, go_on, new_run, stored, used
from helpers.running import output_of

import ctensor as ct
from ctensor._moved import MOVED
from ctensor.bench.cli import main as bench

STORED_OBJECTS, STORED_STREAMS = stored("objects"), stored("streams")


def assert_alike(actual, expected, tolerance):
    if isinstance(expected, list):
        for ours, theirs in zip(actual, expected, strict=True):
            assert_alike(ours, theirs, tolerance)
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected, rel=tolerance, abs=tolerance / 10)
    else:
        assert actual == expected


def test_every_function_class_and_constant_loads_as_itself():
    broken = {}
    for path, content in stored("references").items():
        try:
            if (loaded := pickle.loads(content)) is not functools.reduce(getattr, path.split("."), ct):
                broken[path] = loaded
        except (ImportError, AttributeError) as error:
            broken[path] = error
    assert broken == {}


@pytest.mark.parametrize("name", STORED_OBJECTS)
def test_an_object_loads_and_works(name):
    pickles, expected = STORED_OBJECTS[name]
    for content in pickles:
        value = pickle.loads(content)
        assert type(value) is type(OBJECTS[name][0]())
        assert_alike(used(name, value), expected, 1e-2 if name.startswith("16-bit") else 1e-5)


def test_the_pickles_load_in_a_process_that_has_imported_nothing():
    code = f"""
        import gzip, pathlib, pickle, sys
        folder = pathlib.Path({str(FOLDER)!r})
        sys.path.append(str(folder.parents[1]))
        def stored(name):
            return pickle.loads(gzip.decompress((folder / f"{{name}}.pickle.gz").read_bytes())).values()
        print(len([*map(pickle.loads, stored("references")), *(pickle.loads(p[0]) for p, _ in stored("objects"))]))
    """
    assert int(output_of(code)) == len(stored("references")) + len(STORED_OBJECTS)


@pytest.mark.parametrize(("old_path", "new_path"), MOVED.items())
def test_a_moved_module_answers_at_its_old_path(old_path, new_path):
    old, new = (importlib.import_module(f"ctensor.{path}") for path in (old_path, new_path))
    assert all(getattr(old, name) is value for name, value in vars(new).items() if not name.startswith("__"))
    assert not hasattr(old, "no_such_name")


def test_an_op_loads_after_it_has_left_its_module(monkeypatch):
    monkeypatch.delattr("ctensor._ops.closeness.allclose")
    assert pickle.loads(b"cctensor._closeness\nallclose\n.") is ct.allclose


@pytest.mark.parametrize("name", STORED_STREAMS)
def test_a_seed_gives_what_it_gave(name, target):
    assert drawn(name) == STORED_STREAMS[name]


def resumed(saved, dtype):
    run = new_run(dtype)
    for name, part in run.items():
        part.load_state_dict(saved[name])
    ct.set_rng_state(saved["rng"])
    return go_on(run)


def test_float32_training_resumes_with_the_same_bits(target):
    saved = ct.load(FOLDER / "checkpoint.safetensors")["float32"]
    assert resumed(saved, ct.float32) == saved["later weights"]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_16_bit_training_resumes_close_to_float32(dtype, target):
    saved, dtype = ct.load(FOLDER / "checkpoint.safetensors")[dtype], getattr(ct, dtype)
    weights = resumed(saved, dtype)
    for reference in (resumed(saved, ct.float32), saved["later weights"]):
        for actual, expected in zip(weights, reference, strict=True):
            np.testing.assert_allclose(actual, expected, rtol=0, atol=max(ct.finfo(dtype).eps, 2e-3))


def test_a_benchmark_report_can_be_compared_with(capsys):
    report = FOLDER / "report.json"
    assert bench(["sum", "--shape", "100x64", "--dim", "0", "--peers", "none", "--compare", str(report)]) in (0, 3)
    assert f"geometric mean of {len(json.loads(report.read_text())['rows'])} row" in capsys.readouterr().out
