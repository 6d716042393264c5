"""Comparisons of tensors, arrays and lists. `case` is whatever tells which turn of a loop failed."""

import numpy as np


def to_numpy(value):
    return value.detach().numpy(force=True) if hasattr(value, "detach") else np.asarray(value)


def assert_same_bits(actual, expected, case=""):
    """The same dtype, shape and bits, so that -0.0 is not 0.0. All NaNs count as one value."""
    actual, expected = to_numpy(actual), to_numpy(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), case
    if actual.tobytes() != expected.tobytes():
        bits = f"u{actual.itemsize}"
        _check((actual.view(bits) == expected.view(bits)) | _both_nan(actual, expected), actual, expected, case)


def assert_equal(actual, expected, case=""):
    """The same shape and values, once `expected` is rounded or wrapped to the dtype of `actual`."""
    actual, expected = to_numpy(actual), to_numpy(expected)
    assert actual.shape == expected.shape, case
    if actual.dtype.kind == "f" or expected.dtype.kind != "f":
        expected = expected.astype(actual.dtype)
    _check((actual == expected) | _both_nan(actual, expected), actual, expected, case)


def assert_within(actual, expected, bound, case=""):
    """The same shape, infinities and NaNs, and otherwise an absolute error of at most `bound`."""
    actual, expected = to_numpy(actual), to_numpy(expected)
    assert actual.shape == expected.shape, case
    close = np.isfinite(expected) & (np.abs(actual.astype(np.float64) - expected) <= bound)
    _check(close | (actual == expected) | _both_nan(actual, expected), actual, expected, case)


def assert_close(actual, expected, tolerance, case=""):
    """For data of order one: an error of at most `tolerance`, relative above 1 and absolute below."""
    assert_within(actual, expected, tolerance * np.maximum(np.abs(to_numpy(expected)), 1), case)


def assert_within_eps(actual, expected, count, case=""):
    """`assert_close` in machine epsilons of the dtype of `actual`. Exact for integers, and where `count` is 0."""
    actual = to_numpy(actual)
    if count and actual.dtype.kind == "f":
        assert_close(actual, expected, count * np.finfo(actual.dtype).eps, case)
    else:
        assert_equal(actual, expected, case)


def outcome(function, *args, **kwargs):
    """What the call returns, or the exception that it raises."""
    try:
        return function(*args, **kwargs)
    except Exception as error:
        return error


def assert_same_outcome(ours, theirs, count=0, case=""):
    """Two `outcome`s are exceptions of one type, or tensors of one dtype that agree to `count` epsilons."""
    if isinstance(ours, Exception) or isinstance(theirs, Exception):
        assert isinstance(theirs, Exception), f"{case}: {ours!r}, expected {theirs!r}"
        assert isinstance(ours, type(theirs)), f"{case}: {ours!r}, expected {theirs!r}"
    elif isinstance(theirs, tuple):
        for our_part, their_part in zip(ours, theirs, strict=True):
            assert_same_outcome(our_part, their_part, count, case)
    else:
        assert to_numpy(ours).dtype == to_numpy(theirs).dtype, case
        assert_within_eps(ours, theirs, count, case)


def _both_nan(a, b):
    return (a != a) & (b != b)


def _check(good, actual, expected, case):
    if not good.all():
        wrong = np.argwhere(~good)
        index = tuple(wrong[0].tolist())
        raise AssertionError(
            f"{case}: {len(wrong)} of {good.size} elements differ, the first at {index}: "
            f"{actual[index]!r}, expected {expected[index]!r}"
        )
