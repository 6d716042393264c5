"""Checks that the tests of pooling, normalisation and recurrent layers share."""

import ctensor as ct
from helpers.compare import assert_close, assert_same_bits
from helpers.gradients import uneven


def with_gradients(function, *tensors, library=ct):
    """The result, and the gradient of each tensor."""
    tensors = [x.detach().requires_grad_() for x in tensors]
    y = function(*tensors)
    upstream = library.from_numpy(uneven(tuple(y.shape), y.detach().numpy().dtype))
    return y.detach(), *library.autograd.grad(y, tensors, upstream)


def assert_agrees(torch, function, *arrays, tolerance=1e-11):
    """`function(library, *tensors)` has PyTorch's values and gradients."""
    ours, theirs = (
        with_gradients(lambda *xs, lib=lib: function(lib, *xs), *map(lib.tensor, arrays), library=lib)
        for lib in (ct, torch)
    )
    for actual, expected in zip(ours, theirs, strict=True):
        assert_close(actual, expected.numpy(), tolerance)


def assert_same_bits_everywhere(function, array, mixes_samples=False):
    """Values and gradients on each target, on three threads, with the channels last, and for a sample alone."""
    x, threads = ct.tensor(array), ct.get_num_threads()
    expected = with_gradients(function, x)
    try:
        for i, target in enumerate(ct.available_targets()):
            with ct.use_target(target):
                for count, own in enumerate((x, x.movedim(1, -1).contiguous().movedim(-1, 1))):
                    ct.set_num_threads(3 if (count + i) % 2 else 1)
                    for actual, wanted in zip(with_gradients(function, own), expected, strict=True):
                        assert_same_bits(actual, wanted, f"{target}, strides {own.stride()}")
    finally:
        ct.set_num_threads(threads)
    if not mixes_samples:
        assert_same_bits(function(x[-1:]).detach(), expected[0][-1:])


def assert_transforms(function, batch, *others):
    """`function(batch[i], *others)` in float64 has two derivatives and a tangent, and runs under each mode."""
    leaves = [x.detach().requires_grad_() for x in (batch[0], *others)]
    assert ct.autograd.gradcheck(function, leaves) and ct.autograd.gradgradcheck(function, leaves)

    def of_one(x):
        return function(x, *others)

    def total(x):
        return of_one(x).square().sum()

    def gradient(x):
        return with_gradients(of_one, x)[1]

    assert_same_bits(ct.func.vmap(of_one)(batch), ct.stack([of_one(x) for x in batch]))
    assert_same_bits(gradient(batch[0]), with_gradients(ct.compile(of_one), batch[0])[1])
    absent = batch[0].to("meta").requires_grad_()
    assert ct.autograd.grad(total(absent), absent)[0].shape == absent.shape
    expected = ct.stack([ct.autograd.grad(total(x), x)[0] for x in batch.detach().requires_grad_()])
    assert_close(ct.func.vmap(ct.func.grad(total))(batch), expected.numpy(), 1e-11)
    assert_close(ct.func.jvp(total, (batch[0],), (batch[1],))[1], (expected[0] * batch[1]).sum().numpy(), 1e-11)
