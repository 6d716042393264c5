"""Backward hooks, parametrizations and the other tools of `nn.utils`."""

import copy
import pickle

import numpy as np
import pytest
from helpers.compare import assert_close, assert_same_bits

import ctensor as ct
from ctensor import nn
from ctensor.nn.utils import parametrize

pytestmark = pytest.mark.filterwarnings("ignore:.*weight_norm. is deprecated", "ignore:Full backward hook is firing")


def listed(value):
    return [*map(listed, value)] if isinstance(value, tuple) else None if value is None else value.tolist()


@pytest.mark.parametrize("tracked", [False, True])
def test_backward_hooks_see_and_replace_what_pytorchs_do(torch, tracked):
    def run(lib):
        class Pair(lib.nn.Module):
            def forward(self, x, count, y):
                return x * weight * count, y * x, x + weight, "text"

        def after(module, grad_input, grad_output):
            seen.append([listed(grad_input), listed(grad_output)])
            return (grad_input[0] + 1, None, None) if tracked else None

        seen, module = [], Pair()
        weight, x = lib.tensor([2.0, 3.0], requires_grad=True), lib.tensor([1.0, 5.0], requires_grad=tracked)
        module.register_full_backward_pre_hook(lambda _, gradients: (gradients[0] * 10, *gradients[1:]))
        handle = module.register_full_backward_hook(after)
        module.register_full_backward_hook(lambda *_: seen.append("first"), prepend=True)
        for _ in range(2):
            module(x, 4, lib.ones(2))[0].sum().backward()
            handle.remove()
        with lib.no_grad():
            module(x, 4, x)
        return seen, listed(x.grad), listed(weight.grad)

    assert run(ct) == run(torch)


def test_the_older_backward_hook_and_bad_results():
    layer, seen = nn.Tanh(), []
    layer.register_backward_hook(lambda module, grad_input, grad_output: seen.append(grad_output[0].tolist()))
    (layer(x := ct.zeros(1, requires_grad=True)) * 3).sum().backward()
    assert seen == [[3]]
    layer.register_full_backward_hook(lambda *_: ())
    with pytest.raises(RuntimeError, match="tuple of 1"):
        layer(x).sum().backward()


def test_a_hook_after_accumulation_sees_the_stored_gradient():
    x, seen = ct.ones(2, requires_grad=True), []
    handle = x.register_post_accumulate_grad_hook(lambda p: seen.append(p.grad.tolist()))
    (x + x).sum().backward()
    ct.autograd.grad(x.sum(), x)
    ct.autograd.backward([x.sum()])
    handle.remove()
    x.sum().backward()
    assert seen == [[2, 2], [3, 3]]


NORMS = {
    "weight hook": lambda utils, layer: utils.weight_norm(layer),
    "whole weight hook": lambda utils, layer: utils.weight_norm(layer, dim=None),
    "weight": lambda utils, layer: utils.parametrizations.weight_norm(layer, dim=1),
    "bias": lambda utils, layer: utils.parametrizations.weight_norm(layer, "bias"),
    "spectral hook": lambda utils, layer: utils.spectral_norm(layer, n_power_iterations=2),
    "spectral": lambda utils, layer: utils.parametrizations.spectral_norm(layer, dim=1),
    "spectral bias": lambda utils, layer: utils.parametrizations.spectral_norm(layer, "bias"),
}


@pytest.mark.parametrize("name", NORMS)
def test_a_normalised_layer_trains_like_pytorchs(torch, name):
    ours, theirs = (NORMS[name](lib.nn.utils, lib.nn.Linear(3, 4).double()) for lib in (ct, torch))
    assert list(ours.state_dict()) == list(theirs.state_dict())
    ours.load_state_dict({key: ct.tensor(x.numpy()) for key, x in theirs.state_dict().items()})

    def run(lib, layer):
        x, optimizer = lib.arange(6.0).view(2, 3).double(), lib.optim.SGD(layer.parameters(), 0.1)
        for _ in range(3):
            optimizer.zero_grad()
            (layer(x).sin() + layer(-x)).sum().backward()
            optimizer.step()
        return layer.eval()(x).detach().numpy(), lib.nn.utils.parameters_to_vector(layer.parameters()).detach().numpy()

    for actual, expected in zip(run(ct, ours), run(torch, theirs), strict=True):
        assert_close(actual, expected, 1e-10)


@pytest.mark.parametrize("name", ["weight hook", "spectral hook", "weight", "spectral"])
def test_removing_a_norm_keeps_the_function(name):
    layer, x = NORMS[name](nn.utils, nn.Linear(3, 4)), ct.ones(3)
    expected = layer(x)
    twin = pickle.loads(pickle.dumps(layer.eval()))
    removers = {"weight hook": nn.utils.remove_weight_norm, "spectral hook": nn.utils.remove_spectral_norm}
    removers.get(name, parametrize.remove_parametrizations)(layer, "weight")
    assert type(layer) is nn.Linear and sorted(layer.state_dict()) == ["bias", "weight"] and layer.weight.requires_grad
    assert_same_bits(layer(x), expected)
    assert_same_bits(twin(x), expected)


def test_the_newer_weight_norm_loads_the_state_of_the_older():
    older, newer = nn.utils.weight_norm(nn.Linear(3, 4)), nn.utils.parametrizations.weight_norm(nn.Linear(3, 4))
    nn.Sequential(newer).load_state_dict(nn.Sequential(older).state_dict())
    assert_same_bits(newer.weight, older.weight)


class Doubled(nn.Module):
    def forward(self, x):
        return x * 2

    def right_inverse(self, x):
        return x / 2


def test_parametrizations_stack_cache_and_come_off():
    layer = nn.Linear(2, 2)
    weight, before = layer.weight, layer.weight.tolist()
    parametrize.register_parametrization(layer, "weight", Doubled())
    assert layer.weight.tolist() == before and layer.parametrizations.weight.original is weight
    parametrize.register_parametrization(layer, "weight", Doubled())
    layer.weight = ct.full((2, 2), 8.0)
    assert weight.tolist() == [[2, 2], [2, 2]] and layer.weight is not layer.weight
    with parametrize.cached():
        assert layer.weight is layer.weight
    twin = copy.deepcopy(layer)
    parametrize.register_parametrization(layer, "bias", nn.Tanh())
    with pytest.raises(RuntimeError, match="right_inverse"):
        layer.bias = ct.ones(2)
    parametrize.remove_parametrizations(layer, "weight", leave_parametrized=False)
    assert layer.weight is weight and weight.sum() == 8 and twin.weight.sum() == 32
    assert parametrize.is_parametrized(layer, "bias") and not parametrize.is_parametrized(twin, "bias")
    assert parametrize.type_before_parametrizations(layer) is nn.Linear


def test_a_refused_parametrization_changes_nothing():
    layer = nn.Linear(2, 2)
    for name, function in [("weight", nn.Flatten(0)), ("absent", Doubled())]:
        with pytest.raises(ValueError, match=r"shape|absent"):
            parametrize.register_parametrization(layer, name, function)
    assert type(layer) is nn.Linear and list(layer.state_dict()) == ["weight", "bias"]


def test_parameters_to_and_from_a_vector():
    layer = nn.Linear(2, 2)
    nn.utils.vector_to_parameters(ct.arange(6.0), layer.parameters())
    with pytest.raises(RuntimeError, match="6 values"):
        nn.utils.vector_to_parameters(ct.zeros(5), layer.parameters())
    assert_close(nn.utils.parameters_to_vector(layer.parameters()), np.arange(6), 0)
    assert layer.bias.tolist() == [4, 5]
