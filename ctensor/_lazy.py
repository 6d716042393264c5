"""Names that a package imports at their first use, which keeps `import ctensor` quick."""

from __future__ import annotations

import sys
from importlib import import_module
from typing import Any


def import_lazily(package: str, *submodules: str, **members: str) -> None:
    """Give `package` its `submodules`, and `members`, each of which is the name of the submodule that defines it."""
    namespace = vars(sys.modules[package])

    def find(name: str) -> Any:
        if name == "__all__":  # `import *` asks for this, and if there is none takes what is in the namespace
            for member in members:
                find(member)
        if name not in submodules and name not in members:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        module = import_module(f"{package}.{members.get(name, name)}")
        namespace[name] = getattr(module, name) if name in members else module
        return namespace[name]

    namespace.update(__getattr__=find, __dir__=lambda: sorted({*namespace, *submodules, *members}))
