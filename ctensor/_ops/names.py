"""The methods that rename dims and align them by name."""

from __future__ import annotations

from collections.abc import Sequence
from types import EllipsisType

from ctensor._core import Tensor, aliased, op, parse_names


def _renamed(x: Tensor, names: Sequence[object] | None, op: str) -> Tensor:
    """Return a view with the given names, or with none."""
    return aliased(x, type(x) if x._keeps_class else Tensor, parse_names(names, x.ndim, op), "rename")


def _find_ellipsis(names: Sequence[str | EllipsisType | None], op: str) -> int | None:
    places = [i for i, name in enumerate(names) if name is ... or (isinstance(name, str) and name == "...")]
    if len(places) > 1:
        raise RuntimeError(f"{op}: the names {tuple(names)} have more than one ellipsis")
    return places[0] if places else None


def _spelled_out(
    x: Tensor, names: Sequence[str | EllipsisType | None], op: str
) -> tuple[str | EllipsisType | None, ...]:
    """Replace an ellipsis by the present names of the dims that it stands for."""
    at = _find_ellipsis(names, op)
    if at is None:
        return tuple(names)
    after = names[at + 1 :]
    return (*names[:at], *x.names[at : max(x.ndim - len(after), 0)], *after)


@op(function=False, method=True)
def rename(self: Tensor, /, *names: str | EllipsisType | None, **rename_map: str | None) -> Tensor:
    """Return a view with other names: all in order, some as `old="new"`, or none with `rename(None)`."""
    if names and rename_map:
        raise RuntimeError("rename: give the names either in order or by keyword, not both")
    if len(names) == 1 and names[0] is None:
        return _renamed(self, None, "rename")
    if names or not rename_map:
        return _renamed(self, _spelled_out(self, names, "rename"), "rename")
    for old in rename_map:
        if old not in self.names:
            raise RuntimeError(f"rename: name {old!r} not found in a tensor with the names {self.names}")
    return _renamed(self, [name and rename_map.get(name, name) for name in self.names], "rename")


@op(function=False, method=True)
def rename_(self: Tensor, /, *names: str | EllipsisType | None, **rename_map: str | None) -> Tensor:
    """The in-place form of `rename`."""
    self.names = rename(self, *names, **rename_map).names
    return self


@op(function=False, method=True)
def refine_names(self: Tensor, *names: str | EllipsisType | None) -> Tensor:
    """Return a view in which unnamed dims have got names. The named ones must keep theirs."""
    refined = _renamed(self, _spelled_out(self, names, "refine_names"), "refine_names")
    for old, new in zip(self.names, refined.names, strict=True):
        if old not in (None, new):
            raise RuntimeError(f"refine_names: cannot refine {self.names} to {refined.names}: {old!r} would change")
    return refined


@op(function=False, method=True)
def align_to(self: Tensor, *names: str | EllipsisType | None) -> Tensor:
    """Return a view with its dims in the order of `names`, and a dim of size 1 for each that is new.

    An ellipsis stands for the dims that are not mentioned, named or not, in their present order.
    """
    at, present = _find_ellipsis(names, "align_to"), self.names
    rest = [d for d, name in enumerate(present) if name is None or name not in names]
    if at is None and rest:
        raise RuntimeError(f"align_to: the names {names} leave out dims of {present}; add them or an ellipsis")
    if at is not None and None in names:
        raise RuntimeError(f"align_to: the names {names} have both None and an ellipsis")
    placed = [(present.index(name) if name in present else None, name) for name in names]
    if at is not None:
        placed[at : at + 1] = [(d, present[d]) for d in rest]
    if len({d for d, _ in placed if d is not None}) < len([d for d, _ in placed if d is not None]):
        raise RuntimeError(f"align_to: the names {names} have a duplicate")
    ordered = self.permute([d for d, _ in placed if d is not None])
    widened = ordered[tuple(None if d is None else slice(None) for d, _ in placed)]
    return _renamed(widened, [name for _, name in placed], "align_to")


@op(function=False, method=True)
def align_as(self: Tensor, other: Tensor) -> Tensor:
    """Return a view aligned to the names of `other`, ready to broadcast with it."""
    return align_to(self, *other.names)


@op(function=False, method=True)
def has_names(self: Tensor) -> bool:
    """Tell whether any dim has a name."""
    return any(name is not None for name in self.names)
