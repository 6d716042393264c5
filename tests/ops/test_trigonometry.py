"""The circular functions and their inverses: their error bounds, huge angles, and gradients at the edges."""

import numpy as np
import pytest
from helpers.compare import assert_close, assert_equal, assert_same_bits, assert_within
from helpers.data import edge_values
from helpers.gradients import gradient_of_sum
from helpers.running import on_each_target, threads
from helpers.ulps import all_pairs, any_bits, assert_within_ulps, each_float, needs_long_double, neighbours

import ctensor as ct

INF = np.inf
REFERENCES = {"sin": np.sin, "cos": np.cos, "tan": np.tan, "asin": np.arcsin, "acos": np.arccos, "atan": np.arctan}
# The floats that lie nearest to a multiple of pi / 2.
NEAREST_TO_A_MULTIPLE = {"float32": 16367173 * 2.0**72, "float64": 6381956970095103 * 2.0**797}


@needs_long_double
@each_float
@pytest.mark.parametrize("name", REFERENCES)
def test_error_bounds_and_edges(name, dtype, rng):
    multiples = np.concatenate([np.arange(1, 400), np.rint(2 ** rng.uniform(8, 34, 400))]) * (np.pi / 4)
    seams = neighbours([0.5, 1, 2, 2**17, 2**30, 2**40, NEAREST_TO_A_MULTIPLE[dtype], *multiples], dtype)
    spread = [rng.uniform(-limit, limit, 2000) for limit in (1, 10, 2e5, 2e9, 2e12)]
    x = np.concatenate([edge_values(dtype), seams, any_bits(rng, dtype), *spread]).astype(dtype)
    assert_within_ulps(getattr(ct, name), REFERENCES[name], [x], 2)


@needs_long_double
@each_float
def test_atan2_in_every_octant_and_at_the_special_cases_of_c(dtype, rng):
    info, near = np.finfo(dtype), rng.uniform(-1, 1, (2, 3000))
    scattered = any_bits(rng, dtype), any_bits(rng, dtype)
    for arrays in (all_pairs(edge_values(dtype)), scattered, near, near * info.max, near * 9 * info.smallest_subnormal):
        assert_within_ulps(ct.atan2, np.arctan2, [array.astype(dtype) for array in arrays], 2)


@each_float
@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_a_huge_neighbour_changes_no_bits(name, dtype, target, rng):
    function, x = getattr(ct, name), rng.uniform(-1e5, 1e5, 1001).astype(dtype)
    mixed = x.copy()
    mixed[::3] = rng.choice([1e30, 2e7, -3e12, INF, np.nan], mixed[::3].size)
    result = function(ct.tensor(mixed)).numpy()
    assert_same_bits(result[x == mixed], function(ct.tensor(x)).numpy()[x == mixed])
    assert_same_bits(result[::3], function(ct.tensor(mixed[::3])))


@each_float
def test_sine_and_cosine_reach_one_and_never_pass_it(dtype, target):
    offsets = ct.tensor(np.linspace(-1e-3, 1e-3, 2001).astype(dtype))
    assert offsets.cos().max().item() == (offsets + np.pi / 2).sin().max().item() == 1


def test_a_sum_of_sines_has_the_same_bits_on_any_number_of_threads():
    totals = set()
    for count in (1, 2, 3):
        with threads(count):
            totals.update(on_each_target(lambda: ct.arange(100_000.0).sin().sum().item()).values())
    assert len(totals) == 1
    assert_within(totals.pop(), np.sin(np.arange(100_000.0)).sum(), 1e-4)


def test_gradients_at_the_ends_of_the_domain(target):
    assert_equal(gradient_of_sum(ct.asin, [-1, 0, 1, 2]), [INF, 1, INF, np.nan])
    assert_equal(gradient_of_sum(ct.acos, [-1, 0, 1]), [-INF, -1, -INF])
    assert_equal(gradient_of_sum(ct.atan, [-INF, 1e30, 0]), [0, 0, 1])
    assert_close(gradient_of_sum(ct.asin, [1 - 2**-13]), [(1 - (1 - 2**-13) ** 2) ** -0.5], 2e-7)


@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
def test_the_gradient_of_atan2_neither_overflows_nor_vanishes(scale, target):
    gradient = gradient_of_sum(lambda p: ct.atan2(p[0], p[1]), [3 * scale, 4 * scale])
    assert_close(gradient * scale, [0.16, -0.12], 1e-7)


def test_the_gradient_of_atan2_is_zero_at_the_origin_and_at_infinity(target):
    for point in ([0, 0], [INF, 1], [1, -INF], [INF, INF]):
        assert_equal(gradient_of_sum(lambda p: ct.atan2(p[0], p[1]), point), [0, 0], point)


def test_synonyms():
    for name in ("sin", "cos", "tan", "tan2"):
        assert getattr(ct, f"arc{name}") is getattr(ct.Tensor, f"arc{name}") is getattr(ct, f"a{name}")
