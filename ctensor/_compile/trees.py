"""Takes nested containers apart into their tensors and the rest, and puts them together again."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from ctensor._core import Tensor

Structure = tuple[Any, ...]  # a kind, and what that kind needs; hashable if the constants are

TENSOR: Structure = ("tensor",)


def flatten(tree: Any, tensors: list[Tensor], constants: list[Any] | None = None) -> Structure:
    """Append the tensors in `tree` to `tensors`, and its other leaves to `constants`."""
    if isinstance(tree, Tensor):
        tensors.append(tree)
        return TENSOR
    if isinstance(tree, tuple | list):
        return "sequence", type(tree), tuple([flatten(item, tensors, constants) for item in tree])
    if isinstance(tree, slice):
        return "slice", flatten((tree.start, tree.stop, tree.step), tensors, constants)
    if isinstance(tree, dict):
        items = flatten(tuple(tree.values()), tensors, constants)
        return "dict", type(tree), tuple(tree), items, tuple(map(type, tree)), getattr(tree, "default_factory", None)
    if hasattr(type(tree), "__dataclass_fields__"):
        names = tuple(tree.__dataclass_fields__)
        return "dataclass", type(tree), names, flatten([getattr(tree, name) for name in names], tensors, constants)
    if constants is not None:
        constants.append(tree)
    if isinstance(tree, float | np.float32 | np.float16):
        # As text, since -0.0 equals 0.0 and NaN does not equal itself.
        return "float", type(tree), float(tree).hex()
    return "constant", type(tree), tree


def unflatten(structure: Structure, tensors: Iterator[Tensor]) -> Any:
    kind = structure[0]
    if kind == "tensor":
        return next(tensors)
    if kind == "slice":
        return slice(*unflatten(structure[1], tensors))
    cls = structure[1]
    if kind == "sequence":
        items = [unflatten(item, tensors) for item in structure[2]]
        return cls(*items) if hasattr(cls, "_fields") else cls(items)
    if kind in ("float", "constant"):
        return structure[2] if kind == "constant" else cls(float.fromhex(structure[2]))
    whole = cls() if kind == "dict" else object.__new__(cls)
    if kind == "dict" and structure[5] is not None:
        whole.default_factory = structure[5]
    for name, item in zip(structure[2], unflatten(structure[3], tensors), strict=True):
        (cls.__setitem__ if kind == "dict" else object.__setattr__)(whole, name, item)
    return whole
