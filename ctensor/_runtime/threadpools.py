"""Shows our pool to `threadpoolctl`, whether that is imported before or after us, without ever importing it."""

from __future__ import annotations

import os
import sys
from types import ModuleType
from typing import TYPE_CHECKING, Any

from ctensor import _core
from ctensor._version import __version__

if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec

_PACKAGE = "threadpoolctl"


def _register(threadpoolctl: Any) -> None:
    if not hasattr(threadpoolctl, "register"):  # before 3.2
        return

    class CtensorController(threadpoolctl.LibController):  # type: ignore[misc]
        user_api = internal_api = "ctensor"
        filename_prefixes = (os.path.basename(_core.__file__).lower(),)
        check_symbols = ("PyInit__core",)

        def set_additional_attributes(self) -> None:
            # Other packages have an extension of the same name. Without a library it fails `check_symbols`.
            if os.path.realpath(self.filepath) != os.path.realpath(_core.__file__):
                self.dynlib = None

        def get_num_threads(self) -> int:
            return _core.get_num_threads()

        def set_num_threads(self, num_threads: int) -> None:
            _core.set_num_threads(max(1, min(num_threads, _core.MAX_THREADS)))

        def get_version(self) -> str:
            return __version__

    threadpoolctl.register(CtensorController)


class _RegisteringLoader:
    """Stands in for the package's loader until the package runs."""

    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = module.__loader__ = self._loader
        self._loader.exec_module(module)
        _register(module)


class _ImportWatcher:
    """A finder that leaves the finding to the others."""

    def find_spec(self, name: str, path: Any = None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != _PACKAGE:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec: Any = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = _RegisteringLoader(spec)
                return spec  # type: ignore[no-any-return]
        return None


if _PACKAGE in sys.modules:
    _register(sys.modules[_PACKAGE])
else:
    sys.meta_path.insert(0, _ImportWatcher())
