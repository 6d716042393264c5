"""The losses and the other composite functions of `nn.functional`: against PyTorch, and at the edges."""

from itertools import product
from math import inf, log, nan

import numpy as np
import pytest
from helpers.compare import assert_close, assert_equal, assert_same_bits, outcome

import ctensor as ct
import ctensor.nn.functional as F

REDUCTIONS = ("mean", "sum", "none")


def run(lib, name, args, kwargs, order=1):
    """The result, gradients for the positional float arrays, and the arguments afterwards."""

    def convert(value, learnt):
        if not isinstance(value, np.ndarray):
            return value
        return lib.tensor(value, requires_grad=learnt and value.dtype.kind == "f")

    args, kwargs = [convert(a, True) for a in args], {key: convert(a, False) for key, a in kwargs.items()}
    leaves = [a for a in args if getattr(a, "requires_grad", False)]
    results = [getattr(lib.nn.functional, name)(*args, **kwargs)]
    for _ in range(order):
        last = results[-len(leaves) :][0]
        upstream = lib.tensor(np.cos(np.arange(last.numel())).reshape(last.shape), dtype=last.dtype)
        results += lib.autograd.grad(last, leaves, upstream, create_graph=True, materialize_grads=True)
    return results + [a for a in (*args, *kwargs.values()) if isinstance(a, lib.Tensor)]


@pytest.fixture
def agree(torch):
    def check(name, *args, order=1, **kwargs):
        case = name, [getattr(a, "shape", a) for a in args], {k: getattr(a, "shape", a) for k, a in kwargs.items()}
        for ours, theirs in zip(*(run(lib, name, args, kwargs, order) for lib in (ct, torch)), strict=True):
            assert str(ours.dtype).split(".")[1] == str(theirs.dtype).split(".")[1], case
            assert_close(ours, theirs, 1e-10, case)

    return check


def with_gradient(function, values, *args, **kwargs):
    x = ct.tensor(values, requires_grad=True)
    y = function(x, *args, **kwargs)
    return y, ct.autograd.grad(y.sum(), x)[0]


@pytest.mark.parametrize("shape", [(5,), (7, 5), (3, 5, 4), (2, 5, 3, 2), (0, 5)])
def test_class_losses(agree, rng, shape):
    x, dim = rng.normal(size=shape), min(len(shape) - 1, 1)
    classes = np.asarray(rng.integers(5, size=np.delete(shape, dim)))
    for reduction, weight, ignored in product(REDUCTIONS, (None, rng.random(5)), (-100, 1)):
        options = {"reduction": reduction, "weight": weight}
        target = np.where(classes == 1, ignored, classes) if dim else np.array(2)
        agree("nll_loss", x, target, ignore_index=ignored, **options)
        for smoothing in (0, 0.2):
            agree("cross_entropy", x, target, ignore_index=ignored, label_smoothing=smoothing, order=2, **options)
            agree("cross_entropy", x, rng.random(shape).round(1), label_smoothing=smoothing, **options)


@pytest.mark.filterwarnings("ignore:reduction")
@pytest.mark.parametrize(("shape", "reduction"), list(product([(), (6,), (3, 4), (0, 2)], REDUCTIONS)))
def test_pointwise_losses(agree, rng, shape, reduction):
    x, y = (np.asarray(rng.normal(size=shape)) for _ in range(2))
    x.flat[:1] = 0
    p, q, w = (np.asarray(rng.random(shape)) for _ in range(3))
    for weight in (None, w):
        options = {"reduction": reduction, "weight": weight}
        agree("mse_loss", x, y, order=2, **options)
        agree("l1_loss", x, y, **options)
        agree("huber_loss", x, y, delta=0.7, order=2, **options)
        agree("binary_cross_entropy", p, q, **options)
        agree("binary_cross_entropy_with_logits", x, q, order=2, **options)
        agree("binary_cross_entropy_with_logits", x, q, pos_weight=np.asarray(3 * p), **options)
    for beta in (0, 0.7):
        agree("smooth_l1_loss", x, y, reduction=reduction, beta=beta)
    for log_target, how in product((False, True), (reduction, "batchmean")):
        agree("kl_div", x, p, reduction=how, log_target=log_target)


def test_binary_cross_entropy_at_0_and_1(torch):
    arrays = np.array([[0, 0, 1, 1, 0], [0, 1, 0, 1, 0.5]], np.float32)
    results = (run(lib, "binary_cross_entropy", arrays, {"reduction": "none"})[:2] for lib in (ct, torch))
    for ours, theirs in zip(*results, strict=True):
        assert_close(ours, theirs, 1e-6)


def test_binary_cross_entropy_has_second_derivatives():
    p, target = (ct.tensor(v, dtype=ct.float64, requires_grad=True) for v in ([0.2, 0.7], [0.9, 0.4]))
    assert ct.autograd.gradgradcheck(F.binary_cross_entropy, (p, target))


def test_a_class_of_probability_zero_costs_nothing(target):
    for wanted in (ct.tensor([0]), ct.tensor([[1.0, 0, 0]])):
        loss, gradient = with_gradient(F.cross_entropy, [[0, -inf, 0]], wanted)
        assert_close(loss, log(2), 1e-7)
        assert_close(gradient, [[-0.5, 0, 0.5]], 1e-7)
    assert F.cross_entropy(ct.tensor([[0, -inf]]), ct.tensor([1])) == inf
    for wanted, log_target in (([1.0, 0], False), ([0, -inf], True)):
        loss, gradient = with_gradient(F.kl_div, [-1, -inf], ct.tensor(wanted), reduction="sum", log_target=log_target)
        assert (loss.item(), gradient.tolist()) == (1, [-1, 0])


@pytest.mark.parametrize("smoothing", [0, 0.1])
def test_ignored_rows_may_hold_anything(target, smoothing):
    rows = [[nan, 1], [-inf, -inf], [inf, 0], [0, 0]]
    loss, gradient = with_gradient(F.cross_entropy, rows, ct.tensor([-100] * 3 + [1]), label_smoothing=smoothing)
    assert_close(loss, log(2), 1e-7)
    assert_equal(gradient[:3], np.zeros((3, 2)))
    loss, gradient = with_gradient(F.cross_entropy, rows, ct.tensor([-100] * 4), label_smoothing=smoothing)
    assert loss.isnan()
    assert_equal(gradient, np.zeros((4, 2)))


def test_logits_in_the_tails(target):
    logits, wanted = [inf, -inf, inf, -inf, -50], ct.tensor([1.0, 0, 0, 1, 0])
    loss, gradient = with_gradient(F.binary_cross_entropy_with_logits, logits, wanted, reduction="none")
    assert_equal(loss[:4], [0, 0, inf, inf])
    assert_equal(gradient[:4], [0, 0, 1, -1])
    assert_close(ct.stack([loss[4], gradient[4]]) / np.exp(-50), [1, 1], 1e-6)


def test_a_storage_dtype_is_rounded_once():
    x, classes = ct.randn(70_000, 3).half(), ct.randint(3, (70_000,))  # their count is beyond float16
    assert_same_bits(F.cross_entropy(x, classes), F.cross_entropy(x.float(), classes).half())
    assert_same_bits(F.mse_loss(x * 99, x), F.mse_loss((x * 99).float(), x.float()).half())


@pytest.mark.parametrize(("queries", "keys"), [(5, 5), (3, 7), (7, 3), (150, 140), (70, 200)])
def test_attention(agree, rng, queries, keys):
    q, k, v = (rng.normal(size=(2, 4, n, width)) for n, width in ((queries, 8), (keys, 8), (keys, 3)))
    allowed = rng.random((2, 1, queries, keys)) < 0.7
    allowed[0, 0, 1] = False
    bias = np.where(allowed, rng.normal(size=allowed.shape), -inf)
    name = "scaled_dot_product_attention"
    for options in ({}, {"is_causal": True}, {"attn_mask": allowed}, {"attn_mask": bias}, {"scale": 0.3}):
        agree(name, q, k, v, **options)
        agree(name, q, k[:, :2], v[:, :2], enable_gqa=True, **options)
    agree(name, q, k, v, bias[1, 0])
    agree(name, q[0, 0], k[0, 0], v[0, 0], is_causal=True)
    agree(name, q, k[:1, :1], v[:1, :1])


def test_a_query_without_keys_gives_zeros(target):
    k, allowed = ct.ones(3, 2), ct.tensor([[False] * 3, [True] * 3])
    out, gradient = with_gradient(F.scaled_dot_product_attention, [[1.0, 2], [3, 4]], k, k, allowed)
    assert_close(out, [[0, 0], [1, 1]], 1e-6)
    assert_close(gradient, np.zeros((2, 2)), 1e-6)


@pytest.mark.parametrize("is_causal", [False, True])
def test_attention_drops_weights(is_causal):
    ct.manual_seed(0)
    arguments = ct.randn(100, 4), ct.randn(100, 4), ct.eye(100)
    whole, thinned = (F.scaled_dot_product_attention(*arguments, None, p, is_causal) for p in (0, 0.25))
    assert_close(thinned, ct.where(thinned == 0, 0, whole / 0.75), 1e-6)
    assert abs(thinned.count_nonzero() / whole.count_nonzero() - 0.75) < 0.03


@pytest.mark.parametrize("shape", [(6, 3), (4, 3, 5), (2, 3, 2, 4), (1, 3, 2), (300, 3)])
def test_batch_norm(agree, torch, rng, shape):
    x, weight, bias, mean, var = rng.normal(2, 3, shape), *rng.random((4, 3))

    def with_parameters_first(lib):
        return lambda x, w, b, mean, var, training: lib.nn.functional.batch_norm(x, mean, var, w, b, training, 0.3)

    with pytest.MonkeyPatch.context() as patch:
        for lib in (ct, torch):
            patch.setattr(lib.nn.functional, "reordered", with_parameters_first(lib), raising=False)
        for w, b, training in product((None, weight), (None, bias), (True, False)):
            agree("reordered", x, w, b, mean=mean, var=var, training=training, order=1 + training)
    agree("batch_norm", x, None, None, training=True)


def test_batch_norm_of_nothing(target):
    assert F.batch_norm(*ct.ones(3, 0), training=True).shape == (0,)


def test_the_result_of_batch_norm_may_be_written_to():
    _, gradient = with_gradient(lambda x: F.batch_norm(x, None, None, training=True).relu_(), [[0.0], [1], [3]])
    assert_close(gradient, [[0.114538], [-0.171812], [0.057274]], 1e-5)


def test_batch_norm_at_a_large_offset(target):
    y = F.batch_norm(ct.tensor([[0.0], [1], [3]]) + 1e6, None, None, training=True)
    assert_close(y, [[-1.069042], [-0.267260], [1.336302]], 1e-6)


def test_embedding_and_normalize(agree, rng):
    table = rng.normal(size=(6, 4))
    for shape, padding in product([(), (9,), (3, 5), (0, 2)], (None, 2, -1)):
        agree("embedding", np.asarray(rng.integers(6, size=shape)), table, padding)
    agree("embedding", np.array([1, 1, 4], np.int32), table, max_norm=1.2, norm_type=1)
    for p, dim in product((1, 2, 3, inf), (0, 1)):
        agree("normalize", table, p, dim)
    agree("normalize", np.zeros((2, 3)))


def test_one_hot():
    assert F.one_hot(ct.tensor([[2, 0]])).tolist() == [[[0, 0, 1], [1, 0, 0]]]
    assert F.one_hot(ct.tensor(1), 3).tolist() == [0, 1, 0]
    assert F.one_hot(ct.zeros(0, dtype=ct.int64), 3).shape == (0, 3)


@pytest.mark.parametrize("dtype", [ct.float16, ct.float32, ct.float64])
def test_dropout(dtype):
    ct.manual_seed(0)
    x = ct.ones(20_000, dtype=dtype, requires_grad=True)
    y = F.dropout(x, 0.3)
    assert_same_bits(y.unique(), ct.tensor([0, 1 / 0.7], dtype=dtype))
    assert abs((y == 0).float().mean() - 0.3) < 0.015
    assert_same_bits(ct.autograd.grad(y.sum(), x)[0], y)
    assert F.dropout(x, 0.3, training=False) is x and not F.dropout(x, 1).any()
    ct.manual_seed(0)
    copy = x.detach().clone()
    assert F.dropout(copy, 0.3, inplace=True) is copy
    assert_same_bits(copy, y)


BAD_CALLS = """
    cross_entropy(x, tensor([0, 3]))
    cross_entropy(x, tensor([0, -1]))
    cross_entropy(x, tensor([0, 1, 2]))
    cross_entropy(x, tensor([0.0, 1]))
    cross_entropy(x, x.long())
    cross_entropy(x, x, ignore_index=0)
    cross_entropy(x, i, x[0, :2])
    cross_entropy(x, i, label_smoothing=2.0)
    cross_entropy(x, i, reduction="max")
    cross_entropy(x, [0, 1])
    nll_loss(x[0, 0], i)
    nll_loss(x.long(), i)
    huber_loss(x, x, delta=0.0)
    smooth_l1_loss(x, x, beta=-1.0)
    mse_loss(x, x, weight=x[0])
    binary_cross_entropy(x + 1, x)
    binary_cross_entropy(x, -x)
    binary_cross_entropy(x, x[0])
    binary_cross_entropy_with_logits(x, x[0])
    binary_cross_entropy_with_logits(x, x, x[None].expand(2, 2, 3))
    embedding(i + 1, x)
    embedding(i - 1, x)
    embedding(x, x)
    embedding(i, x, 2)
    one_hot(i, 1)
    one_hot(i - 1)
    one_hot(i[:0])
    one_hot(x)
    dropout(x, 1.5)
    batch_norm(x, None, None)
    batch_norm(x, x[0], None, training=True)
    batch_norm(x[:1], None, None, training=True)
    batch_norm(x, x[:, 0], x[:, 0])
    scaled_dot_product_attention(x, x.T, x)
    scaled_dot_product_attention(x, x.double(), x)
    scaled_dot_product_attention(x, x, x, i)
    scaled_dot_product_attention(x, x, x, x[None, :, :2].expand(2, 2, 2))
"""


@pytest.mark.parametrize("call", [line.strip() for line in BAD_CALLS.strip().splitlines()])
def test_a_bad_call_names_its_op_and_raises_as_in_pytorch(torch, call):
    ours, theirs = (
        outcome(eval, call, {**vars(lib.nn.functional), "tensor": lib.tensor, "x": lib.ones(2, 3), "i": lib.arange(2)})
        for lib in (ct, torch)
    )
    assert isinstance(theirs, Exception) and isinstance(ours, type(theirs)), (ours, theirs)
    assert str(ours).startswith(call.partition("(")[0])


@pytest.mark.parametrize("options", [{}, {"is_causal": True}, {"dropout_p": 0.5}])
@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 2, 1, 3), (1, 2, 0, 3)])
def test_the_result_of_attention_is_laid_out_as_in_pytorch(torch, target, rng, order, options):
    values = rng.normal(size=(2, 70, 3, 12))
    ours, theirs = (
        lib.nn.functional.scaled_dot_product_attention(*lib.tensor(values).permute(order).chunk(3, -1), **options)
        for lib in (ct, torch)
    )
    assert ours.stride() == theirs.stride()
    if "dropout_p" not in options:
        assert_close(ours, theirs, 1e-12)


def test_attention_on_transposed_heads_can_be_viewed_back(target):
    q = ct.ones(2, 5, 3, 4).transpose(1, 2)
    assert_close(F.scaled_dot_product_attention(q, q, q).transpose(1, 2).view(2, 5, 12), np.ones((2, 5, 12)), 1e-6)


@pytest.mark.parametrize("function", [F.gelu, F.softplus, F.logsigmoid])
def test_activations_that_take_out(target, function):
    x, out = ct.linspace(-3, 3, 7), ct.empty(0)
    assert function(x, out=out) is out
    assert_same_bits(out, function(x))
