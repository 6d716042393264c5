"""Reductions and scans of complex tensors. They are composites, so they need no gradient rules."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ctensor import _core, _families
from ctensor._core import DType, Primitive, Tensor, as_complex, as_real, complex128
from ctensor._types import contiguous_format


def _with_names(x: Tensor, names: Any) -> Tensor:
    return x.rename(*names) if any(names) else x


def _product(z: Tensor, dims: int, keepdim: bool) -> Tensor:
    """Multiply one half by the other until one element is left. Nothing is divided, so zeros have gradients."""
    chosen = _families.dims_in(dims)
    kept = [d for d in range(z.ndim) if keepdim or d not in chosen]
    lines = z.rename(None).to(complex128).movedim(chosen, tuple(range(len(chosen))))
    lines = lines.flatten(0, len(chosen) - 1) if chosen else lines.unsqueeze(0)
    while (half := len(lines) // 2) > 0:
        products = lines[:half] * lines[half : 2 * half]
        lines = _core.cat([products, lines[-1:]]) if len(lines) % 2 else products
    result = (lines[0] if len(lines) else lines.sum(0) + 1).to(z.dtype, copy=True)
    return _with_names(result.reshape([1 if d in chosen else z.shape[d] for d in kept]), [z.names[d] for d in kept])


def reduced(real: Primitive, x: Tensor, dims: int, keepdim: bool, dtype: DType, op: str) -> Tensor:
    """Stand in for a real reduction whose operand or result is complex."""
    x = (x if x.numel() else x.real).to(dtype)  # an empty tensor has nothing to warn of
    if not dtype.is_complex:
        return real.run((x,), (dims, keepdim, dtype))
    if real.name in ("sum", "mean"):
        return as_complex(real.run((as_real(x),), (dims, keepdim, dtype.to_real())))
    if real.name == "prod":
        return _product(x, dims, keepdim)
    raise NotImplementedError(f"{op}: not defined for complex tensors")


def running_sum(real: Callable[..., Tensor], z: Tensor, dim: int, reverse: bool) -> Tensor:
    return as_complex(real(as_real(z), dim, reverse=reverse))


def running_product(real: Callable[..., Tensor], z: Tensor, dim: int, reverse: bool) -> Tensor:
    """Double the span of each element's product until it reaches back to the start."""
    lines = z.rename(None).to(complex128).movedim(dim, 0)
    lines, span = lines.flip(0) if reverse else lines, 1
    while span < len(lines):
        lines, span = _core.cat([lines[:span], lines[span:] * lines[:-span]]), 2 * span
    result = (lines.flip(0) if reverse else lines).movedim(0, dim)
    return _with_names(result.to(z.dtype, copy=True, memory_format=contiguous_format), z.names)


def scan_form(scan: Callable[..., Tensor], name: str) -> Callable[..., Tensor]:
    """Return the form of `cumsum` or `cumprod`."""

    def form(real: Any, input: Tensor, dim: Any = None, *, dtype: Any = None, reverse: bool = False) -> Tensor:
        z = input.to(_core.parse_dtype(dtype, input.dtype, name))
        if not z.dtype.is_complex or dim is None:
            return real(z, dim, dtype=z.dtype, reverse=reverse)  # type: ignore[no-any-return]
        along, reverse = _core.parse_dim(z, dim, name), _core.parse_flag(reverse, name)
        return scan(real, z, along, reverse) if z.ndim else z.clone()

    return form


def spread_form(combine: Callable[[Tensor, Tensor], Tensor]) -> Callable[..., Any]:
    """Return the form of `var` and its kin, which `combine` makes from the spreads of the two parts."""

    def form(real: Any, input: Tensor, *args: Any, **kwargs: Any) -> Any:
        if not input.dtype.is_complex:
            return real(input, *args, **kwargs)
        first, second = real(input.real, *args, **kwargs), real(input.imag, *args, **kwargs)
        if isinstance(first, Tensor):
            return combine(first, second)
        return combine(first[0], second[0]), _core.complex(first[1], second[1])

    return form
