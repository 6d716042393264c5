"""Measuring a function's error in units in the last place, and inputs to measure it on."""

import mpmath as mp
import numpy as np
import pytest

import ctensor as ct
from helpers.compare import assert_same_bits
from helpers.data import FLOATS
from helpers.running import on_each_target

each_float = pytest.mark.parametrize("dtype", FLOATS)
needs_long_double = pytest.mark.skipif(np.finfo(np.longdouble).nmant < 63, reason="long double is the reference")


def any_bits(rng, dtype, count=3000):
    return np.frombuffer(rng.bytes(count * np.dtype(dtype).itemsize), dtype)


def by_mpmath(function):
    """A reference in long double, from a function of mpmath numbers."""

    @mp.workprec(150)
    def at(*point):
        value = function(*(mp.mpf(float(x)) for x in point))
        return np.longdouble(mp.nstr(value, 25)) if 1e-200 < mp.sqrt(abs(value)) < 1e200 else float(value)

    return lambda *arrays: np.array([at(*point) for point in zip(*arrays, strict=True)], np.longdouble)


def assert_within_ulps(function, reference, arrays, bound, floor=0):
    """Every target gives the same bits, within `bound` of the reference in long double, and its zeros' signs."""
    results = on_each_target(lambda: function(*map(ct.tensor, arrays)).numpy())
    actual, exact = results["scalar"], reference(*(array.astype(np.longdouble) for array in arrays))
    for target, result in results.items():
        assert_same_bits(result, actual, target)
    info, rounded = np.finfo(actual.dtype), exact.astype(actual.dtype)
    _, exponent = np.frexp(np.clip(abs(exact), max(floor, info.tiny), info.max))
    good = abs(actual - exact) <= np.ldexp(np.longdouble(bound), exponent - info.nmant - 1)
    good &= np.isfinite(exact) & ((exact != 0) | (np.signbit(actual) == np.signbit(exact)) | (floor > 0))
    good |= (np.isinf(actual) & (actual == rounded)) | (np.isnan(actual) & np.isnan(exact))
    assert good.all(), [values[~good][:5] for values in (*arrays, actual, rounded)]


def all_pairs(values):
    return [grid.ravel() for grid in np.meshgrid(values, values)]


def neighbours(points, dtype):
    """The floats around each point and around its negative."""
    bits = np.array(points).astype(dtype).view(f"i{np.dtype(dtype).itemsize}")
    around = (bits[:, None] + np.arange(-2, 3, dtype=bits.dtype)).ravel().view(dtype)
    return np.concatenate([around, -around])
