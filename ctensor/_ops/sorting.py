"""Sorting, and selection by rank."""

from __future__ import annotations

from math import nan
from typing import Any

from ctensor import _core, _families
from ctensor._core import Primitive, Task, Tensor, launch_sort, op, parse_dim, parse_flag, parse_int
from ctensor._ops.arithmetic import dtype_name, only_where
from ctensor._ops.reductions import ValuesAndIndices, located_vjp
from ctensor._typing import Dim, Int


def _line_of(x: Tensor, dim: Dim, name: str) -> tuple[int, int]:
    """Return a dim as a mask, and its length. A 0-d tensor counts as a line of one element."""
    d = parse_dim(x, dim, name)
    return (1 << d, x.shape[d]) if x.ndim else (0, 1)


def _ranks_vjp(task: Task, g: Tensor) -> Tensor:
    return g.new_zeros(task.shape_of(0)).scatter_add(max(task.params[0].bit_length() - 1, 0), task.load(-2), g)


def _leading_ranks(name: str, with_values: bool, keeps_layout: bool) -> Primitive:
    """The params are the dim, how many of each sorted line to give, and whether it descends."""

    def forward(x: Tensor, dims: int, count: int, descending: bool) -> Any:
        return launch_sort("ranks", x, dims, descending, 0, count, with_values, keeps_layout)

    return Primitive(name, _families.ALONG, forward, _ranks_vjp, ((-2,),), outputs=with_values)


SORT = _leading_ranks("sort", with_values=True, keeps_layout=True)
ARGSORT = _leading_ranks("argsort", with_values=False, keeps_layout=True)
TOPK = _leading_ranks("topk", with_values=True, keeps_layout=False)


def _sorted(primitive: Primitive, x: Tensor, dim: Dim, descending: bool, stable: bool | None) -> tuple[Tensor, ...]:
    if stable is not None:
        parse_flag(stable, primitive.name)
    return primitive.run_all((x,), (*_line_of(x, dim, primitive.name), parse_flag(descending, primitive.name)))


@op(method=True, out=True, axis="dim")
def sort(input: Tensor, dim: Dim = -1, descending: bool = False, *, stable: bool | None = False) -> ValuesAndIndices:
    """Sort along `dim`, and return `(values, indices)`. NaN is the largest value. The sort is always stable."""
    return ValuesAndIndices._make(_sorted(SORT, input, dim, descending, stable))


@op(method=True, out=True, axis="dim")
def argsort(input: Tensor, dim: Dim = -1, descending: bool = False, *, stable: bool | None = False) -> Tensor:
    """Return the indices that sort along `dim`. NaN is the largest value. The sort is always stable."""
    return _sorted(ARGSORT, input, dim, descending, stable)[0]


@op(method=True, out=True)
def msort(input: Tensor) -> Tensor:
    """Return the values sorted along the first dim."""
    return sort(input, 0).values


@op(method=True, out=True, axis="dim")
def topk(input: Tensor, k: Int, dim: Dim = -1, largest: bool = True, sorted: bool = True) -> ValuesAndIndices:
    """Return the `k` largest or smallest along `dim` as `(values, indices)`: the first `k` of a stable sort.

    They are in order even if `sorted` is False.
    """
    count, (dims, length) = parse_int(k, "topk"), _line_of(input, dim, "topk")
    parse_flag(sorted, "topk")
    if not 0 <= count <= length:
        raise RuntimeError(f"topk: k={count} is out of range for dim {dim} of shape {tuple(input.shape)}")
    if input.dtype is _core.bool:
        raise RuntimeError("topk: not defined for bool")
    return ValuesAndIndices._make(TOPK.run_all((input,), (dims, count, parse_flag(largest, "topk"))))


# One rank of each line. The params are the dim, keepdim, and the rank that `kthvalue` wants.


def _one_rank(name: str, kernel: str) -> Primitive:
    def forward(x: Tensor, dims: int, keepdim: bool, rank: int) -> Any:
        return launch_sort(kernel, x, dims, False, rank, 1, True, False, keepdim)

    return Primitive(name, _families.REDUCTION, forward, located_vjp, ((-2,),))


def _select(primitive: Primitive, x: Tensor, dim: Dim, keepdim: bool, k: int = 1) -> ValuesAndIndices:
    name, shape = primitive.name, tuple(x.shape)
    dims, length = _line_of(x, dim, name)
    if length == 0:
        raise IndexError(f"{name}: there is nothing to select along the empty dim {dim} of shape {shape}")
    if not 1 <= k <= length:
        raise RuntimeError(f"{name}: k={k} is out of range for dim {dim} of shape {shape}; it counts from 1")
    if x.dtype is _core.bool:
        raise NotImplementedError(f"{name}: not defined for bool")
    return ValuesAndIndices._make(primitive.run_all((x,), (dims, parse_flag(keepdim, name), k - 1)))


KTHVALUE = _one_rank("kthvalue", "ranks")


@op(method=True, out=True, axis="dim", keepdims=True)
def kthvalue(input: Tensor, k: Int, dim: Dim = -1, keepdim: bool = False) -> ValuesAndIndices:
    """Return the `k`th smallest along `dim`, counting from 1, as `(values, indices)`: that of a stable sort."""
    return _select(KTHVALUE, input, dim, keepdim, parse_int(k, "kthvalue"))


def _median_of_all_vjp(task: Task, g: Tensor) -> Tensor:
    x, middle = task.load(0), task.load(-1)
    ties = (x == middle) | ((x != x) & (middle != middle))
    return only_where(ties, g / ties.sum())


def _define_median(name: str, about_nan: str) -> None:
    along_dim = _one_rank(name, name)

    def forward(x: Tensor, dims: int, keepdim: bool) -> Tensor:
        shape = (1,) * x.ndim if keepdim else ()
        if x.numel():
            return _select(along_dim, x.reshape(x.numel()), 0, False).values.reshape(shape).detach()
        if not x.dtype.is_floating_point:
            raise RuntimeError(f"{name}: an empty tensor of {dtype_name(x.dtype)} has no median, and cannot hold NaN")
        return x.new_full(shape, nan)

    def median(input: Tensor, dim: Dim | None = None, keepdim: bool = False) -> Any:
        if dim is not None:
            return _select(along_dim, input, dim, keepdim)
        return of_all.run((input,), ((1 << input.ndim) - 1, parse_flag(keepdim, name)))

    of_all = Primitive(name, _families.REDUCTION_OF_ALL, forward, _median_of_all_vjp, ((0, -1),))
    median.__doc__ = (
        "Return the median of all elements, whose ties share the gradient; or `(values, indices)` along `dim`. Of two "
        f"middle values it is the lower. {about_nan}"
    )
    op(name=name, method=True, out=True, axis="dim", keepdims=True)(median)


_define_median("median", "Any NaN gives NaN.")
_define_median("nanmedian", "NaNs are left out, unless there is nothing else.")
