"""Extremes with their positions, and the gradients of the reductions that are no sums."""

from __future__ import annotations

from math import prod
from typing import Any, NamedTuple

from ctensor import _core, _families
from ctensor._core import (
    Primitive,
    Task,
    Tensor,
    built_in_primitive,
    defer_mul,
    launch_extremes,
    op,
    over_reduced_dims,
    parse_dim_mask,
    parse_flag,
    parse_tensor,
    total_over,
    widened,
    with_reduced_dims,
)
from ctensor._ops.arithmetic import only_where
from ctensor._typing import Dim, Dims


class ValuesAndIndices(NamedTuple):
    """The result of `max`, `sort` and their kin."""

    values: Tensor
    indices: Tensor


_core.ValuesAndIndices = ValuesAndIndices  # type: ignore[attr-defined]  # where pickles look for it
ValuesAndIndices.__module__ = _core.__name__


@built_in_primitive("amin").define_vjp
@built_in_primitive("amax").define_vjp
def _extreme_vjp(task: Task, g: Tensor) -> Tensor:
    x = task.load(0)
    ties = (x == with_reduced_dims(task, task.load(-1))) | (x != x)
    return only_where(ties, with_reduced_dims(task, widened(g)) / total_over(ties, task.params[0]))


@built_in_primitive("prod").define_vjp
def _prod_vjp(task: Task, g: Tensor) -> Any:
    return defer_mul(over_reduced_dims(task, g), _products_of_others(task.load(0), _families.dims_in(task.params[0])))


def _products_of_others(x: Tensor, dims: tuple[int, ...]) -> Tensor:
    """Return, in float64, for each element the product of the others along `dims`.

    Nothing is divided, so zeros, infinities and a whole product that is out of range are no special cases.
    """
    if not dims or x.numel() == 0:
        return x.double() ** 0
    last = list(range(-len(dims), 0))
    moved = x.double().movedim(dims, last)
    lines = moved.flatten(last[0])
    one = _core.ones_like(lines[..., :1])
    before = _core.cat([one, lines[..., :-1]], -1).cumprod(-1)
    after = _core.cat([lines[..., 1:], one], -1).cumprod(-1, reverse=True)
    return (before * after).view(moved.shape).movedim(last, dims)


def located_vjp(task: Task, g: Tensor) -> Tensor:
    """The rule of a reduction along one dim whose second result is the position of its first."""
    along = [size if task.params[0] >> d & 1 else 1 for d, size in enumerate(task.shape_of(0))]
    chosen = _core.arange(prod(along)).reshape(along) == with_reduced_dims(task, task.load(-2))
    return only_where(chosen, with_reduced_dims(task, g))


def _define_extreme(name: str, largest: bool) -> None:
    """Publish `name` and `arg<name>`. The params of both primitives are the dim and keepdim."""
    arg_name, word = f"arg{name}", f"{name}imum"
    of_all, of_pair = built_in_primitive(f"a{name}"), getattr(_core, word)
    located = Primitive(
        name,
        _families.REDUCTION,
        lambda x, dims, keepdim: launch_extremes(x, dims, keepdim, largest, True, name),
        located_vjp,
        ((-2,),),
    )
    position = Primitive(
        arg_name,
        _families.REDUCTION,
        lambda x, dims, keepdim: launch_extremes(x, dims, keepdim, largest, False, arg_name),
        outputs=0,
    )

    def extreme(
        input: Tensor, dim: Dim | Tensor | None = None, keepdim: bool = False, *, other: Tensor | None = None
    ) -> Any:
        keepdim = parse_flag(keepdim, name)
        if other is not None or isinstance(dim, Tensor):
            if keepdim or (other is not None and dim is not None):
                raise TypeError(f"{name}: neither dim nor keepdim goes with a second tensor")
            return of_pair(input, parse_tensor(dim if other is None else other, name))
        if dim is not None:
            return ValuesAndIndices._make(located.run_all((input,), (parse_dim_mask(input, dim, name), keepdim)))
        dims = (1 << input.ndim) - 1
        _core.check_has_extreme(input, dims, RuntimeError, name)
        return of_all.run((input,), (dims, keepdim, input.dtype))

    def arg_extreme(input: Tensor, dim: Dim | None = None, keepdim: bool = False) -> Tensor:
        keepdim = parse_flag(keepdim, arg_name)
        if input.dtype is _core.bool:
            raise RuntimeError(f"{arg_name}: not defined for bool")
        if dim is not None:
            return position.run((input,), (parse_dim_mask(input, dim, arg_name), keepdim))
        found: Tensor = position.run((input.detach().reshape(input.numel()),), (1, False))
        return found.view((1,) * input.ndim) if keepdim else found

    extreme.__doc__ = (
        f"Return the {word} of all elements; or `(values, indices)` along `dim`, where the first {word} gets the "
        f"gradient; or, given a second tensor, the {word} of each pair."
    )
    arg_extreme.__doc__ = (
        f"Return the index of the first {word} along `dim`, or in the flattened tensor. NaN counts as the {word}."
    )
    op(name=name, method=True, out=True, axis="dim", keepdims=True)(extreme)
    op(name=arg_name, method=True, out=True, axis="dim", keepdims=True)(arg_extreme)


_define_extreme("max", largest=True)
_define_extreme("min", largest=False)


@op(method=True, out=True, axis="dim")
def count_nonzero(input: Tensor, dim: Dims | None = None) -> Tensor:
    """Return the number of non-zero elements over `dim`, by default all."""
    _core.parse_dims(input, dim, "count_nonzero")
    return input.bool().sum(dim)
