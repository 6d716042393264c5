"""Linear layers with int8 weights: exact sums, the edges of tiles, converting a model, and saving it."""

import copy
import io
import pickle

import numpy as np
import pytest
from helpers.compare import assert_close, assert_same_bits, assert_within
from helpers.running import on_each_target, threads

import ctensor as ct
from ctensor import nn


def linear_of(weight, bias=None):
    layer = nn.Linear(*weight.shape[::-1], bias=bias is not None)
    layer.load_state_dict({"weight": ct.tensor(weight)} | ({} if bias is None else {"bias": ct.tensor(bias)}))
    return layer


def normal(rng, *shape):
    return rng.standard_normal(shape).astype("float32")


def with_unit_scale(rng, *shape):
    """Whole numbers that quantise to themselves."""
    values = rng.integers(-127, 128, shape)
    values[:, 0] = 127
    return values.astype("float32")


def small_model():
    ct.manual_seed(0)
    return nn.Sequential(nn.Linear(20, 50), nn.GELU(), nn.Sequential(nn.LayerNorm(50), nn.Linear(50, 7, bias=False)))


@pytest.mark.parametrize("count", [1, 3])
def test_sums_are_exact_at_the_edges_of_every_tile(target, rng, count):
    sizes = [(m, 9, n) for m in range(1, 9) for n in (1, 15, 16, 17, 33, 63, 64, 65)]
    sizes += [(3, k, 20) for k in (1, 2, 3, 4, 5, 63, 64, 65, 1000)]
    sizes += [(97, 70, 130), (1200, 8, 70), (2, 130, 4200), (200, 5, 4097)]
    with threads(count):
        for m, k, n in sizes:
            x, w, bias = with_unit_scale(rng, m, k), with_unit_scale(rng, n, k), normal(rng, n)
            layer = nn.Int8Linear.from_linear(linear_of(w, bias))
            assert_same_bits(layer(ct.tensor(x)), (x.astype("float64") @ w.T).astype("float32") + bias, (m, k, n))


def test_the_largest_sums_neither_saturate_nor_wrap(target):
    layer = nn.Int8Linear(1 << 17, 3, bias=False)
    layer.scale.fill_(1)
    layer.packed_weight[0, :, 0], layer.packed_weight[0, :, 1] = -128, 127
    x = ct.tensor([[127.0], [-127.0]]).expand(2, 1 << 17)
    assert layer(x).tolist() == [[sign * 127 * w << 17 for w in (-128, 127, 0)] for sign in (1, -1)]
    with pytest.raises(ValueError, match="in_features"):
        nn.Int8Linear((1 << 17) + 1, 3)


def test_the_error_is_within_half_a_step_of_each_operand(rng):
    x, w = normal(rng, 9, 300) * np.logspace(-30, 30, 9, dtype="float32")[:, None], normal(rng, 40, 300)
    layer = nn.Int8Linear.from_linear(linear_of(w))
    rounded = layer.dequantized_weight().double().numpy()
    assert (abs(rounded - w) <= abs(w).max(1, keepdims=True) / 253.9).all()
    step = abs(x).max(1, keepdims=True).astype("float64") / 127
    x_rounded = np.rint(x / step) * step
    assert_within(layer(ct.tensor(x)), x_rounded @ rounded.T, 2e-7 * abs(x_rounded) @ abs(rounded.T))


@pytest.mark.parametrize("dtype", [ct.float32, ct.bfloat16, ct.float16])
def test_the_bits_do_not_depend_on_target_threads_strides_or_batch(rng, dtype):
    layer = nn.Int8Linear.from_linear(linear_of(normal(rng, 200, 131), normal(rng, 200)).to(dtype))
    x = ct.tensor(normal(rng, 2, 60, 131)).to(dtype)
    expected = layer(x.float()).to(dtype)
    with threads(3):
        for result in on_each_target(layer, x.mT.contiguous().mT).values():
            assert result.dtype == dtype
            assert ct.equal(result, expected)
    assert ct.equal(layer(x[1, 7]), expected[1, 7])


def test_zeros_subnormals_and_infinities(target):
    w = np.array([[1, -1, 1], [0, 0, 0], [np.inf, 1, 1], [np.nan, 1, 1]], "float32")
    x = ct.tensor([[0, 0, 0], [1e-38, 0, 1e-38], [3e38, 3e38, 3e38], [1, np.inf, 1], [1, 1, np.nan]])
    y = nn.Int8Linear.from_linear(linear_of(w))(x).numpy()
    np.testing.assert_allclose(y[:3, :2], [[0, 0], [2e-38, 0], [3e38, 0]], 1e-4)
    assert np.isnan(y[3:]).all()
    assert np.isnan(y[:, 2:]).all()


def test_empty_shapes_names_and_meta():
    assert nn.Int8Linear(3, 5)(ct.ones(0, 3)).shape == (0, 5)
    assert nn.Int8Linear.from_linear(nn.Linear(3, 0))(ct.ones(2, 3)).shape == (2, 0)
    assert nn.Int8Linear.from_linear(nn.Linear(0, 2))(ct.ones(1, 0)).tolist() == [[0, 0]]
    assert nn.Int8Linear(3, 5)(ct.ones(2, 3, names=("N", "C"))).names == ("N", None)
    y = nn.quantize_int8(small_model().to("meta"))(ct.ones(4, 20, device="meta"))
    assert (y.shape, y.is_meta) == ((4, 7), True)


def test_the_gradient_passes_straight_through(rng):
    layer = nn.Int8Linear.from_linear(linear_of(normal(rng, 5, 7)))
    x, g = ct.tensor(normal(rng, 3, 7), requires_grad=True), normal(rng, 3, 5)
    layer(x).backward(ct.tensor(g))
    assert_close(x.grad, g @ layer.dequantized_weight().numpy(), 1e-6)


def test_a_converted_model_is_close_and_compiles_saves_and_loads(rng):
    model, x = small_model(), ct.tensor(normal(rng, 6, 20))
    before = model(x)
    assert nn.quantize_int8(model) is model
    assert [type(model[0]), type(model[2][1])] == [nn.Int8Linear] * 2
    y = model(x)
    assert 0 < (y - before).norm() < 0.03 * before.norm()

    file, blank = io.BytesIO(), nn.quantize_int8(small_model().to("meta")).to_empty(device="cpu")
    ct.save(model.state_dict(), file)
    file.seek(0)
    blank.load_state_dict(ct.load(file))
    for other in (blank, pickle.loads(pickle.dumps(model)), copy.deepcopy(model), ct.compile(model)):
        assert ct.equal(other(x), y)


def test_the_stored_layout(rng):
    w = with_unit_scale(rng, 18, 6)
    packed = nn.Int8Linear.from_linear(linear_of(w)).state_dict()["packed_weight"].numpy()
    outputs, inputs = np.indices(w.shape)
    assert (packed.shape, packed.dtype, abs(packed).sum()) == ((2, 2, 16, 4), np.int8, abs(w).sum())
    assert (packed[outputs // 16, inputs // 4, outputs % 16, inputs % 4] == w).all()


def test_what_a_conversion_leaves():
    class Special(nn.Linear):
        pass

    shared = nn.Linear(4, 4)
    model = nn.Sequential(shared, shared, Special(4, 4), nn.MultiheadAttention(4, 2), nn.Sequential(nn.Linear(4, 4)))
    nn.quantize_int8(model, skip=["4"])
    assert model[0] is model[1]
    assert [name for name, module in model.named_modules() if isinstance(module, nn.Int8Linear)] == ["0"]


def test_a_conversion_that_fails_changes_nothing():
    model = small_model()
    model[2][1].register_forward_hook(lambda *args: None)
    for error, arguments in [(RuntimeError, {}), (ValueError, {"skip": ["9"]}), (TypeError, {"skip": "2"})]:
        with pytest.raises(error, match="quantize_int8"):
            nn.quantize_int8(model, **arguments)
    assert type(model[0]) is nn.Linear
    with pytest.raises(TypeError, match="from_linear"):
        nn.quantize_int8(model[0])
    with pytest.raises(RuntimeError, match="float64"):
        nn.quantize_int8(small_model().double())


def test_bad_inputs_and_buffers():
    for x in (ct.ones(2, 7), ct.ones(()), ct.ones(8, dtype=ct.float64), ct.ones(8, dtype=ct.int8)):
        with pytest.raises(RuntimeError, match="Int8Linear: expected"):
            nn.Int8Linear(8, 20)(x)
    spoilt = [("scale", ct.ones(40)), ("bias", ct.ones(3)), ("packed_weight", ct.ones(2, 2, 16, 4))]
    for name, value in [*spoilt, ("packed_weight", ct.ones(2, 1, 16, 4, dtype=ct.int8))]:
        layer = nn.Int8Linear(8, 20)
        setattr(layer, name, value)
        with pytest.raises(RuntimeError, match="do not fit"):
            layer(ct.ones(8))


@pytest.mark.parametrize(
    "customise",
    [
        lambda layer: layer.register_full_backward_hook(print),
        lambda layer: layer.register_full_backward_pre_hook(print),
        lambda layer: setattr(layer, "forward", ct.relu),
    ],
)
def test_what_was_added_to_a_layer_is_not_lost_silently(customise):
    model = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 4))
    customise(model[1])
    with pytest.raises(RuntimeError, match="would be lost"):
        nn.quantize_int8(model)
    assert [type(layer) for layer in nn.quantize_int8(model, skip=["1"])] == [nn.Int8Linear, nn.Linear]
