"""Importing the package."""

import re
import shutil
from pathlib import Path

import numpy as np
from helpers.running import output_of, run_python

import ctensor as ct
from ctensor import _core
from ctensor._ops import cold


def test_numpy_is_the_only_package_that_is_imported():
    code = """
        import sys, numpy
        before = set(sys.modules)
        import ctensor
        new = {name.partition(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names
        print(sorted(name for name in new - {"numpy"} if "cython" not in name.lower()))
    """
    assert output_of(code) == "['ctensor']"


def test_the_larger_modules_load_at_their_first_use():
    code = """
        import sys, ctensor as ct
        later = ["ctensor.nn", "ctensor.optim", "ctensor.utils.data"]
        print(any(name in sys.modules for name in later), "optim" in dir(ct), hasattr(ct, "optimise"))
        ct.nn.functional, ct.optim.lr_scheduler, ct.utils.data.DataLoader
        print(all(name in sys.modules for name in later))
    """
    assert output_of(code).split() == ["False", "True", "False", "True"]


def test_the_cold_modules_list_the_names_that_they_publish():
    published = {module: set() for module in cold.NAMES}
    sources = {module: Path(cold.__file__).with_name(f"{module}.py").read_text() for module in cold.NAMES}
    for op in _core.all_ops:
        made = op.out_of_place or op
        module = made.implementation.__module__.removeprefix("ctensor._ops.")
        if module == _core.__name__:  # `unary` made it, for the module that names it in a string
            module = next((name for name, source in sources.items() if f'Pointwise("{made.name}"' in source), "")
        if module in published and (op.function or op.method):
            prefix = "" if op.function and op.method else "ct." if op.function else "x."
            published[module] |= {prefix + name for name in (op.name, *op.aliases)}
    assert published == {module: set(names.split()) for module, names in cold.NAMES.items()}, "edit _ops/cold.py"


def test_a_cold_op_looks_like_any_other():
    code = """
        import pickle, sys, ctensor as ct
        from ctensor._ops import cold
        assert not [name for name in cold.NAMES if f"ctensor._ops.{name}" in sys.modules]
        names = dir(ct), dir(ct.Tensor), dir(ct._core)
        class Child(ct.Tensor):
            def cumsum(self, dim):
                return -super().cumsum(dim)
        x = ct.tensor([2.0, 1.0])
        assert x.as_subclass(Child).cumsum(0).tolist() == [-2, -3] and list(reversed(x)) == [1, 2]
        assert pickle.loads(b"cctensor\\nmsort\\n.") is ct.Tensor.msort
        assert ct.compile(lambda x: ct.einsum("i,i", x, x), fullgraph=True)(x) == 5
        with ct.device("meta"):
            assert ct.hstack([ct.ones(1), ct.ones(2)]).shape == (3,)
        from ctensor import *
        assert conv2d is ct._core.conv2d and asarray
        cold.import_all()
        assert names[1:] == (dir(ct.Tensor), dir(ct._core))
        print([name for name in {*names[0]} ^ {*dir(ct)} if name[0] != "_"])
    """
    assert output_of(code) == "[]"


def test_the_compiler_does_not_import_nn():
    sources = Path(ct.__file__).with_name("_compile").glob("*.py")
    imports_nn = re.compile(r"^ *(from|import) ctensor(\.nn| import .*\bnn)\b", re.MULTILINE)
    assert {bool(imports_nn.search(source.read_text())) for source in sources} == {False}
    code = """
        import sys, ctensor as ct
        print(ct.compile(lambda x: x + 1, fullgraph=True)(ct.ones(1)).item(), "ctensor.nn" in sys.modules)
    """
    assert output_of(code) == "2.0 False"


def test_an_unbuilt_checkout_says_what_to_do(tmp_path):
    built = shutil.ignore_patterns("*.so", "*.pyd", "*.c", "__pycache__")
    shutil.copytree(Path(ct.__file__).parent, tmp_path / "ctensor", ignore=built)
    # -S keeps an editable install from supplying the extension.
    code = f"import sys; sys.path[:0] = {[str(tmp_path), str(Path(np.__file__).parents[1])]}; import ctensor"
    process = run_python(code, "-S")
    assert process.returncode == 1
    assert "pip install" in process.stderr.rpartition("ImportError")[2]
