"""Seeded random programs of views and writes, against PyTorch: values, gradients and second derivatives."""

import random

from helpers.compare import assert_close
from helpers.gradients import uneven

import ctensor as ct


def random_view(draw, x):
    dim = draw.randrange(x.ndim) if x.ndim else None
    kind = draw.choice(["slice", "slice", "select", "permute", "unsqueeze", "flatten"] if x.ndim else ["unsqueeze"])
    if kind == "slice":
        return x[(slice(None),) * dim + (slice(draw.randrange(x.shape[dim]), None, draw.randint(1, 2)),)]
    if kind == "select":
        return x.select(dim, draw.randrange(x.shape[dim]))
    if kind == "permute":
        return x.permute(draw.sample(range(x.ndim), x.ndim))
    if kind == "flatten":
        return x.view(-1) if x.is_contiguous() else x
    return x.unsqueeze(draw.randint(0, x.ndim))


WRITES = [
    lambda x, other: x.copy_(other),
    lambda x, other: x.add_(other, alpha=2),
    lambda x, other: x.mul_(other),
    lambda x, other: x.sub_(x.sum() * other),
    lambda x, other: x.fill_(other.sum()),
    lambda x, other: x.zero_(),
    lambda x, other: x.neg_(),
    lambda x, other: x.copy_(x.clone().sin() * other),
]


def run_program(seed, library):
    draw, leaves = random.Random(seed), []

    def new_leaf(shape):
        leaves.append(library.from_numpy(uneven(shape, seed=len(leaves))).requires_grad_())
        return leaves[-1]

    start = new_leaf((3, 4, 5)).permute(draw.sample(range(3), 3))
    with_gaps = library.ones(6, 4, 5, dtype=library.float64)[::2].detach()
    tensors = [draw.choice([start * 1, start.detach().clone(), with_gaps])]
    for _ in range(10):
        x = draw.choice(tensors)
        if draw.random() < 0.6:
            tensors.append(random_view(draw, x))
        else:
            draw.choice(WRITES)(x, new_leaf([draw.choice([1, n]) for n in x.shape[draw.randint(0, x.ndim) :]]))
        for x in tensors:  # PyTorch brings a view up to date only when asked
            assert x.requires_grad == (x.grad_fn is not None)
    tensors[-1].add_(new_leaf(()))
    loss = sum((x * x * library.from_numpy(uneven(x.shape, seed=seed))).sum() for x in tensors)
    first = library.autograd.grad(loss, leaves, retain_graph=True, materialize_grads=True)
    recorded = library.autograd.grad(loss, leaves, create_graph=True, materialize_grads=True)
    second = library.autograd.grad(sum((g * g).sum() for g in recorded), leaves, materialize_grads=True)
    return [*tensors, *first, *recorded, *second]


def test_random_views_and_writes(torch):
    for seed in range(250):
        try:
            expected = run_program(seed, torch)
        except RuntimeError as error:  # PyTorch keeps fewer of the values that a write replaces
            assert "modified by an inplace" in str(error)
            continue
        for ours, theirs in zip(run_program(seed, ct), expected, strict=True):
            assert_close(ours, theirs.detach().numpy(), 1e-10, seed)
