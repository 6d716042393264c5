"""The random draws that have a kernel: the factories, and the methods that fill a tensor."""

from __future__ import annotations

from math import isfinite, pi
from typing import Any

from ctensor import _core
from ctensor._arguments import parse_size
from ctensor._core import DType, Tensor, draw_in_place, drawn, op, parse_dtype, parse_int, parse_number
from ctensor._limits import finfo, iinfo
from ctensor._ops.arithmetic import dtype_name
from ctensor._ops.generator import Generator
from ctensor._typing import DTypeLike, Int, Ints, MemoryFormat, Number, Sizes


def _laid_out_like(values: Tensor, model: Tensor, memory_format: MemoryFormat | None) -> Tensor:
    if model.is_contiguous() and values.is_contiguous(memory_format) and not model.has_names():
        return values
    return _core.empty_like(model, dtype=values.dtype, memory_format=memory_format).copy_(values)


def _define_standard_draw(name: str, distribution: str, what: str) -> None:
    like_name = f"{name}_like"

    def plain(
        *sizes: Sizes, size: Ints | None = None, generator: Generator | None = None, dtype: DTypeLike | None = None
    ) -> Tensor:
        result = parse_dtype(dtype, _core.get_default_dtype(), name)
        return drawn(_core.spread(sizes, size, name), result, distribution, 0, 1, generator, name)

    def like(
        input: Tensor,
        *,
        generator: Generator | None = None,
        memory_format: MemoryFormat | None = None,
        dtype: DTypeLike | None = None,
    ) -> Tensor:
        result = parse_dtype(dtype, input.dtype, like_name)
        values = drawn(tuple(input.shape), result, distribution, 0, 1, generator, like_name)
        return _laid_out_like(values, input, memory_format)

    plain.__doc__ = f"Return {what} of the given shape."
    like.__doc__ = f"Return {what} with the shape, dtype and layout of `input`."
    op(name=name, factory=True, out=True)(plain)
    op(name=like_name, factory=True, out=True)(like)


_define_standard_draw("rand", "uniform", "uniform values in [0, 1)")
_define_standard_draw("randn", "normal", "standard normal values")


def _integers(dtype: DType, low: Int | None, high: Int | None, name: str) -> tuple[int, int]:
    """Return the least and the most of [low, high). If `high` is None, it goes as far as the dtype is without a gap."""
    if dtype.is_floating_point:
        least, most = -round(2 / finfo(dtype).eps), round(2 / finfo(dtype).eps)
    else:
        least, most = (0, 1) if dtype is _core.bool else (iinfo(dtype).min, iinfo(dtype).max)
    first, stop = parse_int(low, name), most + 1 if high is None else parse_int(high, name)
    if first >= stop:
        raise RuntimeError(f"{name}: the range from {first} up to {stop} is empty")
    if first < least or stop - 1 > most:
        raise RuntimeError(f"{name}: {dtype_name(dtype)} does not hold every integer from {first} up to {stop}")
    return first, stop - 1


def _draw_between(sizes: tuple[Any, ...], dtype: DType, low: Any, high: Any, generator: Any, name: str) -> Tensor:
    """Serve the forms (high) and (low, high)."""
    if high is None:
        low, high = None, low
    bounds = _integers(dtype, 0 if low is None else low, parse_int(high, name), name)
    return drawn(sizes, dtype, "integers", *bounds, generator, name)


@op(factory=True, out=True)
def randint(
    low: Int | None = None,
    high: Sizes | None = None,
    size: Ints | None = None,
    *,
    generator: Generator | None = None,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """Return integers from `low` (by default 0) up to but not including `high`, all equally likely."""
    sizes = parse_size(high if size is None else size, "randint")
    result = parse_dtype(dtype, _core.int64, "randint")
    return _draw_between(sizes, result, low, None if size is None else high, generator, "randint")


@op(factory=True, out=True)
def randint_like(
    input: Tensor,
    low: Int | None = None,
    high: Int | None = None,
    *,
    generator: Generator | None = None,
    memory_format: MemoryFormat | None = None,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """Return integers as `randint` does, with the shape, dtype and layout of `input`."""
    result = parse_dtype(dtype, input.dtype, "randint_like")
    values = _draw_between(tuple(input.shape), result, low, high, generator, "randint_like")
    return _laid_out_like(values, input, memory_format)


@op(factory=True, out=True)
def randperm(n: Int, *, generator: Generator | None = None, dtype: DTypeLike | None = None) -> Tensor:
    """Return the integers from 0 up to `n` in a random order."""
    count, result = parse_int(n, "randperm"), parse_dtype(dtype, _core.int64, "randperm")
    bounds = _integers(result, 0, max(count, 1), "randperm")
    return drawn((count,), _core.int64, "permutation", *bounds, generator, "randperm").to(result)


def _from_keyword(keywords: dict[str, Any], name: str) -> Any:
    """Return the argument `from`, which no signature can name."""
    value = keywords.pop("from", None)
    if keywords:
        raise TypeError(f"{name}() got an unexpected keyword argument {next(iter(keywords))!r}")
    return value


@op(function=False, method=True)
def uniform_(
    self: Tensor, a: Number | None = None, to: Number = 1, *, generator: Generator | None = None, **keywords: Number
) -> Tensor:
    """Fill with uniform values from `a` (or `from`, by default 0) up to but not including `to`."""
    given = [bound for bound in (a, _from_keyword(keywords, "uniform_")) if bound is not None]
    if len(given) > 1:
        raise TypeError("uniform_: the lower bound was given twice")
    low, high = float(parse_number(given[0], "uniform_")) if given else 0.0, float(parse_number(to, "uniform_"))
    if self.is_floating_point():
        widest = max(-low, high, high - low)
        if not (low <= high and isfinite(_core.rounded_to(self.dtype, widest))):
            raise RuntimeError(
                f"uniform_: the range from {low} to {high} is reversed or overflows {dtype_name(self.dtype)}"
            )
    return draw_in_place(self, "uniform", low, high, generator, "uniform_")


@op(function=False, method=True)
def random_(self: Tensor, *bounds: Int | None, generator: Generator | None = None, **keywords: Int | None) -> Tensor:
    """Fill with integers: `random_(to)` or `random_(from, to)`. Without `to`, they go as far as the dtype is exact."""
    if "to" in keywords:
        bounds += (keywords.pop("to"),)
    if (first := _from_keyword(keywords, "random_")) is not None:
        bounds = (first, *(bounds or (None,)))
    if len(bounds) > 2:
        raise TypeError("random_: expected at most the two bounds `from` and `to`")
    low, high = bounds if len(bounds) == 2 else (0, bounds[0] if bounds else None)
    return draw_in_place(self, "integers", *_integers(self.dtype, low, high, "random_"), generator, "random_")


@op(function=False, method=True)
def normal_(self: Tensor, mean: Number = 0, std: Number = 1, *, generator: Generator | None = None) -> Tensor:
    """Fill with normal values."""
    centre, deviation = parse_number(mean, "normal_"), parse_number(std, "normal_")
    if not deviation >= 0:
        raise RuntimeError(f"normal_: std must be at least 0, not {deviation}")
    return draw_in_place(self, "normal", centre, deviation, generator, "normal_")


@op(function=False, method=True)
def exponential_(self: Tensor, lambd: Number = 1, *, generator: Generator | None = None) -> Tensor:
    """Fill with exponential values, whose mean is 1 / `lambd`."""
    if not (rate := parse_number(lambd, "exponential_")) > 0:
        raise RuntimeError(f"exponential_: lambd must be positive, not {rate}")
    return draw_in_place(self, "exponential", rate, 0, generator, "exponential_")


def _standard_draws(x: Tensor, distribution: str, generator: Generator | None, name: str) -> Tensor:
    """Return float64 draws from which to compute new values for `x`. If that is read-only, nothing is drawn."""
    _core.check_writable(x, name)
    if x.is_meta:
        return x.new_empty(x.shape, dtype=_core.float64)
    parameters = (1, 0) if distribution == "exponential" else (0, 1)
    return drawn(tuple(x.shape), _core.float64, distribution, *parameters, generator, name)


@op(function=False, method=True)
def cauchy_(self: Tensor, median: Number = 0, sigma: Number = 1, *, generator: Generator | None = None) -> Tensor:
    """Fill with Cauchy values, half of which lie within `sigma` of `median`."""
    centre, width = parse_number(median, "cauchy_"), parse_number(sigma, "cauchy_")
    if not width > 0:
        raise RuntimeError(f"cauchy_: sigma must be positive, not {width}")
    uniform = _standard_draws(_core.parse_floats(self, "cauchy_"), "uniform", generator, "cauchy_")
    return self.copy_(((uniform - 0.5) * pi).tan() * width + centre)


@op(function=False, method=True)
def log_normal_(self: Tensor, mean: Number = 1, std: Number = 2, *, generator: Generator | None = None) -> Tensor:
    """Fill with values whose logarithms are normal, with that `mean` and `std`."""
    centre, deviation = parse_number(mean, "log_normal_"), parse_number(std, "log_normal_")
    if not deviation > 0:
        raise RuntimeError(f"log_normal_: std must be positive, not {deviation}")
    normal = _standard_draws(_core.parse_floats(self, "log_normal_"), "normal", generator, "log_normal_")
    return self.copy_((normal * deviation + centre).exp())


@op(function=False, method=True)
def geometric_(self: Tensor, p: Number, *, generator: Generator | None = None) -> Tensor:
    """Fill with the numbers of trials up to and including the first success, which has probability `p`."""
    if not 0 < (chance := parse_number(p, "geometric_")) < 1:
        raise RuntimeError(f"geometric_: p must be strictly between 0 and 1, not {chance}")
    waits = _standard_draws(self, "exponential", generator, "geometric_")
    return self.copy_((waits / -waits.new_full((), -chance).log1p()).floor() + 1)


@op(function=False, method=True)
def bernoulli_(self: Tensor, p: Number = 0.5, *, generator: Generator | None = None) -> Tensor:
    """Fill with ones, with probability `p`, and zeros. `p` is a number, or a tensor that broadcasts."""
    if isinstance(p, Tensor):
        _core.check_writable(self, "bernoulli_")
        return self.copy_(
            _core.expand_to_sizes(p.detach(), tuple(self.shape), "bernoulli_").bernoulli(generator=generator)
        )
    if not 0 <= (chance := parse_number(p, "bernoulli_")) <= 1:
        raise RuntimeError(f"bernoulli_: p must be between 0 and 1, not {chance}")
    return draw_in_place(self, "bernoulli", chance, 0, generator, "bernoulli_")
