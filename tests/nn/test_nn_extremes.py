"""Losses, layers and clipping where a step on the way could overflow, underflow, or round to 16 bits."""

import copy
from math import inf, nan

import numpy as np
import pytest
from helpers.compare import assert_close, assert_same_bits

import ctensor as ct
import ctensor.nn.functional as F
from ctensor import nn, tensor as t

pytestmark = pytest.mark.usefixtures("target")

HALVES = [ct.float16, ct.bfloat16]


def noise(*shape, dtype=ct.float32, seed=0):
    return ct.randn(shape, generator=ct.Generator().manual_seed(seed)).to(dtype)


def gradient(function, values):
    x = t(values, requires_grad=True)
    return ct.autograd.grad(function(x).sum(), x)[0]


VALUES = [
    ("cross_entropy(t([[0., 0], [1, 2]]), t([-100, 1]), t([inf, 1]))", 0.3132617),
    ("cross_entropy(t([[1., 2]]), t([[0., 1]]), t([inf, 1]))", 0.3132617),
    ("cross_entropy(t([[1., 2]]), t([0]), t([inf, 1]), label_smoothing=1, reduction='sum')", inf),
    ("cross_entropy(t([[0, 3e38]] * 2), t([0, 0]))", 3e38),
    ("cross_entropy(t([[0, 3e38]] * 2), t([[1., 0]] * 2))", 3e38),
    ("cross_entropy(t([[0., 0]] * 4), t([0] * 4), t([1e38, 1]))", 0.6931472),
    ("nll_loss(t([[-1., -2]] * 2), t([-100, 1]), t([inf, 1]))", 2),
    ("nll_loss(t([[-3e38]] * 2), t([0, 0]))", 3e38),
    ("kl_div(t([-3e38] * 2), t([1., 1]), reduction='batchmean')", 3e38),
    ("kl_div(t([-3e38] * 2), t([1., 1]))", 3e38),
    ("smooth_l1_loss(t([1e38]), t([0.]), beta=10)", 1e38),
    ("smooth_l1_loss(t([1e25]), t([0.]), beta=1e30)", 5e19),
    ("smooth_l1_loss(t([1e-20]), t([0.]), beta=1e-30)", 1e-20),
    ("smooth_l1_loss(t([3e38] * 2), t([0., 0]))", 3e38),
    ("huber_loss(t([3e38] * 2), t([0., 0]))", 3e38),
    ("l1_loss(t([3e38] * 2), t([0., 0]))", 3e38),
    ("l1_loss(t([3e38] * 2), t([0., 0]), weight=t([1., 1]))", 3e38),
    ("mse_loss(t([1.8e19] * 2), t([0., 0]))", 3.24e38),
    ("mse_loss(ones(70_000).half(), zeros(70_000).half(), weight=ones(70_000).half())", 1),
    ("binary_cross_entropy_with_logits(t([3e38] * 2), t([0., 0]))", 3e38),
    ("binary_cross_entropy_with_logits(t([0.]), t([0.]), pos_weight=t([inf]))", 0.6931472),
    ("normalize(t([[2.4e38, 3.2e38], [3, 4]]))", [[0.6, 0.8]] * 2),
    ("embedding(t([0]), t([[2.4e38, 3.2e38]]), max_norm=5)", [[3, 4]]),
    ("embedding(t([0]), t([[45e3, 6e4]]).half(), max_norm=5)", [[3, 4]]),
    ("softmin(t([0, 1]).byte(), 0, dtype=ones(1).dtype)", [0.7310586, 0.2689414]),
]


@pytest.mark.parametrize(("call", "expected"), VALUES)
def test_a_result_that_fits_is_right(call, expected):
    actual = eval(call, {**vars(F), "t": t, "inf": inf, "ones": ct.ones, "zeros": ct.zeros})
    np.testing.assert_allclose(actual.numpy(), expected, rtol=1e-6)


def test_the_gradient_of_a_mean_that_needed_room():
    assert gradient(lambda x: F.nll_loss(x, t([0, 0])), [[-3e38]] * 2).tolist() == [[-0.5]] * 2
    assert gradient(lambda x: F.smooth_l1_loss(x, t([0.0, 0]), beta=0.25), [3e38, -inf]).tolist() == [0.5, -0.5]


@pytest.mark.parametrize("function", [lambda x: F.cross_entropy(x, t([0, 0])), F.normalize])
def test_compiled_code_makes_room_too(function):
    compiled = ct.compile(function, fullgraph=True)
    for x in (noise(2, 3), t([[0, 3e38, 3e38]] * 2)):
        assert_same_bits(compiled(x), function(x))


@pytest.mark.parametrize("low", [-100, -120, -inf])
@pytest.mark.parametrize("log_target", [False, True])
def test_the_gradient_through_a_target_probability_of_zero(low, log_target):
    def loss(logits):
        wanted = logits.log_softmax(0) if log_target else logits.softmax(0)
        return F.kl_div(t([0.0, 1, 2]).log_softmax(0), wanted, reduction="sum", log_target=log_target)

    assert_close(gradient(loss, [0.0, low, 1]), [0.196612, 0, -0.196612], 1e-6)


def test_the_gradient_through_a_class_that_both_sides_mask():
    found = gradient(lambda logits: F.cross_entropy(t([0, -inf, 2]), logits.softmax(0)), [0, -inf, 1])
    assert_close(found, [0.393224, 0, -0.393224], 1e-6)
    assert gradient(lambda z: F.binary_cross_entropy_with_logits(t([-inf]), z.sigmoid()), [-inf]) == 0


@pytest.mark.filterwarnings("ignore:.*broadcasts them")
@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize(
    "function",
    [
        lambda x, p: F.mse_loss(x, p, reduction="none", weight=p),
        lambda x, p: F.mse_loss(x, p[0, 0], reduction="none"),
        lambda x, p: F.l1_loss(x, p, weight=p),
        lambda x, p: F.huber_loss(x, p[0, 0], "none", 0.7),
        lambda x, p: F.smooth_l1_loss(x, p, reduction="none", beta=0.7),
        lambda x, p: F.kl_div(x, p, reduction="none"),
        lambda x, p: F.kl_div(x, -p, reduction="batchmean", log_target=True),
        lambda x, p: F.binary_cross_entropy(x.abs().clamp_max(0.875), p, p, reduction="none"),
        lambda x, p: F.binary_cross_entropy_with_logits(x, p, p, reduction="none", pos_weight=p[0]),
        lambda x, p: F.cross_entropy(x, p, p[0], reduction="none", label_smoothing=0.1),
        lambda x, p: F.cross_entropy(x, p.argmax(1), p[0], label_smoothing=0.1),
        lambda x, p: F.nll_loss(x, p.argmax(1), p[0]),
        lambda x, p: F.normalize(x, 3),
        lambda x, p: F.layer_norm(x, (8,), p[0], p[1]),
        lambda x, p: F.rms_norm(x, (8,), p[0]),
        lambda x, p: F.batch_norm(x, None, None, p[0], p[1], True),
        lambda x, p: F.batch_norm(x, p[0], p[1], p[2], p[3]),
        lambda x, p: F.linear(x, p[:8], p[0]),
        lambda x, p: F.scaled_dot_product_attention(x, p, p),
        lambda x, p: F.softmin(x, 1),
        lambda x, p: F.softplus(x, 0.7),
        lambda x, p: F.elu(x, 0.7),
        lambda x, p: F.leaky_relu(x, 0.7),
        lambda x, p: F.gelu(x, "tanh"),
    ],
)
def test_16_bits_are_rounded_once(function, dtype):
    x, p = noise(20, 8, dtype=dtype), noise(20, 8, seed=1).sigmoid().to(dtype)
    actual = function(x, p)
    assert actual.dtype == dtype and actual.equal(function(x.float(), p.float()).to(dtype))


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize("need_weights", [False, True])
@pytest.mark.parametrize("kdim", [8, 4])
def test_16_bit_multi_head_attention_is_rounded_once(dtype, need_weights, kdim):
    ct.manual_seed(0)
    layer = nn.MultiheadAttention(8, 2, kdim=kdim, vdim=kdim, add_bias_kv=True).to(dtype)
    x = noise(5, 3, 8, dtype=dtype) * 600  # the scores are beyond float16
    inputs = x, *[x if kdim == 8 else x[..., :kdim]] * 2
    expected = copy.deepcopy(layer).float()(*(x.float() for x in inputs), need_weights=need_weights)
    for ours, wide in zip(layer(*inputs, need_weights=need_weights), expected, strict=True):
        assert ours is wide is None or (ours.dtype == dtype and ours.equal(wide.to(dtype)))
    with pytest.raises(RuntimeError, match="float32"):
        layer(*(x.float() for x in inputs))


@pytest.mark.parametrize(("dtype", "size", "expected"), [(ct.float16, 200, 8000), (ct.float32, 2e19, 8e37)])
def test_a_running_variance_that_fits(dtype, size, expected):
    layer = nn.BatchNorm1d(1, dtype=dtype)
    assert_close(layer(t([[-size], [size]], dtype=dtype)), [[-1], [1]], 1e-6)
    assert layer.running_var.item() == pytest.approx(expected)


def test_a_running_variance_that_does_not_fit_never_becomes_nan():
    layer = nn.BatchNorm1d(1).half()
    for size in (6e4, 1):
        layer(t([[-size], [size]]).half())
        assert layer.running_var == inf
    layer.momentum = 1
    layer(t([[-1], [1]]).half())
    assert layer.running_var == 2


def with_gradient(values):
    parameter = nn.Parameter(ct.zeros_like(values))
    parameter.grad = values
    return parameter


@pytest.mark.parametrize(
    ("dtype", "size"), [(ct.float16, 700), (ct.bfloat16, 2.0**127), (ct.float32, 3e38), (ct.float64, 1e308)]
)
def test_clipping_gradients_whose_norm_overflows(dtype, size):
    parameter = with_gradient(ct.full((10_000,), size, dtype=dtype))
    total = nn.utils.clip_grad_norm_(parameter, inf, error_if_nonfinite=True)
    assert total.dtype == dtype and (parameter.grad == size).all()
    nn.utils.clip_grad_norm_(parameter, 1)
    np.testing.assert_allclose(parameter.grad.double().numpy(), 0.01, 4 * ct.finfo(dtype).eps)


@pytest.mark.parametrize("clip", [nn.utils.clip_grad_norm_, nn.utils.clip_grad_value_])
def test_clipping_a_used_up_generator_warns(clip):
    parameters = nn.Linear(1, 1).parameters()
    ct.optim.SGD(parameters)
    with pytest.warns(UserWarning, match="empty generator") as caught:
        clip(parameters, 1)
    assert caught[0].filename == __file__


@pytest.mark.parametrize("inplace", [False, True])
def test_dropout_zeroes_whatever_it_drops(inplace):
    assert F.dropout(t([inf, -inf, nan]), 1, inplace=inplace).tolist() == [0, 0, 0]
    assert F.dropout(ct.ones(5, 8).T, inplace=inplace).stride() == (1, 8)
