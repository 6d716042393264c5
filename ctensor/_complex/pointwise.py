"""The pointwise primitives on complex operands, and their gradient rules.

The gradient of z is that of its real part plus i times that of its imaginary part, as in PyTorch. So the rule of an
analytic function multiplies by the conjugate of its derivative, which `times` and `over` do.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ctensor import _core, _families
from ctensor._complex import formulas
from ctensor._complex.formulas import LN_2, LN_10, Parts
from ctensor._core import (
    DType,
    Pointwise,
    Primitive,
    Task,
    Tensor,
    as_complex,
    as_real,
    complex64,
    complex128,
    float64,
    where,
)
from ctensor._ops.complex_numbers import joined

Value = Any  # a tensor or a Python number
_SLOTS = {"a": 0, "z": 0, "b": 1, "c": 2, "y": -1}
_LARGEST_MULTIPLIED_POWER = 64


def _as_tensor(value: Value, dtype: DType) -> Tensor:
    if not isinstance(value, Tensor):
        return _core.number_as_tensor(value, dtype, "complex")
    return value if value.dtype is dtype else value.to(dtype)


def _is_complex(value: Value) -> bool:
    return value.dtype.is_complex if isinstance(value, Tensor) else isinstance(value, complex)


def _parts(value: Value, dtype: DType) -> Parts:
    """Return the two parts in a real `dtype`."""
    if not isinstance(value, Tensor):
        return _as_tensor(value.real, dtype), _as_tensor(value.imag, dtype)
    if not value.dtype.is_complex:
        return _as_tensor(value, dtype), _as_tensor(0, dtype)
    pairs = as_real(value)
    return _as_tensor(pairs.select(-1, 0), dtype), _as_tensor(pairs.select(-1, 1), dtype)


def _on_parts(formula: Callable[..., Any], wide: bool = False) -> Callable[..., Tensor]:
    """Make a `forward` of a formula, which gives two parts or one real tensor. A `wide` one runs in float64."""

    def forward(*arguments: Any) -> Tensor:
        *operands, dtype = arguments
        own = dtype.to_real()
        parts = [part for operand in operands for part in _parts(operand, float64 if wide else own)]
        result = formula(*[part.contiguous() for part in parts] if wide else parts)
        return result if isinstance(result, Tensor) else joined(*[_as_tensor(part, own) for part in result])

    return forward


def _on_pairs(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Make a `forward` of a real function that treats both parts alike."""

    def forward(*arguments: Any) -> Tensor:
        return as_complex(function(*[as_real(_as_tensor(x, arguments[-1])) for x in arguments[:-1]])).detach()

    return forward


def _define(name: str, forward: Callable[..., Tensor], *rules: Any) -> Callable[..., Tensor]:
    """Return a function of the operands. The rules are written as those of a `Pointwise`, with z for a."""
    codes = [rule and rule.__code__ for rule in rules]
    reads = tuple(
        [tuple([_SLOTS[n] for n in code.co_varnames[1 : code.co_argcount]]) if code else () for code in codes]
    )

    def vjp(task: Task, g: Tensor) -> Any:
        return [rule(g, *map(task.load, reads[i])) if task.wants(i) else None for i, rule in enumerate(rules)]

    primitive = Primitive(name, _families.POINTWISE, forward, vjp, reads, 1 if rules else 0)

    def run(*operands: Value, dtype: DType | None = None) -> Tensor:
        if dtype is None:
            dtype = _core.result_type(operands[0], operands[-1]).to_complex()
        return primitive.run(operands, (dtype,))

    return run


# Arithmetic. A real factor or divisor works on each part alone, so it makes no NaN of an infinite part.


def _scaled(z: Value, x: Value, dtype: DType, function: Callable[..., Tensor]) -> Tensor:
    factor = _as_tensor(x, dtype.to_real()).unsqueeze(-1) if isinstance(x, Tensor) else x
    return as_complex(function(as_real(_as_tensor(z, dtype)), factor)).detach()


# The parts of a complex64 are far from both ends of float64's range.
_DIVISIONS = {complex64: _on_parts(formulas.unscaled_div, wide=True), complex128: _on_parts(formulas.div, wide=True)}
_MUL_BITS = Pointwise("mul_complex64", "bits")


def _multiplied(a: Value, b: Value, dtype: DType) -> Tensor:
    """Return `z * w.real + iz * w.imag`, which has the bits of `formulas.mul`. The smaller factor is z."""
    if dtype is complex64:
        return _MUL_BITS(_as_tensor(a, dtype).view(_core.int64), _as_tensor(b, dtype).view(_core.int64)).view(dtype)
    z, w = as_real(_as_tensor(a, dtype)), as_real(_as_tensor(b, dtype))
    z, w = (z, w) if z.numel() <= w.numel() else (w, z)
    turned = z.flip(-1).mul_(z.new_tensor((-1, 1)))
    return as_complex(formulas.ADD_PRODUCTS(z, w[..., :1], turned, w[..., 1:])).detach()


def _mul(a: Value, b: Value, dtype: DType) -> Tensor:
    if _is_complex(a) and _is_complex(b):
        return _multiplied(a, b, dtype)
    return _scaled(a, b, dtype, _core.mul) if _is_complex(a) else _scaled(b, a, dtype, _core.mul)


def _div(a: Value, b: Value, dtype: DType) -> Tensor:
    return _DIVISIONS[dtype](a, b, dtype) if _is_complex(b) else _scaled(a, b, dtype, _core.div)


def _conj(value: Value) -> Value:
    return value.conj() if isinstance(value, Tensor) else value.conjugate()


def _keeping_zero(forward: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """See Note [Zero gradient]."""

    def step(g: Tensor, other: Value, dtype: DType) -> Tensor:
        return _scaled(forward(g, _conj(other), dtype), g.bool(), dtype, lambda x, kept: _core.grad_mul(kept, x))

    return step


times: Callable[..., Tensor] = _define(  # g * conj(b)
    "grad_mul", _keeping_zero(_mul), lambda g, b: times(g, _conj(b)), lambda g, a: times(g, a).conj()
)
over: Callable[..., Tensor] = _define(  # g / conj(b)
    "grad_div",
    _keeping_zero(_div),
    lambda g, b: over(g, _conj(b)),
    lambda g, b, y: -over(times(g, y), _conj(b)).conj(),
)
_add = _define("add", _on_pairs(_core.add), lambda g: g, lambda g: g)
_where = _define(
    "where",
    lambda condition, a, b, dtype: _on_pairs(lambda u, v: where(condition.unsqueeze(-1), u, v))(a, b, dtype),
    None,
    lambda g, a: where(a, g, 0),
    lambda g, a: where(a, 0, g),
)


def _lerp(start: Tensor, end: Tensor, weight: Value, dtype: DType) -> Tensor:
    """Step from the nearer end, so that weights of 0 and 1 are exact."""
    share = _as_tensor(weight, dtype)
    is_near = share.detach().abs() < 0.5
    return where(is_near, start, end) + where(is_near, share, share - 1) * (end - start)


# Functions of one operand


def _analytic(name: str, rule: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return _define(name, _on_parts(getattr(formulas, name), wide=True), rule)


def _root_of_one_less_square(z: Tensor) -> Tensor:
    """Return sqrt(1 - z^2) without that square. `1 - z` would lose the sign of a zero imaginary part."""
    return (-(z - 1)).sqrt() * (-(-z - 1)).sqrt()


def _turned(z: Tensor) -> Tensor:
    """Return iz, with the signs of its zeros."""
    return _core.complex(-z.imag, z.real)


_DERIVATIVES: dict[str, Callable[..., Tensor]] = {
    "reciprocal": lambda g, y: -times(times(g, y), y),
    "sqrt": lambda g, y: over(g, 2 * y),
    "rsqrt": lambda g, z, y: over(times(g, y), -2 * z),
    "exp": lambda g, y: times(g, y),
    "exp2": lambda g, y: times(g, y * LN_2),
    "expm1": lambda g, z: times(g, z.exp()),
    "sigmoid": lambda g, y: times(g, y * (1 - y)),
    "log": lambda g, z: over(g, z),
    "log2": lambda g, z: over(g / LN_2, z),
    "log10": lambda g, z: over(g / LN_10, z),
    "log1p": lambda g, z: over(g, z + 1),
    "sin": lambda g, z: times(g, z.cos()),
    "cos": lambda g, z: times(g, -z.sin()),
    "tan": lambda g, y: times(g, 1 + y * y),
    "sinh": lambda g, z: times(g, z.cosh()),
    "cosh": lambda g, z: times(g, z.sinh()),
    "tanh": lambda g, y: times(g, 1 - y * y),
    "asin": lambda g, z: over(g, _root_of_one_less_square(z)),
    "acos": lambda g, z: over(-g, _root_of_one_less_square(z)),
    "atan": lambda g, z: over(over(g, z + 1j), z - 1j),
    "asinh": lambda g, z: over(g, _root_of_one_less_square(_turned(z))),
    "acosh": lambda g, z: over(g, (z - 1).sqrt() * (-(-z - 1)).sqrt()),
    "atanh": lambda g, z: over(over(g, 1 - z), 1 + z),
}


def _over_nonzero(g: Tensor, z: Tensor) -> Tensor:
    return over(where(z == 0, 0, g), z)


angle = _define("angle", _on_parts(lambda x, y: y.atan2(x)), lambda g, z: _over_nonzero(g * 1j, z))

# Powers


def _power(base: Value, exponent: Value, dtype: DType) -> Tensor:
    if not isinstance(exponent, Tensor):
        if abs(exponent) == 0.5 and exponent.imag == 0:
            return _on_parts(formulas.sqrt if exponent.real > 0 else formulas.rsqrt, wide=True)(base, dtype)
        if 0 < abs(exponent) <= _LARGEST_MULTIPLIED_POWER and exponent == (n := int(exponent.real)):
            return _on_parts(lambda x, y: formulas.whole_power(x, y, n), wide=n != 2)(base, dtype)
    return _on_parts(formulas.power, wide=True)(base, exponent, dtype)


def _base_gradient(g: Tensor, base: Tensor, exponent: Value) -> Tensor:
    return times(times(g, exponent), power(base, exponent - 1, dtype=g.dtype))


def _exponent_gradient(g: Tensor, base: Value, exponent: Tensor, result: Tensor) -> Tensor:
    """It is 0 at a base of 0, unless the power is infinite there."""
    base = base.to(g.dtype) if isinstance(base, Tensor) else g.new_full((), base)
    return times(times(where((base == 0) & (exponent.real >= 0), 0, g), result), base.log())


power = _define(
    "pow", _power, lambda g, a, b: _base_gradient(g, a, b), lambda g, a, b, y: _exponent_gradient(g, a, b, y)
)


def _on_truth(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda *operands, dtype: function(*[x.bool() if isinstance(x, Tensor) else x != 0 for x in operands])


# By the name of the real `Pointwise`, followed by that of its kernel if the two differ.
FORMS: dict[str, Callable[..., Tensor]] = {
    **{name: _analytic(name, rule) for name, rule in _DERIVATIVES.items()},
    "add": _add,
    "add add_scaled": lambda a, b, alpha, dtype: _add(a, b * alpha, dtype=dtype),
    "sub": _define("sub", _on_pairs(_core.sub), lambda g: g, lambda g: -g),
    "neg": _define("neg", _on_pairs(_core.neg), lambda g: -g),
    "mul": _define("mul", _mul, lambda g, b: times(g, b), lambda g, a: times(g, a)),
    "div": _define(
        "div", _div, lambda g, b: over(g, b), lambda g, a, b: -over(times(g, _as_tensor(a, g.dtype) / b), b)
    ),
    "addcmul": lambda a, b, c, value, dtype: _add(a, b * c * value, dtype=dtype),
    "addcdiv": lambda a, b, c, value, dtype: _add(a, b / c * value, dtype=dtype),
    "lerp": _lerp,
    "where": _where,
    "abs": _define("abs", _on_parts(_core.hypot), lambda g, z: times(g, z.sgn().conj())),
    "sign": _define("sgn", _on_parts(formulas.sgn, wide=True), lambda g, z, y: _over_nonzero(times(g, y).imag * 1j, z)),
    "eq": _define("eq", _on_parts(lambda a, b, c, d: (a == c) & (b == d))),
    "ne": _define("ne", _on_parts(lambda a, b, c, d: (a != c) | (b != d))),
    "isnan": _define("isnan", _on_parts(lambda x, y: x.isnan() | y.isnan())),
    "isinf": _define("isinf", _on_parts(lambda x, y: x.isinf() | y.isinf())),
    "isfinite": _define("isfinite", _on_parts(lambda x, y: x.isfinite() & y.isfinite())),
    "logical_not": _on_truth(_core.logical_not),
    "logical_and bitwise_and": _on_truth(_core.logical_and),
    "logical_or bitwise_or": _on_truth(_core.logical_or),
    "logical_xor bitwise_xor": _on_truth(_core.logical_xor),
}


def pointwise(real: Pointwise, operands: tuple[Value, ...], dtype: DType) -> Tensor:
    """Stand in for a real primitive whose operands broadcast, and promote to a complex `dtype`."""
    form = FORMS.get(real.name if real.name == real.kernel else f"{real.name} {real.kernel}")
    if form is None:
        raise NotImplementedError(f"{real.name}: not defined for complex tensors")
    return form(*operands, dtype=dtype)
