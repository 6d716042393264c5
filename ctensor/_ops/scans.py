"""The cumulative ops, and the scans that their gradients are made of.

The params of each scan begin with the dim, as a mask, and whether it runs from the end.
"""

from __future__ import annotations

from typing import Any

from ctensor import _core
from ctensor._core import (
    DType,
    Primitive,
    Task,
    Tensor,
    defer_mul,
    float64,
    grad_mul,
    launch_scan,
    op,
    parse_dim_mask,
    parse_flag,
    result_like,
)
from ctensor._families import ALONG
from ctensor._ops.reductions import ValuesAndIndices
from ctensor._typing import Dim, DTypeLike


def _parse_direction(x: Tensor, dim: Dim | None, reverse: bool, name: str) -> tuple[int, bool]:
    if dim is None:
        raise TypeError(f"{name}: expected the dim to scan along")
    return parse_dim_mask(x, dim, name), parse_flag(reverse, name)


# The three linear recurrences in b with factors a. They are computed in float64, and the third param is the result's
# dtype. Their gradients are made of the same three.


def _recurrence_vjp(task: Task, g: Tensor) -> Any:
    dims, reverse, _ = task.params
    a, saved = task.load(0), task.load(-1)
    later = RECUR_EXCLUSIVE.run((a, g), (dims, not reverse, float64))
    if not task.wants(1) or task.primitive is RECUR_EXCLUSIVE:
        return defer_mul(later, saved), later
    return defer_mul(later, saved), g + grad_mul(later, a)


def _times_prefix_vjp(task: Task, g: Tensor) -> Any:
    dims, reverse, _ = task.params
    a, terms = task.load(0), [None, g]
    if task.wants(0):
        terms[0] = RECUR_EXCLUSIVE.run((a, grad_mul(g, task.load(1))), (dims, not reverse, float64))
    return [TIMES_PREFIX.run((a, terms[i]), (dims, reverse, float64)) if task.wants(i) else None for i in range(2)]


def _recurrence(kernel: str, vjp: Any, reads: tuple[tuple[int, ...], ...]) -> Primitive:
    def forward(a: Tensor, b: Tensor, dims: int, reverse: bool, dtype: DType) -> Tensor:
        return launch_scan(kernel, float64, dims, reverse, a, b, result_like(a, dtype, True))

    return Primitive(kernel, ALONG, forward, vjp, reads)


RECUR_INCLUSIVE = _recurrence("recur_inclusive", _recurrence_vjp, ((0, -1), (0,)))
RECUR_EXCLUSIVE = _recurrence("recur_exclusive", _recurrence_vjp, ((0, -1), (0,)))
TIMES_PREFIX = _recurrence("times_prefix", _times_prefix_vjp, ((0, 1), (0,)))

# v times the Jacobian of logcumsumexp at x, which averages; and times its transpose, which spreads.


def _softmax_average(x: Tensor, v: Tensor, dims: int, reverse: bool) -> Tensor:
    dtype = _core.compute_dtype(x.dtype)
    return launch_scan("softmax_average", dtype, dims, reverse, x, v, result_like(x, dtype, True))


def _softmax_spread(x: Tensor, v: Tensor, dims: int, reverse: bool) -> Tensor:
    dtype = _core.compute_dtype(x.dtype)
    rises = result_like(x, dtype, True)
    out = launch_scan("softmax_prepare", dtype, dims, reverse, x, v, result_like(x, dtype, True), rises)
    return launch_scan("softmax_spread", dtype, dims, not reverse, rises, out, out)


def _softmax_scan_vjp(task: Task, g: Tensor) -> Any:
    averages, x = task.primitive is SOFTMAX_AVERAGE, task.load(0)
    for_v = (SOFTMAX_SPREAD if averages else SOFTMAX_AVERAGE).run((x, g), task.params)
    if not task.wants(0):
        return None, for_v
    own, spread = grad_mul(for_v, task.load(1)), grad_mul(g, task.load(-1))
    if not averages:
        own, spread = spread, own
    return own - SOFTMAX_SPREAD.run((x, spread), task.params), for_v


SOFTMAX_AVERAGE = Primitive("softmax_average", ALONG, _softmax_average, _softmax_scan_vjp, ((0, 1, -1), (0,)))
SOFTMAX_SPREAD = Primitive("softmax_spread", ALONG, _softmax_spread, _softmax_scan_vjp, ((0, 1, -1), (0,)))

# Sums and products. The third param is the result's dtype.


def _cumprod_vjp(task: Task, g: Tensor) -> Any:
    # The factors before each element, times what follows it. Nothing is divided, so zeros are no special case.
    x, (dims, reverse, _) = task.load(0), task.params
    return TIMES_PREFIX.run((x, RECUR_INCLUSIVE.run((x, g), (dims, not reverse, float64))), task.params)


def _cumulative(kernel: str, vjp: Any, reads: tuple[tuple[int, ...], ...]) -> Primitive:
    def forward(x: Tensor, dims: int, reverse: bool, dtype: DType) -> Tensor:
        x = x.detach()  # one state of it, although another thread may rebind it between these calls
        return launch_scan(kernel, dtype, dims, reverse, x, None, result_like(x, dtype, False))

    return Primitive(kernel, ALONG, forward, vjp, reads)


CUMSUM: Primitive = _cumulative(
    "cumsum", lambda task, g: CUMSUM.run((g,), (task.params[0], not task.params[1], g.dtype)), ()
)
CUMPROD = _cumulative("cumprod", _cumprod_vjp, ((0,),))
LOGCUMSUMEXP = _cumulative(
    "logcumsumexp", lambda task, g: SOFTMAX_SPREAD.run((task.load(0), g), task.params[:2]), ((0,),)
)


def _publish_cumulative(primitive: Primitive, what: str) -> None:
    name = primitive.name

    def cumulative(
        input: Tensor, dim: Dim | None = None, *, dtype: DTypeLike | None = None, reverse: bool = False
    ) -> Tensor:
        dims, reverse = _parse_direction(input, dim, reverse, name)
        is_float = input.dtype.is_floating_point
        result = _core.parse_dtype(dtype, input.dtype if is_float else _core.int64, name)
        if result is _core.bool:
            raise NotImplementedError(f"{name}: not defined for dtype=bool")
        x = input if result is input.dtype or (result is _core.int64 and not is_float) else input.to(result)
        return primitive.run((x,), (dims, reverse, result))

    cumulative.__doc__ = (
        f"Return the running {what} along `dim`, from its end if `reverse`. Integers give int64; `dtype` casts the "
        "input first."
    )
    op(name=name, method=True, inplace=True, out=True, axis="dim")(cumulative)


_publish_cumulative(CUMSUM, "sum")
_publish_cumulative(CUMPROD, "product")


@op(method=True, out=True, axis="dim")
def logcumsumexp(input: Tensor, dim: Dim | None = None, *, reverse: bool = False) -> Tensor:
    """Return `log(cumsum(exp(input)))` along `dim`, from its end if `reverse`, without overflow or underflow."""
    params = *_parse_direction(input, dim, reverse, "logcumsumexp"), input.dtype
    return LOGCUMSUMEXP.run((_core.parse_floats(input, "logcumsumexp"),), params)


# Running extremes. Once their positions are known they repeat each leader, and the transpose of that sums to it.


def _by_leaders(kernel: str) -> Primitive:
    def forward(x: Tensor, positions: Tensor, dims: int, reverse: bool) -> Tensor:
        return launch_scan(kernel, x.dtype, dims, reverse, positions, x, result_like(x, x.dtype, False))

    def vjp(task: Task, g: Tensor) -> Any:
        transpose = REPEAT_LEADERS if task.primitive is SUM_TO_LEADERS else SUM_TO_LEADERS
        return transpose.run((g, task.load(1)), (task.params[0], not task.params[1])), None

    return Primitive(kernel, ALONG, forward, vjp, ((1,),))


REPEAT_LEADERS, SUM_TO_LEADERS = _by_leaders("repeat_leaders"), _by_leaders("sum_to_leaders")


def _define_running_extreme(name: str, what: str) -> None:
    def forward(x: Tensor, dims: int, reverse: bool) -> tuple[Tensor, Tensor]:
        x = x.detach()  # one state of it, although another thread may rebind it between these calls
        positions = result_like(x, _core.int64, False)
        return launch_scan(name, x.dtype, dims, reverse, x, None, result_like(x, x.dtype, False), positions), positions

    def vjp(task: Task, g: Tensor) -> Any:
        return SUM_TO_LEADERS.run((g, task.load(-2)), (task.params[0], not task.params[1]))

    def running_extreme(input: Tensor, dim: Dim | None = None, *, reverse: bool = False) -> ValuesAndIndices:
        return ValuesAndIndices._make(primitive.run_all((input,), _parse_direction(input, dim, reverse, name)))

    primitive = Primitive(name, ALONG, forward, vjp, ((-2,),))
    running_extreme.__doc__ = (
        f"Return the running {what} along `dim`, from its end if `reverse`, as `(values, indices)`. Of equals, the "
        f"one that is met last is chosen. NaN counts as the {what}."
    )
    op(name=name, method=True, out=True, axis="dim")(running_extreme)


_define_running_extreme("cummax", "maximum")
_define_running_extreme("cummin", "minimum")
