"""Padding."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ctensor import _core
from ctensor._core import Tensor, cat, op
from ctensor._ops.strided import cropped, with_constant_borders


def _extended(x: Tensor, d: int, before: int, after: int, border: Callable[[Tensor, int, int], Tensor]) -> Tensor:
    """Add borders, then crop. `border(x, d, width)` is the one after the end; the other is its mirror image."""
    reverse = (*[slice(None)] * d, slice(None, None, -1))
    whole = cat([border(x[reverse], d, max(before, 0))[reverse], x, border(x, d, max(after, 0))], d)
    return cropped(whole, d, before, after).contiguous()


def _reflection(x: Tensor, d: int, width: int) -> Tensor:
    if width >= x.size(d):
        raise RuntimeError(f"pad: a reflection of {width} must be shorter than dim {d} of shape {tuple(x.shape)}")
    return x[(*[slice(None)] * d, slice(-2, -2 - width, -1))]


def _replication(x: Tensor, d: int, width: int) -> Tensor:
    return x.narrow(d, -1, 1).expand(*x.shape[:d], width, *x.shape[d + 1 :])


def _wrapping(x: Tensor, d: int, width: int) -> Tensor:
    if width > x.size(d):
        raise RuntimeError(f"pad: a width of {width} wraps around dim {d} of shape {tuple(x.shape)} more than once")
    return x.narrow(d, 0, width)


_BORDERS = {"reflect": _reflection, "replicate": _replication, "circular": _wrapping}


@op(module="nn.functional")
def pad(input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None) -> Tensor:
    """Widen the last dims. `pad` holds the widths before and after the last dim, then the one before it, and so on.

    A negative width crops. The border is `value` (by default 0) in mode "constant". The modes "reflect", "replicate"
    and "circular" take it from the input, of which they pad one to three dims and leave one or two.
    """
    x = input
    if not isinstance(pad, tuple | list) or not isinstance(mode, str):
        raise TypeError(f"pad: expected a tuple of widths and the name of a mode, not {pad!r} and {mode!r}")
    widths = [_core.parse_int(width, "pad") for width in _core.spread((pad,), None, "pad")]
    if mode == "constant":
        return with_constant_borders(x, widths, 0 if value is None else value, "pad")
    kept = x.ndim - len(widths) // 2
    if len(widths) % 2 or kept < 0:
        raise RuntimeError(f"pad: expected two widths for each padded dim of shape {tuple(x.shape)}, not {widths}")
    before, after = [0] * kept + widths[-2::-2], [0] * kept + widths[::-2]
    if value:
        raise RuntimeError(f"pad: mode {mode!r} takes no value")
    if mode not in _BORDERS or kept not in (1, 2) or len(widths) not in (2, 4, 6):
        raise NotImplementedError(f"pad: there is no mode {mode!r} for widths {widths} and shape {tuple(x.shape)}")
    if mode != "circular" and x.dtype == _core.bool:
        raise NotImplementedError(f"pad: mode {mode!r} is not defined for bool")
    if x.requires_grad and x.dtype in (_core.float16, _core.bfloat16):
        x = x.float()  # so that the gradients of an element's copies are rounded only once they are added up
    for d in range(kept, x.ndim):
        if mode == "circular":  # it alone wraps around what is left after cropping
            x = _extended(cropped(x, d, before[d], after[d]), d, max(before[d], 0), max(after[d], 0), _wrapping)
        elif x.size(d) == 0:
            raise RuntimeError(f"pad: dim {d} of shape {tuple(x.shape)} has no element to repeat")
        else:
            x = _extended(x, d, before[d], after[d], _BORDERS[mode])
    return x.to(input.dtype)
