"""Margin and likelihood losses, bags, channel dropouts and the Transformer, and ops that have no row of samples."""

import numpy as np
import pytest
import scipy.stats

import ctensor as ct
from ctensor import nn
from ctensor.nn import functional as F

A, B, C = np.random.default_rng(0).normal(size=(3, 4, 5))
SIGNS, CLASSES = np.array([1.0, -1, -1, 1]), np.array([0, 4, 2, 2])
LABELS = np.array([[3, 0, -1, 1, 0], [-1, 2, 2, 2, 2], [1, 1, 4, -1, -1], [0, 1, 2, 3, 4]])
INDICES, OFFSETS = np.array([1, 2, 4, 5, 4, 3, 2, 2]), np.array([0, 3, 3, 7])
SEQUENCE, MEMORY = np.random.default_rng(1).normal(size=(2, 3, 3, 4))
FUTURE, PADDING = np.triu(np.ones((3, 3), bool), 1), np.array([[0, 0, 1], [0, 0, 0], [0, 1, 1]], bool)
SMALL = {"dim_feedforward": 6, "dropout": 0.0}

LAYERS = [  # the class, its arguments, and those of a call
    ("GaussianNLLLoss", {"full": True, "eps": 0.3}, (A, B, C[:, 0] ** 2)),
    ("PoissonNLLLoss", {"full": True}, (A, B**2)),
    ("PoissonNLLLoss", {"log_input": False, "reduction": "none"}, (A**2, B**2)),
    ("MarginRankingLoss", {"margin": 0.5}, (A[:, 0], B[:, 0], SIGNS)),
    ("HingeEmbeddingLoss", {"reduction": "sum"}, (A[:, 0], SIGNS.astype("int64"))),
    ("CosineEmbeddingLoss", {"margin": -0.2}, (A, B, SIGNS.astype("int64"))),
    ("SoftMarginLoss", {}, (A[:, 0], SIGNS.astype("int64"))),
    ("MultiLabelSoftMarginLoss", {"reduction": "none"}, (A, (B > 0) * 1.0)),
    ("MultiMarginLoss", {"p": 2, "margin": 0.5}, (A, CLASSES)),
    ("MultiLabelMarginLoss", {"reduction": "none"}, (A, LABELS)),
    ("TripletMarginLoss", {"p": 3, "swap": True}, (A, B, C)),
    ("TripletMarginWithDistanceLoss", {"distance_function": lambda a, b: (a - b).abs().sum(1)}, (A, B, C)),
    ("CosineSimilarity", {"dim": 0}, (A, B)),
    ("PairwiseDistance", {"p": 1, "keepdim": True}, (A, B)),
    ("Bilinear", {"in1_features": 5, "in2_features": 5, "out_features": 2}, (A, B)),
    ("PReLU", {"num_parameters": 5}, (A,)),
    ("Softmax2d", {}, (SEQUENCE,)),
    *((name, {}, (4 * A,)) for name in ("ReLU6", "Hardtanh", "Hardswish", "Mish", "SELU", "CELU", "Softshrink")),
    ("Embedding", {"num_embeddings": 6, "embedding_dim": 3, "scale_grad_by_freq": True}, (INDICES,)),
    *(
        ("EmbeddingBag", {"num_embeddings": 6, "embedding_dim": 3, "mode": mode, "padding_idx": 4}, (INDICES, OFFSETS))
        for mode in ("sum", "mean", "max")
    ),
    ("TransformerEncoderLayer", {"d_model": 4, "nhead": 2, "norm_first": True, **SMALL}, (SEQUENCE, FUTURE, PADDING)),
    (
        "Transformer",
        {"d_model": 4, "nhead": 2, "num_encoder_layers": 2, "num_decoder_layers": 2, "activation": "gelu", **SMALL},
        (MEMORY, SEQUENCE, None, FUTURE, None, PADDING, None, PADDING),
    ),
]


def result_and_gradients(library, layer, arrays):
    inputs = [x if x is None else library.tensor(x, requires_grad=x.dtype.kind == "f") for x in arrays]
    out = layer(*inputs)
    sources = [x for x in [*inputs, *layer.parameters()] if x is not None and x.requires_grad]
    return [x.detach().numpy() for x in (out, *library.autograd.grad(out.sin().sum(), sources))]


@pytest.mark.parametrize(("name", "settings", "arrays"), LAYERS, ids=[row[0] for row in LAYERS])
def test_a_layer_matches_torch(name, settings, arrays, torch):
    ct.manual_seed(0)
    ours, theirs = (getattr(library.nn, name)(**settings).double() for library in (ct, torch))
    assert list(ours.state_dict()) == list(theirs.state_dict())
    theirs.load_state_dict({key: torch.tensor(x.numpy()) for key, x in ours.state_dict().items()})
    pairs = zip(result_and_gradients(ct, ours, arrays), result_and_gradients(torch, theirs, arrays), strict=True)
    for actual, expected in pairs:
        np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-11, strict=True)


@pytest.mark.parametrize(("name", "settings", "arrays"), LAYERS, ids=[row[0] for row in LAYERS])
def test_a_layer_runs_on_meta(name, settings, arrays):
    layer, inputs = getattr(nn, name)(**settings).double(), [x if x is None else ct.tensor(x) for x in arrays]
    shape = layer(*inputs).shape
    out = layer.to("meta")(*(x if x is None else x.to("meta") for x in inputs))
    assert (out.is_meta, out.shape) == (True, shape)


def test_the_attention_function_is_the_layer():
    layer, x = nn.MultiheadAttention(4, 2, add_bias_kv=True).double(), ct.tensor(SEQUENCE)
    parameters = layer.in_proj_weight, layer.in_proj_bias, layer.bias_k, layer.bias_v, False, 0.0
    masks = {"attn_mask": ct.tensor(FUTURE), "key_padding_mask": ct.tensor(PADDING)}
    results = F.multi_head_attention_forward(x, x, x, 4, 2, *parameters, *layer.out_proj.parameters(), **masks)
    assert all(map(ct.equal, results, layer(x, x, x, **masks)))


def test_the_slope_of_hardsigmoid(target):
    x = ct.tensor([-4, -3, 0.5, 3], dtype=ct.float64, requires_grad=True)
    assert ct.autograd.grad(F.hardsigmoid(x).sum(), x)[0].tolist() == [0, 0, 1 / 6, 0]


@pytest.mark.parametrize("dims", [1, 2, 3])
def test_channels_are_dropped_whole(dims):
    ct.manual_seed(0)
    layer, x = getattr(nn, f"Dropout{dims}d")(0.75), ct.ones(20, 30, *[2] * dims)
    channels = layer(x).flatten(2)
    assert ct.equal(channels.amin(2), channels.amax(2))
    assert channels.unique().tolist() == [0, 4]
    assert channels.mean().item() == pytest.approx(1, abs=0.25)
    assert layer.eval()(x) is x


@pytest.mark.parametrize("layer", [nn.AlphaDropout, nn.FeatureAlphaDropout])
def test_alpha_dropout_keeps_the_moments(layer):
    ct.manual_seed(0)
    out = layer(0.3)(ct.randn(200, 100, 2))
    assert (out.mean().item(), out.var().item()) == pytest.approx((0, 1), abs=0.03)


@pytest.mark.parametrize(
    ("draw", "distribution"),
    [
        (lambda x: x.cauchy_(1, 2), scipy.stats.cauchy(1, 2)),
        (lambda x: x.log_normal_(0, 0.5), scipy.stats.lognorm(0.5)),
        (lambda x: x.geometric_(0.3), scipy.stats.geom(0.3)),
        (lambda x: -F.rrelu(x.fill_(-1), 0.5, 2.5, training=True), scipy.stats.uniform(0.5, 2)),
    ],
)
def test_draws_follow_their_distribution(draw, distribution):
    ct.manual_seed(0)
    values, points = draw(ct.empty(20_000, 1)).numpy(), np.array([0.5, 1, 2, 4])
    np.testing.assert_allclose((values <= points).mean(0), distribution.cdf(points), atol=0.015)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_frexp_and_ldexp_are_exact_over_the_whole_range(dtype, target):
    info = np.finfo(dtype)
    x = np.array([0, -0.75, 1, info.smallest_subnormal, 3 * info.smallest_subnormal, info.max, np.inf], dtype)
    for actual, expected in zip(ct.frexp(ct.tensor(x)), np.frexp(x), strict=True):
        np.testing.assert_array_equal(actual, expected)
    powers = np.arange(-2200, 2200, dtype="int32")[:, None]
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(ct.ldexp(ct.tensor(x), ct.tensor(powers)), np.ldexp(x, powers))


def test_ops_about_strides_and_positions():
    x, src = ct.arange(6.0, requires_grad=True), ct.tensor([10.0, 20], requires_grad=True)
    out = x.as_strided_scatter(src, (2,), (3,), 1)
    assert out.tolist() == [0, 10, 2, 3, 20, 5]
    assert [g.tolist() for g in ct.autograd.grad(out, (x, src), x.detach())] == [[0, 0, 2, 3, 0, 5], [1, 4]]
    assert ct.arange(6).as_strided_((2, 2), (1, 2), 1).tolist() == [[1, 3], [2, 4]]
    assert ct.empty_strided((2, 3), (1, 4)).stride() == x.new_empty_strided((2, 3), (1, 4)).stride() == (1, 4)
    assert [y.tolist() for y in ct.unravel_index(ct.tensor([7, 23]), (2, 3, 4))] == [[0, 1], [1, 2], [3, 3]]
    assert (ct.scalar_tensor(2).dtype, ct.scalar_tensor(2).item()) == (ct.float32, 2)
    assert x.detach().double().float_power_(2).tolist() == [0, 1, 4, 9, 16, 25]
