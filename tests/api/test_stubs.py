"""The stub is current, and declares what the extension has."""

import ast
import runpy
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import ctensor as ct
from ctensor import _core

STUB = ast.parse(Path(_core.__file__).with_name("_core.pyi").read_text())
CLASSES = {node.name: node for node in STUB.body if isinstance(node, ast.ClassDef)}

# Stubs leave out what every object has, and Cython's own bookkeeping.
IMPLICIT = {*dir(object), "__dict__", "__module__", "__weakref__", "__pyx_vtable__", "__setstate__"}
IMPLICIT |= {"__buffer__"}  # which only Python 3.12 and later show


def declared(scope):
    names = set()
    for node in scope.body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            names.add(node.name)
        elif isinstance(node, ast.AnnAssign):
            names.add(node.target.id)
        elif isinstance(node, ast.Assign):
            names.update(target.id for target in node.targets)
        elif isinstance(node, ast.ImportFrom):
            names.update(alias.name for alias in node.names if alias.asname == alias.name)  # a stub's way to export
    return names


def public(names):
    return {name for name in names if (not name.startswith("_") or name.endswith("__")) and name not in IMPLICIT}


def test_the_stub_is_current():
    written = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "write_stub.py"))["stub"]()
    assert Path(_core.__file__).with_name("_core.pyi").read_text() == written, "run scripts/write_stub.py"


def test_every_export_is_in_the_stub():
    assert set(_core.__all__) - declared(STUB) == set()


def test_everything_in_the_stub_exists():
    functions = {node.name for node in STUB.body if isinstance(node, ast.FunctionDef)}
    assert (public(declared(STUB)) | functions) - set(dir(_core)) == {"PointwiseRule"}


@pytest.mark.parametrize("name", ["Tensor", "DType", "Node"])
def test_a_class_has_the_same_members(name):
    assert public(declared(CLASSES[name])) == public(vars(getattr(_core, name)))


def test_a_method_declared_as_a_function_is_that_function():
    for node in CLASSES["Tensor"].body:
        if isinstance(node, ast.Assign):
            assert getattr(_core.Tensor, node.targets[0].id) is getattr(ct, node.value.attr)


def test_a_script_passes_strict_type_checking(tmp_path):
    pytest.importorskip("mypy")
    script = """
        from typing_extensions import assert_type
        import ctensor as ct

        @ct.no_grad
        def bare(x: ct.Tensor) -> ct.Tensor:
            return ct.sum(x * 2, dim=0) + x.max(0).values

        @ct.no_grad()
        @ct.enable_grad()
        @ct.inference_mode()
        @ct.devectorize()
        def called(x: ct.Tensor) -> int:
            return x.shape[0]

        with ct.no_grad(), ct.use_target("scalar"):
            assert_type(bare(ct.ones(3, dtype=ct.float64)), ct.Tensor)
            assert_type(called(ct.zeros(3)), int)
    """
    (tmp_path / "script.py").write_text(textwrap.dedent(script))
    command = [sys.executable, "-m", "mypy", "--strict", tmp_path / "script.py"]
    root = Path(_core.__file__).parents[1]
    folder = root if (root / "setup.py").exists() else tmp_path  # mypy finds an installed package by itself
    process = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert process.returncode == 0, process.stdout + process.stderr
