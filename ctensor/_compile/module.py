"""What `ct.compile` returns for a module."""

from __future__ import annotations

from typing import Any

from ctensor._compile import CompiledFunction
from ctensor.nn import Module

_OWN = ("_orig_mod", "_compiled", "training")


class CompiledModule(Module):
    """Stands in for a module, whose attributes it shares. As in PyTorch, that is its child `_orig_mod`."""

    def __init__(self, module: Module, compiled: CompiledFunction[..., Any]) -> None:
        super().__init__()
        self._orig_mod, self._compiled, self.training = module, compiled, module.training

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self._compiled(*args, **kwargs)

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
