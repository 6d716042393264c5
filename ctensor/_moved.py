"""Private modules that have moved. Stored pickles name them by their old paths, which must keep resolving."""

from __future__ import annotations

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

# From the old path to the new one, both within the package.
MOVED = {
    "_buffers": "_interop.buffers",
    "_closeness": "_ops.closeness",
    "_compile.module": "nn.modules._compiled",
    "_contractions": "_ops.contractions",
    "_curvatures": "_ops.second_derivatives",
    "_elementwise": "_ops.arithmetic",
    "_names": "_ops.names",
    "_norms": "_ops.norms",
    "_numerics": "_runtime.numerics",
    "_numpy_functions": "_interop.numpy_functions",
    "_printing": "_interop.printing",
    "_products": "_ops.matmul",
    "_quantiles": "_ops.quantiles",
    "_rearranging": "_ops.rearranging",
    "_sampling": "_ops.random",
    "_scattering": "_ops.scattering",
    "_scoped": "_runtime.scoped",
    "_searching": "_ops.searching",
    "_stacking": "_ops.stacking",
    "_targets": "_runtime.targets",
    "_thread_count": "_runtime.thread_count",
    "_threadpools": "_runtime.threadpools",
    "_typed_tensors": "_ops.typed_tensors",
}


class _MovedModule(ModuleType):
    """Stands at an old path, and imports nothing until it is asked for a name."""

    def __getattr__(self, name: str) -> Any:
        # Tools that walk `sys.modules` ask each for `__file__` and the like, which must not start an import.
        if not name.startswith("__"):
            new_path = MOVED[self.__name__.removeprefix("ctensor.")]
            homes = [f"ctensor.{new_path}"]
            if new_path.startswith("_ops."):
                homes.append("ctensor")  # an op may change its module, but it keeps its public name
            for home in map(import_module, homes):
                if hasattr(home, name):
                    return getattr(home, name)
        raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")


sys.modules.update({f"ctensor.{old_path}": _MovedModule(f"ctensor.{old_path}") for old_path in MOVED})
