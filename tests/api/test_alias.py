"""`import torch` as ctensor. The alias cannot be undone, so each test runs in a process of its own."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from helpers.running import output_of, run_python

import ctensor as ct
from ctensor._alias.placeholders import TABLE

PACKAGE = Path(ct.__file__).parent


def under_alias(code):
    """Run assertions after `import torch`. `fails` returns the message of the error that an expression must raise."""
    prelude = """
        import ctensor.as_torch, ctensor as ct, torch
        def fails(kind, source):
            try:
                exec(source, globals())
            except kind as error:
                return str(error)
            raise AssertionError(source)
    """
    return output_of(textwrap.dedent(prelude) + textwrap.dedent(code))


def ctensor_run(folder, *arguments):
    environment = {**os.environ, "PYTHONPATH": str(PACKAGE.parent), "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-m", "ctensor.run", *arguments]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=120)


def test_torch_and_its_submodules_are_ctensors():
    under_alias("""
        import importlib.metadata, importlib.util, pickle
        import torch.nn.functional as F, torch.utils.data, torch.cuda.amp
        from torch.autograd.gradcheck import gradcheck
        from torch.optim.lr_scheduler import StepLR
        assert torch.Tensor is ct.Tensor and torch.nn is ct.nn and F is ct.nn.functional and torch.load is ct.load
        assert F.__spec__.name == "ctensor.nn.functional" and torch.autograd.gradcheck is gradcheck
        assert StepLR is ct.optim.lr_scheduler.StepLR and "optim" in dir(torch)
        assert torch.__version__ == importlib.metadata.version("torch") == "2.13.0" != ct.__version__
        assert torch.__version__ >= "2.2" and torch.__version__ <= (2, 13) and torch.__version__ < "10.0.0rc1"
        assert importlib.util.find_spec("torch") and not importlib.util.find_spec("torch.nonsense")
        x = pickle.loads(pickle.dumps(torch.ones(2, dtype=torch.float64)))
        assert (str(x.dtype), x.type(), str(x.shape)) == ("torch.float64", "torch.DoubleTensor", "torch.Size([2])")
        assert torch.finfo(x.dtype).dtype == "float64" and not hasattr(ct, "jit")
    """)


def test_save_pickles_with_a_warning_what_a_checkpoint_cannot_hold(tmp_path):
    pytest.importorskip("safetensors")
    under_alias(f"""
        import fractions, pickle, warnings
        path = {str(tmp_path / "saved")!r}
        with warnings.catch_warnings(record=True) as caught:
            torch.save([torch.ones(1)], path, pickle_protocol=4, _use_new_zipfile_serialization=False)
            assert torch.load(path)[0].item() == 1 and not caught
            torch.save([fractions.Fraction(1, 3)], path)
        assert "pickle.load" in str(caught[0].message) and pickle.load(open(path, "rb"))[0] * 3 == 1
        assert "obj[0] is of type Fraction" in str(caught[0].message)
        fails((RuntimeError, pickle.UnpicklingError), "torch.load(path)")
    """)


def test_no_code_relies_on_how_a_dtype_starts():
    """It is "torch." under the alias."""
    cutting = ('dtype).removeprefix("ctensor.")', "dtype).removeprefix('ctensor.')")
    assert [path.name for path in PACKAGE.rglob("*.py") if any(each in path.read_text() for each in cutting)] == []


def test_it_is_an_error_after_pytorch():
    process = run_python("import sys; sys.modules['torch'] = type(sys)('torch'); import ctensor.as_torch")
    assert "ImportError: ctensor cannot stand in for PyTorch, which is already imported" in process.stderr


def test_placeholders_answer_hint_or_raise():
    under_alias("""
        from importlib import import_module
        from ctensor._alias.placeholders import TABLE
        for path, entries in TABLE.items():
            for name in entries:
                getattr(import_module(path), name)
        assert torch.jit.is_tracing() is torch.compiler.is_compiling() is torch.xpu.is_available() is False
        f = lambda: 0
        assert torch.jit.script(f) is torch.compiler.disable(f) is torch.compiler.disable(recursive=False)(f) is f
        assert not isinstance(torch.ones(1), torch.fx.Proxy | torch.cuda.Stream)
        assert torch.finfo(torch.float8_e4m3fn).max == 448
        class Mine(torch.fx.Tracer): pass
        for use in "Mine()", "torch.cuda.Stream()", "torch.jit.trace(f, ())", "torch.jit.script(torch.nn.ReLU())":
            assert "ctensor stands in for PyTorch" in fails(NotImplementedError, use)
        fails(TypeError, "torch.ones(1).to(torch.float8_e5m2)")
        assert "has no torch.jit.freeze: call the model" in fails(AttributeError, "torch.jit.freeze")
        assert "has no torch.nn.functional.nonsense" in fails(AttributeError, "torch.nn.functional.nonsense")
        fails(ImportError, "import torch.nonsense")
        assert "has no torch.Tensor.to_sparse: use dense" in fails(AttributeError, "torch.ones(1).to_sparse()")
        exec("from torch import *; einsum, load", {})
        wrapped = torch.nn.DataParallel(layer := torch.nn.Linear(1, 1, bias=False))
        assert list(wrapped.state_dict()) == ["module.weight"] and wrapped(torch.ones(1)) == layer.weight
        assert torch.version.__version__ == torch.__version__ and torch.nn.modules.utils._triple(2) == (2, 2, 2)
        assert fails(KeyError, "torch._check_with(KeyError, False, lambda: 1)") == "1"

        from torch.utils import _pytree as pytree
        assert pytree.tree_map(pow, {"a": [2, (3,)]}, {"a": [3, (2,)]}) == {"a": [8, (9,)]}
        fails(ValueError, "pytree.tree_map(pow, [1], (1,))")
    """)


def test_placeholders_are_pytorchs_names_and_only_under_the_alias():
    assert not hasattr(ct, "jit")
    assert not hasattr(ct.cuda, "Stream")
    torch = pytest.importorskip("torch")
    for name in (name for name in TABLE["torch"] if name.startswith("float8")):
        ours, theirs = ct.finfo(TABLE["torch"][name].make(f"torch.{name}")), torch.finfo(getattr(torch, name))
        assert (ours.min, ours.max, ours.tiny, ours.dtype) == (theirs.min, theirs.max, theirs.tiny, theirs.dtype)
    assert [name for name in TABLE["torch"] if not hasattr(torch, name)] == []


def test_a_script_gets_its_arguments_and_its_children_get_the_alias(tmp_path):
    (tmp_path / "app").mkdir()
    (tmp_path / "app" / "beside.py").write_text("import torch")
    script = """
        import multiprocessing, subprocess, sys
        import torch, beside

        def child():
            print(torch.Tensor.__module__.partition(".")[0], flush=True)

        if __name__ == "__main__":
            print(sys.argv[1:], flush=True)
            worker = multiprocessing.get_context("spawn").Process(target=child)
            worker.start()
            worker.join()
            subprocess.run([sys.executable, "-c", "import torch.nn as nn; print(nn.__name__)"])
            sys.exit(7)
    """
    (tmp_path / "app" / "train.py").write_text(textwrap.dedent(script))
    process = ctensor_run(tmp_path, "app/train.py", "--help", "-m")
    assert (process.stdout.splitlines(), process.returncode) == (["['--help', '-m']", "ctensor", "ctensor.nn"], 7)


def test_a_module_runs(tmp_path):
    (tmp_path / "tool.py").write_text("import sys, torch; print(__name__, sys.argv[1:], torch.nn.__name__)")
    assert ctensor_run(tmp_path, "-m", "tool", "-x").stdout == "__main__ ['-x'] ctensor.nn\n"


@pytest.mark.parametrize("arguments", [["app/__main__.py", "x"], ["app"], ["-m", "app"], ["-m", "absent"], ["-c", "?"]])
def test_a_program_sees_what_it_would_under_python(tmp_path, arguments):
    code = """
        import atexit, sys
        x: int
        print(sys.argv, sys.path[0], globals().get("__file__"), __spec__ and __spec__.name)
        atexit.register(lambda: print(vars(sys.modules["__main__"]) is globals(), globals().get("__annotations__")))
    """
    (tmp_path / "app").mkdir()
    (tmp_path / "app" / "__main__.py").write_text(code := textwrap.dedent(code))
    arguments = [code if each == "?" else each for each in arguments]
    ours = ctensor_run(tmp_path, *arguments)
    plain = subprocess.run([sys.executable, *arguments], cwd=tmp_path, capture_output=True, text=True)
    assert (ours.returncode, ours.stdout, ours.stderr) == (plain.returncode, plain.stdout, plain.stderr)


@pytest.mark.parametrize("arguments", [["-m"], ["absent.py"]])
def test_a_bad_command_line_gets_the_usage(tmp_path, arguments):
    process = ctensor_run(tmp_path, *arguments)
    assert (process.returncode, "usage: ctensor-run" in process.stderr) == (2, True)


def test_check_lists_what_is_lacking(tmp_path):
    (tmp_path / "good.py").write_text("import torch.nn.functional as F\nF.relu\nraise SystemExit(9)")
    (tmp_path / "bad.py").write_text("import torch as t\nfrom torch import jit\nt.sparse.mm\njit.trace\nt.sparse")
    (tmp_path / "broken.py").write_text("(")
    assert ctensor_run(tmp_path, "--check", "good.py", "good.py").returncode == 0
    process = ctensor_run(tmp_path, "--check", ".")
    absent, unusable, unreadable, _ = process.stdout.splitlines()
    assert (process.returncode, absent) == (1, "bad.py:3: torch.sparse is absent")
    assert unusable.startswith("bad.py:4: torch.jit.trace is a placeholder")
    assert unreadable.startswith("broken.py: cannot be read")
