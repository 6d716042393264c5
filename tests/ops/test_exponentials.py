"""Exponentials, logarithms, powers and activations: their error bounds, their edges and their gradients there."""

import itertools

import numpy as np
import pytest
from helpers.compare import assert_close, assert_equal, assert_same_bits, assert_same_outcome, outcome, to_numpy
from helpers.data import DTYPES, edge_values
from helpers.gradients import gradient_of_sum, leaf
from helpers.running import on_each_target
from helpers.ulps import all_pairs, any_bits, assert_within_ulps, each_float, needs_long_double
from samples.exponentials import OPS

import ctensor as ct
from ctensor.nn import functional

INF, NAN = np.inf, np.nan
BY_NAME = {op.name.removeprefix("nn.functional."): op for op in reversed(OPS)}
# In ULPs, as docs/accuracy.md promises.
UNARY_BOUNDS = {
    **dict.fromkeys(["exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sinh", "cosh", "tanh", "rsqrt"], 2),
    **dict.fromkeys(["sigmoid", "logit", "softplus", "logsigmoid", "silu", "elu"], 4),
    **dict.fromkeys(["square", "reciprocal"], 0.501),
}


def thresholds(dtype):
    """The floats around each point where a result overflows or underflows, or where a formula changes."""
    info = np.finfo(dtype)
    limits = np.array([info.max, info.tiny, info.smallest_subnormal], np.longdouble)
    limits = np.concatenate([limits, limits * 2, limits / 2])
    points = [
        *np.log(limits),
        *np.log2(limits),
        *limits**0.5,
        *limits**0.25,
        np.log(2) / 2,
        0.5,
        0.625,
        0.75,
        1,
        1.5,
        20,
    ]
    bits = np.array(points).astype(dtype).view(f"i{info.bits // 8}")
    around = (bits[:, None] + np.arange(-3, 4, dtype=bits.dtype)).ravel().view(dtype)
    return np.concatenate([around, -around])


def hard_inputs(rng, dtype):
    spread = [rng.uniform(-limit, limit, 1500) for limit in (1, 20, 110, 760)]
    return np.concatenate([edge_values(dtype), thresholds(dtype), any_bits(rng, dtype), *spread]).astype(dtype)


@needs_long_double
@each_float
@pytest.mark.parametrize("name", UNARY_BOUNDS)
def test_unary_error_bounds_and_edges(name, dtype, rng):
    op = BY_NAME[name]
    function, reference = op.spellings()[0], op.reference
    if name == "softplus":  # without the threshold, which is an approximation of its own
        function, reference = lambda x: functional.softplus(x, threshold=INF), lambda x: np.logaddexp(x, 0)
    assert_within_ulps(function, reference, [hard_inputs(rng, dtype)], UNARY_BOUNDS[name])


@needs_long_double
@each_float
@pytest.mark.parametrize("exponent", [-3, -2, -1, 0, 1, 2, 3, 4, 5, 1.5, -0.25, INF, NAN])
def test_constant_powers(exponent, dtype, rng):
    assert_within_ulps(lambda x: x**exponent, lambda x: np.power(x, exponent), [hard_inputs(rng, dtype)], 2)


@needs_long_double
@each_float
def test_pow_over_the_whole_range_and_at_the_special_cases_of_c(dtype, rng):
    bases = np.concatenate([abs(any_bits(rng, dtype)), rng.uniform(0.5, 2, 3000), 1 + rng.normal(0, 1e-5, 1000)])
    exponents = rng.uniform(-1.2, 1.05, bases.size) * np.log(np.finfo(dtype).max) / np.log(bases)
    for arrays in [(bases, exponents), (-bases, exponents.round()), all_pairs(edge_values(dtype))]:
        assert_within_ulps(ct.pow, np.power, [array.astype(dtype) for array in arrays], 1)


@each_float
def test_representable_powers_and_their_logarithms_are_exact(dtype, target):
    def tensor(values):
        return ct.from_numpy(np.array(values, dtype))

    info = np.finfo(dtype)
    pairs = [(b, n) for b, n in itertools.product(range(2, 200), range(25)) if b**n < 2 ** (info.nmant + 1)]
    assert_equal(ct.pow(*map(tensor, zip(*pairs, strict=True))), [b**n for b, n in pairs])
    octaves = np.arange(info.minexp - info.nmant, info.maxexp)
    for result in (tensor(octaves).exp2(), 2 ** tensor(octaves)):
        assert_equal(result, np.ldexp(1.0, octaves))
    assert_equal(tensor(np.ldexp(1.0, octaves)).log2(), octaves)
    assert_equal(tensor([float(f"1e{n}") for n in range(-30, 31)]).log10(), range(-30, 31))


@needs_long_double
@each_float
@pytest.mark.parametrize(("name", "floor"), [("logaddexp", 0.5), ("xlogy", 1e-37)])
def test_binary_error_bounds_and_edges(name, floor, dtype, rng):
    for arrays in (all_pairs(edge_values(dtype)), *(rng.uniform(-limit, limit, (2, 3000)) for limit in (2, 100))):
        assert_within_ulps(getattr(ct, name), BY_NAME[name].reference, [a.astype(dtype) for a in arrays], 4, floor)


@each_float
def test_exp_of_whole_vectors_on_either_side_of_the_normal_range(dtype):
    x = ct.from_numpy(np.linspace(-760, 760, 40_000).astype(dtype))
    results = on_each_target(x.exp)
    for target, result in results.items():
        assert_same_bits(result, results["scalar"], target)


def test_equal_inputs_give_one_value_in_the_body_and_in_the_tail(target):
    values = set(ct.full((33,), -1.75).sigmoid().tolist())
    assert len(values) == 1
    assert_close(values.pop(), 0.14804719803168948, 3e-8)


def test_the_branch_that_where_did_not_take_gives_no_nan(target):
    assert_equal(gradient_of_sum(lambda x: ct.where(x > 0, x.log(), 3 * x), [0, 4]), [3, 0.25])


def second_derivative(function, at):
    x = leaf(at)
    (first,) = ct.autograd.grad(function(x).sum(), x, create_graph=True)
    return ct.autograd.grad(first.sum(), x)[0]


def test_second_derivatives_where_the_upstream_gradient_is_zero_and_elsewhere(target):
    assert_equal(second_derivative(lambda x: (x.exp() - 1) ** 2, [0]), [2])
    assert_close(second_derivative(lambda x: x.exp() ** 2, [1]), [29.556224], 1e-6)
    for exponent, expected in [(2, 2), (3, 0), (4, 0), (ct.tensor(1.0), 0), (ct.tensor(2.0), 2)]:
        assert_equal(second_derivative(lambda x, n=exponent: x**n, [0]), [expected], exponent)


def test_logaddexp_gradients_at_infinities_and_large_offsets(target):
    assert_equal(gradient_of_sum(lambda x: ct.logaddexp(ct.logaddexp(x[0], x[1]), x[2]), [-INF, -INF, 3]), [0, 0, 1])
    for pair, expected in [([3e8, 3e8], [0.5, 0.5]), ([INF, INF], [0.5, 0.5]), ([INF, 0], [1, 0])]:
        assert_equal(gradient_of_sum(lambda x: ct.logaddexp(x[0], x[1]), pair), expected)


@pytest.mark.parametrize(
    ("name", "left", "right"),
    [
        ("tanh", 0, 0),
        ("sigmoid", 0, 0),
        ("softplus", 0, 1),
        ("logsigmoid", 1, 0),
        ("silu", 0, 1),
        ("elu", 0, 1),
        ("leaky_relu", 0.01, 1),
    ],
)
def test_the_derivatives_of_activations_reach_their_limits(name, left, right, target):
    function, far = getattr(functional, name), [-INF, -1e30, 1e30, INF]
    assert_equal(gradient_of_sum(function, far), [left, left, right, right])
    if name != "leaky_relu":
        assert_equal(second_derivative(function, far), [0] * 4)


def test_the_gradients_of_pow_are_as_precise_as_the_wider_operand():
    narrow, wide = np.float32([0.1, 0.7]), np.array([1.3, 2.9])
    assert_close(gradient_of_sum(lambda x: x ** ct.tensor(narrow), wide), narrow * wide**narrow / wide, 1e-15)
    expected = narrow**wide * np.log(narrow.astype(np.float64))
    assert_close(gradient_of_sum(lambda x: ct.tensor(narrow) ** x, wide), expected, 1e-15)
    assert_equal(gradient_of_sum(lambda x: x ** ct.tensor([0, 2], dtype=ct.uint8), [0, 3]), [0, 6])


def test_integer_powers_wrap_and_truncate(target):
    assert (ct.tensor([3, -2]) ** 39).tolist() == [3**39, -(2**39)]
    assert (ct.tensor([20], dtype=ct.uint8) ** 2).tolist() == [400 % 256]
    assert (ct.tensor([2, 1, -1, -1]) ** ct.tensor([-1, -5, -3, -2])).tolist() == [0, 1, -1, 1]
    with pytest.raises(RuntimeError, match="pow: the exponent overflows uint8"):
        ct.ones(2, dtype=ct.uint8) ** 300


def test_pow_promotes_as_torch_does(torch):
    for dtype, number in itertools.product(DTYPES, [False, True, 0, 1, 2, 3, 0.0, 1.0, 2.0]):
        array = np.arange(3).astype(dtype)
        ours, theirs = (outcome(library.pow, library.tensor(array), number) for library in (ct, torch))
        assert_same_outcome(ours, theirs, 0, (dtype, number))


@pytest.mark.parametrize("dtype", [ct.float16, ct.bfloat16])
def test_storage_dtypes_compute_in_float32_and_round_once(dtype):
    x = ct.linspace(0.05, 0.95, 19).to(dtype)
    functions = [BY_NAME[name].spellings()[0] for name in UNARY_BOUNDS]
    for function in [*functions, functional.leaky_relu, lambda x: x**1.7, lambda x: 3**x, lambda x: ct.xlogy(x, 3)]:
        y = function(tracked := x.clone().requires_grad_())
        assert y.dtype == dtype
        assert_same_bits(y.float(), function(x.float()).to(dtype).float())
        y.sum().backward()
        assert_close(tracked.grad.float(), gradient_of_sum(function, to_numpy(x.float())).numpy(), 0.02)
