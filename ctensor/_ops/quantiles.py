"""Quantiles, and the two extremes at once."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from ctensor import _core
from ctensor._core import Tensor, _dim, _flag, _merge_aliases, _method, _tensor

if TYPE_CHECKING:
    from ctensor._core import _Dim, _Dims, _Number

_ROUNDINGS = {"lower": _core.floor, "higher": _core.ceil, "nearest": _core.round}


class MinAndMax(NamedTuple):
    """The result of `aminmax`."""

    min: Tensor
    max: Tensor


@_method
def aminmax(
    input: Tensor,
    *,
    dim: _Dims | None = None,
    keepdim: bool = False,
    axis: _Dims | None = None,
    keepdims: bool | None = None,
) -> MinAndMax:
    """Return `amin` and `amax`."""
    dim, keepdim = _merge_aliases(dim, axis, keepdim, keepdims, "aminmax")
    return MinAndMax(_tensor(input, "aminmax").amin(dim, keepdim), input.amax(dim, keepdim))


def _fractions(q: _Number, x: Tensor, op: str) -> Tensor:
    if isinstance(q, Tensor) and (q.ndim > 1 or q.dtype != x.dtype):
        raise RuntimeError(f"{op}: q must be a number or a vector of {x.dtype}, not {q.dtype} of {tuple(q.shape)}")
    fractions = q if isinstance(q, Tensor) else _core.full((), q, dtype=_core.float64)
    if not ((fractions >= 0) & (fractions <= 1)).all():
        raise RuntimeError(f"{op}: q must lie in [0, 1]")
    return fractions


def _ranks(fractions: Tensor, last: Tensor) -> Tensor:
    """Return `fractions * last` in float64. The nearest float to a whole or half rank's fraction means that rank.

    So 0.29 of 100 is 29, although their product is just below.
    """
    fractions = fractions.to(_core.promote_types(fractions.dtype, _core.float32))
    ranks = fractions.double() * last
    nearest = (ranks.detach() * 2).round() / 2
    is_meant = (nearest / last).to(fractions.dtype) == fractions
    return ranks + _core.where(is_meant, nearest - ranks.detach(), 0)


def _at_ranks(ordered: Tensor, ranks: Tensor, interpolation: str) -> Tensor:
    if interpolation in _ROUNDINGS:
        return ordered.gather(-1, _ROUNDINGS[interpolation](ranks).long())
    below, above = ranks.long(), ranks.ceil().long()
    weight = 0.5 if interpolation == "midpoint" else (ranks - below).to(ordered.dtype)
    return ordered.gather(-1, below).lerp(ordered.gather(-1, above), weight)


def _quantile(x: Tensor, q: _Number, dim: _Dims | None, keepdim: bool, interpolation: str, op: str) -> Tensor:
    if not _tensor(x, op).is_floating_point() or x.numel() == 0:
        raise RuntimeError(f"{op}: expected floats, and at least one, not {x.dtype} of shape {tuple(x.shape)}")
    if interpolation not in ("linear", "midpoint", *_ROUNDINGS):
        raise RuntimeError(f"{op}: there is no interpolation {interpolation!r}")
    fractions, keepdim = _fractions(q, x, op), _flag(keepdim, op)
    reduced = range(x.ndim) if dim is None else [_dim(x, dim, op)]
    lines = x.reshape(-1) if dim is None or x.ndim == 0 else x.movedim(reduced[0], -1)
    ordered = lines.rename(None).sort().values.to(_core.promote_types(x.dtype, _core.float32))

    # NaNs sort last.
    length, numbers = ordered.size(-1), (~ordered.isnan()).sum(-1, keepdim=True)
    ranks = _ranks(fractions.rename(None).reshape(-1), (numbers - 1).clamp_min(0))
    if op == "quantile":
        ranks = ranks.masked_fill(numbers < length, length - 1)

    left = [d for d in range(x.ndim) if keepdim or d not in reduced]
    values = _at_ranks(ordered, ranks, interpolation).to(x.dtype).movedim(-1, 0)
    values = values.reshape([*fractions.shape, *(1 if d in reduced else x.size(d) for d in left)]).contiguous()
    return values.rename_(*[None] * fractions.ndim, *(x.names[d] for d in left)) if x.has_names() and left else values


@_method
def quantile(
    input: Tensor,
    q: _Number,
    dim: _Dim | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
    axis: _Dim | None = None,
    keepdims: bool | None = None,
) -> Tensor:
    """Return the value that a fraction `q` of those along `dim`, by default all, lie below. A vector `q` adds dim 0.

    Between two values, `interpolation` is "linear", "lower", "higher", "nearest" or "midpoint".
    """
    return _quantile(input, q, *_merge_aliases(dim, axis, keepdim, keepdims, "quantile"), interpolation, "quantile")


@_method
def nanquantile(
    input: Tensor,
    q: _Number,
    dim: _Dim | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
    axis: _Dim | None = None,
    keepdims: bool | None = None,
) -> Tensor:
    """Like `quantile`, but leaving out NaNs."""
    op = "nanquantile"
    return _quantile(input, q, *_merge_aliases(dim, axis, keepdim, keepdims, op), interpolation, op)
