"""Batch, group and instance normalisation."""

from math import inf

import numpy as np
import pytest
from helpers import windows
from helpers.compare import assert_close, assert_same_bits
from helpers.layers import assert_same_bits_everywhere, with_gradients

import ctensor as ct
from ctensor import nn
from ctensor.nn import functional as F


def norm(groups):
    if groups:
        return lambda x, *affine: F.group_norm(x, groups, *affine)
    return lambda x, w=None, b=None: F.batch_norm(x, None, None, w, b, True)


@pytest.mark.parametrize("groups", [0, 1, 3])
@pytest.mark.parametrize("shape", [(37, 6), (70, 75), (3, 6, 17), (3, 21, 5, 7), (2, 69, 2, 3, 3), (3, 18, 50, 47)])
def test_float32_against_float64(rng, shape, groups):
    arrays = [(rng.standard_normal(shape) + 1000).astype("float32"), *rng.standard_normal((2, shape[1]), "float32")]
    narrow, wide = (
        with_gradients(norm(groups), *(ct.tensor(a, dtype=t) for a in arrays)) for t in (ct.float, ct.double)
    )
    assert_close(wide[0], windows.standardised(arrays[0].astype(float), groups, *arrays[1:]), 1e-10)
    for actual, expected in zip(narrow, wide, strict=True):
        assert_close(actual, expected.numpy(), 2**-23)
    for dtype in ("float32", "float64")[: 1 + (arrays[0].size < 3000)]:
        x, w, b = (a.astype(dtype) for a in arrays)
        assert_same_bits_everywhere(lambda x, w=w, b=b: norm(groups)(x, ct.tensor(w), ct.tensor(b)), x, not groups)


@pytest.mark.parametrize("groups", [0, 2])
def test_second_derivatives_of_the_fused_form(rng, groups):
    def curvature(x, w):
        (slope,) = ct.autograd.grad(norm(groups)(x, w * x.mean()).sin().sum(), x, create_graph=True)
        return slope * slope

    arrays = rng.standard_normal((3, 4, 5), "float32"), rng.standard_normal(4, "float32")
    narrow, wide = (with_gradients(curvature, *(ct.tensor(a, dtype=t) for a in arrays)) for t in (ct.float, ct.double))
    for actual, expected in zip(narrow, wide, strict=True):
        assert_close(actual, expected.numpy(), 1e-5)


@pytest.mark.parametrize(("offset", "step", "expected"), [(4096, 1, 0.999995), (0, 3e38, 1)])
def test_group_norm_of_large_values(target, offset, step, expected):
    signs = ct.tensor([1.0, -1]).repeat(2, 4, 8, 4)
    for x in (signs, signs.movedim(1, -1).contiguous().movedim(-1, 1)):
        assert_close(F.group_norm(x * step + offset, 2), signs.numpy() * expected, 2e-7)


def test_an_unused_infinite_sample_has_no_gradient(target):
    x, weight = ct.tensor([[[1, 2], [3, 5]], [[inf, 0], [1, 2]]], requires_grad=True), ct.ones(2, requires_grad=True)
    both = ct.autograd.grad(F.group_norm(x, 1, weight)[0].pow(3).sum(), (x, weight))
    alone = ct.autograd.grad(F.group_norm(x[:1], 1, weight).pow(3).sum(), (x, weight))
    assert all(map(ct.equal, both, alone))


@pytest.mark.parametrize("name", ["BatchNorm2d", "InstanceNorm2d"])
def test_running_statistics_as_in_pytorch(torch, rng, name):
    x = rng.standard_normal((3, 4, 2, 5), "float32") * 2 + 1
    ours, theirs = (getattr(lib.nn, name)(4, track_running_stats=True) for lib in (ct, torch))
    for training in (True, True, False):
        assert_close(ours.train(training)(ct.tensor(x)), theirs.train(training)(torch.tensor(x)).detach().numpy(), 1e-6)
    for key, value in theirs.state_dict().items():
        assert_close(ours.state_dict()[key], value.numpy(), 1e-6)


def test_instance_norm_takes_one_sample(rng):
    x = ct.tensor(rng.standard_normal((3, 5)))
    assert_same_bits(nn.InstanceNorm1d(3)(x), F.group_norm(x[None], 3)[0])
    assert np.shape(F.group_norm(x.to("meta").float(), 1)) == (3, 5)


@pytest.mark.parametrize("shape", [(3, 21, 23, 29), (2000, 19), (1, 70, 555)])
@pytest.mark.parametrize("has_bias", [False, True])
def test_running_statistics_give_the_same_bits_with_and_without_a_gradient(rng, target, shape, has_bias):
    x = ct.tensor(rng.standard_normal(shape, "float32"))
    mean, var, weight, bias = ct.tensor(rng.standard_normal((4, shape[1]), "float32"))
    x[0, 0], x[0, 1], x[0, 2] = mean[0], inf, 3e38
    for own in (x, x.movedim(1, -1).contiguous().movedim(-1, 1)):
        fused, composite = (
            F.batch_norm(
                own.detach().requires_grad_(tracked), mean, var.abs(), -weight.abs(), bias if has_bias else None
            )
            for tracked in (False, True)
        )
        assert_same_bits(fused, composite.detach())
        assert fused.stride()[1:] == composite.stride()[1:]


def test_local_response_norm_of_integers():
    x = ct.arange(12).view(1, 4, 3)
    assert_same_bits(F.local_response_norm(x, 2, 0.5), F.local_response_norm(x.float(), 2, 0.5))
