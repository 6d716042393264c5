"""Arithmetic, comparisons, logical and bitwise ops, and `where`."""

import functools
import operator

import numpy as np
from helpers.data import FLOATS, INTEGERS, NUMBERS, anything, few_values, nonzero, positive

from samples.spec import Call, Fails, Op, T, boolean, floating

PREDICATE = {"result": boolean, "differentiable": False}
BITWISE = {"dtypes": ("bool", *INTEGERS), "differentiable": False}
SHAPES = [(3, 5), (), (1,), (37,), (2, 0, 3), (2, 3, 4)]
SHAPE_PAIRS = [
    ((3, 5), (3, 5)),
    ((), ()),
    ((19,), ()),
    ((1,), (3,)),
    ((4, 3), (3,)),
    ((4, 1), (4, 3)),
    ((2, 1, 4), (3, 1)),
    ((3, 0), (3, 1)),
]
MISMATCH = [Fails(RuntimeError, T(2, 3), T(4)), Fails(RuntimeError, T(2, 0), T(2, 3))]

pointwise = functools.partial(Op, kind="pointwise")


def unary(values=anything):
    return [Call(T(*shape, values=values)) for shape in SHAPES]


def binary(values=anything, right=(), left=(), **kwargs):
    """Pairs of tensors that broadcast; then a tensor with each Python scalar on its `right`, and on its `left`."""
    return [
        *(Call(T(*a, values=values), T(*b, values=values), **kwargs) for a, b in SHAPE_PAIRS),
        *(Call(T(3, 5, values=values), scalar, **kwargs) for scalar in right),
        *(Call(scalar, T(3, 5, values=values), **kwargs) for scalar in left),
    ]


def symbol(label, function, reference, calls, errors=(), **options):
    """The row of an operator. It runs the kernel of a function, whose row gets the sweeps over sizes."""
    return Op(label, reference, calls, errors, via=lambda library, *args: function(*args), **options)


def truncated_divide(x, y):
    return np.trunc(x / y) if np.result_type(x, y).kind == "f" else (x - np.fmod(x, y)) // y


def div_with(mode):
    return lambda library, x, y: library.div(x, y, rounding_mode=mode)


def clamp(x, min=None, max=None):
    x = x if min is None else np.maximum(x, min)
    return x if max is None else np.minimum(x, max)


def mask(*shape):
    return T(*shape, dtype="bool")


SCALARS = (3, 1.5)
TERMS, TERMS_AND_LEFT = binary(right=SCALARS), binary(right=SCALARS, left=SCALARS)
QUOTIENTS, QUOTIENTS_AND_LEFT = binary(nonzero, SCALARS), binary(nonzero, SCALARS, SCALARS)
TIES, TIES_AND_LEFT = binary(few_values, (1, 1.5)), binary(few_values, (1, 1.5), (1, 1.5))
MASKS, MASKS_AND_LEFT = binary(right=(6, True)), binary(right=(6, True), left=(6, True))
SCALED = [Call(T(4, 3), T(3), alpha=3), Call(T(4, 1), T(4, 3), alpha=2), Call(T(5), 2, alpha=3)]
TRIPLE = Call(T(3, 5), T(3, 5), T(3, 5, values=nonzero))
SCALED_TRIPLES = [TRIPLE, Call(T(3, 1), T(5), T(1, values=nonzero), value=2)]
BAD_MODE = Fails(RuntimeError, T(2), 2, rounding_mode="up")
BY_ZERO = [Fails(RuntimeError, T(5, dtype="int64"), 0), *MISMATCH]
BOUNDS = [
    *(Call(T(3, 5), *bounds) for bounds in [(T(3, 5), T(3, 5)), (-0.5, 0.75), (1,), (None, 1)]),
    *(Call(T(37), 0, 1), Call(T(7), 1, 0), Call(T(7), min=0.25), Call(T(), max=1), Call(T(0, 2), 0, 1)),
    *(Call(T(4, 3), T(3), T(4, 1)), Call(T(3), min=T(4, 1)), Call(T(4, 3), max=T())),
]
CHOICES = [
    *(Call(mask(3, 5), T(3, 5), T(3, 5)), Call(mask(), T(), T()), Call(mask(4, 1), T(3), T(2, 1, 1))),
    *(Call(mask(3, 5), T(5), 2), Call(mask(5), 1.5, T(3, 5)), Call(mask(0, 3), T(3), T(1, 1))),
]
BAD_CHOICES = [Fails(RuntimeError, T(3), T(3), T(3)), Fails(RuntimeError, mask(2), T(3), T(3))]
COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
CONNECTIVES = {"and": "&", "or": "|", "xor": "^"}

OPS = [
    pointwise("add", np.add, TERMS, MISMATCH),
    pointwise("sub", np.subtract, TERMS, MISMATCH, dtypes=NUMBERS),
    pointwise("mul", np.multiply, TERMS, MISMATCH),
    pointwise("div", np.divide, QUOTIENTS, [*MISMATCH, BAD_MODE], result=floating),
    Op("Tensor.add", lambda x, y, alpha: x + alpha * y, SCALED, eps=4),
    Op("Tensor.sub", lambda x, y, alpha: x - alpha * y, SCALED, dtypes=NUMBERS, eps=4),
    pointwise("div floor", np.floor_divide, QUOTIENTS, BY_ZERO, via=div_with("floor"), dtypes=NUMBERS),
    pointwise("div trunc", truncated_divide, QUOTIENTS, BY_ZERO, via=div_with("trunc"), dtypes=NUMBERS),
    pointwise("floor_divide", np.floor_divide, QUOTIENTS, BY_ZERO, dtypes=NUMBERS, differentiable=False),
    pointwise("neg", np.negative, unary(), dtypes=NUMBERS),
    pointwise("abs", np.abs, unary(), dtypes=NUMBERS),
    pointwise("sqrt", np.sqrt, unary(positive), result=floating, reads_result=True),
    pointwise("relu", lambda x: np.maximum(x, 0), unary(), dtypes=NUMBERS),
    pointwise("maximum", np.maximum, binary(), MISMATCH),
    pointwise("minimum", np.minimum, binary(), MISMATCH),
    Op("Tensor.max", np.maximum, binary(), MISMATCH),
    Op("Tensor.min", np.minimum, binary(), MISMATCH),
    pointwise("addcmul", lambda x, a, b, value=1: x + value * a * b, SCALED_TRIPLES, dtypes=NUMBERS, eps=16),
    pointwise("addcdiv", lambda x, a, b, value=1: x + value * a / b, SCALED_TRIPLES, dtypes=FLOATS, eps=16),
    pointwise("lerp", lambda a, b, w: a + w * (b - a), [TRIPLE, Call(T(3, 1), T(5), 0.25)], dtypes=FLOATS, eps=16),
    pointwise("nextafter", np.nextafter, binary(nonzero), MISMATCH, dtypes=FLOATS, refusal=NotImplementedError, eps=2,
              rounds_once=False),
    pointwise("clamp", clamp, BOUNDS, [Fails(RuntimeError, T(3)), *MISMATCH], dtypes=NUMBERS),
    pointwise("where", np.where, CHOICES, BAD_CHOICES, via=lambda library, *args: library.where(*args)),
    *(pointwise(name, getattr(operator, name), TIES, MISMATCH, **PREDICATE) for name in COMPARISONS),
    *(pointwise(f"logical_{name}", getattr(np, f"logical_{name}"), binary(few_values), MISMATCH, **PREDICATE)
      for name in CONNECTIVES),
    pointwise("logical_not", np.logical_not, unary(few_values), **PREDICATE),
    *(pointwise(f"bitwise_{name}", getattr(np, f"bitwise_{name}"), MASKS, MISMATCH, **BITWISE) for name in CONNECTIVES),
    pointwise("bitwise_not", np.invert, unary(), **BITWISE),

    symbol("x + y", operator.add, np.add, TERMS_AND_LEFT, MISMATCH),
    symbol("x - y", operator.sub, np.subtract, TERMS_AND_LEFT, MISMATCH, dtypes=NUMBERS),
    symbol("x * y", operator.mul, np.multiply, TERMS_AND_LEFT, MISMATCH),
    symbol("x / y", operator.truediv, np.divide, QUOTIENTS_AND_LEFT, MISMATCH, result=floating),
    symbol("x // y", operator.floordiv, np.floor_divide, QUOTIENTS_AND_LEFT, BY_ZERO, dtypes=NUMBERS,
           differentiable=False),
    symbol("-x", operator.neg, np.negative, unary(), dtypes=NUMBERS),
    symbol("abs(x)", abs, np.abs, unary(), dtypes=NUMBERS),
    symbol("~x", operator.invert, np.invert, unary(), refusal=TypeError, **BITWISE),
    *(symbol(f"x {sign} y", getattr(operator, name), getattr(operator, name), TIES_AND_LEFT, **PREDICATE)
      for name, sign in COMPARISONS.items()),
    *(symbol(f"x {sign} y", getattr(operator, f"__{name}__"), getattr(np, f"bitwise_{name}"), MASKS_AND_LEFT, **BITWISE)
      for name, sign in CONNECTIVES.items()),
]  # fmt: skip
