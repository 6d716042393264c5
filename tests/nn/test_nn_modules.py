"""Modules: registration, state, hooks, containers, each layer against PyTorch's, initialisation and clipping."""

import copy
import pickle
from collections import OrderedDict
from itertools import product
from math import inf, sqrt

import numpy as np
import pytest
from helpers.compare import assert_close, assert_equal, assert_same_bits
from scipy import stats

import ctensor as ct
from ctensor import nn

# A layer, and the shapes of its inputs. An int stands for that many indices below 4.
LAYERS = {
    "Linear(4, 3)": [(2, 5, 4)],
    "Linear(4, 3, bias=False)": [(4,)],
    "Embedding(4, 3)": [9],
    "Embedding(4, 3, padding_idx=-1, max_norm=1.0)": [9],
    "LayerNorm(4)": [(3, 4)],
    "LayerNorm((3, 4), bias=False)": [(2, 3, 4)],
    "LayerNorm(4, elementwise_affine=False)": [(3, 4)],
    "RMSNorm(4, 1e-3)": [(3, 4)],
    "BatchNorm1d(4)": [(5, 4)],
    "BatchNorm1d(4, momentum=None, affine=False)": [(5, 4, 3)],
    "BatchNorm1d(4, track_running_stats=False)": [(5, 4)],
    **dict.fromkeys(["ReLU()", "LeakyReLU(0.2)", "ELU(0.5)", "GELU()", "GELU('tanh')", "SiLU()"], ((3, 4),)),
    **dict.fromkeys(["Softplus(2.0)", "Sigmoid()", "LogSigmoid()", "Tanh()", "Softmax(0)", "LogSoftmax(1)"], ((3, 4),)),
    **dict.fromkeys(["Flatten()", "Unflatten(2, (2, 2))", "Identity(1, a=2)", "Dropout(0.0)"], ((2, 3, 4),)),
    **dict.fromkeys(["MSELoss()", "L1Loss(reduction='sum')", "HuberLoss(delta=0.2)", "BCELoss()"], ((3, 4),) * 2),
    **dict.fromkeys(["SmoothL1Loss(beta=0.2)", "KLDivLoss(reduction='batchmean', log_target=True)"], ((3, 4),) * 2),
    "BCEWithLogitsLoss(lib.arange(4.0), pos_weight=lib.arange(4.0))": [(3, 4), (3, 4)],
    "NLLLoss(ignore_index=1)": [(9, 4), 9],
    "CrossEntropyLoss(lib.arange(4.0), label_smoothing=0.1)": [(9, 4), 9],
    "Sequential(Linear(4, 3), Sequential(ELU(inplace=True), BatchNorm1d(3)), Linear(3, 2))": [(5, 4)],
}


def twins(torch, source, rng):
    """The same module in both libraries, in float64, with the same uneven parameters."""
    ours, theirs = (eval(source, {**vars(lib.nn), "lib": lib}).double() for lib in (ct, torch))
    assert list(ours.state_dict()) == list(theirs.state_dict())
    for parameter in theirs.parameters():
        parameter.data.copy_(torch.tensor(rng.normal(size=parameter.shape)))
    ours.load_state_dict({key: ct.tensor(value.numpy()) for key, value in theirs.state_dict().items()})
    return ours, theirs


def assert_same_pass(torch, modules, arrays, call=lambda lib, module, *inputs: [module(*inputs)]):
    results = []
    for lib, module in zip((ct, torch), modules, strict=True):
        inputs = [lib.tensor(a, requires_grad=a.dtype.kind == "f") for a in arrays]
        outputs = [y for y in call(lib, module, *inputs) if y is not None]
        sum(y.sin().sum() for y in outputs).backward()
        gradients = [x.grad for x in (*inputs, *module.parameters()) if x.grad is not None]
        results.append([*outputs, *gradients, *module.state_dict().values()])
    for ours, theirs in zip(*results, strict=True):
        assert_close(ours, theirs, 1e-9)


@pytest.mark.parametrize("source", LAYERS)
def test_a_layer_agrees_with_pytorch(torch, rng, source):
    modules = twins(torch, source, rng)
    assert repr(modules[0]) == repr(modules[1])
    for training in (True, True, False):
        shift = 0 if "BCE" in source else 0.5
        arrays = [rng.integers(4, size=s) if isinstance(s, int) else rng.random(s) - shift for s in LAYERS[source]]
        assert_same_pass(torch, [module.train(training) for module in modules], arrays)


@pytest.mark.parametrize("batch", [(), (3,)])
@pytest.mark.parametrize(
    "options", ["", "batch_first=True", "bias=False, kdim=3, vdim=5", "add_bias_kv=True, add_zero_attn=True"]
)
def test_multihead_attention_agrees_with_pytorch(torch, rng, options, batch):
    modules = twins(torch, f"MultiheadAttention(8, 2, {options})", rng)
    sizes = (4, 8), (6, modules[0].kdim), (6, modules[0].vdim)
    arrays = [rng.normal(size=(*batch, n, e) if "first" in options else (n, *batch, e)) for n, e in sizes]
    padding, future = rng.random((*batch, 6)) < np.arange(6) / 8, np.triu(np.ones((4, 6), bool), 1)
    maskings = [
        {},
        {"attn_mask": future, "key_padding_mask": padding},
        {"attn_mask": rng.normal(size=(6 if batch else 2, 4, 6))},
        {"key_padding_mask": rng.normal(size=padding.shape)},
    ]
    for masks, (wanted, averaged) in product(maskings, [(False, True), (True, True), (True, False)]):

        def call(lib, module, *inputs, masks=masks, wanted=wanted, averaged=averaged):
            tensors = {name: lib.tensor(mask) for name, mask in masks.items()}
            return module(*inputs, need_weights=wanted, average_attn_weights=averaged, **tensors)

        assert_same_pass(torch, modules, arrays, call)
    if "kdim" not in options:
        assert_same_pass(torch, modules, arrays[:1], lambda lib, module, x: module(x, x, x))


@pytest.mark.parametrize(
    "source",
    [
        "ModuleList([ReLU(), Linear(2, 2), Linear(2, 2), Sequential(Tanh()), Sequential(Tanh())])",
        "ModuleList()",
        "ModuleDict({'b': Linear(2, 2), 'a': Sequential()})",
        "Sequential(ParameterList([lib.ones(2, 3), Parameter(lib.ones(1))]))",
        "ParameterDict({'b': Parameter(lib.ones(2, 3)), 'a': lib.ones(1)})",
    ],
)
def test_a_container_has_the_keys_and_the_repr_of_pytorch(torch, rng, source):
    ours, theirs = twins(torch, source, rng)
    assert repr(ours) == repr(theirs).replace("torch", "ctensor")


@pytest.mark.parametrize("source", ["Linear(400, 900)", "Embedding(90, 90, 3)", "MultiheadAttention(90, 2)"])
def test_a_layer_starts_as_in_pytorch(torch, source):
    ct.manual_seed(0), torch.manual_seed(0)
    for ours, theirs in zip(*(eval(source, vars(lib.nn)).state_dict().values() for lib in (ct, torch)), strict=True):
        assert stats.ks_2samp(ours.numpy().ravel(), theirs.numpy().ravel(), method="asymp").pvalue > 1e-3


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = nn.Parameter(ct.ones(()))
        self.first, self.second = nn.Linear(2, 2), nn.Linear(2, 2, bias=False)
        self.second.weight = self.first.weight
        self.register_buffer("count", ct.tensor(0))
        self.register_buffer("cache", ct.zeros(2), persistent=False)

    def forward(self, x, shift=0):
        return self.second(self.first(x)) * self.scale + shift


def test_a_parameter_is_a_leaf_that_shares_memory():
    data = ct.ones(2, requires_grad=True) * 2
    parameter = nn.Parameter(data)
    assert parameter.is_leaf and parameter.data_ptr() == data.data_ptr()
    assert {type(y) for y in (parameter * 2, parameter[0], parameter.detach(), parameter.data)} == {ct.Tensor}
    assert repr(parameter) == "Parameter containing:\ntensor([2., 2.], requires_grad=True)"
    assert not nn.Parameter(data=ct.tensor([1]), requires_grad=False).requires_grad


def test_members_are_registered_in_order():
    model = Tied()
    assert [name for name, _ in model.named_parameters()] == ["scale", "first.weight", "first.bias"]
    assert list(model.state_dict()) == ["scale", "count", "first.weight", "first.bias", "second.weight"]
    assert [name for name, _ in model.named_buffers("m")] == ["m.count", "m.cache"]
    assert list(model.modules()) == [model, model.first, model.second]
    assert model.get_parameter("second.weight") is model.first.weight and "scale" in dir(model)
    model.count, model.scale, model.note = ct.tensor(3), None, "plain"
    assert model._buffers["count"] == 3 and model._parameters["scale"] is None
    model.note = nn.ReLU()
    assert model.note is model._modules["note"]
    del model.first.weight
    assert not hasattr(model.first, "weight")
    model.first.weight = ct.eye(2)
    assert model.first(ct.zeros(2)).equal(model.first.bias)


def test_bad_members_are_refused():
    model = Tied()
    for name, value in (("scale", ct.ones(())), ("scale", nn.ReLU()), ("first", 1), ("count", 1)):
        with pytest.raises(TypeError, match=name):
            setattr(model, name, value)
    for name in ("", "a.b", "first", "forward"):
        with pytest.raises(KeyError):
            model.register_buffer(name, ct.ones(1))
    with pytest.raises(AttributeError, match="__init__"):
        Tied.__new__(Tied).layer = nn.ReLU()
    with pytest.raises(NotImplementedError, match="forward"):
        nn.Module()()


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_copy_is_independent_and_keeps_its_ties(duplicate):
    model = Tied().eval()
    twin = duplicate(model)
    assert twin.first.weight is twin.second.weight and type(twin.scale) is nn.Parameter and not twin.first.training
    assert_same_bits(twin(ct.ones(2)), model(ct.ones(2)))
    nn.init.zeros_(twin.scale)
    assert model.scale == 1


@pytest.mark.parametrize("fault", ["missing", "unexpected", "shape", "type", "read-only"])
def test_a_failed_load_changes_nothing(fault):
    model, state = Tied(), Tied().state_dict()
    if fault == "missing":
        del state["first.bias"]
    elif fault == "read-only":
        model.first.bias.data = ct.from_numpy(np.frombuffer(bytes(8), np.float32))
    else:
        state["first.bias" + "2" * (fault == "unexpected")] = [0, 0] if fault == "type" else ct.ones(3)
    before = copy.deepcopy(model.state_dict())
    with pytest.raises(RuntimeError, match=r"first\.bias"):
        model.load_state_dict(state)
    assert all(value.equal(before[key]) for key, value in model.state_dict().items())


def test_loading_copies_or_assigns():
    layer, weight = nn.Linear(1, 1), ct.tensor([[2.0]], dtype=ct.float64)
    own = layer.weight
    assert layer.load_state_dict({"weight": weight, "other": 1}, strict=False) == (["bias"], ["other"])
    assert layer.weight is own and own == 2 and own.dtype == ct.float32
    layer.load_state_dict({"weight": weight}, strict=False, assign=True)
    assert layer.weight.data_ptr() == weight.data_ptr() and layer.weight.requires_grad


def test_a_cast_keeps_parameters_and_their_gradients():
    model = Tied()
    weight = model.first.weight
    model(ct.ones(2)).sum().backward()
    model.to("cpu", ct.float64)(ct.ones(2).double()).sum().backward()
    assert model.second.weight is weight
    assert (weight.dtype, weight.grad.dtype, model.cache.dtype, model.count.dtype) == (ct.float64,) * 3 + (ct.int64,)
    model.zero_grad(set_to_none=False)
    assert not weight.grad.any()
    for bad, error in ((ct.int32, TypeError), ("cuda", RuntimeError)):
        with pytest.raises(error):
            model.to(bad)


def test_hooks():
    layer, seen = nn.Identity(), []
    with (
        layer.register_forward_pre_hook(lambda module, args: args[0] + 1),
        layer.register_forward_hook(lambda module, args, output: output * 2),
        layer.register_forward_hook(lambda module, args, output: output + 10, prepend=True),
    ):
        assert layer(0) == 22
    assert layer(0) == 0
    layer.register_forward_pre_hook(lambda module, args, kwargs: (args, {"wrong": 1}), with_kwargs=True)
    layer.register_forward_hook(lambda *call: seen.append(call), with_kwargs=True, always_call=True)
    with pytest.raises(TypeError, match="wrong"):
        layer(0)
    assert seen == [(layer, (0,), {"wrong": 1}, None)]


@pytest.mark.parametrize("make", [nn.ModuleList, lambda modules: nn.Sequential(*modules)])
def test_a_list_of_modules(make):
    a, b, c, d = (nn.ReLU() for _ in range(4))
    modules = make([a, b]).insert(-1, c)
    modules += [d]
    assert list(modules) == [a, c, b, d] and list(modules[1::2].append(a).append(b)) == [c, d, a, b]
    assert modules.pop(0) is a and dict(modules.named_children()) == {"0": c, "1": b, "2": d}
    modules[-1] = a
    assert list(modules + modules) == [c, b, a] * 2
    with pytest.raises(IndexError):
        modules[3]
    with pytest.raises(TypeError):
        modules.append(ct.relu)


def test_modules_by_name():
    a, b = nn.ReLU(), nn.Tanh()
    assert nn.Sequential(OrderedDict(a=a, b=b))[1:].b is b
    modules = nn.ModuleDict([("a", a)])
    modules.update(nn.ModuleDict({"b": b}))
    assert modules.pop("a") is a and "a" not in modules and list(modules.items()) == [("b", b)]


@pytest.mark.parametrize(
    ("name", "options", "law"),
    [
        ("xavier_uniform_", {"gain": 2}, stats.uniform(-2 * sqrt(6 / 400), 4 * sqrt(6 / 400))),
        ("xavier_normal_", {}, stats.norm(0, sqrt(2 / 400))),
        ("kaiming_uniform_", {"a": sqrt(5)}, stats.uniform(-0.1, 0.2)),
        ("kaiming_normal_", {"mode": "fan_out", "nonlinearity": "relu"}, stats.norm(0, sqrt(2 / 300))),
        ("trunc_normal_", {"std": 0.02}, stats.norm(0, 0.02)),
        ("trunc_normal_", {"mean": 1, "std": 2}, stats.truncnorm(-1.5, 0.5, 1, 2)),
        ("trunc_normal_", {"a": 30, "b": inf}, stats.truncnorm(30, inf)),
    ],
)
def test_an_initialiser_follows_its_law(name, options, law):
    weight = nn.Parameter(ct.empty(60, 20, 5))
    assert getattr(nn.init, name)(weight, generator=ct.Generator().manual_seed(0), **options) is weight
    assert stats.kstest(weight.detach().numpy().ravel(), law.cdf).pvalue > 1e-3


def test_structured_initialisers():
    wide, tall = (nn.init.orthogonal_(ct.empty(shape), 2) for shape in ((5, 9), (9, 5)))
    assert_close(ct.stack([wide @ wide.T, tall.T @ tall]), [4 * np.eye(5)] * 2, 1e-6)
    assert_equal(nn.init.eye_(wide), np.eye(5, 9))


@pytest.mark.parametrize(("limit", "order"), [(1, 2), (100, 2), (1, 1), (0.5, inf)])
def test_clipping_by_norm(rng, limit, order):
    parameters, values = [nn.Parameter(ct.zeros(n)) for n in (3, 4, 1)], rng.normal(size=7)
    parameters[0].grad, parameters[1].grad = ct.tensor(values).float().split([3, 4])
    norm = np.linalg.norm(values, order)
    assert_close(nn.utils.clip_grad_norm_(iter(parameters), limit, order), norm, 1e-6)
    assert_close(ct.cat([p.grad for p in parameters[:2]]), values * min(1, limit / norm), 2e-6)


def test_clipping_an_infinite_gradient():
    parameter = nn.Parameter(ct.zeros(2))
    parameter.grad = ct.tensor([inf, 1])
    with pytest.raises(RuntimeError, match="non-finite"):
        nn.utils.clip_grad_norm_(parameter, 1, error_if_nonfinite=True)
    nn.utils.clip_grad_value_(parameter, 2)
    assert parameter.grad.tolist() == [2, 1]
