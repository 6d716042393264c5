"""Random draws whose parameters are tensors."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf

from ctensor import _core
from ctensor._arguments import holds_everywhere
from ctensor._core import DType, Tensor, float32, float64, op, parse_flag, parse_floats, parse_int
from ctensor._ops.generator import Generator
from ctensor._ops.searching import search


def with_zero_gradient(result: Tensor, *parameters: Tensor | float) -> Tensor:
    """A sample is constant in its parameters, but as in PyTorch `backward` may pass through it."""
    for parameter in parameters:
        if isinstance(parameter, Tensor) and parameter.requires_grad:
            result = _core.where(_core.tensor(True), result, parameter.to(result.dtype))
    return result


@op(factory=True, out=True)
def normal(
    mean: Tensor | float = 0.0,
    std: Tensor | float = 1.0,
    size: Sequence[int] | None = None,
    *,
    generator: Generator | None = None,
    dtype: DType | None = None,
) -> Tensor:
    """Return normal values: of shape `size` if `mean` and `std` are numbers, and otherwise of their broadcast shape."""
    tensors = [parse_floats(x, "normal") for x in (mean, std) if isinstance(x, Tensor)]
    if size is not None:
        return _core.empty(size, dtype=dtype).normal_(mean, std, generator=generator)
    if not tensors:
        raise TypeError("normal: expected either two numbers and a size, or a tensor mean or std")
    if not (std >= 0 if isinstance(std, int | float) else holds_everywhere(_core.as_tensor(std) >= 0)):
        raise RuntimeError("normal: every std must be at least 0")
    shape = _core.broadcast_shapes(*(x.shape for x in tensors))
    dtype = dtype or _core.result_type(mean, std)
    noise = _core.randn(shape, dtype=dtype, generator=generator).to(_core.promote_types(dtype, float32))
    centre, deviation = (x.detach() if isinstance(x, Tensor) else x for x in (mean, std))
    values = ((noise * deviation).to(noise.dtype) + centre).to(noise.dtype)  # under `vmap` the noise may be shared
    return with_zero_gradient(values.to(dtype), mean, std)


@op(method=True, out=True)
def bernoulli(input: Tensor, p: float | None = None, *, generator: Generator | None = None) -> Tensor:
    """Return ones and zeros, like `input`. The probability of a one is `p`, or else the element of `input`."""
    if p is not None:
        return with_zero_gradient(_core.empty_like(input).bernoulli_(p, generator=generator), input)
    chances = parse_floats(input, "bernoulli").detach()
    if chances.numel() and not holds_everywhere((chances.amin() >= 0) & (chances.amax() <= 1)):
        raise RuntimeError("bernoulli: every probability must be between 0 and 1")
    uniform = _core.rand(chances.shape, dtype=_core.promote_types(chances.dtype, float32), generator=generator)
    return with_zero_gradient((uniform < chances).to(chances.dtype), input)


@op(method=True, out=True)
def multinomial(
    input: Tensor, num_samples: int, replacement: bool = False, *, generator: Generator | None = None
) -> Tensor:
    """Return `num_samples` indices for each row of the weights `input`, which need not sum to 1."""
    op = "multinomial"
    weights, count = parse_floats(input, op).detach().rename(None), parse_int(num_samples, op)
    if weights.ndim not in (1, 2) or not weights.shape[-1]:
        raise RuntimeError(f"{op}: expected one or two dims and some categories, not the shape {tuple(weights.shape)}")
    if count < 1 or (not parse_flag(replacement, op) and count > weights.shape[-1]):
        raise RuntimeError(f"{op}: cannot draw {count} of {weights.shape[-1]} categories with {replacement=}")
    largest = weights.amax(-1, keepdim=True)
    if weights.numel() and not weights.is_meta:
        if not holds_everywhere((weights.amin() >= 0) & (largest.amax() < inf)):
            raise RuntimeError(f"{op}: the weights contain inf, nan or a negative value")
        if not holds_everywhere(largest > 0):
            raise RuntimeError(f"{op}: the weights of a row are all zero")
    weights = weights.double() / largest
    if replacement or count == 1:
        # Integer sums are exact, so a weight of zero is never drawn.
        totals = weights.mul_((1 << 62) // weights.shape[-1]).long().cumsum(-1)
        points = _core.rand((*weights.shape[:-1], count), dtype=float64, generator=generator)
        return search(totals, (points * totals[..., -1:]).long(), True, op)
    # A race: each category arrives after an exponential time, at the rate of its weight.
    return weights.div_(_core.empty_like(weights).exponential_(generator=generator)).topk(count).indices
