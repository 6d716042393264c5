"""Makes `import torch` give ctensor.

`torch` is a module of its own, for the sake of its version, but `torch.nn` and the rest are ctensor's own, so a
library that patches one patches what our layers call. A name that ctensor lacks is looked up in `placeholders.TABLE`.

The folder `site` has the package metadata, and a `torch.py` that installs the alias. It goes on `sys.path` and
PYTHONPATH, which is how child processes get both, however they are started.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

import ctensor
from ctensor import _core, _types
from ctensor._alias.advice import lack_of
from ctensor._alias.placeholders import ABSENT_METHODS, TABLE
from ctensor._alias.saving import save
from ctensor._alias.stand_ins import AbsentMethod, Deferred
from ctensor._alias.version import VERSION

SITE = os.path.join(os.path.dirname(os.path.abspath(__file__)), "site")

# The modules of the table, and the packages above them.
_TABLE_MODULES = {path.rsplit(".", up)[0] for path in TABLE for up in range(path.count(".") + 1)}


def _own_name(path: str) -> str:
    return "ctensor" + path.removeprefix("torch")


def _is_public(path: str) -> bool:
    return "._" not in path


def _complete(module: ModuleType, path: str, own_lookup: Any) -> None:
    """Let `module` fall back on the table, and then on an error that says what to use."""

    def find(name: str) -> Any:
        if name == "__all__" and path == "torch":  # `import *` must not miss the names that load at first use
            return [each for each in dir(ctensor) if not each.startswith("_")]
        if name.startswith("__") and name not in TABLE.get(path, ()):
            raise AttributeError(f"module {path!r} has no attribute {name!r}")
        try:
            value = own_lookup(name)
        except AttributeError:
            if name in TABLE.get(path, ()):
                value = TABLE[path][name]
                value = value.make(f"{path}.{name}") if isinstance(value, Deferred) else value
            elif f"{path}.{name}" in _TABLE_MODULES:
                value = import_module(f"{path}.{name}")
            else:
                raise AttributeError(lack_of(f"{path}.{name}")) from None
        _adopt_loaded()
        vars(module)[name] = value
        return value

    vars(module)["__getattr__"] = find
    vars(module).setdefault("__path__", [])  # only a package can have submodules


def _no_lookup(name: str) -> Any:
    raise AttributeError(name)


def _adopt_loaded() -> None:
    """Give each public module that ctensor has loaded its name under `torch`."""
    for name, module in list(sys.modules.items()):
        if name.startswith("ctensor.") and _is_public(name):
            path = "torch" + name.removeprefix("ctensor")
            if path not in sys.modules:
                sys.modules[path] = module
                _complete(module, path, vars(module).get("__getattr__", _no_lookup))


class _Importer:
    """Finds and loads the submodules of `torch`."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if not name.startswith("torch."):
            return None
        parent = sys.modules.get(_own_name(name.rpartition(".")[0]))
        is_ours = _is_public(name) and PathFinder.find_spec(_own_name(name), getattr(parent, "__path__", []))
        if is_ours or name in _TABLE_MODULES:
            return ModuleSpec(name, self, loader_state=bool(is_ours), is_package=True)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        path = module.__name__
        if module.__spec__.loader_state:
            del sys.modules[path]  # the import system returns whatever is in its place afterwards
            import_module(_own_name(path))
            _adopt_loaded()
        else:
            _complete(module, path, _no_lookup)


class _Torch(ModuleType):
    def __dir__(self) -> list[str]:
        return sorted({*vars(self), *dir(ctensor)})


def install() -> None:
    """Put the alias in place, unless it is there."""
    if isinstance(sys.modules.get("torch"), _Torch):
        return
    if sys.modules.get("torch") is not None:
        raise ImportError(
            "ctensor cannot stand in for PyTorch, which is already imported: import ctensor.as_torch first"
        )
    torch = _Torch("torch", ctensor.__doc__)
    vars(torch).update({name: value for name, value in vars(ctensor).items() if not name.startswith("_")})
    vars(torch).update(
        __version__=VERSION,
        save=save,
        __file__=ctensor.__file__,
        __spec__=ModuleSpec("torch", None, origin=ctensor.__file__, is_package=True),
    )
    _complete(torch, "torch", lambda name: getattr(ctensor, name) if name[:1] != "_" else _no_lookup(name))
    sys.modules["torch"] = torch
    sys.meta_path.insert(0, _Importer())
    _adopt_loaded()
    _types.shown_package = "torch"
    for name in ABSENT_METHODS:
        if not hasattr(ctensor.Tensor, name):
            _core.attach(name, AbsentMethod(name))
    if SITE not in sys.path:
        sys.path.insert(1, SITE)  # scripts expect their own folder to be the first
    inherited = os.environ.get("PYTHONPATH")
    if SITE not in (inherited or "").split(os.pathsep):
        os.environ["PYTHONPATH"] = os.pathsep.join([SITE, inherited]) if inherited else SITE
