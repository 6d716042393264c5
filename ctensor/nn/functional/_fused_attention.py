"""The primitives of fused attention, and their gradient rules. See Note [Attention order].

The operands are the query, the key, the value, a mask, and the weights that dropout keeps if the kernel is not to draw
those. The last two may be None. Results are not rounded to 16 bits.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import inf, prod
from typing import Any, NamedTuple

from ctensor import _core, _families
from ctensor._core import Generator, Primitive, Task, Tensor, arange, cat, grad_mul, launch_attention, where
from ctensor.nn.functional._precision import widened

OP = "scaled_dot_product_attention"
_CAUSAL_DRAW = 64  # queries; see Note [Attention dropout]


class Settings(NamedTuple):
    """What the kernels take beside tensors."""

    scale: float
    is_causal: bool
    dropout: float
    stream: tuple[int, int] = (0, 0)  # the generator's state before dropout's draws


def _draw_shapes(scores: Sequence[int], is_causal: bool) -> list[tuple[int, ...]]:
    *batch, queries, keys = scores
    if not is_causal or not queries:
        return [tuple(scores)]
    spans = [(start, min(start + _CAUSAL_DRAW, queries)) for start in range(0, queries, _CAUSAL_DRAW)]
    return [(*batch, end - start, min(end, keys)) for start, end in spans]


def reserve_dropout(scores: Sequence[int], is_causal: bool) -> tuple[int, int]:
    """Skip the draws for scores of this shape, which take whole groups of 32 words, and return where they start."""
    return _core.reserve_blocks(sum(-(-prod(shape) // 32) * 8 for shape in _draw_shapes(scores, is_causal)) % 2**64, OP)


def draw_kept(scores: Sequence[int], settings: Settings, device: Any, generator: Generator | None = None) -> Tensor:
    """Return which weights dropout keeps, as the kernel would draw them."""
    parts = []
    for shape in _draw_shapes(scores, settings.is_causal):
        kept = _core.rand(shape, dtype=_core.float32, device=device, generator=generator) >= settings.dropout
        parts.append(cat([kept, kept.new_zeros(*shape[:-1], scores[-1] - shape[-1])], -1))
    return cat(parts, -2)


def _attend(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor, kept: Tensor, batch: tuple[int, ...], settings: Settings
) -> tuple[Tensor, ...]:
    # PyTorch orders the result's dims as the query's in just these cases, and programs rely on both behaviours.
    strides, queries = q.stride(), q.shape[-2]
    follows_query = len(strides) == 4 and not settings.dropout and strides[-1] == 1 and min(strides) > 0
    model = q if follows_query and not q.is_contiguous() else None
    shapes = (*batch, queries, v.shape[-1]), (*batch, queries, 2)
    dtype = q.dtype if q.itemsize >= 4 else _core.float32
    return launch_attention((q, k, v, mask, kept), shapes, model, dtype, *settings)


def _shared(x: Tensor, heads: Sequence[int]) -> Tensor:
    """Widen a key or a value, and repeat each of its heads for the queries that share it."""
    x = widened(x, OP)
    return x if x.ndim < 3 or x.shape[-3] in (1, heads[-1]) else x.repeat_interleave(heads[-1] // x.shape[-3], -3)


def _unshared(gradient: Tensor, shape: Sequence[int]) -> Tensor:
    """Sum the gradients of the heads that share a key or a value. The engine undoes plain broadcasts."""
    if len(shape) < 3 or shape[-3] in (1, gradient.shape[-3]):
        return gradient
    return gradient.unflatten(-3, (shape[-3], gradient.shape[-3] // shape[-3])).sum(-3)


def _attention_vjp(task: Task, g: Tensor) -> Any:
    q, k, v, mask, kept = (task.load(i) for i in range(5))
    operands = q, k, v, mask, kept, task.load(-1).detach(), task.load(-2), g
    of_q, of_k, of_v, *of_mask = _BACKWARD[task.wants(3)].run(operands, (task.params[1],))
    return (
        of_q if task.wants(0) else None,
        _unshared(of_k, k.shape) if task.wants(1) else None,
        _unshared(of_v, v.shape) if task.wants(2) else None,
        of_mask[0] if of_mask else None,
        None,
    )


def _weights(q: Tensor, k: Tensor, mask: Tensor | None, settings: Settings) -> Tensor:
    scores = (q * settings.scale) @ k.mT
    if settings.is_causal:
        mask = arange(k.shape[-2], device=q.device) <= arange(q.shape[-2], device=q.device)[:, None]
    if mask is not None:
        scores = where(mask, scores, -inf) if mask.dtype == _core.bool else where(mask == -inf, -inf, scores + mask)
    return scores.softmax(-1)


def _dropout_factors(weights: Tensor, kept: Tensor | None, settings: Settings) -> Tensor | float:
    if not settings.dropout:
        return 1.0
    if kept is None:
        generator = Generator()
        generator._state = settings.stream
        kept = draw_kept(weights.shape, settings, weights.device, generator)
    return where(kept, weights.new_full((), 1 / (1 - settings.dropout) if settings.dropout < 1 else 0), 0)


def _backward_vjp(task: Task, given: tuple[Tensor | None, ...]) -> Any:
    """A composite, which holds all the weights. The output and the stats count as functions of the other operands.

    With weights p and dropout's factors f, the step is `dp = g @ v.mT * f` and `ds = p * (dp - sum(p * dp))`. Its
    results are `scale * ds @ k`, `scale * ds.mT @ q`, `(p * f).mT @ g`, and ds for the mask.
    """
    (settings,), (q, key, value, mask, kept), g = task.params, (task.load(i) for i in range(5)), task.load(7)
    q, k, v = widened(q, OP), _shared(key, g.shape[:-2]), _shared(value, g.shape[:-2])
    hq, hk, hv = (g.new_zeros(x.shape) if h is None else h for h, x in zip(given, (q, k, v), strict=False))
    p = _weights(q, k, mask, settings)
    factors = _dropout_factors(p, kept, settings)

    def mean(x: Tensor) -> Tensor:
        return grad_mul(p, x).sum(-1, keepdim=True)

    dp = g @ v.mT * factors
    excess = dp - mean(dp)
    ds = grad_mul(p, excess)
    for_ds = (hq @ k.mT + q @ hk.mT) * settings.scale
    if len(given) > 3 and given[3] is not None:
        for_ds = for_ds + given[3]
    centred = for_ds - mean(for_ds)
    for_products = grad_mul(p, centred) * factors
    for_p = centred * excess + g @ hv.mT * factors  # but for a constant along each line, which softmax ignores
    for_scores = grad_mul(p, for_p - mean(for_p))
    return (
        (for_scores @ k + ds @ hk) * settings.scale if task.wants(0) else None,
        _unshared((for_scores.mT @ q + ds.mT @ hq) * settings.scale, key.shape) if task.wants(1) else None,
        _unshared(for_products.mT @ g, value.shape) if task.wants(2) else None,
        for_scores if task.wants(3) else None,
        *[None] * 3,
        for_products @ v + (p * factors) @ hv if task.wants(7) else None,
    )


def _backward(results: int) -> Primitive:
    def launch(*arguments: Any) -> tuple[Tensor, ...]:
        _, k, _, _, _, out, _, _, settings = arguments
        (*batch, queries, width), (keys, depth) = out.shape, k.shape[-2:]
        matrices = (queries, depth), (keys, depth), (keys, width), (queries, keys)
        shapes = tuple((*batch, *matrix) for matrix in matrices[:results])
        return launch_attention(arguments[:-1], shapes, None, out.dtype, *settings)

    reads = ((0, 1, 2, 3, 4, 7),) * 8
    return Primitive("attention_backward", _families.OPAQUE, launch, _backward_vjp, reads, results)


_BACKWARD = _backward(3), _backward(4)  # the second also gives the mask's gradient, which is as large as the scores
_ATTENTION = Primitive("attention", _families.ATTENTION, _attend, _attention_vjp, ((0, 1, 2, 3, 4, -1, -2),) * 4)


def fused_attention(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, kept: Tensor | None, batch: Sequence[int], settings: Settings
) -> Tensor:
    """Attend, with checked arguments."""
    out: Tensor = _ATTENTION.run((q, k, v, mask, kept), (batch, settings), OP)[0]
    return out
