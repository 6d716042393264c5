"""Assertions for tests."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ctensor import _core
from ctensor._core import Tensor

__all__ = ["assert_close"]

# The default rtol and atol, by the name of the dtype. Any other dtype compares exactly.
_TOLERANCES = {
    "float16": (1e-3, 1e-5),
    "bfloat16": (1.6e-2, 1e-5),
    "float32": (1.3e-6, 1e-5),
    "float64": (1e-7, 1e-7),
    "complex64": (1.3e-6, 1e-5),
    "complex128": (1e-7, 1e-7),
}
_NUMBER = bool | int | float | complex | np.generic


def _pairs(actual: Any, expected: Any, place: str, allow_subclasses: bool) -> list[tuple[Tensor, Tensor, str]]:
    """Return the tensors to compare, and where in the nesting each pair is."""
    both = actual, expected
    if all(isinstance(x, Mapping) for x in both):
        if actual.keys() != expected.keys():
            raise AssertionError(f"The keys{place and ' at '}{place} differ: {list(actual)} and {list(expected)}")
        keys = list(actual)
    elif all(isinstance(x, Sequence) and not isinstance(x, str) for x in both):
        if len(actual) != len(expected):
            raise AssertionError(f"The lengths{place and ' at '}{place} differ: {len(actual)} and {len(expected)}")
        keys = list(range(len(actual)))
    elif actual is None and expected is None:
        return []
    elif all(isinstance(x, _NUMBER) for x in both):
        return [(_core.tensor(np.asarray(actual)), _core.tensor(np.asarray(expected)), place)]
    else:
        related = isinstance(actual, type(expected)) or isinstance(expected, type(actual))
        if not isinstance(actual, Tensor | np.ndarray) or not (
            related if allow_subclasses else type(actual) is type(expected)
        ):
            raise TypeError(f"assert_close: cannot compare {type(actual).__name__} with {type(expected).__name__}")
        return [(_core.as_tensor(actual).detach(), _core.as_tensor(expected).detach(), place)]
    return [pair for key in keys for pair in _pairs(actual[key], expected[key], f"{place}[{key!r}]", allow_subclasses)]


def _mismatch(actual: Tensor, expected: Tensor, rtol: float | None, atol: float | None, equal_nan: bool) -> str | None:
    """Describe how the values differ, if they do."""
    if actual.is_meta or expected.is_meta:
        return None
    if rtol is None or atol is None:
        defaults = [_TOLERANCES.get(str(x.dtype).partition(".")[2], (0, 0)) for x in (actual, expected)]
        rtol, atol = map(max, zip(*defaults, strict=True))
    dtype = _core.promote_types(actual.dtype, expected.dtype)
    actual, expected = actual.to(dtype), expected.to(dtype)
    wrong = ~actual.isclose(expected, rtol, atol, equal_nan)
    if not wrong.any():
        return None
    wide = _core.promote_types(dtype, _core.float64)
    distance = (actual.to(wide) - expected.to(wide)).abs()
    lines = [f"Tensors are not close: {wrong.sum().item()} of {wrong.numel()} elements differ"]
    for kind, errors, allowed in ("absolute", distance, atol), ("relative", distance / expected.to(wide).abs(), rtol):
        errors = errors.where(wrong, 0.0)
        index = tuple(map(int, np.unravel_index(int(errors.argmax()), errors.shape)))
        lines.append(f"Greatest {kind} difference: {errors[index].item()} at index {index}, where {allowed} is allowed")
    return "\n".join(lines)


def assert_close(
    actual: Any,
    expected: Any,
    *,
    allow_subclasses: bool = True,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    check_device: bool = True,
    check_dtype: bool = True,
    check_layout: bool = True,
    check_stride: bool = False,
    msg: str | Callable[[str], str] | None = None,
) -> None:
    """Raise an `AssertionError` unless `|actual - expected| <= atol + rtol * |expected|` everywhere.

    It takes tensors, arrays and numbers, in any nesting of sequences and mappings. Default tolerances go by dtype.
    """
    if (rtol is None) != (atol is None):
        raise ValueError("assert_close: give both rtol and atol, or neither")
    checks: list[tuple[str, bool, Callable[[Tensor], object]]] = [
        ("shapes", True, lambda x: tuple(x.shape)),
        ("devices", check_device, lambda x: x.device),
        ("dtypes", check_dtype, lambda x: x.dtype),
        ("layouts", check_layout, lambda x: x.layout),
        ("strides", check_stride, lambda x: x.stride()),
    ]
    for a, b, place in _pairs(actual, expected, "", allow_subclasses):
        unequal = (f"The {name} differ: {of(a)} and {of(b)}" for name, on, of in checks if on and of(a) != of(b))
        if problem := next(unequal, None) or _mismatch(a, b, rtol, atol, equal_nan):
            problem += place and f"\nThe failure is at item {place}"
            raise AssertionError(msg(problem) if callable(msg) else msg or problem)
