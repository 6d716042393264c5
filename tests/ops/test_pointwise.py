"""Pointwise ops at the edges: infinities, NaN, signed zeros, subnormals, integer overflow and division by zero."""

import operator

import numpy as np
import pytest
from helpers.compare import assert_close, assert_equal, assert_same_bits
from helpers.data import DTYPES, FLOATS, INTEGERS, NUMBERS, edge_values
from helpers.gradients import gradient_of_sum, leaf

import ctensor as ct

INF, NAN = float("inf"), float("nan")
# NumPy in the operands' own dtype is the reference: IEEE arithmetic for floats, and wrapping for integers.
BINARY = [
    *((name, function, DTYPES) for name, function in [("add", np.add), ("mul", np.multiply)]),
    *((name, getattr(operator, name), DTYPES) for name in ("eq", "ne", "lt", "le", "gt", "ge")),
    *((f"logical_{name}", getattr(np, f"logical_{name}"), DTYPES) for name in ("and", "or", "xor")),
    *((f"bitwise_{name}", getattr(np, f"bitwise_{name}"), INTEGERS) for name in ("and", "or", "xor")),
    *((name, getattr(np, name), INTEGERS) for name in ("maximum", "minimum")),
    ("sub", np.subtract, NUMBERS),
    ("div", np.divide, FLOATS),
]
UNARY = [("neg", np.negative, NUMBERS), ("abs", np.abs, NUMBERS), ("sqrt", np.sqrt, FLOATS),
         ("logical_not", np.logical_not, DTYPES), ("bitwise_not", np.invert, INTEGERS)]  # fmt: skip


def every_pair(dtype):
    a, b = np.meshgrid(edge_values(dtype), edge_values(dtype))
    return a.ravel(), b.ravel()


def test_binary_ops_on_every_pair_of_edge_values(target):
    for name, reference, dtypes in BINARY:
        for dtype in dtypes:
            a, b = every_pair(dtype)
            assert_same_bits(getattr(ct, name)(ct.tensor(a), ct.tensor(b)), reference(a, b), (name, dtype))
            for value in edge_values(dtype):
                one = np.asarray(value)
                assert_same_bits(getattr(ct, name)(ct.tensor(a), ct.tensor(one)), reference(a, one), (name, one))
                assert_same_bits(getattr(ct, name)(ct.tensor(one), ct.tensor(a)), reference(one, a), (name, one))


def test_unary_ops_on_edge_values(target):
    for name, reference, dtypes in UNARY:
        for dtype in dtypes:
            a, _ = every_pair(dtype)
            assert_same_bits(getattr(ct, name)(ct.tensor(a)), reference(a), (name, dtype))


@pytest.mark.parametrize("dtype", FLOATS)
def test_maximum_minimum_clamp_and_relu_pass_nan_on(dtype, target):
    a, b = every_pair(dtype)
    x, y = ct.tensor(a), ct.tensor(b)
    assert_equal(ct.maximum(x, y), np.maximum(a, b))
    assert_equal(ct.minimum(x, y), np.minimum(a, b))
    assert_equal(x.relu(), np.maximum(a, 0))
    assert_equal(x.clamp(-1, 2.5), np.clip(a, -1, 2.5))
    assert_equal(x.clamp(y, ct.tensor(3.0)), np.minimum(np.maximum(a, b), 3))
    assert_equal(x.clamp(min=NAN), np.full(a.shape, NAN))


@pytest.mark.parametrize("dtype", FLOATS)
def test_maximum_and_minimum_order_the_zeros_in_the_vector_body_and_the_tail(dtype, target):
    plus, minus = np.full(33, 0.0, dtype), np.full(33, -0.0, dtype)
    for a, b in [(plus, minus), (minus, plus)]:
        assert_same_bits(ct.maximum(ct.tensor(a), ct.tensor(b)), plus)
        assert_same_bits(ct.minimum(ct.tensor(a), ct.tensor(b)), minus)


def test_where_copies_bits(target, rng):
    for dtype in DTYPES:
        a, b = every_pair(dtype)
        mask = rng.random(a.shape) < 0.5
        assert_same_bits(ct.where(ct.tensor(mask), ct.tensor(a), ct.tensor(b)), np.where(mask, a, b), dtype)


def test_where_as_a_method_and_with_two_scalars():
    mask = ct.tensor([True, False])
    assert_equal(ct.tensor([1.0, 2.0]).where(mask, ct.tensor([3.0, 4.0])), [1, 4])
    assert_same_bits(ct.where(mask, 1, 2), np.int64([1, 2]))
    assert_same_bits(ct.where(mask, 1, 2.5), np.float32([1, 2.5]))


def test_any_nonzero_byte_of_a_bool_array_is_true(target):
    raw = np.tile(np.uint8([0, 1, 2, 128, 255]), 15)
    x, truth = ct.from_numpy(raw.view(bool)), raw != 0
    assert_equal(x.logical_not(), ~truth)
    assert_equal(x.float(), truth)
    assert_equal(ct.where(x, 1.0, 0.0), truth)
    assert x.sum().item() == 60


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_division_on_edge_values(dtype, target):
    """The most negative integer over -1 is among them: it wraps, where the CPU's instruction would trap."""
    a, b = every_pair(dtype)
    a, b = a[b != 0], b[b != 0]
    x, y = ct.tensor(a), ct.tensor(b)
    assert_same_bits(x // y, a // b)
    assert_same_bits(ct.div(x, y, rounding_mode="trunc"), (a - np.fmod(a, b)) // b)
    assert_same_bits(x / y, a.astype("float32") / b.astype("float32"))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_division_by_zero_raises_wherever_the_zero_is(dtype, target):
    for size, position in [(1, 0), (70, 0), (70, 33), (70, 69), (300_000, 299_999)]:
        divisor = np.ones(size, dtype)
        divisor[position] = 0
        for mode in ("floor", "trunc"):
            with pytest.raises(RuntimeError):
                ct.div(ct.tensor(np.ones(size, dtype)), ct.tensor(divisor), rounding_mode=mode)
    with pytest.raises(RuntimeError):
        7 // ct.tensor(divisor)
    assert_equal(ct.tensor(np.array([1, 0], dtype)) / 0, [INF, NAN])


@pytest.mark.parametrize("dtype", FLOATS)
def test_floor_division_of_floats_is_that_of_python(dtype, target):
    """1 // 0.1 is 9, although 1 / 0.1 rounds to 10."""
    a = np.array([1, -1, 7.5, -7.5, 0, 1, -1, 0, 1, -1, INF, NAN], dtype)
    b = np.array([0.1, 0.1, -2, 2, -3, 0, 0, 0, INF, INF, 2, 1], dtype)
    assert_same_bits(ct.tensor(a) // ct.tensor(b), a // b)


def test_a_python_scalar_keeps_all_its_digits(target):
    assert (ct.tensor([1], dtype=ct.int64) + (2**53 + 2)).item() == 2**53 + 3
    assert (ct.tensor([2**53 + 1]) == 2**53).item() is False
    assert ct.tensor([2**62 + 3]).clamp(max=2**62 + 1).item() == 2**62 + 1
    assert (ct.tensor([3.0], dtype=ct.float64) * 0.1).item() == 3.0 * 0.1


def test_gradients_at_kinks(target):
    assert_equal(gradient_of_sum(ct.abs, [-2, 0, 3]), [-1, 0, 1])
    assert_equal(gradient_of_sum(ct.relu, [-2, 0, 3]), [0, 0, 1])
    assert_equal(gradient_of_sum(ct.sqrt, [0, 4]), [INF, 0.25])
    assert_equal(gradient_of_sum(lambda x: x.clamp(0, 1), [-1, 0, 0.5, 1, 2]), [0, 1, 1, 1, 0])
    assert_equal(gradient_of_sum(lambda x: ct.maximum(x, ct.ones(3)), [0, 1, 2]), [0, 0.5, 1])
    assert_equal(gradient_of_sum(lambda x: ct.minimum(x, ct.ones(3)), [0, 1, 2]), [1, 0.5, 0])


def test_the_other_branch_of_where_gives_no_nan(target):
    assert_equal(gradient_of_sum(lambda x: ct.where(x > 0, x.sqrt(), 3 * x), [0, 4, -1] * 11), [3, 0.25, 3] * 11)
    assert_equal(gradient_of_sum(lambda x: ct.where(x != 0, 1 / x, x), [0, 2] * 17), [1, -0.25] * 17)


def test_a_masked_infinity_stays_out_of_the_gradient_of_a_broadcast_factor(target):
    data = ct.tensor([[1.0, INF], [NAN, 2.0], [3.0, 4.0]] * 50)
    finite = data.abs() < INF
    assert_equal(gradient_of_sum(lambda w: ct.where(finite, data * w, 0.0), [1, 1]), [200, 300])
    assert_equal(gradient_of_sum(lambda w: ct.where(finite, data * w, 0.0), [[1]] * 150), [[1], [2], [7]] * 50)
    assert_equal(gradient_of_sum(lambda w: ct.where(finite, data * w, 0.0), 1), 500)
    assert_equal(gradient_of_sum(lambda w: data * w, [1, 1]), [NAN, INF])


def test_the_square_of_a_square_root_has_gradient_zero_at_zero(target):
    assert_equal(gradient_of_sum(lambda x: x.sqrt() * x.sqrt(), [0, 4]), [0, 1])


def test_the_second_derivative_survives_an_upstream_gradient_of_zero(target):
    x = leaf([1.0])
    shifted = x.sqrt() - 1
    (first,) = ct.autograd.grad(shifted * shifted, x, create_graph=True)
    assert_equal(first, [0])
    assert_equal(ct.autograd.grad(first, x)[0], [0.5])


def test_the_gradient_of_a_divisor_does_not_overflow_where_it_fits(target):
    assert_close(gradient_of_sum(lambda y: ct.tensor([1e30]) / y, [1e20]) * 1e10, [-1], 1e-6)


@pytest.mark.parametrize("dtype", FLOATS)
def test_nextafter_at_the_edges(dtype):
    values = np.concatenate([edge_values(dtype), np.array([0.5, 2, -4], dtype)])
    with np.errstate(all="ignore"):
        expected = np.nextafter(values[:, None], values)
    assert_same_bits(ct.nextafter(ct.from_numpy(values)[:, None], ct.from_numpy(values)), expected)


@pytest.mark.parametrize("dtype", [ct.float16, ct.bfloat16])
@pytest.mark.parametrize("sign", [1, -1])
def test_nextafter_visits_every_16_bit_value(dtype, sign):
    infinity = ct.tensor(INF, dtype=dtype)
    ladder = ct.arange(infinity.view(ct.int16).item() + 1).to(ct.int16).view(dtype) * sign
    for start, goal, expected in [(ladder[:-1], sign * INF, ladder[1:]), (ladder[1:], -sign * INF, ladder[:-1])]:
        assert ct.equal(start.nextafter(ct.tensor(goal)).view(ct.int16), expected.view(ct.int16))
