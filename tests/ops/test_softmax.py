"""softmax, log_softmax and logsumexp: masks, huge values, long lines and the same bits."""

import numpy as np
import pytest
from helpers.compare import assert_close, assert_equal, assert_same_bits, assert_within, to_numpy
from helpers.data import FLOATS, around
from helpers.gradients import gradient_of_sum, leaf, uneven
from helpers.layouts import LAYOUTS, contiguous
from helpers.running import TARGETS, peak_bytes, threads

import ctensor as ct

INF = np.inf


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("offset", [0, -100, 230, 250, 1500, 1600, -1e6])
def test_every_element_is_within_a_few_ulp(dtype, offset, target, rng):
    if dtype == "float64" and np.finfo(np.longdouble).eps > 1e-18:
        pytest.skip("the reference needs an extended long double")
    for length in (10, 300):
        values = (rng.uniform(-80, 0, (50, length)) + offset).astype(dtype)
        shifted = values.astype(np.longdouble) - values.max(1, keepdims=True)
        others = np.where(shifted < 0, np.exp(shifted), 0).sum(1, keepdims=True)
        log_sum = np.log1p(others + ((shifted == 0).sum(1, keepdims=True) - 1))
        x, eps = ct.from_numpy(values), np.finfo(dtype).eps
        assert_within(x.softmax(1), np.exp(shifted - log_sum), 4 * eps * np.exp(shifted - log_sum))
        assert_within(x.log_softmax(1), shifted - log_sum, 4 * eps * (log_sum - shifted))


@pytest.mark.parametrize("length", [1, 2, 37, 4099])
def test_masks_and_non_finite_values(length, target):
    rows = np.full((5, length), -INF, "float32")
    rows[1:, -1] = [0.3, INF, np.nan, 3e38]
    for layout in LAYOUTS:
        x = ct.from_numpy(layout(rows))
        shares = np.zeros(rows.shape)
        shares[1, -1], shares[2:4], shares[4, -1] = 1, np.nan, 1
        assert_equal(x.softmax(1), shares)
        assert_equal(x.log_softmax(1), np.log(shares))
        assert_equal(x.logsumexp(1), [-INF, 0.3, INF, np.nan, 3e38])


@pytest.mark.parametrize(("dtype", "gap"), [("float32", 100), ("float64", 740)])
def test_subnormal_shares_are_kept(dtype, gap, target):
    x, share = ct.from_numpy(np.array([0, -gap, -2 * gap], dtype)), np.exp(-np.longdouble(gap))
    assert_equal(x.softmax(0), [1, share, 0])
    assert_equal(x.log_softmax(0), [-share, -gap, -2 * gap])
    assert_equal(x.logsumexp(0), share)


@pytest.mark.parametrize("length", [3, 37, 4099])
def test_several_maxima(length, target):
    rows = np.zeros((4, length), "float32")
    rows[1:, 0], rows[1:, -1] = INF, [INF, np.nan, -INF]
    assert_close(ct.from_numpy(rows).logsumexp(1), [np.log(length), INF, np.nan, INF], 2e-7)


@pytest.mark.parametrize("dim", [0, 1])
def test_the_same_bits_in_a_batch_that_outgrows_the_cache(dim, rng):
    x = ct.from_numpy(rng.random((1999, 1501), "float32"))
    for function in (ct.softmax, ct.log_softmax):
        whole = function(x, dim)
        for first in (0, -20):
            part = whole.narrow(1 - dim, first, 20)
            assert_same_bits(part, function(x.narrow(1 - dim, first, 20), dim), (function, first))


def test_gradients_at_masks_and_huge_values(target):
    assert_equal(gradient_of_sum(lambda x: x.logsumexp(1)[1], [[-INF, -INF], [0, 0]]), [[0, 0], [0.5, 0.5]])
    assert_equal(gradient_of_sum(lambda x: x.logsumexp(0), [3e8] * 4), [0.25] * 4)
    assert_equal(gradient_of_sum(lambda x: x.softmax(1)[:, 0], [[-INF, -INF], [0, 0]]), [[0, 0], [0.25, -0.25]])
    assert_equal(gradient_of_sum(lambda x: x.log_softmax(1)[1, 0], [[-INF, -INF], [0, 0]]), [[0, 0], [0.5, -0.5]])
    assert_equal(ct.ones(2, 0).logsumexp(1), [-INF, -INF])


def test_a_million_values_sum_to_one(target):
    values = np.full((2**20, 2), -2, "float32")
    values[5] = 0
    for shares in (ct.from_numpy(values).softmax(0), ct.from_numpy(contiguous(values.T)).softmax(1).T):
        assert_close(to_numpy(shares).astype("float64").sum(0), [1, 1], 1e-6)


@pytest.mark.parametrize("function", [ct.softmax, ct.log_softmax])
@pytest.mark.parametrize("dtype", FLOATS)
def test_the_same_bits_at_every_length_and_in_every_layout_batch_and_mode(function, dtype, rng):
    def results(rows, upstream):
        x = leaf(rows)
        y = function(x, 1)
        return to_numpy(y), to_numpy(ct.autograd.grad(y, x, ct.from_numpy(upstream))[0])

    for count, length in [
        *((19, n) for n in [*range(1, 36), *around(48, 128, 2048)]),
        (1100, 70),
        (3, 70_001),
        (40, 4200),
    ]:
        rows, upstream = (rng.standard_normal((count, length)) * 3).astype(dtype), uneven((count, length), dtype)
        with ct.use_target("scalar"), threads(1):
            expected = results(rows, upstream)
        for i, layout in enumerate(LAYOUTS):
            with ct.use_target(TARGETS[-1 - i % len(TARGETS)]), threads(1 + i % 4):
                for part in (slice(None), slice(2, 3)):
                    for actual, wanted in zip(
                        results(layout(rows[part]), layout(upstream[part])), expected, strict=True
                    ):
                        assert_same_bits(actual, wanted[part], (length, layout))


@pytest.mark.parametrize("shape", [(1024, 1024), (2**18, 4), (2, 2**19)])
@pytest.mark.parametrize("dim", [0, 1])
def test_nothing_of_the_input_s_size_is_allocated_but_the_result(shape, dim):
    x = ct.ones(shape)
    with threads(1):
        for function in (ct.softmax, ct.log_softmax, ct.logsumexp):
            assert peak_bytes(function, x, dim) < function(x, dim).nbytes + x.nbytes / 4


def test_dtypes_and_the_missing_dim():
    assert ct.arange(3).softmax(0, dtype=ct.float64).dtype == ct.float64
    assert ct.ones(2, 3).T.softmax(0).is_contiguous()
    with pytest.raises(TypeError, match="softmax: expected a dim"):
        ct.ones(3).softmax()
    with pytest.warns(UserWarning, match="deprecated"):
        assert_equal(ct.nn.functional.softmax(ct.ones(3, 2)), np.full((3, 2), 0.5))
