"""Nested tuples, lists and dicts, taken apart into their leaves and put together again."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any


def _children(tree: Any) -> Any:
    if isinstance(tree, dict):
        return tree.values()
    is_container = isinstance(tree, list) or type(tree) is tuple or (isinstance(tree, tuple) and hasattr(tree, "_make"))
    return tree if is_container else None


def leaves(tree: Any) -> list[Any]:
    """List everything in `tree` that is no container."""
    children = _children(tree)
    return [tree] if children is None else [leaf for child in children for leaf in leaves(child)]


def _filled(tree: Any, items: Iterator[Any]) -> Any:
    if (children := _children(tree)) is None:
        return next(items)
    new = [_filled(child, items) for child in children]
    if isinstance(tree, dict):
        pairs = zip(tree, new, strict=True)
        return defaultdict(tree.default_factory, pairs) if isinstance(tree, defaultdict) else type(tree)(dict(pairs))
    return getattr(tree, "_make", type(tree))(new)


def with_leaves(tree: Any, items: Iterable[Any]) -> Any:
    """Return containers like those of `tree` around other leaves."""
    return _filled(tree, iter(items))


def mapped(function: Callable[[Any], Any], tree: Any) -> Any:
    """Apply `function` to each leaf."""
    return with_leaves(tree, [function(leaf) for leaf in leaves(tree)])


def per_leaf(given: Any, tree: Any, what: str, may_cover: bool = False) -> list[Any]:
    """List the item of `given` for each leaf of `tree`. If it `may_cover`, one item stands for all below its place."""
    ours, theirs = _children(given), _children(tree)
    if ours is None and (may_cover or theirs is None):
        return [given] * len(leaves(tree))
    if isinstance(given, dict) and isinstance(tree, dict) and given.keys() == tree.keys():
        pairs = [(given[key], tree[key]) for key in tree]
    elif ours is given and theirs is tree and len(given) == len(tree):
        pairs = list(zip(given, tree, strict=True))
    else:
        raise ValueError(f"{what} are not nested alike")
    return [item for pair in pairs for item in per_leaf(*pair, what, may_cover)]
