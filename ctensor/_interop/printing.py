"""The text of a tensor, laid out as PyTorch lays it out."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from ctensor import _core

if TYPE_CHECKING:
    from ctensor._core import Tensor

_PROFILES: dict[str, dict[str, Any]] = {
    "default": {"precision": 4, "threshold": 1000, "edgeitems": 3, "linewidth": 80},
    "short": {"precision": 2, "threshold": 1000, "edgeitems": 2, "linewidth": 80},
    "full": {"precision": 4, "threshold": math.inf, "edgeitems": 3, "linewidth": 80},
}
_options: dict[str, Any] = {**_PROFILES["default"], "sci_mode": None}

# Trimming each axis does not bound a summary: an expanded tensor of shape (2,) * 32 has no axis to trim.
_MAX_SUMMARY_ELEMENTS = 100_000


def set_printoptions(
    precision: int | None = None,
    threshold: float | None = None,
    edgeitems: int | None = None,
    linewidth: int | None = None,
    profile: str | None = None,
    sci_mode: bool | None = None,
) -> None:
    """Set how tensors are printed. An option left as ``None`` keeps its value, except for ``sci_mode``.

    Args:
        precision: Digits after the decimal point (initially 4).
        threshold: A tensor with more elements than this is summarised (initially 1000).
        edgeitems: Items that a summary keeps at each end of each dim (initially 3).
        linewidth: Characters per line (initially 80).
        profile: ``"default"``, ``"short"`` or ``"full"``: a preset of the above, which they override.
        sci_mode: Force scientific notation on or off. ``None`` chooses from each tensor's values.
    """
    if profile is not None and profile not in _PROFILES:
        raise ValueError(f"set_printoptions: profile must be 'default', 'short' or 'full', not {profile!r}")
    if sci_mode is not None and not isinstance(sci_mode, bool):
        raise TypeError(f"set_printoptions: sci_mode must be True, False or None, not {sci_mode!r}")
    changes = dict(_PROFILES[profile]) if profile else {}
    counts: dict[str, Any] = dict(precision=precision, threshold=threshold, edgeitems=edgeitems, linewidth=linewidth)
    for name, value in counts.items():
        if value is None:
            continue
        # A float threshold is how people write "never summarise".
        if not (name == "threshold" and isinstance(value, float)):
            try:
                value = operator.index(value)
            except TypeError:
                raise TypeError(f"set_printoptions: {name} must be an integer, not {value!r}") from None
        if not value >= 0:
            raise ValueError(f"set_printoptions: {name} must be zero or more, not {value}")
        changes[name] = value
    _options.update(changes, sci_mode=sci_mode)


def format_tensor(tensor: Tensor) -> str:
    """Return the ``repr`` of a tensor, reading only the elements that it shows."""
    prefix = "tensor(" if type(tensor) is _core.Tensor else f"{type(tensor).__name__}("
    shape = tuple(tensor.shape)
    if tensor.is_meta:
        body = "..."
    elif 0 in shape:
        body = "[]"
    else:
        values = _read(tensor.detach(), _ends_to_keep(shape))
        numbers = list(_leaves(values))
        style = _ComplexStyle(numbers) if tensor.is_complex() else _NumberStyle(numbers, tensor.is_floating_point())
        body = _lay_out(values, len(shape), len(prefix), style)
    return _append_keywords(prefix + body, _keywords(tensor), len(prefix))


def _ends_to_keep(shape: Sequence[int]) -> list[tuple[int, int] | None]:
    """For each dim, how many items to show at its start and its end, or None for all of them."""
    if math.prod(shape) <= _options["threshold"]:
        return [None] * len(shape)
    edge = _options["edgeitems"]
    ends: list[tuple[int, int] | None] = []
    shown = 1
    for size in reversed(shape):
        shown *= min(size, 2 * edge)
        if shown > _MAX_SUMMARY_ELEMENTS and len(ends) >= 2 and size > 1:
            ends.append((1, 0))
        else:
            ends.append((edge, edge) if size > 2 * edge else None)
    return ends[::-1]


def _read(tensor: Tensor, ends: Sequence[tuple[int, int] | None]) -> Any:
    """The elements to show as nested lists, with an Ellipsis wherever some are left out."""
    if not any(ends):
        return tensor.tolist()
    size = tensor.shape[0]
    if ends[0] is None:
        return [_read(tensor[i], ends[1:]) for i in range(size)]
    head, tail = ends[0]
    return [
        *(_read(tensor[i], ends[1:]) for i in range(head)),
        ...,
        *(_read(tensor[i], ends[1:]) for i in range(size - tail, size)),
    ]


def _leaves(values: Any) -> Iterator[float]:
    if isinstance(values, list):
        for item in values:
            yield from _leaves(item)
    elif values is not ...:
        yield values


class _NumberStyle:
    """One notation and one width for all the numbers of a tensor, so that its columns line up."""

    def __init__(self, numbers: list[float], floating: bool) -> None:
        self.spec = ""
        if floating:
            # Zeros, infinities and NaNs say nothing about scale, so they choose neither notation nor width.
            numbers = [x for x in numbers if x != 0 and math.isfinite(x)]
            self.spec = _float_spec(numbers)
        self.width = max((len(format(x, self.spec)) for x in numbers), default=1)

    def __call__(self, number: float) -> str:
        return format(number, self.spec).rjust(self.width)


class _ComplexStyle:
    """A style for each part. The imaginary one follows its sign without padding."""

    def __init__(self, numbers: list[float]) -> None:
        self.real = _NumberStyle([z.real for z in numbers], True)
        self.imag = _NumberStyle([z.imag for z in numbers], True)
        self.width = self.real.width + self.imag.width + len("j")

    def __call__(self, number: float) -> str:
        return f"{self.real(number.real)}{format(number.imag, '+' + self.imag.spec)}j"


def _float_spec(numbers: list[float]) -> str:
    scientific = _options["sci_mode"] if numbers else False
    if scientific is None:
        smallest, largest = min(map(abs, numbers)), max(map(abs, numbers))
        scientific = largest / smallest > 1000 or largest > 1e8 or smallest < 1e-4
    if scientific:
        return f".{_options['precision']}e"
    if all(x == int(x) for x in numbers):
        return "#.0f"  # "#" keeps the point, which tells 1. from the integer 1
    return f".{_options['precision']}f"


def _lay_out(values: Any, ndim: int, column: int, style: _NumberStyle | _ComplexStyle) -> str:
    """The text of nested lists whose opening bracket stands at `column`."""
    if ndim == 0:
        return style(values)
    if values == [...]:
        return "[...]"
    if ndim == 1:
        cells = [" ..." if x is ... else style(x) for x in values]
        per_line = max(1, (_options["linewidth"] - column) // (style.width + len(", ")))
        parts = [", ".join(cells[i : i + per_line]) for i in range(0, len(cells), per_line)]
    else:
        parts = ["..." if x is ... else _lay_out(x, ndim - 1, column + 1, style) for x in values]
    separator = "," + "\n" * max(1, ndim - 1) + " " * (column + 1)
    return f"[{separator.join(parts)}]"


def _keywords(tensor: Tensor) -> list[str]:
    """What the numbers alone do not tell."""
    shape = tuple(tensor.shape)
    keywords = []
    implied = [str(_core.get_default_dtype())]
    if tensor.is_meta:
        keywords.append("device='meta'")
        shape_is_hidden = True
    elif 0 in shape:
        shape_is_hidden = len(shape) > 1
    else:
        shape_is_hidden = _options["edgeitems"] == 0
        implied += ["ctensor.int64", "ctensor.bool", str(_core.result_type(1j, 1j))]
    if shape_is_hidden:
        keywords.append(f"size={shape}")
    if str(tensor.dtype) not in implied:
        keywords.append(f"dtype={tensor.dtype}")
    if tensor.grad_fn is not None:
        keywords.append(f"grad_fn=<{tensor.grad_fn.name()}>")
    elif tensor.requires_grad:
        keywords.append("requires_grad=True")
    if tensor.has_names():
        keywords.append(f"names={tensor.names}")
    return keywords


def _append_keywords(text: str, keywords: list[str], indent: int) -> str:
    # PyTorch wraps two columns earlier on the line that holds numbers; doctests ported from it depend on that.
    limit = _options["linewidth"] - 2
    for keyword in keywords:
        last_line = text.rpartition("\n")[2]
        if len(f"{last_line}, {keyword}") <= limit:
            text += f", {keyword}"
        else:
            text += f",\n{' ' * indent}{keyword}"
            limit = _options["linewidth"]
    return text + ")"
