"""Histograms, the mode, and covariances."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple
from warnings import warn

from ctensor import _core
from ctensor._arguments import holds_everywhere
from ctensor._core import (
    Tensor,
    as_complex,
    as_real,
    cat,
    op,
    parse_dim,
    parse_flag,
    parse_floats,
    parse_int,
    parse_number,
)
from ctensor._ops.arithmetic import where
from ctensor._ops.reductions import ValuesAndIndices
from ctensor._ops.searching import search
from ctensor._typing import Dim, Int, Number


class Histogram(NamedTuple):
    """The result of `histogram`."""

    hist: Tensor
    bin_edges: Tensor


def _bin_count(bins: Int, op: str) -> int:
    if (count := parse_int(bins, op)) <= 0:
        raise RuntimeError(f"{op}: bins must be positive, not {count}")
    return count


def _outer_edges(x: Tensor, given: Sequence[Number] | None, margin: float, op: str) -> tuple[Tensor, Tensor]:
    """Return the range in float64, by default that of the data. One without width gets a margin on each side."""
    if given is None and x.numel():
        low, high = x.amin().double(), x.amax().double()
    else:
        ends = (0, 1) if given is None else given
        low, high = (_core.full((), parse_number(end, op), dtype=_core.float64) for end in ends)
    if not holds_everywhere(low.isfinite() & high.isfinite() & (low <= high)):
        raise RuntimeError(f"{op}: the range from {low.item()} to {high.item()} is reversed or not finite")
    return where(low == high, low - margin, low), where(low == high, high + margin, high)


def _totals(places: Tensor, inside: Tensor, weights: Tensor | None, bins: int) -> Tensor:
    """Add up in float64. The last bin includes its right edge, and what is not `inside` goes to a spare one."""
    terms = _core.ones(1, dtype=_core.float64).expand(len(places)) if weights is None else weights.double()
    return terms.new_zeros(bins + 1).scatter_add(0, where(inside, places.clamp(0, bins - 1), bins), terms)[:bins]


@op(method=True, out=True)
def histc(input: Tensor, bins: Int = 100, min: Number = 0, max: Number = 0) -> Tensor:
    """Count the elements in `bins` equal bins from `min` to `max`, or if those are equal over the data's range."""
    op = "histc"
    x, count = parse_floats(input, op).detach().reshape(-1).double(), _bin_count(bins, op)
    ends = parse_number(min, op), parse_number(max, op)
    low, high = _outer_edges(x, None if ends[0] == ends[1] else ends, 1, op)
    places = ((x - low) * count / (high - low)).long()
    return _totals(places, (x >= low) & (x <= high), None, count).to(input.dtype)


@op(method=True, out=True)
def histogram(
    input: Tensor,
    bins: Int | Tensor = 100,
    *,
    range: Sequence[float] | None = None,
    weight: Tensor | None = None,
    density: bool = False,
) -> Histogram:
    """Return `(hist, bin_edges)`, for a number of equal bins over `range`, or for a vector of rising edges.

    An element counts as 1 or as its `weight`. With `density`, the histogram's integral is 1.
    """
    op = "histogram"
    x = parse_floats(input, op).detach().reshape(-1)
    if weight is not None and (weight.dtype != x.dtype or weight.numel() != len(x)):
        raise RuntimeError(f"{op}: the weight must be {x.dtype} of shape {tuple(input.shape)}, as the input is")
    if isinstance(bins, Tensor) and bins.ndim:
        if range is not None:
            raise TypeError(f"{op}: give either edges or a range")
        if bins.ndim != 1 or len(bins) < 2 or bins.dtype != x.dtype:
            raise RuntimeError(f"{op}: expected a vector of {x.dtype} edges, not {bins.dtype} of {tuple(bins.shape)}")
        edges = bins.detach().clone()
    else:
        if range is not None and (not isinstance(range, tuple | list) or len(range) != 2):
            raise RuntimeError(f"{op}: range must be two numbers, not {range!r}")
        low, high = _outer_edges(x, range, 0.5, op)
        edges = low.lerp(high, _core.linspace(0, 1, _bin_count(bins, op) + 1, dtype=_core.float64)).to(x.dtype)
    weights = None if weight is None else weight.detach().reshape(-1)
    hist = _totals(search(edges, x, True, op) - 1, (x >= edges[0]) & (x <= edges[-1]), weights, len(edges) - 1)
    if parse_flag(density, op):
        hist = hist / hist.sum() / edges.double().diff()
    return Histogram(hist.to(x.dtype), edges)


@op(method=True, out=True, axis="dim", keepdims=True)
def mode(input: Tensor, dim: Dim = -1, keepdim: bool = False) -> ValuesAndIndices:
    """Return `(values, indices)`: the smallest of the commonest values along `dim`, and where it last occurs."""
    d, keeps = parse_dim(input, dim, "mode"), parse_flag(keepdim, "mode")
    if input.ndim and input.size(d) == 0:
        raise IndexError(f"mode: dim {d} of shape {tuple(input.shape)} is empty")
    lines = (input if input.ndim else input[None]).rename(None).movedim(d, -1)
    ordered, order = lines.detach().sort(-1)
    places = _core.arange(lines.size(-1))
    run_starts = where(ordered != cat([ordered[..., :1], ordered[..., :-1]], -1), places, 0).cummax(-1).values
    indices = order.gather(-1, (places - run_starts).argmax(-1, True))
    results = (x.movedim(-1, d) for x in (lines.gather(-1, indices), indices))
    if not input.ndim:
        return ValuesAndIndices._make(x[0] for x in results)
    named = (x.contiguous().rename(*input.names) for x in results)
    return ValuesAndIndices._make(named if keeps else (x.squeeze(d) for x in named))


def _observation_weights(weights: Tensor, role: str, floating: bool, count: int) -> Tensor:
    if weights.ndim > 1 or weights.numel() != count or weights.is_floating_point() != floating:
        raise RuntimeError(
            f"cov: {role} must be a vector of {count} {'floats' if floating else 'integers'}, not {weights.dtype} of "
            f"shape {tuple(weights.shape)}"
        )
    if not holds_everywhere(weights >= 0):
        raise RuntimeError(f"cov: {role} must not be negative")
    return weights.double().reshape(-1)


def _covariance(x: Tensor, correction: int, fweights: Tensor | None, aweights: Tensor | None, op: str) -> Tensor:
    """In float64, where the squares of narrower floats stay in range."""
    if x.ndim > 2 or x.dtype == _core.bool:
        raise RuntimeError(f"{op}: expected numbers in at most two dims, not {x.dtype} of shape {tuple(x.shape)}")
    rows = (x if x.ndim == 2 else x.reshape(1, x.numel())).rename(None)
    rows = rows.cdouble() if x.is_complex() else rows.double()
    count = rows.size(1)
    if fweights is None and aweights is None:
        if count <= correction:
            warn(f"{op}: there are no degrees of freedom", stacklevel=3)
        centred = rows - rows.mean(1, True)
        return centred @ centred.mH / max(count - correction, 0)
    repeats = 1 if fweights is None else _observation_weights(fweights, "fweights", False, count)
    trust = 1 if aweights is None else _observation_weights(aweights, "aweights", True, count)
    weights = _core.mul(repeats, trust)
    total = weights.sum()
    if count and not holds_everywhere(total != 0):
        raise RuntimeError(f"{op}: the weights sum to zero")
    centred = rows - (rows * weights).sum(1, True) / total
    lost = correction if aweights is None else correction * (weights * trust).sum() / total
    return (centred * weights) @ centred.mH / (total - lost).clamp_min(0)


def _rounded(result: Tensor, dtype: _core.DType) -> Tensor:
    return result.squeeze().to(dtype if dtype.to_real().is_floating_point else _core.get_default_dtype())


@op(method=True, out=True)
def cov(
    input: Tensor, *, correction: Int = 1, fweights: Tensor | None = None, aweights: Tensor | None = None
) -> Tensor:
    """Return the covariances of the rows. `fweights` says how often each column occurs, `aweights` how it counts."""
    dtype = input.dtype if aweights is None else _core.promote_types(input.dtype, aweights.dtype)
    return _rounded(_covariance(input, parse_int(correction, "cov"), fweights, aweights, "cov"), dtype)


@op(method=True, out=True)
def corrcoef(input: Tensor) -> Tensor:
    """Return Pearson's correlation coefficients of the rows."""
    covariance = _covariance(input, 1, None, None, "corrcoef")
    deviations = covariance.diagonal().real.sqrt()
    ratios = covariance / deviations[:, None] / deviations
    ratios = as_complex(as_real(ratios).clamp(-1, 1)) if input.is_complex() else ratios.clamp(-1, 1)
    return _rounded(ratios, input.dtype)
