"""Convolutions against float64 on drawn geometries; their bits, edges, memory formats and layers."""

import numpy as np
import pytest
from helpers.compare import assert_close, assert_equal, assert_same_bits, assert_within
from helpers.convolution import convolve, convolve_transposed, weight_gradient
from helpers.layouts import LAYOUTS, contiguous
from helpers.running import TARGETS, peak_bytes, threads

import ctensor as ct
from ctensor import nn
from ctensor.nn import functional as F


def channels_last(array):
    return np.moveaxis(contiguous(np.moveaxis(array, 1, -1)), -1, 1) if array.ndim > 1 else array


class Case:
    """A convolution with seeded operands and a seeded gradient of its result."""

    def __init__(self, rng, x, weight, stride=1, padding=0, dilation=1, groups=1, dtype="float32"):
        self.dims, self.groups = len(x) - 2, groups
        self.settings = [np.broadcast_to(value, self.dims).tolist() for value in (stride, padding, dilation)]
        stride, padding, dilation = map(np.array, self.settings)
        sizes, self.spare = divmod(x[2:] + 2 * padding - (np.array(weight[2:]) - 1) * dilation - 1, stride)
        shapes = (x, weight, weight[:1], (x[0], weight[0], *(sizes + 1)))
        self.arrays = [rng.standard_normal(shape).astype(dtype) for shape in shapes]

    def __repr__(self):
        return f"{[array.shape for array in self.arrays[:2]]} {self.settings} {self.groups}"

    def run(self, layouts=(contiguous,) * 4, samples=slice(None)):
        """The result, and the gradients of the input, the weight and the bias."""
        x, weight, bias, g = (ct.from_numpy(lay(array)) for lay, array in zip(layouts, self.arrays, strict=True))
        leaves = [t.requires_grad_() for t in (x[samples], weight, bias)]
        y = getattr(F, f"conv{self.dims}d")(*leaves, *self.settings, self.groups)
        return y.detach(), *ct.autograd.grad(y, leaves, g[samples])

    def expected(self, prepare=lambda array: array):
        x, weight, bias, g = (prepare(array.astype(np.float64)) for array in self.arrays)
        stride, padding, dilation = self.settings
        return (
            convolve(x, weight, bias, *self.settings, self.groups),
            convolve_transposed(g, weight, None, stride, padding, self.spare, self.groups, dilation),
            weight_gradient(x, g, weight.shape[2:], *self.settings, self.groups),
            g.sum((0, *range(2, g.ndim))),
        )

    def check(self, results, is_winograd=False):
        """Within a few eps of the sum of the terms' magnitudes. Winograd's error follows the typical such sum."""
        eps = np.finfo(self.arrays[0].dtype).eps
        for ours, exact, size in zip(results, self.expected(), self.expected(np.abs), strict=True):
            assert_within(ours, exact, 6 * eps * (np.maximum(size, size.mean()) if is_winograd else size), self)


def drawn_case(rng):
    dims = rng.integers(1, 4)
    kernel, stride, dilation = (rng.choice(values, dims) for values in ([1, 2, 3, 4], [1, 1, 2, 3, 5], [1, 1, 2, 3, 6]))
    padding = rng.choice([0, 0, 1, 2, 5], dims)
    sizes = np.maximum((kernel - 1) * dilation + 1 - 2 * padding, 1) + rng.integers(0, [700, 24, 5][dims - 1], dims)
    groups, inputs, outputs = [(1, 3, 5), (3, 2, 4), (1, 35, 2), (1, 2, 67), (5, 1, 1), (70, 1, 1), (2, 1, 3)][
        rng.integers(7 if dims < 3 else 2)
    ]
    x, weight = (rng.integers(1, 4), groups * inputs, *sizes), (groups * outputs, inputs, *kernel)
    return Case(rng, x, weight, stride, padding, dilation, groups, rng.choice(["float32", "float64"]))


def drawn_layouts(rng):
    choices = (*LAYOUTS, channels_last, channels_last)
    return [choices[i] for i in rng.integers(len(choices), size=4)]


@pytest.mark.parametrize("seed", range(4))
def test_drawn_geometries_match_float64_with_the_same_bits_on_any_layout_and_target(seed):
    rng = np.random.default_rng(seed)
    for _ in range(20):
        case = drawn_case(rng)
        results = case.run()
        case.check(results)
        with ct.use_target(TARGETS[rng.integers(len(TARGETS))]):
            for ours, first in zip(case.run(drawn_layouts(rng)), results, strict=True):
                assert_same_bits(ours, first, case)


@pytest.mark.parametrize("seed", range(2))
def test_drawn_wide_3x3_layers_match_float64(seed):
    rng = np.random.default_rng(seed)
    for _ in range(8):
        groups, (inputs, outputs) = rng.integers(1, 3), rng.choice([16, 17, 40, 70], 2)
        x, dtype = (rng.integers(1, 4), groups * inputs, *rng.integers(3, 20, 2)), rng.choice(["float32", "float64"])
        case = Case(rng, x, (groups * outputs, inputs, 3, 3), 1, rng.integers(0, 4, 2), 1, groups, dtype)
        case.check(case.run(drawn_layouts(rng)), is_winograd=True)


LARGE = {
    "direct": ((3, 20, 41, 37), (70, 20, 3, 2), (1, 2), 1),
    "winograd": ((3, 18, 27, 29), (67, 18, 3, 3), 1, 1),
    "winograd, wide": ((2, 16, 5, 141), (16, 16, 3, 3), 1, 1),
    "depthwise": ((3, 70, 30, 33), (70, 1, 3, 3), 1, 1, 1, 70),
    "few channels": ((2, 21, 30, 37), (14, 3, 3, 3), 1, 1, 1, 7),
    "few outputs": ((2, 20, 19, 40), (7, 20, 3, 4), 1, 1, (2, 1)),
    "long kernel": ((2, 2, 1500), (3, 2, 300)),
    "small images": ((40, 70, 2, 3), (33, 70, 3, 3), 1, 1),
}


@pytest.mark.parametrize("name", LARGE)
def test_the_bits_follow_neither_target_threads_format_nor_batch(name, rng):
    case = Case(rng, *LARGE[name])
    with threads(1):
        results = case.run()
    case.check(results, is_winograd=case.arrays[1].shape[2:] == (3, 3))
    for target, count in zip(TARGETS, (2, 3, 5, 2), strict=False):
        with ct.use_target(target), threads(count):
            for ours, first in zip(case.run([channels_last] * 4), results, strict=True):
                assert_same_bits(ours, first, (target, count))
    for alone, together in zip(case.run(samples=slice(1, 2))[:2], results, strict=False):
        assert_same_bits(alone, together[1:2])


def test_no_temporary_is_near_the_size_of_the_unfolded_input():
    x, weight = ct.ones(1, 8, 300, 300, requires_grad=True), ct.ones(8, 8, 3, 3, requires_grad=True)
    with threads(2):
        peak = peak_bytes(lambda: ct.autograd.grad(F.conv2d(x, weight, padding=1), (x, weight), x.detach()))
    assert peak < 2.5 * x.numel() * x.itemsize  # the output and the input's gradient


@pytest.mark.parametrize(
    ("x", "kernel", "stride", "padding"), [((1, 1), (4, 4), 1, 0), ((1, 5), (3, 3), 2, 1), ((2, 1), (2, 5), 7, 0)]
)
def test_a_transposed_convolution_of_one_pixel(rng, x, kernel, stride, padding):
    x, weight, bias = (rng.standard_normal(shape) for shape in ((3, 17, *x), (17, 18, *kernel), 18))
    y = F.conv_transpose2d(*map(ct.tensor, (x, weight, bias)), stride, padding, stride - 1)
    assert_close(
        y, convolve_transposed(x, weight, bias, [stride] * 2, [padding] * 2, [stride - 1] * 2, 1, [1, 1]), 1e-13
    )


def test_winograd_is_exact_on_small_integers(rng):
    case = Case(rng, (2, 32, 7, 9), (16, 32, 3, 3), 1, 1)
    case.arrays = [(4 * array).round() for array in case.arrays]
    for ours, exact in zip(case.run(), case.expected(), strict=True):
        assert_equal(ours, exact)


@pytest.mark.parametrize(("channels", "groups"), [(1, 1), (2, 1), (16, 1), (16, 16)])
def test_one_infinite_pixel_gives_nine_and_no_nan(channels, groups, target):
    x, weight = ct.ones(1, channels, 8, 9), ct.ones(channels, channels // groups, 3, 3, requires_grad=True)
    clean = F.conv2d(x, weight, padding=1, groups=groups)
    x[0, 0, 3, 4] = clean.detach()[0, : channels // groups, 2:5, 3:6] = ct.inf
    y = F.conv2d(x, weight, padding=1, groups=groups)
    assert_equal(y, clean)
    y.sum().backward()
    assert weight.grad[0, 0].isinf().all()
    assert not weight.grad.isnan().any()


def test_a_result_that_fits_survives_winograds_differences():
    x, weight = ct.zeros(1, 16, 4, 4), ct.zeros(16, 16, 3, 3)
    x[0, 0], weight[:, 0, 1, 1] = 3e38, 1
    assert_equal(F.conv2d(x, weight), np.full((1, 16, 2, 2), 3e38))


def test_same_padding_puts_the_odd_element_last():
    y = F.conv1d(ct.arange(1.0, 6)[None], ct.tensor([[[1.0, 10]]]), dilation=3, padding="same")
    assert y.tolist() == [[30, 41, 52, 3, 4]]


def test_an_empty_batch_has_zero_gradients():
    x, layer = ct.empty(0, 3, 6, 5, memory_format=ct.channels_last, requires_grad=True), nn.Conv2d(3, 4, 3)
    y = layer(x)
    assert y.shape == (0, 4, 4, 3)
    y.sum().backward()
    assert x.grad.shape == x.shape
    assert_equal(layer.weight.grad, np.zeros((4, 3, 3, 3)))
    assert_equal(layer.bias.grad, np.zeros(4))


def test_no_input_channels_leave_the_bias():
    assert F.conv1d(ct.ones(1, 0, 3), ct.ones(2, 0, 2), ct.tensor([1.0, 2])).tolist() == [[[1, 1], [2, 2]]]


def test_far_taps_and_strides_need_no_memory():
    x, weight, far = ct.tensor([[[1.0, 2, 3]]], requires_grad=True), ct.tensor([[[5.0, 10, 7]]]), 2**45
    y = F.conv1d(x, weight, padding=far, dilation=far)
    assert y.tolist() == [[[10, 20, 30]]]
    assert ct.autograd.grad(y.sum(), x)[0].tolist() == [[[10, 10, 10]]]
    y = F.conv1d(x, weight, stride=far, padding=far)
    assert y.tolist() == [[[0, 46, 0]]]
    assert ct.autograd.grad(y.sum(), x)[0].tolist() == [[[5, 10, 7]]]


@pytest.mark.parametrize(
    ("function", "x", "weight", "options", "message"),
    [
        (F.conv2d, (1, 3, 5, 5), (2, 2, 3, 3), {}, r"\(1, 3, 5, 5\).*\(2, 2, 3, 3\).*needs 2 input channels, not 3"),
        (F.conv2d, (1, 4, 5, 5), (3, 2, 3, 3), {"groups": 2}, "multiple of the 2 groups"),
        (F.conv2d, (1, 1, 5, 2), (1, 1, 3, 3), {}, r"spans \(3, 3\), which is larger than .*\(5, 2\)"),
        (F.conv2d, (1, 1, 5, 5), (1, 1, 0, 3), {}, "kernel is empty"),
        (F.conv2d, (1, 1, 5, 5), (1, 1, 3, 3), {"padding": "full"}, "'same' or 'valid'"),
        (F.conv2d, (1, 1, 5, 5), (1, 1, 3, 3), {"padding": 2**62}, "overflows"),
        (F.conv2d, (1, 1, 5, 5), (1, 1, 3, 3), {"padding": 2**40}, "overflows"),
        (F.conv_transpose1d, (1, 1, 9), (1, 1, 3), {"stride": 2**60}, "overflows"),
    ],
)
def test_an_error_names_the_op_and_the_cause(function, x, weight, options, message):
    with pytest.raises(RuntimeError, match=f"^{function.__name__}: .*{message}"):
        function(ct.ones(x), ct.ones(weight), **options)


def test_patches_refuse_a_size_that_overflows():
    with pytest.raises(RuntimeError, match=r"^fold: .*overflows"):
        F.fold(ct.ones(1, 1, 1), 2**40, 1, stride=2**50)


def test_vmap_gives_each_sample_the_bits_that_it_has_alone(rng):
    x, weights = (ct.from_numpy(rng.standard_normal(shape)) for shape in ((3, 2, 16, 24, 48), (3, 16, 16, 3, 3)))
    gradients = ct.func.grad(lambda x, weight: F.conv2d(x, weight, padding=1).sin().sum(), (0, 1))
    for together, alone in zip(ct.func.vmap(gradients)(x, weights), gradients(x[1], weights[1]), strict=True):
        assert_same_bits(together[1], alone)


def test_third_derivatives(rng):
    x, weight = (ct.from_numpy(rng.standard_normal(shape)) for shape in ((1, 2, 5), (2, 2, 2)))
    scale = ct.tensor(1.5, dtype=ct.float64, requires_grad=True)
    value = F.conv_transpose1d(F.conv1d(x * scale, weight * scale, stride=2), weight * scale, stride=2).sum()
    for _ in range(3):
        (value,) = ct.autograd.grad(value, scale, create_graph=True)
    assert_close(value, 6 * F.conv_transpose1d(F.conv1d(x, weight, stride=2), weight, stride=2).sum(), 1e-13)


FORMATS = [((2, 3, 4, 5), "channels_last"), ((2, 3, 4, 5, 2), "channels_last_3d")]


@pytest.mark.parametrize(("shape", "name"), FORMATS)
def test_memory_formats_match_pytorch(shape, name, torch):
    def strides(library):
        form, x = getattr(library, name), library.ones(shape)
        last, layer = x.contiguous(memory_format=form), getattr(library.nn, f"Conv{len(shape) - 2}d")(3, 4, 1)
        assert last.contiguous(memory_format=form) is last
        assert last.to(memory_format=form) is last
        assert (x.is_contiguous(memory_format=form), last.is_contiguous(memory_format=form)) == (False, True)
        assert not x[0].is_contiguous(memory_format=form)
        made = [last, x.clone(memory_format=form), x.to(library.float64, memory_format=form), last.contiguous()]
        made += [library.empty(shape, memory_format=form), library.zeros_like(x, memory_format=form)]
        made += [library.rand_like(x, memory_format=form), library.rand_like(last), last.relu() + 1, last.half()]
        made += [layer(x), layer(last), layer.to(memory_format=form)(x)]
        if len(shape) == 5:  # there PyTorch keeps the format on only some of its paths
            assert library is torch or all(y.is_contiguous(memory_format=form) for y in made[-2:])
            del made[-2:]
        return [t.stride() for t in made]

    assert strides(ct) == strides(torch)


def test_a_format_of_another_rank_changes_nothing():
    model = nn.Sequential(nn.Conv2d(2, 2, 2), nn.Conv3d(2, 2, 2))
    with pytest.raises(RuntimeError, match="for tensors of 4 dims, not 5"):
        model.to(memory_format=ct.channels_last)
    assert model[0].weight.is_contiguous()


@pytest.mark.parametrize(
    ("name", "options", "call"),
    [
        ("Conv1d", {"padding": "same", "padding_mode": "reflect", "bias": False}, {}),
        ("Conv2d", {"padding": (1, 2), "padding_mode": "circular", "groups": 2, "stride": 2}, {}),
        ("Conv3d", {"padding": 1, "padding_mode": "replicate", "dilation": 2}, {}),
        ("ConvTranspose1d", {"stride": 3, "output_padding": 1, "groups": 2}, {}),
        ("ConvTranspose2d", {"stride": 2, "padding": 1}, {"output_size": (9, 8)}),
    ],
)
def test_layers_match_pytorch(name, options, call, torch, rng):
    ours, theirs = (getattr(library.nn, name)(4, 6, 2, **options) for library in (ct, torch))
    assert repr(ours) == repr(theirs)
    assert 0.5 < ours.weight.abs().max() * ours.weight[0].numel() ** 0.5 <= 1
    ours.load_state_dict({key: ct.tensor(value.numpy()) for key, value in theirs.state_dict().items()})
    x = rng.standard_normal((2, 4, *[5] * int(name[-2])), np.float32)
    assert_close(ours(ct.from_numpy(x), **call), theirs(torch.from_numpy(x), **call).detach().numpy(), 1e-5)


@pytest.mark.parametrize(
    "options",
    [{"groups": 3}, {"groups": 0}, {"padding": "full"}, {"padding": "same", "stride": 2}, {"padding_mode": ""}],
)
def test_bad_layers_are_refused(options):
    with pytest.raises(ValueError, match=r"^Conv2d: "):
        nn.Conv2d(4, 6, 3, **options)


def test_the_patch_layers_are_transposes(rng):
    x, columns = (ct.from_numpy(rng.standard_normal(shape)) for shape in ((2, 3, 5, 6), (2, 12, 12)))
    unfold, fold = nn.Unfold(2, 1, 1, 2), nn.Fold((5, 6), 2, 1, 1, 2)
    assert_close((unfold(x) * columns).sum(), (x * fold(columns)).sum(), 1e-13)
