"""Quantiles, and the two extremes at once."""

from __future__ import annotations

from typing import NamedTuple

from ctensor import _core
from ctensor._arguments import holds_everywhere
from ctensor._core import Tensor, op, parse_dim, parse_flag, parse_tensor
from ctensor._typing import Dim, Dims, Number

_ROUNDINGS = {"lower": "floor", "higher": "ceil", "nearest": "round"}


class MinAndMax(NamedTuple):
    """The result of `aminmax`."""

    min: Tensor
    max: Tensor


@op(method=True, out=True, axis="dim", keepdims=True)
def aminmax(
    input: Tensor,
    *,
    dim: Dims | None = None,
    keepdim: bool = False,
) -> MinAndMax:
    """Return `amin` and `amax`."""
    return MinAndMax(input.amin(dim, keepdim), input.amax(dim, keepdim))


def _fractions(q: Number, x: Tensor, op: str) -> Tensor:
    if isinstance(q, Tensor) and (q.ndim > 1 or q.dtype != x.dtype):
        raise RuntimeError(f"{op}: q must be a number or a vector of {x.dtype}, not {q.dtype} of {tuple(q.shape)}")
    fractions = q if isinstance(q, Tensor) else _core.full((), q, dtype=_core.float64)
    if not holds_everywhere((fractions >= 0) & (fractions <= 1)):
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
        return ordered.gather(-1, getattr(ranks, _ROUNDINGS[interpolation])().long())
    below, above = ranks.long(), ranks.ceil().long()
    weight = 0.5 if interpolation == "midpoint" else (ranks - below).to(ordered.dtype)
    return ordered.gather(-1, below).lerp(ordered.gather(-1, above), weight)


def _quantile(x: Tensor, q: Number, dim: Dims | None, keepdim: bool, interpolation: str, op: str) -> Tensor:
    if not parse_tensor(x, op).is_floating_point() or x.numel() == 0:
        raise RuntimeError(f"{op}: expected floats, and at least one, not {x.dtype} of shape {tuple(x.shape)}")
    if interpolation not in ("linear", "midpoint", *_ROUNDINGS):
        raise RuntimeError(f"{op}: there is no interpolation {interpolation!r}")
    fractions, keepdim = _fractions(q, x, op), parse_flag(keepdim, op)
    reduced = range(x.ndim) if dim is None else [parse_dim(x, dim, op)]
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


@op(method=True, out=True, axis="dim", keepdims=True)
def quantile(
    input: Tensor,
    q: Number,
    dim: Dim | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
) -> Tensor:
    """Return the value that a fraction `q` of those along `dim`, by default all, lie below. A vector `q` adds dim 0.

    Between two values, `interpolation` is "linear", "lower", "higher", "nearest" or "midpoint".
    """
    return _quantile(input, q, dim, keepdim, interpolation, "quantile")


@op(method=True, out=True, axis="dim", keepdims=True)
def nanquantile(
    input: Tensor,
    q: Number,
    dim: Dim | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
) -> Tensor:
    """Like `quantile`, but leaving out NaNs."""
    return _quantile(input, q, dim, keepdim, interpolation, "nanquantile")
