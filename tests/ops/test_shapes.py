"""Joins, splits and rearrangements, beyond their rows in the table of samples."""

import itertools

import numpy as np
import pytest
from helpers.compare import assert_equal, assert_same_outcome, outcome
from helpers.gradients import leaf
from helpers.layouts import ALL_LAYOUTS
from helpers.running import peak_bytes, threads

import ctensor as ct
import ctensor.nn.functional as F


@pytest.mark.parametrize("count", [1, 3])
def test_joins_that_span_many_tiles(rng, target, count):
    cases = [(1, [70_001, 0, 9000]), (5000, [1, 2, 3, 1]), (70, [1] * 700), (9, [8191, 8193, 1]), (300, [17] * 40)]
    cases += [(rows, [1] * width) for rows in (9, 9001) for width in (2, 3, 5, 31, 33, 100)]
    with threads(count):
        for (rows, widths), dtype in itertools.product(cases, ("uint8", "int16", "float32", "float64")):
            arrays = [rng.integers(0, 250, (rows, width)).astype(dtype) for width in widths]
            arrays = [ALL_LAYOUTS[i % len(ALL_LAYOUTS)](x) if i % 3 == 2 else x for i, x in enumerate(arrays)]
            assert_equal(ct.cat([ct.from_numpy(x) for x in arrays], 1), np.concatenate(arrays, 1), (rows, dtype))
            for dim in range(3):
                assert_equal(ct.stack([ct.from_numpy(arrays[0])] * 2, dim), np.stack(arrays[:1] * 2, dim))


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "float64"])
def test_copies_and_joins_too_large_for_the_cache(rng, target, dtype):
    """Their rows start at every alignment, and only the whole cache lines among them are written past the cache."""
    size = np.dtype(dtype).itemsize
    rows = 1
    while not ct._core._outgrows_cache(2 * rows * 4099 * size):
        rows *= 2
    x = rng.integers(0, 250, (rows, 4102), dtype="uint8").astype(dtype)
    assert np.array_equal(ct.from_numpy(x)[:, 3:].contiguous().numpy(), x[:, 3:])
    pieces = np.split(x, [1, 1500], 1)
    assert np.array_equal(ct.cat([ct.from_numpy(piece) for piece in pieces], 1).numpy(), x)


def test_joins_promote_and_give_each_piece_a_gradient_of_its_own_dtype():
    a, b = leaf([1.0, 2.0]), leaf([3.0], ct.float64)
    joined = ct.concatenate([a, ct.tensor([7]), b], axis=0)
    assert (joined.dtype, joined.tolist()) == (ct.float64, [1, 2, 7, 3])
    joined.backward(ct.arange(4.0))
    assert (a.grad.dtype, a.grad.tolist(), b.grad.dtype, b.grad.tolist()) == (ct.float32, [0, 1], ct.float64, [3])


def test_sizes_that_overflow():
    long = ct.ones(1).expand(2**62)
    for call in (
        lambda: ct.cat([long] * 4),
        lambda: ct.stack([long] * 4),
        lambda: long.unfold(0, 2**61, 1),
        lambda: long.diag_embed(),
        lambda: long.repeat(4),
        lambda: F.pad(long, (2**62, 2**62)),
        lambda: ct.ones(3).diag_embed(-(2**63)),
    ):
        with pytest.raises(RuntimeError, match="overflow"):
            call()
    for call in (long.unbind, lambda: long.split(1), lambda: long.tensor_split(2**61)):
        with pytest.raises(MemoryError):
            call()


def test_the_most_dims():
    x = ct.ones((1,) * 31 + (2,))
    assert x.repeat((2,) + (1,) * 30 + (3,)).shape == (2,) + (1,) * 30 + (6,)
    assert x.flip(31).shape == x.roll(1, 31).shape == x.shape
    for call in (lambda: ct.stack([x]), lambda: x.unfold(0, 1, 1), x.diag_embed):
        with pytest.raises(RuntimeError, match="32 dims"):
            call()


def test_padding_matches_torch_at_every_width(torch):
    array = np.arange(6.0).reshape(2, 3)
    for mode, widths in itertools.product(
        ("constant", "reflect", "replicate", "circular"), itertools.product(range(-1, 5), repeat=2)
    ):
        if mode != "circular" or min(widths) >= 0 or max(widths) <= 2:  # or else PyTorch reads uninitialised memory
            ours, theirs = (outcome(lib.nn.functional.pad, lib.tensor(array), widths, mode) for lib in (ct, torch))
            assert_same_outcome(ours, theirs, 0, (mode, widths))


def test_other_spellings():
    x = ct.arange(6).view(2, 3)
    assert ct.flip(x, dims=[0]).equal(x.flip(0)) and x.flip(0, 1).equal(ct.flip(x, axis=(0, 1)))
    assert x.repeat(2, 1).equal(x.tile(dims=(2, 1)))
    assert [part.shape[1] for part in x.split(split_size=2, axis=1)] == [2, 1]
    assert [part.shape[1] for part in x.tensor_split(ct.tensor([1]), 1)] == [1, 2]
    assert [part.shape for part in ct.atleast_2d(x[0], x[0, 0])] == [(1, 3), (1, 1)]
    assert [grid.stride() for grid in ct.meshgrid([x[0], x[1]])] == [(1, 0), (0, 1)]
    assert ct.hstack([x, x], out=ct.empty(0)).shape == (2, 6)
    assert x.clone().triu_(1).tolist() == [[0, 1, 2], [0, 0, 5]]


def test_a_write_through_a_piece_or_a_diagonal_reaches_the_gradient():
    x = leaf([[1.0, 2.0], [3.0, 4.0]])
    y = x.clone()
    y.diagonal().mul_(5)
    y.chunk(2)[1].mul_(2)
    y.sum().backward()
    assert x.grad.tolist() == [[5, 1], [2, 10]]


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize("steps", [list, ct.unbind, lambda x: x.split(1), lambda x: [x[t] for t in range(len(x))]])
def test_the_backward_of_a_loop_over_rows_allocates_the_whole_once(steps, create_graph):
    x = ct.ones(200, 500, requires_grad=True)
    loss = ct.stack([row.sum() ** 2 for row in steps(x)]).sum()
    gradients = []
    peak = peak_bytes(lambda: gradients.extend(ct.autograd.grad(loss, x, create_graph=create_graph)))
    assert peak < 1.5 * x.nbytes  # a temporary of x's size in any step would double it
    assert_equal(gradients[0], np.full(x.shape, 1000))


def test_repeat_interleave_with_a_count_for_each_index():
    x, counts = leaf([[1.0, 2.0, 3.0, 4.0]]), ct.tensor([0, 2, 0, 3])
    y = x.repeat_interleave(counts, 1, output_size=5)
    y.backward(ct.arange(5.0)[None])
    assert (y.tolist(), x.grad.tolist()) == ([[2, 2, 4, 4, 4]], [[0, 1, 0, 9]])
    assert ct.repeat_interleave(counts.int()).tolist() == [1, 1, 3, 3, 3]
    assert x.repeat_interleave(ct.tensor([2])).equal(x.repeat_interleave(2))
    assert x.repeat_interleave(counts * 0).shape == x[:0].repeat_interleave(counts[:0]).shape == (0,)
    for bad in (-counts, counts[1:], counts[None], counts.float(), ct.full((4,), 2**62)):
        with pytest.raises(RuntimeError, match="repeat_interleave"):
            x.repeat_interleave(bad)
