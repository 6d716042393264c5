"""Random index expressions, read and assigned, against PyTorch. These tests skip where it is not installed."""

import numpy as np
import pytest
from helpers.compare import assert_equal, outcome

import ctensor as ct


class AsTensor:
    """An array that is to be passed as the library's tensor."""

    def __init__(self, array):
        self.array = array

    def __repr__(self):
        return f"tensor({self.array.tolist()})"


def random_item(rng, sizes, index_shape):
    """An item for a key, and how many of the dims with these `sizes` it consumes."""
    kind = rng.choice(["int", "slice", "index", "mask", "none", "flag"], p=[0.15, 0.25, 0.35, 0.12, 0.08, 0.05])
    size = sizes[0] if sizes else 0
    if kind == "flag":
        return [True, AsTensor(np.array(True)), False][rng.integers(3)], 0
    if kind == "none" or not sizes:
        return None, 0
    if kind == "slice" or size == 0:
        start, stop = (None if rng.random() < 0.6 else int(rng.integers(-5, 6)) for _ in range(2))
        return slice(start, stop, int(rng.integers(1, 3))), 1
    if kind == "int":
        return int(rng.integers(-size, size)), 1
    if kind == "mask":
        array = rng.random(sizes[: rng.integers(1, len(sizes) + 1)]) < 0.6
        # Beside `...`, PyTorch counts any NumPy mask as one dim.
        return array if array.ndim == 1 and rng.random() < 0.5 else AsTensor(array), array.ndim
    shape = [n if rng.random() < 0.7 else 1 for n in index_shape[rng.integers(len(index_shape) + 1) :] or [1]]
    array = rng.integers(-size, size, shape, dtype=rng.choice(["int64", "int32"]))
    return rng.choice([AsTensor, np.asarray, np.ndarray.tolist])(array), 1


def random_key(rng, shape):
    index_shape = list(rng.integers(1, 4, rng.integers(1, 3)))
    key, dim, has_ellipsis = [], 0, False
    while dim < len(shape) if has_ellipsis else rng.random() < (0.85 if dim < len(shape) else 0.2):
        if not has_ellipsis and rng.random() < 0.15:
            item, consumed, has_ellipsis = ..., int(rng.integers(len(shape) - dim + 1)), True
        else:
            item, consumed = random_item(rng, shape[dim:], index_shape)
        key.append(item)
        dim += consumed
    return key


def whole_numbers(rng, shape):
    """Their sums are exact in any order."""
    return np.asarray(rng.integers(-9, 10, shape), "float64")


def setup(library, data, order, key):
    """A leaf, a permuted copy of it with history, and the key."""
    leaf = library.tensor(data, requires_grad=True)
    items = tuple(library.tensor(item.array) if isinstance(item, AsTensor) else item for item in key)
    return leaf, leaf.clone().permute(order), items


def derivatives(library, result, leaves):
    """The gradients of a cubic loss, and those of their squares."""
    weights = library.tensor(whole_numbers(np.random.default_rng(0), result.shape))
    first = library.autograd.grad((result * result * result * weights).sum(), leaves, create_graph=True)
    return *first, *library.autograd.grad(sum((g * g).sum() for g in first), leaves)


def read(library, data, order, key):
    leaf, x, items = setup(library, data, order, key)
    result = x[items]
    plain = library.autograd.grad(result, leaf, result.detach(), retain_graph=True)
    return result, *plain, *derivatives(library, result, [leaf])


def only_survivors_tracked(torch, x, items, source):
    """Detach the values that a later one overwrites, to which PyTorch would give a gradient."""
    places = torch.arange(x.numel()).view(x.shape)[items]
    last = {place: turn for turn, place in enumerate(places.flatten().tolist())}
    stays = torch.isin(torch.arange(places.numel()), torch.tensor(list(last.values()))).view(places.shape)
    source = source.view(()) if source.numel() == 1 else source
    return torch.where(stays, source, source.detach())


def write(library, data, order, key, values):
    leaf, x, items = setup(library, data, order, key)
    source = library.tensor(values, requires_grad=True)
    x[items] = source if library is ct else only_survivors_tracked(library, x, items, source)
    return x, *derivatives(library, x, [leaf, source])


def assert_all_equal(ours, theirs, case):
    for actual, expected in zip(ours, theirs, strict=True):
        assert_equal(actual.detach(), expected.detach().numpy(), case)


@pytest.mark.parametrize("seed", range(8))
def test_reads_and_writes_match_torch(seed, torch):
    rng = np.random.default_rng(seed)
    for _ in range(100):
        data = whole_numbers(rng, rng.choice(5, rng.integers(5), p=[0.03, 0.17, 0.3, 0.3, 0.2]))
        order = tuple(rng.permutation(data.ndim).tolist())
        key = random_key(rng, data.transpose(order).shape)
        case = (data.shape, order, key)
        ours, theirs = outcome(read, ct, data, order, key), outcome(read, torch, data, order, key)
        if isinstance(theirs, Exception):
            assert isinstance(ours, type(theirs)), (case, theirs)
            continue
        assert not isinstance(ours, Exception), (case, ours)
        assert_all_equal(ours, theirs, case)

        # PyTorch does not say which of several values for one place stays, so those get the same.
        _, x, items = setup(torch, whole_numbers(rng, data.shape), order, key)
        per_place = x[items].detach().numpy()
        for values in (per_place, whole_numbers(rng, ()), whole_numbers(rng, (1, 1))) if per_place.size else ():
            assert_all_equal(write(ct, data, order, key, values), write(torch, data, order, key, values), case)
