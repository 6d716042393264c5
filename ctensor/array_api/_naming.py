"""Names for the functions that are made from a table."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

_F = TypeVar("_F", bound=Callable[..., Any])


def named(function: _F, op: Callable[..., Any], name: str = "", module: str = "ctensor.array_api") -> _F:
    """Give the wrapper of `op` its public path, which pickles use, and a docstring. By default it has the op's name."""
    function.__name__ = function.__qualname__ = name or op.__name__
    function.__module__, function.__doc__ = module, f"`{op.__module__}.{op.__name__}`, with the standard's parameters."
    return function
