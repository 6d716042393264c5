"""The families of primitives. A family says how the dims of a result come from those of the operands.

That gives each primitive the names of its results and a rule for `vmap`, with no code of its own.
Dims are passed as a mask of bits.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ctensor._core import Tensor

Names = tuple[str | None, ...]
SourceDims = Sequence[int | None]


def dims_in(mask: int) -> tuple[int, ...]:
    """List the dims that have their bit set."""
    return tuple(d for d in range(mask.bit_length()) if mask >> d & 1)


def _duplicate(names: Sequence[str | None]) -> str | None:
    return next((name for name in names if name is not None and names.count(name) > 1), None)


def checked_names(names: object, ndim: int, op: str) -> Names:
    """Return the names that a user has given to `ndim` dims."""
    if not isinstance(names, tuple | list):
        raise TypeError(f"{op}: names must be a tuple of strings and Nones, not {type(names).__name__}")
    names = tuple(names)
    for name in names:
        if name is not None and type(name) is not str:
            raise TypeError(f"{op}: a name must be a string or None, not {type(name).__name__}")
        if name is not None and not name.isidentifier():
            raise RuntimeError(f"{op}: the name {name!r} is not a valid identifier")
    if len(names) != ndim:
        raise RuntimeError(f"{op}: the names {names} do not match a tensor of {ndim} dims")
    if _duplicate(names):
        raise RuntimeError(f"{op}: the names {names} have the duplicate {_duplicate(names)!r}")
    return names


def _unified(a: Names, b: Names, op: str) -> Names:
    """Pair two tuples of names from the right, as broadcasting pairs dims."""
    names = []
    for left, right in zip((None,) * (len(b) - len(a)) + a, (None,) * (len(a) - len(b)) + b, strict=True):
        if left != right and left is not None and right is not None:
            raise RuntimeError(
                f"{op}: cannot broadcast dims {a} and {b}: {left!r} and {right!r} are at the same position from the "
                "right but do not match"
            )
        names.append(right if left is None else left)
    if _duplicate(names):
        raise RuntimeError(
            f"{op}: Misaligned dims {a} and {b}: {_duplicate(names)!r} is at different positions from the right"
        )
    return tuple(names)


def _broadcast(operands: Sequence[Any], ndim: int, op: str) -> Names:
    names: Names = ()
    for own in [getattr(x, "names", ()) for x in operands]:
        if any(own):
            names = _unified(names, own, op) if names else own
    return (None,) * (ndim - len(names)) + names


class Family:
    """A primitive of which nothing is known. Its results have no names.

    `batched_params(size, *params)` gives the params for operands that have a batch of `size` as a further first dim.
    """

    batched_params: Callable[..., tuple[Any, ...]] | None = None

    def batched_by(self, batched_params: Callable[..., tuple[Any, ...]]) -> Family:
        """Set `batched_params`, and return the family."""
        self.batched_params = batched_params
        return self

    def names(self, operands: tuple[Any, ...], params: tuple[Any, ...], result: Tensor, op: str) -> Names | None:
        """Return the names of each result, of which `result` is the first."""
        return None


class Pointwise(Family):
    """The operands broadcast to the result."""

    def names(self, operands: tuple[Any, ...], params: tuple[Any, ...], result: Tensor, op: str) -> Names:
        return _broadcast(operands, result.ndim, op)


class FromFirst(Family):
    """`source_dims(operand's shape, result's shape, *params)` gives the first operand's dim, or None, for each."""

    def __init__(self, source_dims: Callable[..., SourceDims]) -> None:
        self.source_dims = source_dims

    def names(self, operands: tuple[Any, ...], params: tuple[Any, ...], result: Tensor, op: str) -> Names:
        x = operands[0]
        return tuple(None if d is None else x.names[d] for d in self.source_dims(x.shape, result.shape, *params))


def _same_dims(old: Sequence[int], new: Sequence[int], *params: Any) -> SourceDims:
    return range(len(old))


def _reduced_dims(old: Sequence[int], new: Sequence[int], dims: int, keepdim: bool, *params: Any) -> SourceDims:
    return [d for d in range(len(old)) if keepdim or not dims >> d & 1]


def _reshaped_dims(old: Sequence[int], new: Sequence[int], *params: Any) -> SourceDims:
    """A dim is kept if it has the same size, and as many elements before it. Those of size 1 can tie."""
    before, after = ([(prod(shape[:d]), size) for d, size in enumerate(shape)] for shape in (old, new))
    return [
        before.index(span) + d - after.index(span) if before.count(span) == after.count(span) else None
        for d, span in enumerate(after)
    ]


def _sliced_dims(old: Sequence[int], new: Sequence[int], window: Any) -> SourceDims:
    kept = (d for d in range(len(old)) if not window.dropped >> d & 1)
    return [None if window.inserted >> d & 1 else next(kept) for d in range(len(new))]


class Join(Family):
    """The operands are joined along `params[0]`, which is a new dim if the family `stacks`."""

    def __init__(self, stacks: bool) -> None:
        self.stacks = stacks

    def names(self, operands: tuple[Any, ...], params: tuple[Any, ...], result: Tensor, op: str) -> Names:
        ndim, dim = result.ndim - self.stacks, params[0]
        names = _broadcast([x for x in operands if x.ndim == ndim], ndim, op)
        return (*names[:dim], None, *names[dim:]) if self.stacks else names


class Matrices(Family):
    """A matrix product plus a bias. Batch dims broadcast, and the names of the contracted dims are not compared."""

    def names(self, operands: tuple[Any, ...], params: tuple[Any, ...], result: Tensor, op: str) -> Names:
        a, b, bias = operands
        names = _unified(a.names[:-2], b.names[:-2], op) + a.names[-2:-1] + (b.names[-1:] if b.ndim > 1 else ())
        if _duplicate(names):
            raise RuntimeError(
                f"{op}: the product of dims {a.names} and {b.names} has the duplicate {_duplicate(names)!r}"
            )
        return names if bias is None else _unified(names, bias.names, op)


class Attention(Family):
    """The batch dims of a query, a key and a value broadcast. Rows are the query's, and columns the value's."""

    def names(self, operands: tuple[Any, ...], params: tuple[Any, ...], result: Tensor, op: str) -> Names:
        q, k, v = (x.names for x in operands[:3])
        return checked_names((*_unified(_unified(q[:-2], k[:-2], op), v[:-2], op), q[-2], v[-1]), result.ndim, op)


class Locate(Family):
    """Indices broadcast to positions, which have the names of an index that is alone."""

    def names(self, operands: tuple[Any, ...], params: tuple[Any, ...], result: Tensor, op: str) -> Names | None:
        return operands[0].names if len(operands) == 1 else None


class Gather(Family):
    """A dim that is followed keeps its name. So does one that is indexed alone, unless its index brings names."""

    def names(self, operands: tuple[Any, ...], params: tuple[Any, ...], result: Tensor, op: str) -> Names:
        (table, positions), (selection,) = operands, params
        names = [None if d is None else table.names[d] for d in selection.follows]
        indexed = [table.names[d] for d in dims_in(selection.indexed)]
        if selection.spans == 1 and len(indexed) == 1 and indexed[0] is not None:
            names[selection.place] = indexed[0]
        elif selection.spans == positions.ndim and not _duplicate([*names, *positions.names]):
            names[selection.place : selection.place + selection.spans] = positions.names
        return tuple(names)


OPAQUE = Family()
ALIAS = Family()  # its params give the class and the names
FILL, SLICE_ADD, STRIDED = Family(), Family(), Family()  # each has one member
POINTWISE = Pointwise()
ALONG = FromFirst(_same_dims)  # works along the dims in params[0], and treats the others as a batch
NORMALISATION = FromFirst(_same_dims)  # likewise, and its other operands have those dims alone
REDUCTION = FromFirst(_reduced_dims)  # likewise, and drops those dims unless params[1]
REDUCTION_OF_ALL = FromFirst(_reduced_dims)  # likewise, but it can have no batch
LAST_DIM = FromFirst(_same_dims)  # changes only the last dim
PARTS = FromFirst(  # adds or drops a last dim, which runs over the parts of complex elements
    lambda old, new: [d if d < len(old) else None for d in range(len(new))]
).batched_by(lambda size: ())
SCATTER = FromFirst(_same_dims)
AXES = FromFirst(lambda old, new, order: order)
EXPAND = FromFirst(lambda old, new, shape: [*[None] * (len(new) - len(old)), *range(len(old))])
RESHAPE = FromFirst(_reshaped_dims)
SLICE = FromFirst(_sliced_dims)
CAT, STACK = Join(stacks=False), Join(stacks=True)
MATRICES = Matrices()
ATTENTION = Attention()
MATRIX_BATCH = Family()  # all operands and results have the same leading dims, which are a batch
LOCATE = Locate()
GATHER = Gather()
