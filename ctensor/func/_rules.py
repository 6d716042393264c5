"""How each family of primitives runs on a whole batch. A primitive without a rule is run once for each sample.

A rule takes a `Batched` call, in which the batch is the first dim of the operands that have one. So has each result.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from ctensor import _core, _families
from ctensor._core import DType, Primitive, Tensor


class Batched(NamedTuple):
    """A primitive's call. `has_batch` tells which operands have the batch, and `shape` is a sample's result's."""

    primitive: Primitive
    operands: list[Any]
    has_batch: list[bool]
    params: tuple[Any, ...]
    size: int
    shape: tuple[int, ...]

    def run(self, operands: Any, *params: Any) -> tuple[Tensor, ...]:
        return self.primitive.run_all(tuple(operands), params)

    def aligned(self, ndim: int) -> list[Any]:
        """Return the operands so that they broadcast as those of one sample do, to `ndim` dims."""
        return [with_rank(x, ndim) if is_own else x for x, is_own in zip(self.operands, self.has_batch, strict=True)]

    def whole(self, position: int) -> Any:
        """Return an operand with the batch, by repeating it if need be."""
        x = self.operands[position]
        return x.expand(self.size, *x.shape) if isinstance(x, Tensor) and not self.has_batch[position] else x

    def all_whole(self) -> list[Any]:
        return [self.whole(i) for i in range(len(self.operands))]


Rule = Callable[[Batched], tuple[Tensor, ...]]


def with_rank(batch: Tensor, ndim: int) -> Tensor:
    """Give each sample leading dims of size 1, up to `ndim`."""
    return batch if batch.ndim > ndim else batch[(slice(None), *[None] * (ndim + 1 - batch.ndim))]


def sample_by_sample(call: Batched) -> tuple[Tensor, ...]:
    """The rule of last resort."""
    if call.size == 0:
        raise RuntimeError(f"vmap: {call.primitive.name} runs sample by sample, so it cannot take an empty batch")
    pairs = list(zip(call.operands, call.has_batch, strict=True))
    runs = [call.run([x[i] if is_own else x for x, is_own in pairs], *call.params) for i in range(call.size)]
    return tuple([_core.stack(results) for results in zip(*runs, strict=True)])


def filled_like(like: Tensor, shape: tuple[int, ...], dtype: DType, value: Any) -> Tensor:
    """Return a constant that has each batch that `like` has at an outer level."""
    return like.new_empty(shape, dtype=dtype) if value is None else like.new_full(shape, value, dtype=dtype)


def _pointwise(call: Batched) -> tuple[Tensor, ...]:
    return call.run(call.aligned(len(call.shape)), *call.params)


def _along(call: Batched) -> tuple[Tensor, ...]:
    if dims := call.params[0] << 1:
        return call.run(call.all_whole(), dims, *call.params[1:])
    # Along no dim at all, each element is a line of its own.
    lines = [x if x is None else x[..., None] for x in call.all_whole()]
    results = call.run(lines, 1 << call.whole(0).ndim, *call.params[1:])
    return tuple([y.reshape(call.size, *call.shape) for y in results])


def _normalisation(call: Batched) -> tuple[Tensor, ...]:
    if not any(call.has_batch[1:]):
        return call.run(call.operands, call.params[0] << 1, *call.params[1:])
    _, weight, bias = call.aligned(len(call.shape))
    y = call.primitive.run((_core.widened(x := call.whole(0)), None, None), (call.params[0] << 1, *call.params[1:]))
    y = y if weight is None else y * weight
    return ((y if bias is None else y + bias).to(x.dtype),)


def _strided(call: Batched) -> tuple[Tensor, ...]:
    (x, _), (whole, part, _) = call.operands, call.params
    offset = x.storage_offset() + part.offset - whole.offset
    return (x.as_strided((call.size, *part.shape), (x.stride(0), *part.strides), offset),)


def _join(call: Batched) -> tuple[Tensor, ...]:
    ndim = len(call.shape) + (call.primitive.family is _families.CAT)
    pieces = call.all_whole()  # a piece of shape (0,) may stand beside any other, and only promotes the dtype
    return call.run([x if x.ndim == ndim else x.flatten() for x in pieces], call.params[0] + 1, call.params[1])


def _matmul(call: Batched) -> tuple[Tensor, ...]:
    (a, b, bias), (a_has, b_has, _) = call.operands, call.has_batch
    a_is_vector, b_is_vector, *_ = call.params
    if a_has and not b_has and b.ndim <= 2:  # the batch is only more rows
        return (_core.matmul_add(a, b, call.aligned(len(call.shape))[2]),)
    a, b = a.unsqueeze(-2) if a_is_vector else a, b.unsqueeze(-1) if b_is_vector else b
    ndim = max(a.ndim - a_has, b.ndim - b_has)
    a, b = with_rank(a, ndim) if a_has else a, with_rank(b, ndim) if b_has else b
    product = a * b if a.shape[-1] == 1 and a.dtype.itemsize >= 4 else a @ b
    product = product.reshape(*[call.size] * (a_has or b_has), *call.shape)
    return (product if bias is None else product + call.aligned(len(call.shape))[2],)


def _with_selection(call: Batched) -> tuple[Any, Tensor]:
    """Return the selection for a table that has the batch, and its positions."""
    selection = call.params[0]
    positions = call.aligned(len(selection.shape) - selection.dims_after)[1]
    return selection.with_batch(call.size), positions


def _gather(call: Batched) -> tuple[Tensor, ...]:
    selection, positions = _with_selection(call)
    return call.run((call.whole(0), positions), selection)


def _scatter(call: Batched) -> tuple[Tensor, ...]:
    selection, positions = _with_selection(call)
    source = call.aligned(len(selection.shape) - 1)[2]
    return call.run((call.whole(0), positions, source), selection, *call.params[1:])


def _with_params(batched_params: Callable[..., tuple[Any, ...]]) -> Rule:
    return lambda call: call.run(call.all_whole(), *batched_params(call.size, *call.params))


RULES: dict[_families.Family, Rule] = {
    _families.POINTWISE: _pointwise,
    _families.LOCATE: _pointwise,
    _families.ALIAS: lambda call: (call.operands[0].view_as(call.operands[0]),),
    _families.ALONG: _along,
    _families.REDUCTION: _along,
    _families.NORMALISATION: _normalisation,
    _families.LAST_DIM: _with_params(lambda size, *params: params),
    _families.AXES: _with_params(lambda size, order: ((0, *[None if d is None else d + 1 for d in order]),)),
    _families.RESHAPE: _with_params(lambda size, shape: ((size, *shape),)),
    _families.EXPAND: lambda call: call.run(call.aligned(len(call.shape)), (call.size, *call.shape)),
    _families.SLICE: _with_params(lambda size, window: (window.with_batch(size),)),
    _families.SLICE_ADD: _with_params(lambda size, window: (window.with_batch(size),)),
    _families.STRIDED: _strided,
    _families.FILL: lambda call: (filled_like(call.operands[0], (call.size, *call.shape), *call.params[1:]),),
    _families.CAT: _join,
    _families.STACK: _join,
    _families.MATRICES: _matmul,
    _families.MATRIX_BATCH: _with_params(lambda size, *params: params),
    _families.GATHER: _gather,
    _families.SCATTER: _scatter,
}


def rule_of(primitive: Primitive) -> Rule:
    """Return the primitive's own rule, or its family's."""
    if primitive.batch is not None:
        return primitive.batch
    if (batched_params := primitive.family.batched_params) is not None:
        return _with_params(batched_params)
    return RULES.get(primitive.family, sample_by_sample)
