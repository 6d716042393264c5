"""Choose the rows to run from name patterns and from ``--shape``, ``--dim`` and ``--dtype``."""

from __future__ import annotations

import difflib
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from ctensor.bench import _machine
from ctensor.bench._catalog import WORKLOADS
from ctensor.bench._errors import UsageError
from ctensor.bench._inputs import VIEWS
from ctensor.bench._workload import Dim, Shape, Workload

ALL_DIMS = ()  # what ``--dim all`` parses to, since None means that the flag is absent


def _matching(pattern: str) -> list[Workload]:
    """The rows whose kernel or family matches a shell pattern or, failing that, contains it."""
    for glob in (pattern, f"*{pattern}*"):
        if rows := [w for w in WORKLOADS if fnmatchcase(w.kernel.name, glob) or fnmatchcase(w.kernel.family, glob)]:
            return rows
    close = difflib.get_close_matches(pattern, {w.kernel.name for w in WORKLOADS}, n=1)
    hint = f"did you mean {close[0]!r}?" if close else "--list shows them"
    raise UsageError(f"no kernel matches {pattern!r}; {hint}")


def _with_dims(row: Workload, dims: tuple[int, ...]) -> Workload:
    name, ndim = row.kernel.name, len(row.shape)
    if not row.kernel.takes_dim:
        raise UsageError(f"{name} takes no --dim")
    if row.kernel.one_dim and len(dims) != 1:
        raise UsageError(f"{name} takes a single --dim")
    for axis in dims:
        if not -ndim <= axis < ndim:
            raise UsageError(f"--dim {axis} is out of range for {name} on shape {row.shape_text}")
    axes = sorted({axis % ndim for axis in dims})
    if len(axes) < len(dims):
        raise UsageError(f"--dim repeats an axis of shape {row.shape_text}")
    dim: Dim = axes[0] if len(axes) == 1 else tuple(axes) or None
    return replace(row, dim=dim)


def _variants(row: Workload, shape: Shape | None, dims: tuple[int, ...] | None, dtype: str | None) -> list[Workload]:
    """What the flags make of a row. Raises UsageError if they do not apply to it."""
    if dtype is not None:
        if dtype not in row.kernel.dtypes:
            raise UsageError(f"{row.kernel.name} does not run on {dtype}, only on {', '.join(row.kernel.dtypes)}")
        # A label that names another dtype would now be false.
        row = replace(row, dtype_override=dtype, layout=row.view if row.dtype in row.layout else row.layout)
    if shape is None and dims is None:
        return [row]
    # So would one that describes the shape or the dim.
    row = replace(row, shape=shape or row.shape, layout=row.view if row.dtype_override is None or dtype else row.dtype)
    if len(row.shape) not in (ndims := row.kernel.ndims):
        raise UsageError(f"{row.kernel.name} takes a --shape of {ndims[0]} to {ndims[-1]} dims")
    if (_machine.memory_bytes() or sys.maxsize) < row.peak_bytes:  # an allocation can succeed with no memory behind it
        raise UsageError(f"{row.kernel.name} on shape {row.shape_text} needs more memory than this machine has")
    if len(row.shape) < VIEWS[row.view].min_ndim:
        raise UsageError(f"the {row.view} layout of {row.kernel.name} needs a --shape with more dims")
    if dims is not None:
        return [_with_dims(row, dims)]
    if row.kernel.takes_dim:
        return [replace(row, dim=axis) for axis in range(len(row.shape))]
    return [row]


def _adapt(
    rows: Sequence[Workload], shape: Shape | None, dims: tuple[int, ...] | None, dtype: str | None
) -> Iterator[Workload]:
    """The variants of the rows that the flags apply to. If there are none, the first reason is the error."""
    reasons = []
    for row in rows:
        try:
            yield from _variants(row, shape, dims, dtype)
        except UsageError as reason:
            reasons.append(reason)
    if len(reasons) == len(rows):
        raise reasons[0]


def select(
    patterns: Sequence[str] = (),
    shape: Shape | None = None,
    dims: tuple[int, ...] | None = None,
    dtype: str | None = None,
) -> list[Workload]:
    """The rows to run, each once. A pattern that yields no row is an error."""
    chosen: dict[str, Workload] = {}
    for pattern in patterns or ["*"]:
        for row in _adapt(_matching(pattern), shape, dims, dtype):
            chosen.setdefault(row.key, row)
    return list(chosen.values())
