"""Variances, the norms of orders 1 and 2, `logsumexp`, and the sums that skip NaN. Each is one line kernel.

The params of each reduction begin with the dims, keepdim and the result's dtype.
"""

from __future__ import annotations

from functools import partial
from math import inf, nan, prod
from typing import Any
from warnings import warn

from ctensor import _core, _families
from ctensor._core import (
    Primitive,
    Task,
    Tensor,
    built_in_primitive,
    defer_mul,
    grad_div,
    is_tracked,
    op,
    over_reduced_dims,
    parse_dims,
    parse_dtype,
    parse_flag,
    parse_floats,
    total_over,
    widened,
    with_reduced_dims,
)
from ctensor._ops.arithmetic import SIGN, WHERE, dtype_name, only_where
from ctensor._typing import Dims, DTypeLike, Number

_SUM, _SOFTMAX = built_in_primitive("sum"), built_in_primitive("softmax")


def _line_reduction(kernel: str, empty: float, vjp: Any, reads: tuple[int, ...], outputs: int = 1) -> Primitive:
    """`empty` is the result of a line without elements."""
    forward = partial(_core.launch_line_reduction, kernel, empty)
    return Primitive(kernel, _families.REDUCTION, forward, vjp, (reads,), outputs)


def _count(shape: tuple[int, ...], dims: int) -> int:
    return prod([size for d, size in enumerate(shape) if dims >> d & 1])


def _relative_to_result(x: Tensor, task: Task) -> Tensor:
    """Divide by the result. Where that is 0 the subgradient is 0."""
    size = with_reduced_dims(task, task.load(-1))
    return x / WHERE(size == 0, inf, size)


# Variance. The further params are the correction, and whether the mean is a second result.

DEVIATIONS: Primitive = Primitive(
    "deviations",
    _families.ALONG,
    partial(_core.launch_line_map, "deviations"),
    lambda task, g: deviations(g, task.params[0]),
)


def deviations(x: Tensor, dims: int) -> Tensor:
    """Return `x` minus its mean, which is not rounded first."""
    return DEVIATIONS.run((x,), (dims,))


def _spread_vjp(task: Task, g: Any) -> Any:
    dims, _, _, correction, with_mean = task.params
    g, of_mean = g if with_mean else (g, None)
    count = _count(task.shape_of(0), dims)
    shift = None if of_mean is None else over_reduced_dims(task, of_mean / count)
    if g is None:
        return shift
    freedom, factor = max(count - correction, 0), deviations(task.load(0), dims)
    if task.op == "var":
        g = over_reduced_dims(task, grad_div(g, freedom / 2))
    else:
        g, factor = over_reduced_dims(task, grad_div(g, freedom)), _relative_to_result(factor, task)
    return defer_mul(g, factor) if shift is None else _core.grad_mul(g, factor) + shift


def _define_spread(kernel: str, with_mean: bool, what: str) -> None:
    name = f"{kernel}_mean" if with_mean else kernel
    primitive = _line_reduction(kernel, nan, _spread_vjp, (0,) if kernel == "var" else (0, -1), 1 + with_mean)

    def spread(
        input: Tensor,
        dim: Dims | None = None,
        unbiased: bool | None = None,
        keepdim: bool = False,
        *,
        correction: Number | None = None,
    ) -> Any:
        x = parse_floats(input, name)
        if isinstance(dim, bool) and unbiased is None:
            dim, unbiased = None, dim
        if unbiased is not None and correction is not None:
            raise TypeError(f"{name}: give either unbiased or correction")
        if correction is None:
            correction = 1 if unbiased is None else parse_flag(unbiased, name)
        dims, keepdim, less = parse_dims(x, dim, name), parse_flag(keepdim, name), _core.parse_number(correction, name)
        if _count(x.shape, dims) <= less and _count(x.shape, ~dims):
            warn(
                f"{name}: degrees of freedom is <= 0; the correction should be less than the number of values",
                stacklevel=2,
            )
        wide = widened(x) if is_tracked(x) else x  # the gradient needs the spread before it is rounded
        result = primitive.run((wide,), (dims, keepdim, wide.dtype, less, with_mean))
        if wide is x:
            return result
        return tuple(part.to(x.dtype) for part in result) if with_mean else result.to(x.dtype)

    spread.__doc__ = f"Return {what} over `dim`, by default all. The divisor is the count less `correction`."
    spread.__annotations__["return"] = "tuple[Tensor, Tensor]" if with_mean else "Tensor"
    op(name=name, method=not with_mean, out=True, axis="dim", keepdims=True)(spread)


_define_spread("var", False, "the variance")
_define_spread("std", False, "the standard deviation")
_define_spread("var", True, "the variance and the mean")
_define_spread("std", True, "the standard deviation and the mean")

# Norms

_NORMS = {
    1: _line_reduction("norm_1", 0, lambda task, g: defer_mul(over_reduced_dims(task, g), SIGN(task.load(0))), (0,)),
    2: _line_reduction(
        "norm_2",
        0,
        lambda task, g: defer_mul(over_reduced_dims(task, g), _relative_to_result(task.load(0), task)),
        (0, -1),
    ),
}


def plain_norm(x: Tensor, order: int, dim: Dims | None, keepdim: bool, name: str) -> Tensor:
    """Return the norm of order 1 or 2."""
    dims = parse_dims(parse_floats(x, name), dim, name)
    wide = widened(x) if order == 2 and is_tracked(x) else x  # the gradient needs the norm before it is rounded
    norm: Tensor = _NORMS[order].run((wide,), (dims, parse_flag(keepdim, name), wide.dtype), "linalg_vector_norm")
    return norm if wide is x else norm.to(x.dtype)


def _logsumexp_vjp(task: Task, g: Tensor) -> Any:
    # Not exp(x - y), since y is rounded.
    return defer_mul(over_reduced_dims(task, g), _SOFTMAX.run((widened(task.load(0)),), task.params[:1]))


LOGSUMEXP = _line_reduction("logsumexp", -inf, _logsumexp_vjp, (0,))


@op(method=True, out=True, axis="dim", keepdims=True)
def logsumexp(input: Tensor, dim: Dims | None = None, keepdim: bool = False) -> Tensor:
    """Return `log(sum(exp(input)))` over `dim`, by default all, without overflow."""
    dtype = input.dtype if input.dtype.is_floating_point else _core.get_default_dtype()
    params = parse_dims(input, dim, "logsumexp"), parse_flag(keepdim, "logsumexp"), dtype
    return LOGSUMEXP.run((input,), params)


# Sums that skip NaN


def _skipping_vjp(task: Task, g: Tensor) -> Tensor:
    x = task.load(0)
    counts, g = x == x, with_reduced_dims(task, g)
    return only_where(counts, grad_div(widened(g), total_over(counts, task.params[0])) if task.op == "nanmean" else g)


def _define_skipping(name: str, averages: bool, doc: str) -> None:
    primitive = _line_reduction(name, nan if averages else 0, _skipping_vjp, (0,))

    def skipping(
        input: Tensor, dim: Dims | None = None, keepdim: bool = False, *, dtype: DTypeLike | None = None
    ) -> Tensor:
        x = parse_floats(input, name) if averages else input
        result = parse_dtype(dtype, x.dtype if x.dtype.is_floating_point else _core.int64, name)
        params = parse_dims(x, dim, name), parse_flag(keepdim, name), result
        if result.is_floating_point:
            return primitive.run((x,), params)
        if averages:
            raise RuntimeError(f"{name}: expected a floating dtype=, not {dtype_name(result)}")
        # Any cast but that to bool makes NaN 0.
        return _SUM.run(((x == x) & (x != 0) if result is _core.bool else x,), params)

    skipping.__doc__ = doc
    op(name=name, method=True, out=True, axis="dim", keepdims=True)(skipping)


_define_skipping("nansum", False, "Sum over `dim`, by default all, taking NaN as 0.")
_define_skipping("nanmean", True, "Average the values that are not NaN over `dim`, by default all.")
