"""Recurrent layers and cells, packed sequences, and the CTC loss."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from helpers.compare import assert_close, assert_equal, assert_same_bits
from helpers.layers import assert_agrees, assert_same_bits_everywhere, assert_transforms, with_gradients

import ctensor as ct
from ctensor import nn
from ctensor.nn import functional as F
from ctensor.nn.functional import _ctc
from ctensor.nn.utils import rnn

KINDS = [("RNN", {}), ("RNN", {"nonlinearity": "relu", "bias": False}), ("GRU", {}), ("LSTM", {})]


def flat(lib, results):
    return lib.cat([(flat(lib, y) if isinstance(y, tuple) else y).flatten() for y in results])


def call_with(module, weights, *args):
    module._parameters.update(zip([name for name, _ in module.named_parameters()], weights, strict=True))
    return module(*args)


@pytest.mark.parametrize("lengths", [None, [2, 4, 1, 4, 3]])
@pytest.mark.parametrize(("kind", "options"), [*KINDS, ("LSTM", {"proj_size": 4}), ("GRU", {"bias": False})])
def test_layers_as_in_pytorch(torch, rng, kind, options, lengths):
    settings = {"num_layers": 2, "bidirectional": True, "batch_first": True, **options}
    layers = {lib: getattr(lib.nn, kind)(3, 19, **settings) for lib in (ct, torch)}
    assert repr(layers[ct]) == repr(layers[torch])
    assert list(layers[ct].state_dict()) == list(layers[torch].state_dict())

    def run(lib, x, state, *weights):
        hx = (state[..., : options.get("proj_size")], state.cos()) if kind == "LSTM" else state
        x = x if lengths is None else lib.nn.utils.rnn.pack_padded_sequence(x, lengths, True, False)
        y, last = call_with(layers[lib], weights, x, hx)
        return flat(lib, (y if lengths is None else lib.nn.utils.rnn.pad_packed_sequence(y, True, 7.0, 5)[0], last))

    weights = [rng.standard_normal(tuple(p.shape)) / 4 for p in layers[ct].parameters()]
    assert_agrees(torch, run, rng.standard_normal((5, 4, 3)), rng.standard_normal((4, 5, 19)), *weights)


@pytest.mark.parametrize(("kind", "options"), KINDS)
def test_a_layer_is_its_cell_repeated(rng, kind, options):
    ct.manual_seed(0)
    layer, cell = getattr(nn, kind)(5, 70, **options), getattr(nn, f"{kind}Cell")(5, 70, **options).double()
    cell.load_state_dict({name.removesuffix("_l0"): value for name, value in layer.state_dict().items()})

    def stepwise(x):
        states = list(itertools.accumulate(x.unbind()[1:], lambda state, row: cell(row, state), initial=cell(x[0])))
        return ct.stack([state[0] if kind == "LSTM" else state for state in states])

    x = rng.standard_normal((6, 9, 5), "float32")
    for own in (ct.tensor(x), ct.tensor(x[:, 0])):
        pairs = with_gradients(lambda x: layer(x)[0], own), with_gradients(stepwise, own.double())
        for actual, expected in zip(*pairs, strict=True):
            assert_close(actual, expected.numpy(), 2e-6)
    layer.batch_first = True
    assert_same_bits_everywhere(lambda x: layer(x)[0], rng.standard_normal((13, 12, 5), "float32"))


@pytest.mark.parametrize("kind", ["RNN", "GRU", "LSTM"])
def test_second_derivatives(rng, kind):
    ct.manual_seed(0)
    layer = getattr(nn, kind)(2, 2).double()
    x, weight = (
        ct.tensor(a, requires_grad=True) for a in (rng.standard_normal((3, 1, 2)), layer.weight_hh_l0.tolist())
    )

    def run(x, weight):
        layer._parameters["weight_hh_l0"] = weight
        return flat(ct, layer(x * weight[0, 0]))

    weight = weight.double().detach().requires_grad_()
    assert ct.autograd.gradgradcheck(run, (x, weight))


def test_the_reverse_pass_starts_at_each_sequences_own_end(rng):
    layer, sequences = nn.GRU(2, 3, bidirectional=True), [ct.tensor(rng.random((n, 2), "float32")) for n in (2, 3)]
    packed, last = layer(rnn.pack_sequence(sequences, enforce_sorted=False))
    for i, (sequence, output) in enumerate(zip(sequences, rnn.unpack_sequence(packed), strict=True)):
        assert_same_bits(output, layer(sequence)[0])
        assert_same_bits(last[:, i], layer(sequence)[1])


def test_dropout_comes_between_layers_in_training():
    layer, x = nn.LSTM(2, 3, 2, dropout=1.0), ct.ones(4, 1, 2)
    assert layer(x)[0].all()
    assert ct.equal(layer(x)[0], layer(-x)[0])
    assert not ct.equal(layer.eval()(x)[0], layer(-x)[0])


def test_other_dtypes_devices_and_an_empty_batch():
    layer, x = nn.LSTM(2, 3).bfloat16(), ct.ones(4, 5, 2).bfloat16()
    assert ct.equal(layer(x)[0], layer.float()(x.float())[0].bfloat16())
    assert with_gradients(lambda x: layer(x)[0], ct.ones(4, 0, 2))[0].shape == (4, 0, 3)
    assert layer.to("meta")(ct.ones(4, 5, 2, device="meta"))[0].shape == (4, 5, 3)


def test_padding_sequences():
    sequences = [ct.tensor([1, 2, 3]), ct.tensor([4])]
    assert rnn.pad_sequence(sequences, True, 9).tolist() == [[1, 2, 3], [4, 9, 9]]
    assert rnn.pad_sequence(sequences, padding_side="left").tolist() == [[1, 0], [2, 0], [3, 4]]
    packed = rnn.pack_sequence(sequences)
    assert (packed.data.tolist(), packed.batch_sizes.tolist()) == ([1, 4, 2, 3], [2, 1, 1])
    assert packed.double().data.dtype == ct.float64


@pytest.mark.parametrize(
    "call",
    [
        *(lambda x, n=n: rnn.pack_padded_sequence(x, n) for n in ([4, 1], [1, 2], [2, 0], [1])),
        *(lambda x, n=n: nn.RNN(2, 2)(rnn.PackedSequence(x[:, 0], ct.tensor(n))) for n in ([1, 2], [2, 2], [4, -1])),
        lambda x: nn.GRU(3, 2)(x),
        lambda x: nn.GRU(2, 2)(x, ct.ones(1, 3, 2)),
        lambda x: nn.GRU(2, 2)(x[:0]),
        lambda x: call_with(nn.GRU(2, 2, bias=False), [ct.ones(6, 2), ct.ones(5, 2)], x),
        lambda x: F.ctc_loss(x, ct.ones(2, 1).long(), [4, 3], [1, 1]),
        lambda x: F.ctc_loss(x, ct.ones(2, 1).long(), [3, 3], [1, 2]),
        lambda x: F.ctc_loss(x, ct.full((2, 1), 2), [3, 3], [1, 1]),
    ],
)
def test_bad_input(call):
    with pytest.raises(RuntimeError):
        call(ct.ones(3, 2, 2))


@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
@pytest.mark.parametrize("targets", [[[1, 1, 2], [3, 0, 0], [2, 2, 2], [0, 0, 0]], [1, 1, 2, 3, 2, 2, 2]])
def test_ctc_loss_as_in_pytorch(torch, rng, targets, reduction):
    def loss(lib, x):
        layer = lib.nn.CTCLoss(reduction=reduction, zero_infinity=True)
        return layer(x.log_softmax(2), lib.tensor(targets), [7, 5, 4, 3], [3, 1, 3, 0])

    assert_agrees(torch, loss, rng.standard_normal((7, 4, 4)))


def test_ctc_loss_sums_over_all_alignments(rng):
    x = rng.standard_normal((4, 3))
    paths = [p for p in np.ndindex(3, 3, 3, 3) if [k for k, _ in itertools.groupby(p) if k != 2] == [1, 1]]
    expected = -np.log(sum(np.exp(x[range(4), path].sum()) for path in paths))

    def loss(x):
        return F.ctc_loss(x, ct.tensor([1, 1]), 4, 2, blank=2, reduction="sum")

    assert_close(loss(ct.tensor(x)), expected, 1e-14)
    assert ct.autograd.gradcheck(loss, ct.tensor(x, requires_grad=True))
    assert_equal(F.ctc_loss(ct.tensor(x), ct.tensor([1, 1]), 2, 2), np.inf)


def test_ctc_loss_against_its_composite(rng, monkeypatch):
    """Some sequences have no steps or no labels, and some too few steps for their labels."""
    x, targets = rng.standard_normal((40, 7, 4)), ct.tensor(rng.integers(1, 4, (7, 19)))
    x[3, :, 1] = -np.inf
    steps, lengths = ct.tensor([40, 33, 0, 0, 5, 9, 1]), ct.tensor([19, 8, 0, 2, 0, 19, 1])

    def losses(x):
        return F.ctc_loss(x, targets, steps, lengths, reduction="none")

    fused = with_gradients(losses, ct.tensor(x))
    assert fused[0].isinf().tolist() == [False, False, False, True, False, True, False]
    assert_same_bits_everywhere(losses, x, mixes_samples=True)
    monkeypatch.setattr(_ctc, "_SUM_PATHS", SimpleNamespace(run=lambda operands, *_: _ctc._reference(*operands)))
    for actual, expected in zip(fused, with_gradients(losses, ct.tensor(x)), strict=True):
        assert_close(actual, expected.numpy(), 1e-12)


def test_ctc_loss_under_transforms(rng):
    x, targets = ct.tensor(rng.standard_normal((3, 4, 2, 3))), ct.tensor([[1, 1], [2, 1]])
    assert_transforms(lambda x: F.ctc_loss(x, targets, [4, 3], [2, 2]), x)


def test_a_tiny_ctc_loss_keeps_its_digits(target):
    x = ct.tensor([[-50.0, 0], [-50, 0]], dtype=ct.float64)
    assert_close(F.ctc_loss(x, ct.tensor([1]), 2, 1) / np.exp(-50), -2.0, 1e-14)
