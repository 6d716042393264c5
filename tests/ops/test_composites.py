"""The edges of the functions that are composed of other ops. Their rows are in samples/composites.py."""

import itertools

import numpy as np
import pytest
from helpers.compare import assert_close, assert_equal
from helpers.data import FLOATS, edge_values
from helpers.gradients import leaf, uneven

import ctensor as ct


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", ["copysign", "hypot", "fmax", "fmin"])
def test_every_pair_of_edge_values(name, dtype):
    a, b = edge_values(dtype)[:, None], edge_values(dtype)
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(a, b)
    np.testing.assert_allclose(getattr(ct, name)(ct.tensor(a), ct.tensor(b)), expected, 2 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", [ct.float16, ct.bfloat16, ct.float32, ct.float64])
def test_signs_and_infinities(dtype):
    x = ct.tensor([-ct.inf, -0.0, 0.0, ct.inf], dtype=dtype)
    assert x.signbit().tolist() == x.asinh().signbit().tolist() == [True, True, False, False]
    assert (x.isneginf().nonzero().item(), x.isposinf().nonzero().item()) == (0, 3)
    assert x.copysign(-1e-300).signbit().all()


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", ["sinh", "cosh", "tanh"])
def test_inverse_hyperbolic_functions_over_their_whole_range(name, dtype, rng):
    info = np.finfo(dtype)
    near = np.exp(rng.uniform(-36, 3, 20_000))
    anywhere = np.exp(rng.uniform(np.log(info.smallest_subnormal), np.log(info.max) - 1, 20_000))
    x = np.concatenate([near, -near, 1 + near, 1 - near, anywhere, -anywhere, edge_values(dtype)]).astype(dtype)
    with np.errstate(all="ignore"):
        exact = getattr(np, f"arc{name}")(x.astype(np.longdouble))
    actual, finite = getattr(ct, f"a{name}")(ct.tensor(x)).numpy(), np.isfinite(exact)
    np.testing.assert_array_equal(actual[~finite], exact[~finite])
    assert (abs(actual[finite] - exact[finite]) / np.spacing(abs(exact[finite]).astype(dtype))).max() <= 2


def test_odd_functions_have_a_slope_at_zero():
    x = leaf([0.0, -0.0])
    assert ct.autograd.grad((x.asinh() + x.atanh()).sum(), x)[0].tolist() == [2, 2]


@pytest.mark.parametrize("name", ["quantile", "nanquantile"])
def test_several_quantiles_of_lines_with_nans(name, torch):
    x, q = uneven((3, 7)), np.array([0, 0.3, 1])
    x[0, 2] = x[1] = np.nan
    for dim, keepdim in itertools.product((None, 0, 1), (False, True)):
        ours, theirs = (getattr(lib, name)(lib.tensor(x), lib.tensor(q), dim, keepdim) for lib in (ct, torch))
        np.testing.assert_allclose(ours, theirs.numpy(), 1e-14, strict=True)
    assert getattr(ct, name)(ct.tensor(x, names=("N", "C")), ct.tensor(q), "C").names == (None, "N")


@pytest.mark.parametrize("include_self", [True, False])
@pytest.mark.parametrize("reduce", ["sum", "prod", "mean", "amax", "amin"])
def test_scatter_reduce(reduce, include_self, torch):
    index = [0, 0, 1, 1, 1, 2, 2, 4, 4]
    own, sent = [2.0, 3, 0, 5, 4], [1.5, -2, 0, 7, 7, 0, 0.5, 6, 8]

    def run(lib, own, sent):
        return own.scatter_reduce(0, lib.tensor(index), sent, reduce, include_self=include_self)

    for dtype, last in [("int32", 8), ("float32", 8), ("float32", np.nan), ("float32", -np.inf), ("float16", 8)]:
        arrays = np.array(own).astype(dtype), np.array([*sent[:-1], last]).astype(dtype)
        assert_equal(run(ct, *map(ct.tensor, arrays)), run(torch, *map(torch.tensor, arrays)).numpy())
    smooth = reduce not in ("amax", "amin")  # ties and zeros are kinks only of those
    leaves = leaf(np.array(own) + (0 if smooth else 0.1)), leaf(np.array(sent) + (0 if smooth else np.arange(9) / 64))
    assert ct.autograd.gradcheck(lambda *xs: run(ct, *xs), leaves)
    assert ct.autograd.gradgradcheck(lambda *xs: run(ct, *xs) ** 2, leaves)


def test_scatter_reduce_by_an_empty_index():
    x = ct.ones(2, 3)
    assert x.scatter_reduce(1, ct.LongTensor(), x * 2, "amax", include_self=False).equal(x)


def test_index_and_range_factories():
    for name, shape, offset in itertools.product(("tril", "triu"), [(3, 4), (4, 2), (0, 3)], (-1, 0, 9)):
        expected = getattr(np, f"{name}_indices")(shape[0], offset, shape[1])
        assert_equal(getattr(ct, f"{name}_indices")(*shape, offset), np.array(expected))
    assert ct.logspace(0, 4, 5, dtype=ct.int64).tolist() == [1, 10, 100, 1000, 10000]
    assert_close(ct.logspace(-1, 2, 7, base=3), np.logspace(-1, 2, 7, base=3), 1e-7)


@pytest.mark.parametrize(("shape", "wrap"), [((3, 4), False), ((8, 3), False), ((8, 3), True), ((3, 3, 3), False)])
def test_fill_diagonal(shape, wrap):
    expected = np.zeros(shape)
    np.fill_diagonal(expected, 2, wrap)
    assert_equal(ct.zeros(shape).fill_diagonal_(2, wrap), expected)


def test_old_and_python_spellings():
    x = ct.arange(3, dtype=ct.int16)
    assert (x.new(2, 3).shape, x.new().shape, x.new([7]).tolist(), x.new(1).dtype) == ((2, 3), (0,), [7], ct.int16)
    assert reversed(x).tolist() == [2, 1, 0]
    assert x.copy_(5).tolist() == [5, 5, 5]
    with pytest.warns(UserWarning, match="uint8"):
        assert ct.where(ct.ByteTensor([2, 0, 1]), x, 0).tolist() == [5, 0, 5]


@pytest.mark.parametrize("dtype", [ct.bfloat16, ct.float32, ct.float64])
def test_gradients_of_roots_of_squares_stay_in_range(dtype):
    limits = ct.finfo(dtype)
    for size in (limits.max, limits.tiny * limits.eps):  # the length overflows, or has one digit
        legs = [ct.tensor(size, dtype=dtype, requires_grad=True) for _ in range(2)]
        for gradient in ct.autograd.grad(ct.hypot(*legs), legs):
            assert gradient.item() == pytest.approx(0.5**0.5, rel=2 * limits.eps)
    x = ct.tensor(limits.max, dtype=dtype, requires_grad=True)
    for function in (ct.arcsinh, ct.arccosh):
        (gradient,) = ct.autograd.grad(function(x), x, x.detach())
        assert gradient.item() == pytest.approx(1, rel=2 * limits.eps)


def test_kron_of_more_than_half_the_most_dims():
    product = ct.kron(ct.tensor([1, 2]).reshape((1,) * 19 + (2,)), ct.tensor([3, 5]))
    assert product.shape == (1,) * 19 + (4,)
    assert product.flatten().tolist() == [3, 5, 6, 10]
