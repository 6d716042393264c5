"""Pooling and resampling: drawn cases against float64, the same bits everywhere, and the edges."""

import itertools
from math import inf, nan

import numpy as np
import pytest
from helpers import windows
from helpers.compare import assert_close, assert_equal, assert_same_bits
from helpers.gradients import uneven
from helpers.layers import assert_agrees, assert_same_bits_everywhere, assert_transforms, with_gradients

import ctensor as ct
from ctensor import nn
from ctensor.nn import functional as F
from ctensor.nn.functional import _grids

RESIZINGS = [
    *((mode, None, False, count) for mode in ("nearest", "nearest-exact", "area") for count in (1, 2, 3)),
    *((mode, aligns, False, count) for aligns in (False, True)
      for mode, count in (("linear", 1), ("bilinear", 2), ("bicubic", 2), ("trilinear", 3))),
    *((mode, False, True, 2) for mode in ("bilinear", "bicubic", "lanczos")),
]  # fmt: skip


def draw_images(rng, count):
    lengths = rng.integers(4, (70, 23, 9)[count - 1], count)
    return rng.standard_normal((2, rng.choice([1, 3, 9, 21]), *lengths)).astype(rng.choice(["float32", "float64"]))


def check_linear(function, reference, x):
    """The gradient of a linear map is its transpose, so <f(x), g> = <x, gradient> for any x."""
    y, gradient = with_gradients(function, ct.tensor(x))
    eps, other = np.finfo(x.dtype).eps, uneven(x.shape, seed=5)
    assert_close(y, reference(x.astype(float)), 200 * eps if x.dtype == float else 8 * eps)
    terms = reference(other) * uneven(y.shape, x.dtype)
    assert abs(terms.sum() - (other * gradient.numpy()).sum()) <= 16 * eps * abs(terms).sum()
    assert_same_bits_everywhere(function, x)


@pytest.mark.parametrize("seed", range(24))
def test_drawn_pooling(seed):
    rng, count = np.random.default_rng(seed), seed % 3 + 1
    x, ceil_mode, counts_padding = draw_images(rng, count), *rng.integers(2, size=2).astype(bool).tolist()
    size = rng.integers(1, np.minimum(x.shape[2:], 12) + 1)
    settings = size.tolist(), rng.integers(1, 5, count).tolist(), rng.integers(size // 2 + 1).tolist()
    average, maximum = getattr(F, f"avg_pool{count}d"), getattr(F, f"max_pool{count}d")
    mean_settings = (*settings, ceil_mode, counts_padding)
    check_linear(lambda x: average(x, *mean_settings), lambda x: windows.avg_pool(count)(x, *mean_settings), x)

    x = x.round()  # for ties
    settings = (*settings, np.where(2 * size <= x.shape[2:], rng.integers(1, 3), 1).tolist(), ceil_mode)
    values, indices = windows.max_pool(count)(x, *settings, True)
    assert_equal(maximum(ct.tensor(x), *settings, True)[1], indices)
    assert_equal(maximum(ct.tensor(x), *settings), values)
    expected = np.zeros((*x.shape[:2], x[0, 0].size))
    places = (*np.indices(indices.shape)[:2], indices)
    np.add.at(expected, places, uneven(indices.shape, x.dtype))
    assert_close(with_gradients(lambda x: maximum(x, *settings), ct.tensor(x))[1], expected.reshape(x.shape), 1e-5)
    assert_same_bits_everywhere(lambda x: maximum(x, *settings), x)


@pytest.mark.parametrize(("mode", "aligns", "antialias", "count"), RESIZINGS)
def test_drawn_resizing(mode, aligns, antialias, count):
    rng = np.random.default_rng(RESIZINGS.index((mode, aligns, antialias, count)))
    for _ in range(2):
        x = draw_images(rng, count)
        size = rng.integers(1, 2 * np.array(x.shape[2:])).tolist()
        options = {"size": size, "mode": mode, "align_corners": aligns, "antialias": antialias}
        check_linear(lambda x, o=options: F.interpolate(x, **o), lambda x, o=options: windows.interpolate(x, **o), x)


@pytest.mark.parametrize("shape", [(1, 40, 90, 70), (9, 3, 90, 70)])
def test_threads_change_no_bit(rng, shape):
    x = rng.standard_normal(shape).astype("float32")
    assert_same_bits_everywhere(lambda x: F.interpolate(F.max_pool2d(x, 3, 2, 1), (70, 20), mode="bicubic"), x)


@pytest.mark.parametrize(("mode", "aligns", "antialias", "count"), RESIZINGS)
def test_scale_factors_as_in_pytorch(torch, rng, mode, aligns, antialias, count):
    x = rng.standard_normal((1, 2, 7, 6, 5)[: count + 2])
    for factor, recompute in itertools.product((0.6, 1.7), (None, True)):
        settings = (None, factor, mode, aligns, recompute, antialias)
        ours, theirs = (lib.nn.functional.interpolate(lib.tensor(x), *settings) for lib in (ct, torch))
        assert_close(ours, theirs.numpy(), 1e-12)


@pytest.mark.parametrize("aligns", [False, True])
@pytest.mark.parametrize("padding_mode", ["zeros", "border", "reflection"])
@pytest.mark.parametrize(("mode", "count"), [("bilinear", 2), ("bilinear", 3), ("nearest", 2), ("bicubic", 2)])
def test_grid_sample_as_in_pytorch(torch, rng, mode, count, padding_mode, aligns):
    def warp(lib, x, theta):
        grid = lib.nn.functional.affine_grid(theta, (2, 3, 4, 2, 3)[: count + 2], aligns)
        return lib.nn.functional.grid_sample(x, grid, mode, padding_mode, aligns)

    x, theta = rng.standard_normal((2, 3, 5, 4, 3)[: count + 2]), rng.standard_normal((2, count, count + 1))
    assert_agrees(torch, warp, x, theta)


@pytest.mark.parametrize("padding_mode", ["zeros", "border", "reflection"])
@pytest.mark.parametrize(("mode", "count"), [("bilinear", 2), ("bilinear", 3), ("nearest", 3), ("bicubic", 2)])
def test_grid_sample_against_its_composite(rng, mode, count, padding_mode):
    x = rng.standard_normal((2, 11, 5, 4, 1)[: count + 2])
    grid = 1.5 * rng.standard_normal((2, *(9, 17, 2)[:count], count))
    settings = (mode, padding_mode, padding_mode == "border")
    fused = with_gradients(lambda *xs: F.grid_sample(*xs, *settings), ct.tensor(x), ct.tensor(grid))
    composite = with_gradients(lambda *xs: _grids._reference(*xs, *settings)[0], ct.tensor(x), ct.tensor(grid))
    for actual, expected in zip(fused, composite, strict=True):
        assert_close(actual, expected.numpy(), 1e-12)
    x, grid = ct.tensor(x).float(), ct.tensor(grid).float()
    assert_same_bits_everywhere(lambda x: F.grid_sample(x, grid[-len(x) :], *settings), x.numpy())
    assert_same_bits_everywhere(lambda grid: F.grid_sample(x[-len(grid) :], grid, *settings), grid.numpy())


def test_grid_sample_under_transforms(rng):
    x, grid = ct.tensor(rng.standard_normal((3, 1, 2, 3, 4))), ct.tensor(rng.uniform(-1.2, 1.2, (1, 2, 2, 2)))
    assert_transforms(lambda x, grid: F.grid_sample(x, grid, "bicubic", align_corners=False), x, grid)


@pytest.mark.parametrize("mode", ["nearest", "bilinear", "bicubic"])
@pytest.mark.parametrize("padding_mode", ["zeros", "border", "reflection"])
def test_a_wild_place_in_a_grid_spoils_no_other(target, mode, padding_mode):
    grid = ct.tensor([[[[0, 0], [nan, 0], [inf, -inf], [3e38, -1e20]]]], requires_grad=True)
    x = ct.ones(1, 1, 5, 5, requires_grad=True)
    y = F.grid_sample(x, grid, mode, padding_mode, False)[0, 0, 0, 0]
    for_x, for_grid = ct.autograd.grad(y, (x, grid))
    assert (y.item(), for_x.sum().item(), for_grid.abs().sum().item()) == (1, 1, 0)


@pytest.mark.parametrize(
    ("x", "grid"), [((0, 2, 3, 3), (0, 4, 4, 2)), ((1, 0, 3, 3), (1, 4, 4, 2)), ((1, 2, 3, 3), (1, 0, 4, 2))]
)
def test_grid_sample_of_nothing(x, grid):
    y, *gradients = with_gradients(lambda *xs: F.grid_sample(*xs, align_corners=True), ct.ones(x), ct.ones(grid))
    assert y.shape == (*x[:2], *grid[1:3]) and not any(own.any() for own in gradients)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: F.interpolate(x, scale_factor=2, mode="bilinear"),
        lambda x: F.interpolate(x, (31, 90), mode="bicubic", antialias=True),
        lambda x: F.max_pool2d(x, 3, 2, 1, (2, 1)),
        lambda x: F.avg_pool3d(x.unflatten(3, (4, -1)), (2, 3, 2), (3, 1, 2), 1),
        lambda x: F.adaptive_avg_pool2d(x, 1),
    ],
)
def test_large_planes_have_the_same_bits_in_bands(rng, function):
    x = ct.tensor(rng.standard_normal((2, 24, 131, 68), "float32"))
    for actual, expected in zip(
        *(with_gradients(function, own) for own in (x.to(memory_format=ct.channels_last), x)), strict=True
    ):
        assert_same_bits(actual, expected)


def test_global_means_at_the_edges(target):
    assert_close(F.adaptive_avg_pool2d(ct.full((1, 2, 7, 7), 3e38), 1) / 3e38, np.ones((1, 2, 1, 1)), 3e-7)
    assert F.adaptive_avg_pool3d(ct.ones(0, 2, 3, 4, 5).half(), 1).shape == (0, 2, 1, 1, 1)


def test_an_element_outside_every_lp_window_has_no_gradient():
    assert with_gradients(lambda x: F.lp_pool1d(x, 1.5, 2), ct.tensor([[1.0, 2, -3]]))[1][0, 2] == 0


def test_grid_sample_far_outside():
    grid = ct.tensor([[[[3e38, 0], [-inf, 0], [0, 0]]]])
    assert F.grid_sample(ct.ones(1, 1, 4, 4), grid, align_corners=False).tolist() == [[[[0, 0, 1]]]]


def test_max_pooling_of_nan_and_infinity(target):
    values, indices = F.max_pool1d(ct.tensor([[1, nan, 2, -inf, -inf, -inf]]), 3, return_indices=True)
    assert_equal(values, np.float32([[nan, -inf]]))
    assert indices.tolist() == [[1, 3]]


def test_a_window_that_holds_only_padding(target):
    x = ct.ones(1, 2, 2, requires_grad=True)
    values, indices = F.max_pool2d(x, (1, 2), 1, (0, 1), (1, 3), return_indices=True)
    assert (values.tolist(), indices.tolist()) == ([[[-inf], [-inf]]], [[[-1], [-1]]])
    assert not ct.autograd.grad(values.sum(), x)[0].any()


def test_average_pooling_at_the_edges(target):
    assert F.avg_pool1d(ct.tensor([[2.0, 4, 6, 8, 10, 12]]), 2, 3, ceil_mode=True).tolist() == [[3, 9]]
    assert_close(F.avg_pool2d(ct.full((1, 3, 3), 3e38), 3) / 3e38, np.ones((1, 1, 1)), 3e-7)
    assert F.avg_pool2d(ct.ones(1, 2, 2), 2, divisor_override=8).item() == 0.5
    assert F.avg_pool1d(ct.tensor([[inf] + [1.0] * 30]), 31).item() == inf
    assert abs(F.adaptive_avg_pool1d(ct.full((1, 10**6), 0.1), 1).item() / 0.1 - 1) < 3 * 2**-23


def test_an_infinite_pixel_reaches_only_what_it_weighs_in(target):
    y = F.interpolate(ct.tensor([[[1, inf, 3]]]), 5, mode="linear", align_corners=True)
    assert y.tolist() == [[[1, inf, inf, inf, 3]]]


def test_bytes_are_rounded_and_clamped():
    x = ct.tensor([[[[0, 0, 255, 255]]]], dtype=ct.uint8)
    expected = windows.interpolate(x.numpy().astype(float), (1, 9), "bicubic").round().clip(0, 255)
    assert_same_bits(F.interpolate(x, (1, 9), mode="bicubic"), expected.astype("uint8"))


LAYERS = [nn.MaxPool2d(2), nn.AvgPool2d(3), nn.AdaptiveAvgPool2d((None, 1)), nn.Upsample(scale_factor=2)]


@pytest.mark.parametrize("layer", [*LAYERS, nn.PixelShuffle(2), nn.ChannelShuffle(2), nn.GroupNorm(2, 8)], ids=repr)
def test_channels_stay_last_and_a_batch_may_be_empty(layer):
    assert layer(ct.ones(2, 4, 6, 8).permute(0, 3, 1, 2)).permute(0, 2, 3, 1).is_contiguous()
    y, gradient = with_gradients(layer, ct.ones(0, 8, 4, 6))
    assert (len(y), gradient.shape) == (0, (0, 8, 4, 6))


@pytest.mark.parametrize(
    "call",
    [
        lambda x: F.max_pool2d(x, 2**40),
        lambda x: F.max_pool2d(x, 2, padding=2),
        lambda x: F.max_pool2d(x, 2, dilation=0),
        lambda x: F.avg_pool2d(x, (1, 2, 3)),
        lambda x: F.adaptive_avg_pool2d(x, 2**40),
        lambda x: F.interpolate(x, 2**40),
        lambda x: F.interpolate(x, scale_factor=nan),
        lambda x: F.interpolate(x, scale_factor=1e300),
        lambda x: F.max_unpool2d(x, ct.full(x.shape, 64), 2),
        lambda x: F.grid_sample(x, x, align_corners=True),
    ],
)
def test_bad_settings(call):
    with pytest.raises(RuntimeError):
        call(ct.ones(1, 2, 4, 4))


def test_the_older_names_of_interpolate(rng):
    x = ct.tensor(rng.standard_normal((1, 2, 3, 4)))
    assert_same_bits(F.upsample(x, 5, mode="bicubic"), F.interpolate(x, 5, mode="bicubic"))
    assert_same_bits(F.upsample_nearest(x, 5), nn.UpsamplingNearest2d(5)(x))
    assert_same_bits(F.upsample_bilinear(x, 5), nn.UpsamplingBilinear2d(5)(x))


@pytest.mark.parametrize(
    "layer",
    [
        "MaxPool2d(3,2,1)",
        "AvgPool2d(2)",
        "LPPool2d(2,2)",
        "AdaptiveMaxPool2d((2,None))",
        "ZeroPad2d(1)",
        "ConstantPad1d((1,2),3.5)",
        "ReflectionPad2d(2)",
        "ReplicationPad3d(1)",
        "CircularPad2d((1,0,2,1))",
        "Upsample(scale_factor=2)",
        "PixelUnshuffle(2)",
        "BatchNorm2d(4)",
        "GroupNorm(2,4)",
        "InstanceNorm2d(4,affine=True)",
        "LocalResponseNorm(3)",
    ],
)
def test_layers_as_in_pytorch(torch, rng, layer):
    made = {lib: eval(layer, {}, vars(lib.nn)).double() for lib in (ct, torch)}
    assert repr(made[ct]) == repr(made[torch])
    assert_agrees(torch, lambda lib, x: made[lib](x), rng.standard_normal((2, 4, 4, 6)))
