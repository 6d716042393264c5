"""PyTorch's switches that trade exactness for speed. ctensor is as exact as any setting of them asks."""

from __future__ import annotations

from ctensor._core import parse_flag

_PRECISIONS = ("highest", "high", "medium")

_precision = "highest"
_deterministic = _warn_only = False


def set_float32_matmul_precision(precision: str) -> None:
    """Allow "high" or "medium" precision in products. There is no such kernel, so all stay at "highest"."""
    global _precision
    if not isinstance(precision, str) or precision not in _PRECISIONS:
        raise RuntimeError(f"set_float32_matmul_precision: expected one of {_PRECISIONS}, not {precision!r}")
    _precision = precision


def get_float32_matmul_precision() -> str:
    """Return the precision that `set_float32_matmul_precision` has allowed."""
    return _precision


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    """Require deterministic ops, or with `warn_only` a warning from any other. Every op is deterministic anyway."""
    global _deterministic, _warn_only
    op = "use_deterministic_algorithms"
    _deterministic, _warn_only = parse_flag(mode, op), parse_flag(warn_only, op)


def are_deterministic_algorithms_enabled() -> bool:
    """Return the `mode` that `use_deterministic_algorithms` was given."""
    return _deterministic


def is_deterministic_algorithms_warn_only_enabled() -> bool:
    """Return the `warn_only` that `use_deterministic_algorithms` was given."""
    return _warn_only
