"""What `ct.compile` returns for a module."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ctensor._compile import CompiledFunction
from ctensor.nn.modules.module import Module

_OWN = ("_orig_mod", "_compiled")


class CompiledModule(Module):
    """Stands in for a module, whose attributes it shares. As in PyTorch, that is its child `_orig_mod`."""

    def __init__(self, module: Module, compiled: CompiledFunction[..., Any]) -> None:
        super().__init__()
        self._orig_mod, self._compiled = module, compiled

    @property
    def training(self) -> bool:
        return self._orig_mod.training

    @training.setter
    def training(self, mode: bool) -> None:
        self._orig_mod.training = mode

    def __bool__(self) -> bool:
        return bool(self._orig_mod)

    def __len__(self) -> int:
        return len(self._orig_mod)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._orig_mod)  # type: ignore[no-any-return]

    def __getitem__(self, key: Any) -> Any:
        return self._orig_mod[key]  # type: ignore[index]

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self._compiled(*args, **kwargs)

    def compile(self, *, fullgraph: bool = False, disable: bool = False, **hints: Any) -> None:
        raise RuntimeError("compile: this module is compiled already")

    def explain(self, *args: Any, **kwargs: Any) -> None:
        """Print the graph for these arguments before and after compiling."""
        self._compiled.explain(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name in _OWN or name.startswith("__") or "_modules" not in vars(self):
            return super().__getattr__(name)
        return getattr(self._orig_mod, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _OWN or "_compiled" not in vars(self):
            super().__setattr__(name, value)
        else:
            setattr(self._orig_mod, name, value)
