"""The part of PyTorch's private `utils._pytree` that libraries use: taking nested containers apart, and back."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

Context = Any


class _Node(NamedTuple):
    flatten_fn: Callable[[Any], tuple[Iterable[Any], Context]]
    unflatten_fn: Callable[[list[Any], Context], Any]


class TreeSpec(NamedTuple):
    """The containers of a tree without its leaves. The type of a leaf is None."""

    type: Any
    context: Context
    children_specs: tuple[TreeSpec, ...]


def _dict_flatten(tree: dict[Any, Any]) -> tuple[list[Any], Context]:
    return list(tree.values()), list(tree)


def _mapping(cls: Any) -> _Node:
    return _Node(_dict_flatten, lambda values, keys: cls(zip(keys, values, strict=True)))


SUPPORTED_NODES: dict[Any, _Node] = {
    tuple: _Node(lambda tree: (tree, None), lambda values, _: tuple(values)),
    list: _Node(lambda tree: (tree, None), lambda values, _: values),
    NamedTuple: _Node(lambda tree: (tree, type(tree)), lambda values, cls: cls(*values)),
    dict: _mapping(dict),
    OrderedDict: _mapping(OrderedDict),
}


def register_pytree_node(cls: type, flatten_fn: Any, unflatten_fn: Any, **for_export: Any) -> None:
    """Make `cls` a container. The keywords serve only the export of graphs, which is absent."""
    SUPPORTED_NODES[cls] = _Node(flatten_fn, unflatten_fn)


def tree_flatten(tree: Any, is_leaf: Callable[[Any], bool] | None = None) -> tuple[list[Any], TreeSpec]:
    kind = NamedTuple if isinstance(tree, tuple) and hasattr(tree, "_fields") else type(tree)
    if kind not in SUPPORTED_NODES or (is_leaf is not None and is_leaf(tree)):
        return [tree], TreeSpec(None, None, ())
    children, context = SUPPORTED_NODES[kind].flatten_fn(tree)
    parts = [tree_flatten(child, is_leaf) for child in children]
    return [leaf for leaves, _ in parts for leaf in leaves], TreeSpec(kind, context, tuple(spec for _, spec in parts))


def _count(spec: TreeSpec) -> int:
    return 1 if spec.type is None else sum(map(_count, spec.children_specs))


def _rebuild(leaves: Iterator[Any], spec: TreeSpec) -> Any:
    if spec.type is None:
        return next(leaves)
    children = [_rebuild(leaves, child) for child in spec.children_specs]
    return SUPPORTED_NODES[spec.type].unflatten_fn(children, spec.context)


def tree_unflatten(leaves: Iterable[Any], treespec: TreeSpec) -> Any:
    leaves = list(leaves)
    if len(leaves) != _count(treespec):
        raise ValueError(f"tree_unflatten: got {len(leaves)} leaves for a tree of {_count(treespec)}")
    return _rebuild(iter(leaves), treespec)


def tree_leaves(tree: Any, is_leaf: Callable[[Any], bool] | None = None) -> list[Any]:
    return tree_flatten(tree, is_leaf)[0]


def tree_map(func: Callable[..., Any], tree: Any, *rests: Any, is_leaf: Callable[[Any], bool] | None = None) -> Any:
    leaves, specs = zip(*(tree_flatten(each, is_leaf) for each in (tree, *rests)), strict=True)
    if any(spec != specs[0] for spec in specs):
        raise ValueError("tree_map: the trees differ in structure")
    return tree_unflatten(map(func, *leaves), specs[0])


def tree_map_only(types: Any, func: Callable[[Any], Any], tree: Any) -> Any:
    return tree_map(lambda leaf: func(leaf) if isinstance(leaf, types) else leaf, tree)
