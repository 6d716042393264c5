"""Integrals and derivatives of sampled functions."""

from __future__ import annotations

from collections.abc import Sequence

from ctensor import _core
from ctensor._core import Tensor, cat, op, parse_int, parse_number
from ctensor._ops.arithmetic import is_inexact
from ctensor._typing import Dim, Dims, Int, Number


def _floating(dtype: _core.DType) -> _core.DType:
    return dtype if is_inexact(dtype) else _core.get_default_dtype()


def _working(x: Tensor, result: _core.DType) -> Tensor:
    """Return `x` in the dtype to compute in. Integers keep their differences best in float64."""
    return x.to(_core.compute_dtype(result) if is_inexact(x.dtype) else _core.float64)


def _trapezoids(y: Tensor, x: Tensor | None, dx: Number | None, dim: Dim, op: str) -> tuple[Tensor, int, _core.DType]:
    """Return the areas, the dim along which they lie, and the result's dtype."""
    if x is not None and dx is not None:
        raise TypeError(f"{op}: give either x or dx")
    d = _core.parse_real_dim(y, dim, op) - y.ndim
    if y.dtype == _core.bool or (x is not None and x.dtype == _core.bool):
        raise RuntimeError(f"{op}: not defined for bool")
    dtype = _floating(y.dtype if x is None else _core.promote_types(y.dtype, x.dtype))
    later, earlier = ((..., part, *[slice(None)] * (-d - 1)) for part in (slice(1, None), slice(-1)))
    halves = _working(y, dtype) * 0.5
    heights = halves[later] + halves[earlier]
    if x is None:
        return heights if dx is None else heights * parse_number(dx, op), d, dtype
    points = _working(x, dtype)
    points = points.reshape(-1, *[1] * (-d - 1)) if x.ndim == 1 else points[(None,) * max(y.ndim - x.ndim, 0)]
    if points.size(d) != y.size(d) and y.size(d):
        raise RuntimeError(f"{op}: x of shape {tuple(x.shape)} has not a point for each of y, {tuple(y.shape)}")
    return heights * (points[later] - points[earlier]) if y.size(d) else heights, d, dtype


@op(out=True, aliases="trapz", axis="dim")
def trapezoid(y: Tensor, x: Tensor | None = None, *, dx: Number | None = None, dim: Dim = -1) -> Tensor:
    """Integrate along `dim` by the trapezoidal rule. The samples lie at `x`, or `dx` apart, by default 1."""
    areas, d, dtype = _trapezoids(y, x, dx, dim, "trapezoid")
    return areas.sum(d).to(dtype)


@op(out=True, axis="dim")
def cumulative_trapezoid(y: Tensor, x: Tensor | None = None, *, dx: Number | None = None, dim: Dim = -1) -> Tensor:
    """Return the integral by `trapezoid` up to each sample but the first."""
    areas, d, dtype = _trapezoids(y, x, dx, dim, "cumulative_trapezoid")
    return areas.cumsum(d).to(dtype)


def _derivative(y: Tensor, spacing: Tensor | float, edge_order: int) -> Tensor:
    """Along the last dim: the slope of the parabola through each three points, from the slopes of its two chords."""
    steps = spacing.diff() if isinstance(spacing, Tensor) else y.new_full((y.size(-1) - 1,), spacing)
    chords = y.diff() / steps
    left, right, spans = chords[..., :-1], chords[..., 1:], steps[:-1] + steps[1:]
    first, last, shares = chords[..., :1], chords[..., -1:], steps[:-1] / spans
    if edge_order == 2:
        first = first.lerp(right[..., :1], -shares[:1])
        last = last.lerp(left[..., -1:], -steps[-1:] / spans[-1:])
    inner = left.lerp(right, shares) if isinstance(spacing, Tensor) else (y[..., 2:] - y[..., :-2]) / spans
    return cat([first, inner, last], -1)


@op(axis="dim")
def gradient(
    input: Tensor, *, spacing: Number | Sequence[Number] | None = None, dim: Dims | None = None, edge_order: Int = 1
) -> tuple[Tensor, ...]:
    """Estimate the derivative along each of `dim` by central differences, and one-sided ones at the ends.

    `spacing` is the distance between samples, or a list with a distance or a vector of coordinates for each dim.
    """
    op = "gradient"
    given = range(input.ndim) if dim is None else _core.spread((dim,), None, op)
    dims, order = [_core.parse_real_dim(input, d, op) for d in given], parse_int(edge_order, op)
    spacings = spacing if isinstance(spacing, tuple | list) else [1 if spacing is None else spacing] * len(dims)
    if len(spacings) != len(dims) or len(set(dims)) != len(dims):
        raise RuntimeError(f"{op}: expected distinct dims and a spacing for each, not {dims} and {len(spacings)}")
    if order not in (1, 2) or any(input.size(d) <= order for d in dims) or input.dtype in (_core.bool, _core.uint8):
        raise RuntimeError(
            f"{op}: expected an edge_order of 1 or 2 and more signed numbers than that along each dim, not {order} and "
            f"{input.dtype} of shape {tuple(input.shape)}"
        )
    results = []
    for d, gap in zip(dims, spacings, strict=True):
        dtype = _floating(input.dtype)
        if isinstance(gap, Tensor) and gap.ndim:
            if gap.shape != (input.size(d),):
                raise RuntimeError(
                    f"{op}: coordinates of shape {tuple(gap.shape)} miss dim {d} of {tuple(input.shape)}"
                )
            dtype = _floating(_core.promote_types(input.dtype, gap.dtype))
        step = _working(gap, dtype) if isinstance(gap, Tensor) and gap.ndim else parse_number(gap, op)
        results.append(_derivative(_working(input, dtype).movedim(d, -1), step, order).movedim(-1, d).to(dtype))
    return tuple(x.contiguous() for x in results)
