"""Sorting, searching and sets."""

from __future__ import annotations

from typing import Literal, NamedTuple

import ctensor as ct
from ctensor._core import Tensor, parse_tensor

__all__ = [
    "argsort", "isin", "nonzero", "searchsorted", "sort", "unique_all", "unique_counts", "unique_inverse",
    "unique_values",
]  # fmt: skip


class UniqueAll(NamedTuple):
    values: Tensor
    indices: Tensor
    inverse_indices: Tensor
    counts: Tensor


class UniqueCounts(NamedTuple):
    values: Tensor
    counts: Tensor


class UniqueInverse(NamedTuple):
    values: Tensor
    inverse_indices: Tensor


def sort(x: Tensor, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Tensor:
    """Return the sorted values. Ties always keep their order."""
    return ct.sort(x, axis, descending, stable=stable).values


def argsort(x: Tensor, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Tensor:
    """Return the indices that sort `x`. Ties always keep their order."""
    return ct.argsort(x, axis, descending, stable=stable)


def nonzero(x: Tensor, /) -> tuple[Tensor, ...]:
    """Return the indices of the elements that are not zero, a tensor for each axis."""
    if parse_tensor(x, "nonzero").ndim == 0:
        raise ValueError("nonzero: a 0-d tensor has no indices")
    return ct.nonzero(x, as_tuple=True)


def searchsorted(
    x1: Tensor, x2: Tensor | float, /, *, side: Literal["left", "right"] = "left", sorter: Tensor | None = None
) -> Tensor:
    """Return where the values `x2` belong in the sorted vector `x1`."""
    return ct.searchsorted(x1, x2, side=side, sorter=sorter)


def isin(x1: Tensor | int, x2: Tensor | int, /, *, invert: bool = False) -> Tensor:
    """Tell for each element of `x1` whether it is among those of `x2`."""
    return ct.isin(x1, x2, invert=invert)


def _unique(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the values, the inverse indices and the counts."""
    if not parse_tensor(x, "unique").is_complex():
        values, inverse, counts = ct.unique(x, return_inverse=True, return_counts=True)
        return values, inverse, counts
    # Number the distinct parts, and then the distinct pairs of those numbers.
    (reals, real_rank, _), (imags, imag_rank, _) = _unique(x.real), _unique(x.imag)
    pairs, inverse, counts = _unique(real_rank * len(imags) + imag_rank)
    return ct.complex(reals[pairs // len(imags)], imags[pairs % len(imags)]), inverse, counts


def unique_all(x: Tensor, /) -> UniqueAll:
    """Return the distinct values, where each first is, which of them each element is, and how often each occurs."""
    values, inverse, counts = _unique(x)
    return UniqueAll(values, inverse.flatten().argsort()[counts.cumsum(0) - counts], inverse, counts)


def unique_counts(x: Tensor, /) -> UniqueCounts:
    """Return the distinct values, and how often each occurs."""
    values, _, counts = _unique(x)
    return UniqueCounts(values, counts)


def unique_inverse(x: Tensor, /) -> UniqueInverse:
    """Return the distinct values, and which of them each element is."""
    return UniqueInverse(*_unique(x)[:2])


def unique_values(x: Tensor, /) -> Tensor:
    """Return the distinct values, in ascending order. Each NaN is distinct."""
    values: Tensor = _unique(x)[0] if parse_tensor(x, "unique").is_complex() else ct.unique(x)
    return values
