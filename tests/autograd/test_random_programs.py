"""Seeded random chains of views, broadcasts and reductions, with uneven upstream gradients.

The reference is NumPy in float64. A view's gradient comes from applying the view to an array of positions, and so
shares no reasoning with the inverse views that ctensor uses. All data are small integers, which makes results exact.
"""

import random

import numpy as np
import pytest
from helpers.compare import assert_equal
from helpers.data import FLOATS
from helpers.gradients import leaf, sum_to_shape
from helpers.layouts import ALL_LAYOUTS
from helpers.running import TARGETS

import ctensor as ct

MAX_DIMS, MAX_ELEMENTS = 6, 3000


# Each step returns its method's name, its arguments, and the same thing as a function of a NumPy array.
def permute(draw, shape):
    order = [dim - draw.choice([0, len(shape)]) for dim in draw.sample(range(len(shape)), len(shape))]
    return "permute", [order], lambda a: a.transpose(order)


def movedim(draw, shape):
    source, destination = draw.randrange(len(shape)), draw.randrange(-len(shape), 0)
    return "movedim", [source, destination], lambda a: np.moveaxis(a, source, destination)


def transpose(draw, shape):
    dims = draw.randrange(len(shape)), draw.randrange(-len(shape), 0)
    return "transpose", dims, lambda a: a.swapaxes(*dims)


def unsqueeze(draw, shape):
    dim = draw.randint(-len(shape) - 1, len(shape))
    return "unsqueeze", [dim], lambda a: np.expand_dims(a, dim)


def squeeze(draw, shape):
    return "squeeze", [], np.squeeze


def expand(draw, shape):
    sizes = [draw.randint(1, 5) if size == 1 else size for size in (1,) * draw.randint(0, 1) + shape]
    return "expand", [sizes], lambda a: np.broadcast_to(a, sizes)


def reshape(draw, shape):
    remaining, sizes = int(np.prod(shape)), []
    for _ in range(draw.randint(0, 3)):
        sizes.append(draw.choice([n for n in range(1, 13) if remaining % n == 0]))
        remaining //= sizes[-1]
    sizes.insert(draw.randint(0, len(sizes)), -1)
    return "reshape", [sizes], lambda a: a.reshape(sizes)


def index(draw, shape):
    items = []
    for size in shape[: draw.randint(1, len(shape))]:
        start = draw.randrange(size)
        items += [None] * (draw.random() < 0.2)
        items.append(draw.choice([start - size, slice(None), slice(start, None), slice(start, None, -1),
                                  slice(None, None, draw.choice([-2, -1, 2, 3]))]))  # fmt: skip
    key = (*items, ...)
    return "__getitem__", [key], lambda a: a[key]


def copy(draw, shape):
    return draw.choice(["clone", "contiguous"]), [], np.copy


VIEWS = [permute, permute, movedim, transpose, unsqueeze, squeeze, expand, expand, reshape, reshape, index, index, copy]


class Program:
    """A chain that grows a step at a time, in ctensor and in NumPy, and then runs backward in both."""

    def __init__(self, seed, dtype):
        self.draw, self.rng, self.dtype = random.Random(seed), np.random.default_rng(seed), dtype
        shape = [self.draw.choice([1, 2, 3, 4, 5, 9, 17]) for _ in range(self.draw.randint(0, 3))]
        self.log = [f"seed {seed}", shape]
        self.first, self.array = self.operand(shape)
        self.tensor = self.first
        self.leaves = []  # (leaf, its expected gradient), filled by `backward`
        self.pullbacks = []

    def integers(self, shape):
        return self.draw.choice(ALL_LAYOUTS)(self.rng.integers(-2, 3, shape).astype(self.dtype))

    def operand(self, shape):
        array = self.integers(shape)
        return leaf(array), array.astype("float64")

    def view(self):
        shape, size = self.array.shape, self.array.size
        name, args, reference = self.draw.choice(VIEWS if shape else [unsqueeze, expand, reshape])(self.draw, shape)
        positions = reference(np.arange(size).reshape(shape))
        if positions.ndim <= MAX_DIMS and positions.size <= MAX_ELEMENTS:
            self.log.append((name, args))
            self.tensor, self.array = getattr(self.tensor, name)(*args), reference(self.array)
            self.pullbacks.append(lambda g: np.bincount(positions.ravel(), g.ravel(), size).reshape(shape))

    def combine(self):
        """Multiply by, or subtract, a new leaf. Either side may be the one that is broadcast."""
        before, grow = self.array, self.array.size < MAX_ELEMENTS // 9
        shape = [self.draw.choice([1, 3 if size == 1 and grow else size]) for size in before.shape]
        other, values = self.operand(shape[self.draw.randint(0, len(shape)) :])
        multiply = self.draw.random() < 0.6
        self.log.append(("mul" if multiply else "sub", values.shape))
        self.tensor = self.tensor * other if multiply else self.tensor - other
        self.array = np.asarray(before * values if multiply else before - values)

        def pullback(g):
            self.leaves.append((other, sum_to_shape(g * before if multiply else -g, values.shape)))
            return sum_to_shape(g * values if multiply else g, before.shape)

        self.pullbacks.append(pullback)

    def reduce(self):
        shape, keepdim = self.array.shape, self.draw.random() < 0.5
        dims = tuple(dim for dim in range(len(shape)) if self.draw.random() < 0.4)
        kept = self.array.sum(dims, keepdims=True).shape
        self.log.append(("sum", dims, keepdim))
        self.tensor, self.array = self.tensor.sum(dims, keepdim), np.asarray(self.array.sum(dims, keepdims=keepdim))
        self.pullbacks.append(lambda g: np.broadcast_to(g.reshape(kept), shape))

    def backward(self):
        upstream = self.integers(self.array.shape)
        self.tensor.backward(ct.from_numpy(upstream))
        gradient = upstream.astype("float64")
        for pullback in reversed(self.pullbacks):
            gradient = np.asarray(pullback(gradient))
        self.leaves.append((self.first, gradient))


@pytest.mark.parametrize("dtype", FLOATS)
def test_random_chains_forward_and_backward(dtype, target):
    first_seed = 1000 * (2 * TARGETS.index(target) + FLOATS.index(dtype))
    for seed in range(first_seed, first_seed + 200):
        program = Program(seed, dtype)
        for step in program.draw.choices([program.view, program.combine, program.reduce], [7, 2, 1], k=8):
            step()
            assert_equal(program.tensor, program.array, program.log)
        program.backward()
        for tensor, expected in program.leaves:
            assert_equal(tensor.grad, expected, program.log)
