"""Batches of sequences of different lengths: padded, or packed so that a recurrent layer skips the padding."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from ctensor import _core
from ctensor._core import Tensor, arange, cat, int64, parse_int, parse_tensor, tensor

__all__ = [
    "PackedSequence",
    "invert_permutation",
    "pack_padded_sequence",
    "pack_sequence",
    "pad_packed_sequence",
    "pad_sequence",
    "unpack_sequence",
    "unpad_sequence",
]


class _Fields(NamedTuple):
    data: Tensor
    batch_sizes: Tensor
    sorted_indices: Tensor | None
    unsorted_indices: Tensor | None


class PackedSequence(_Fields):
    """The elements of all sequences, step by step, with the longest sequence first; and how many each step has."""

    __slots__ = ()

    def __new__(
        cls,
        data: Tensor,
        batch_sizes: Tensor | None = None,
        sorted_indices: Tensor | None = None,
        unsorted_indices: Tensor | None = None,
    ) -> PackedSequence:
        if batch_sizes is None:  # code that rebuilds a tuple passes all its items as one
            data, batch_sizes, sorted_indices, unsorted_indices = (*data, None, None)[:4]  # type: ignore[assignment]
        if unsorted_indices is None:
            unsorted_indices = invert_permutation(sorted_indices)
        sizes = parse_tensor(batch_sizes, "PackedSequence")
        return super().__new__(cls, data, sizes, sorted_indices, unsorted_indices)

    def to(self, *args: Any, **kwargs: Any) -> PackedSequence:
        """Convert the data, as `Tensor.to` does."""
        data = self.data.to(*args, **kwargs)
        return self if data is self.data else self._replace(data=data)

    def cpu(self) -> PackedSequence:
        """Move the data to the CPU."""
        return self.to("cpu")

    def float(self) -> PackedSequence:
        """Convert the data to float32."""
        return self.to(_core.float32)

    def double(self) -> PackedSequence:
        """Convert the data to float64."""
        return self.to(_core.float64)

    def half(self) -> PackedSequence:
        """Convert the data to float16."""
        return self.to(_core.float16)

    def long(self) -> PackedSequence:
        """Convert the data to int64."""
        return self.to(int64)


def _checked_batch_sizes(sequence: PackedSequence, op: str) -> tuple[int, ...]:
    sizes = sequence.batch_sizes
    counts = tuple(sizes.tolist()) if sizes.ndim == 1 and sizes.dtype == int64 else ()
    if not counts or counts[-1] < 1 or any(a < b for a, b in pairwise(counts)) or sum(counts) != len(sequence.data):
        raise RuntimeError(
            f"{op}: batch_sizes must be positive int64s that never grow, and add up to the {len(sequence.data)} rows "
            f"of the data, not {sizes}"
        )
    return counts


def invert_permutation(permutation: Tensor | None) -> Tensor | None:
    """Return the permutation that undoes this one."""
    return None if permutation is None else permutation.argsort()


def pack_padded_sequence(
    input: Tensor, lengths: Tensor | Sequence[int], batch_first: bool = False, enforce_sorted: bool = True
) -> PackedSequence:
    """Pack (T, B, ...), of which each sequence has one of `lengths`. If `enforce_sorted`, those must never grow."""
    op = "pack_padded_sequence"
    given: Any = lengths.to(int64).tolist() if isinstance(lengths, Tensor) else [parse_int(n, op) for n in lengths]
    counts = tensor(given, dtype=int64, device="cpu")
    if parse_tensor(input, op).ndim < 2 or not input.numel() or counts.shape != (input.size(0 if batch_first else 1),):
        raise RuntimeError(f"{op}: the lengths {given} do not fit the sequences of shape {tuple(input.shape)}")
    x = input.transpose(0, 1) if batch_first else input
    if min(given) < 1 or max(given) > len(x):
        raise RuntimeError(f"{op}: each length must be from 1 to the padded {len(x)}, not {given}")
    if enforce_sorted and any(a < b for a, b in pairwise(given)):
        raise RuntimeError(f"{op}: the lengths {given} must never grow, unless enforce_sorted is False")
    counts, order = counts.sort(descending=True, stable=True)
    is_live = arange(max(given), device="cpu").unsqueeze(1) < counts
    steps, ranks = is_live.nonzero().unbind(1)
    return PackedSequence(x[steps, order[ranks]], is_live.sum(1), None if enforce_sorted else order)


def pad_packed_sequence(
    sequence: PackedSequence, batch_first: bool = False, padding_value: float = 0.0, total_length: int | None = None
) -> tuple[Tensor, Tensor]:
    """Undo `pack_padded_sequence`: return the padded sequences, in their first order, and their lengths."""
    op, data = "pad_packed_sequence", sequence.data
    sizes = _checked_batch_sizes(sequence, op)
    length = len(sizes) if total_length is None else parse_int(total_length, op)
    if length < len(sizes):
        raise ValueError(f"{op}: total_length {length} is less than the longest sequence, of {len(sizes)}")
    is_live = arange(sizes[0], device="cpu") < sequence.batch_sizes.unsqueeze(1)
    (steps, places), lengths = is_live.nonzero().unbind(1), is_live.sum(0)
    if (unsorted := sequence.unsorted_indices) is not None:
        places, lengths = unsorted.argsort()[places], lengths[unsorted]
    padded = data.new_full((length, sizes[0], *data.shape[1:]), padding_value).index_put((steps, places), data)
    return padded.transpose(0, 1) if batch_first else padded, lengths


def pad_sequence(
    sequences: Iterable[Tensor], batch_first: bool = False, padding_value: float = 0.0, padding_side: str = "right"
) -> Tensor:
    """Stack tensors whose first dims differ, by padding each to the longest on its "right" or its "left"."""
    op = "pad_sequence"
    if not isinstance(sequences, Iterable) or padding_side not in ("left", "right"):
        raise RuntimeError(f"{op}: expected tensors and a side of 'left' or 'right', not the side {padding_side!r}")
    items = [parse_tensor(item, op) for item in sequences]
    if not items or any(not item.ndim or item.shape[1:] != items[0].shape[1:] for item in items):
        shapes = [tuple(item.shape) for item in items]
        raise RuntimeError(f"{op}: expected one or more tensors that differ only in their first dim, not {shapes}")
    longest, rest = max(map(len, items)), items[0].shape[1:]
    filler, parts = items[0].new_full((longest, *rest), padding_value), []
    for item in items:
        parts += [item.to(filler.dtype), filler[len(item) :]][:: 1 if padding_side == "right" else -1]
    padded = cat(parts).view(len(items), longest, *rest)
    return padded if batch_first else padded.transpose(0, 1).contiguous()


def unpad_sequence(padded_sequences: Tensor, lengths: Tensor, batch_first: bool = False) -> list[Tensor]:
    """Undo `pad_sequence`."""
    rows = padded_sequences.unbind(0 if batch_first else 1)
    return [row[: int(length)].clone() for row, length in zip(rows, lengths, strict=True)]


def pack_sequence(sequences: Sequence[Tensor], enforce_sorted: bool = True) -> PackedSequence:
    """Pack tensors whose first dims differ."""
    return pack_padded_sequence(pad_sequence(sequences, True), [len(item) for item in sequences], True, enforce_sorted)


def unpack_sequence(packed_sequences: PackedSequence) -> list[Tensor]:
    """Undo `pack_sequence`."""
    return unpad_sequence(*pad_packed_sequence(packed_sequences))
