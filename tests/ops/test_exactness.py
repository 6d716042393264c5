"""Right results where an integer could round or wrap, or a float could overflow, on the way."""

import itertools
import math
import operator
from fractions import Fraction
from math import inf, nan

import numpy as np
import pytest
from helpers.compare import assert_close, assert_equal, assert_same_bits
from helpers.gradients import gradient_of_sum, leaf

import ctensor as ct

pytestmark = pytest.mark.usefixtures("target")

INTEGERS = [ct.uint8, ct.int8, ct.int16, ct.int32, ct.int64]
BIG = 2**60 + 1


def ends_of(dtype):
    limits = ct.iinfo(dtype)
    return [limits.min, limits.min + 1, 0, 1, min(2**24 + 1, limits.max), limits.max - 1, limits.max]


# Integers


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integers_compare_with_numbers_as_in_python(dtype):
    values = ends_of(dtype)
    x = ct.tensor(values, dtype=dtype)
    numbers = [-1, 256, 2**31, 2**63, -(2**63) - 1, 10**400, 0.5, 1 + 1e-9, 2.0**24, 2.0**63, -(2.0**63), inf, nan]
    for name, number in itertools.product(["eq", "ne", "lt", "le", "gt", "ge"], numbers):
        compare = getattr(operator, name)
        expected = [compare(value, number) for value in values]
        assert compare(x, number).tolist() == expected, (name, number)
        assert getattr(x.clone(), f"{name}_")(number).tolist() == expected, (name, number)
        assert getattr(ct, name)(number, x).tolist() == [compare(number, value) for value in values], (name, number)
    assert (x < ct.tensor(2**40)).tolist() == [value < 2**40 for value in values]


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("remainder", operator.mod),
        ("floor_divide", operator.floordiv),
        ("bitwise_right_shift", operator.rshift),
        ("minimum", min),
    ],
)
def test_an_operand_beyond_the_dtype_is_not_wrapped(name, reference):
    x, function = ct.tensor([0, 7, 200], dtype=ct.uint8), getattr(ct, name)
    for number in (256, 257, 2**40):
        expected = np.uint8([reference(value, number) for value in x.tolist()])
        for other in (number, ct.tensor(number)):
            assert_same_bits(function(x, other), expected)
            assert_same_bits(function(x, other, out=ct.empty_like(x)), expected)
        assert_same_bits(ct.compile(function, fullgraph=True)(x, number), expected)
    assert x.maximum(-1).tolist() == x.clamp(min=ct.tensor(-1)).tolist() == x.tolist()


def test_isclose_of_integers_is_exact():
    values = [*ends_of(ct.int64), BIG, BIG + 3]
    x = ct.tensor(values)
    for rtol, atol in itertools.product([0.0, 0.5, 2.0], [0, 2.5, 3, BIG - 1, BIG, 2**64 - 2, 2**64]):
        # Only the relative part is a float.
        expected = [[abs(a - b) <= Fraction(atol) + Fraction(rtol * abs(b)) for b in values] for a in values]
        assert ct.isclose(x[:, None], x, rtol, atol).tolist() == expected, (rtol, atol)
    assert ct.isclose(x[:, None], x, 0, inf).all()


@pytest.mark.parametrize(
    ("start", "end", "steps"),
    [(0, 26, 47), (26.0, -26.0, 93), (BIG, BIG + 10, 7), (-(2**63), 2**63 - 1, 1200), (5, 9, 1), (5, 9, 0)],
)
def test_an_integer_linspace_is_exact(start, end, steps):
    expected = [int(int(start) + Fraction(int(end) - int(start), max(steps - 1, 1)) * i) for i in range(steps)]
    assert ct.linspace(start, end, steps, dtype=ct.int64).tolist() == expected


def test_other_integer_ranges_are_exact():
    assert ct.logspace(0, 39, 40, 3, dtype=ct.int64).tolist() == [3**i for i in range(40)]
    assert ct.arange(BIG, BIG + 2, 1.0, dtype=ct.int64).tolist() == [BIG, BIG + 1]


@pytest.mark.parametrize("function", [ct.linspace, ct.logspace])
def test_an_end_that_the_dtype_lacks_is_an_error(function):
    for end, dtype in [(300, ct.uint8), (2**31, ct.int32), (2.0**63, ct.int64), (inf, ct.int64), (nan, ct.int8)]:
        with pytest.raises(RuntimeError, match=function.__name__):
            function(0, end, 3, dtype=dtype)
    with pytest.raises(RuntimeError, match="0-d"):
        function(ct.ones(2), 1, 3)


def test_sums_inside_composites_do_not_wrap():
    x, one = ct.tensor([200, 200], dtype=ct.uint8), ct.ones(1, dtype=ct.uint8)
    assert_same_bits(ct.einsum("i,j->", x, one), np.int64(400))
    assert_same_bits(ct.einsum("i,j->", x.bool(), one.bool()), np.int64(2))
    assert one.scatter_reduce(0, ct.tensor([0, 0]), x, "mean", include_self=False).tolist() == [200]


def test_searches_do_not_round_integers_to_meet_a_float():
    for value in (2**24, 2**60):
        x = ct.tensor([value + 1])
        assert not ct.isin(x, float(value))
        assert ct.searchsorted(x, float(value), right=True) == ct.bucketize(float(value), x, right=True) == 0
    assert ct.searchsorted(ct.tensor([2**24 + 1]), 2**24 + 0.5, right=True) == 0


@pytest.mark.parametrize("interpolation", ["lower", "higher", "nearest", "midpoint", "linear"])
@pytest.mark.parametrize("dtype", [ct.float32, ct.float64], ids=str)
def test_a_quantile_at_a_whole_rank_is_that_element(interpolation, dtype):
    x, fractions = ct.arange(101, dtype=dtype), [k / 100 for k in range(101)]
    assert [x.quantile(q, interpolation=interpolation).item() for q in fractions] == x.tolist()
    assert x.nanquantile(ct.tensor(fractions, dtype=dtype), interpolation=interpolation).tolist() == x.tolist()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_remainders_have_the_bits_of_numpy(dtype, rng):
    """With quotients on both sides of where the vector formula gives way."""
    a = (rng.uniform(-1, 1, 4096) * 2.0 ** np.linspace(0, 64, 4096)).astype(dtype)
    a = np.concatenate([a, np.array([-6, 6, 0, -0.0, 120, -120], dtype)])
    for b in np.array([60, -60, 3, -3, 0.1, 1], dtype):
        assert_same_bits(ct.from_numpy(a) % float(b), a % b, b)
        assert_same_bits(ct.from_numpy(a).fmod(float(b)), np.fmod(a, b), b)


# Floats


def test_quantiles_beside_an_infinity():
    x = ct.tensor([-inf, 1, 2, 3, inf])
    assert x.quantile(ct.tensor([0, 0.1, 0.25, 0.75, 0.9, 1])).tolist() == [-inf, -inf, 1, 3, inf, inf]
    assert ct.tensor([1, 2, inf]).nanquantile(ct.tensor([0.5, 1]), interpolation="midpoint").tolist() == [2, inf]
    assert ct.tensor([-3e38, 3e38]).quantile(0.5) == 0


def test_lerp_with_an_infinite_gap():
    start, end = ct.tensor([1, -inf, inf, -inf, -(2.0**127), 1]), ct.tensor([inf, 1, inf, inf, 2.0**127, nan])
    assert_equal(start.lerp(end, 0), [*start[:-1].tolist(), nan])
    assert_equal(start.lerp(end, 1), end)
    assert_equal(start.lerp(end, 0.25), [inf, -inf, inf, nan, -(2.0**126), nan])


def test_results_in_range_from_terms_that_are_not():
    huge, zero = ct.tensor([2.0**127]), ct.zeros(1)
    assert zero.addcmul(huge, ct.tensor([0.125]), value=4) == zero.addcdiv(huge, ct.tensor([8.0]), value=4) == huge / 2
    assert zero.addcmul(huge, zero, value=4) == 0
    assert huge.scatter_reduce(0, ct.tensor([0]), huge, "mean") == huge
    assert huge.isclose(-huge, rtol=2)
    assert not huge.isclose(-huge, rtol=1.5)


def test_16_bit_composites_work_in_float32():
    def half(*values):
        return ct.tensor(values, dtype=ct.float16)

    assert ct.einsum("i,i,i", half(300), half(300), half(0.125)) == half(11250)
    assert ct.einsum("i,j->", half(6e4, 6e4), half(0.5)) == half(6e4)
    assert half(-6e4).index_add(0, ct.tensor([0]), half(6e4), alpha=2) == half(6e4)
    assert half(1).logit(1e-6) == half(1).float().logit(1e-6).half()
    assert half(6e4, 0).dist(half(-6e4, 0), -1) == 0
    assert not half(2048).isclose(half(-1), rtol=0, atol=2048)
    noise = ct.randn(99, dtype=ct.float16, generator=ct.Generator().manual_seed(0)).float()
    drawn = ct.normal(half(-3e4).expand(99), 3e4, generator=ct.Generator().manual_seed(0))
    assert_same_bits(drawn, (noise * 3e4 - 3e4).half())


def test_16_bit_gradients_work_in_float32():
    many = np.ones(1 << 17, "float16")  # more than float16 can count
    assert_equal(gradient_of_sum(ct.atan, np.float16([300])), [1 / 90001])
    assert_equal(gradient_of_sum(ct.norm, np.float16([4e4] * 4)), [0.5] * 4)
    for function in (ct.amax, ct.nanmean):
        assert_equal(gradient_of_sum(function, many), many * 2.0**-17)


@pytest.mark.parametrize("dtype", [ct.float16, ct.bfloat16])
@pytest.mark.parametrize("function", [ct.mul, ct.div, lambda a, y: a.addcmul(a, y), lambda a, y: a.lerp(2 * a, y)])
def test_a_16_bit_gradient_of_a_broadcast_is_rounded_once_whoever_follows_it(function, dtype):
    """Each product is too large for float16, and has too many digits for bfloat16."""
    a, y = ct.tensor([[302.0], [-300], [1]], dtype=dtype), ct.ones(2, dtype=dtype, requires_grad=True)
    g = ct.full((3, 2), 300.0, dtype=dtype)
    found = [
        ct.autograd.grad(function(a, y), y, g),
        ct.autograd.grad(function(a, y), y, g, create_graph=True),
        ct.autograd.grad(ct.compile(lambda a, y: function(a, y) + 1, fullgraph=True)(a, y), y, g),
        ct.func.vjp(lambda y: function(a, y), y)[1](g),
        ct.func.vmap(ct.func.vjp(lambda y: function(a, y), y)[1])(g[None])[0],
    ]
    for (gradient,) in found:
        assert gradient.dtype is dtype and gradient.abs().tolist() == [900, 900]


# Gradients


def test_the_gradient_of_a_product_is_the_product_of_the_others():
    def scattered(x):
        return ct.ones(1).scatter_reduce(0, ct.zeros(len(x), dtype=ct.int64), x, "prod")

    for function, values in itertools.product([ct.prod, scattered], [[2.0**-100] * 2, [0, 3, 2]]):
        expected = [math.prod(values[:i] + values[i + 1 :]) for i in range(len(values))]
        assert gradient_of_sum(function, values).tolist() == expected
    assert gradient_of_sum(ct.prod, [inf, 2]).tolist() == [2, inf]
    assert gradient_of_sum(ct.prod, np.array([1e-200, 1e200, 1e200])).tolist() == [inf, 1, 1]
    x = leaf([0, 0, 0])
    derivative = x.prod()
    for i in range(3):
        derivative = ct.autograd.grad(derivative, x, create_graph=True)[0][i]
    assert derivative == 1


def test_only_the_value_that_stays_has_a_gradient():
    index = ct.tensor([1, 1, 1])

    def assigned(values):
        x = ct.zeros(3)
        x[index] = values
        return x

    assert gradient_of_sum(lambda value: ct.zeros(3).index_fill(0, index, value), 5) == 1
    for write in [
        assigned,
        lambda values: ct.zeros(3).scatter(0, index, values),
        lambda values: ct.zeros(3).scatter_(0, index[:1].expand(3), values),
        lambda values: ct.zeros(3).index_copy(0, index, values),
        lambda values: ct.zeros(3).index_put((index,), values),
    ]:
        assert gradient_of_sum(write, [1, 2, 3]).tolist() == [0, 0, 1]


@pytest.mark.parametrize("exponent", [0, 1, 2, 2.0, 3, 4, 5])
def test_every_derivative_of_a_power_exists(exponent):
    x = leaf([0, -2, 3])
    y = x**exponent
    for order in range(1, 8):
        (y,) = ct.autograd.grad(y.sum(), x, create_graph=True)
        assert_equal(y, math.perm(int(exponent), order) * np.array([0.0, -2, 3]) ** max(exponent - order, 0), order)


def test_gradients_follow_the_value_that_was_computed():
    assert gradient_of_sum(lambda b: ct.fmod(ct.ones(1, dtype=ct.float64), b), np.array([0.1])).tolist() == [-9]
    assert gradient_of_sum(lambda y: ct.xlogy(ct.zeros(2), y), [0, 1]).tolist() == [0, 0]


@pytest.mark.parametrize("letters", ["i" * 100, "abcdefghijklmnopqrstuvwxy" * 4])
def test_einsum_of_a_hundred_operands(letters, rng):
    vectors = rng.uniform(0.9, 1.1, (100, 2))
    expected = math.prod(vectors[[s == letter for s in letters]].prod(0).sum() for letter in sorted(set(letters)))
    assert_close(ct.einsum(",".join(letters) + "->", *ct.from_numpy(vectors)), expected, 1e-13)
