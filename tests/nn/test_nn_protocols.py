"""The methods of `Module` that a subclass may override, and the hooks on its state dict."""

import copy
import pickle
from collections import OrderedDict

import pytest
from helpers.released import plain

import ctensor as ct
from ctensor import nn

pytestmark = pytest.mark.usefixtures("target")


def transcript(lib):
    """Every call that saving, loading and casting make to a child that overrides and hooks everything."""
    calls = []

    class Child(lib.nn.Module):
        _version = 3

        def __init__(self):
            super().__init__()
            self.weight, self.inner = lib.nn.Parameter(lib.ones(1)), lib.nn.LayerNorm(1)
            self.register_buffer("count", lib.zeros(1), persistent=False)
            self.count = lib.ones(1)

        def register_parameter(self, name, param):
            calls.append(name)
            super().register_parameter(name, param)

        def register_buffer(self, name, tensor, persistent=True):
            calls.append((name, persistent))
            super().register_buffer(name, tensor, persistent)

        def _get_name(self):
            return "Renamed"

        def _apply(self, fn):
            calls.append([str(fn(x).dtype).split(".")[1] for x in (lib.ones(1), lib.arange(1))])
            return super()._apply(fn)

        def get_extra_state(self):
            return {"note": 5}

        def set_extra_state(self, state):
            calls.append(state)

        def _save_to_state_dict(self, destination, prefix, keep_vars):
            super()._save_to_state_dict(destination, prefix, keep_vars)
            destination[prefix + "gamma"] = destination.pop(prefix + "weight") * 2

        def _load_from_state_dict(self, state, prefix, *rest):
            state[prefix + "weight"] = state.pop(prefix + "gamma")
            super()._load_from_state_dict(state, prefix, *rest)
            calls.append(self.weight.item())

    def note(*args):
        calls.append([list(a) if isinstance(a, dict) and "version" not in a else copy.deepcopy(a) for a in args])

    model = lib.nn.Sequential(lib.nn.LayerNorm(1), child := Child())
    child.register_state_dict_pre_hook(lambda module, *args: note(*args))
    child.register_state_dict_post_hook(lambda module, *args: note(*args))
    child._register_state_dict_hook(lambda module, *args: note(*args))
    child.register_load_state_dict_pre_hook(lambda module, *args: note(*args))
    child._register_load_state_dict_pre_hook(note)
    child.register_load_state_dict_post_hook(lambda module, keys: note(*keys) or keys.missing_keys.clear())
    state = model.state_dict()
    note(state, *state._metadata.items())
    model.load_state_dict(state)
    del state["1.inner.bias"], state["1._extra_state"]
    state["1.inner.other"] = state["0._extra_state"] = state["other"] = lib.ones(1)
    note(*model.load_state_dict(state, strict=False, assign=True), state)
    model.double().half().to(lib.bfloat16).cpu()
    return [*calls, repr(model)]


def test_overrides_and_hooks_are_called_as_in_pytorch(torch):
    assert transcript(ct) == transcript(torch)


class Counter(nn.Linear):
    def __init__(self, count=0):
        super().__init__(1, 1)
        self.count, self.table = count, ct.ones(1)

    def get_extra_state(self):
        return self.count

    def set_extra_state(self, state):
        self.count = state

    def _apply(self, fn):
        self.table = fn(self.table)
        return super()._apply(fn)


def test_extra_state_survives_a_checkpoint(tmp_path):
    ct.save(nn.Sequential(Counter(7)).state_dict(), tmp_path / "model")
    (model := nn.Sequential(Counter())).load_state_dict(ct.load(tmp_path / "model"))
    assert model[0].count == 7 and model.double()[0].table.dtype == model[0].weight.dtype == ct.float64


def test_versions_survive_a_checkpoint(tmp_path):
    versions = []

    class Versioned(nn.Linear):
        _version = 3

        def _load_from_state_dict(self, state, prefix, local_metadata, *rest):
            versions.append(local_metadata["version"])
            super()._load_from_state_dict(state, prefix, local_metadata, *rest)

    model = nn.Sequential(Versioned(1, 1))
    outer = OrderedDict(bare=OrderedDict(), model=model.state_dict(), others=[nn.ReLU().state_dict()])
    ct.save(outer, tmp_path / "model")
    loaded = ct.load(tmp_path / "model")
    model.load_state_dict(loaded["model"])
    assert versions == [3] and loaded["others"][0]._metadata == {"": {"version": 1}}
    assert not hasattr(loaded, "_metadata") and not hasattr(loaded["bare"], "_metadata")


class Growing(nn.Linear):
    def _load_from_state_dict(self, state, prefix, *rest):
        self.weight.data = ct.empty_like(state[prefix + "weight"])
        super()._load_from_state_dict(state, prefix, *rest)


@pytest.mark.parametrize("assign", [False, True])
@pytest.mark.parametrize(("lost", "error"), [("2.bias", RuntimeError), ("2.weight", KeyError)])
def test_a_failed_load_through_overrides_changes_nothing(lost, error, assign):
    model, other = (nn.Sequential(Counter(n), Growing(n, 1), Growing(1, 1)) for n in (1, 2))
    state, before, parameters = other.state_dict(), plain(model.state_dict()), list(model.parameters())
    kept = state.pop(lost)
    with pytest.raises(error, match=lost):
        model.load_state_dict(state, assign=assign)
    assert plain(model.state_dict()) == before and [*map(id, model.parameters())] == [*map(id, parameters)]
    model.load_state_dict(state | {lost: kept}, assign=assign)
    assert plain(model.state_dict()) == plain(other.state_dict())


def drop_bias(module, state, prefix, metadata):
    del state[prefix + "bias"]


def test_hooks_are_copied_removed_and_checked():
    layer = nn.Linear(1, 1)
    with layer.register_state_dict_post_hook(drop_bias):
        twins = copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))
    assert [len(module.state_dict()) for module in (layer, *twins)] == [2, 1, 1]
    with layer.register_state_dict_post_hook(lambda *_: {}), pytest.raises(RuntimeError, match="None"):
        layer.state_dict()
    with layer.register_load_state_dict_post_hook(lambda *_: 1), pytest.raises(AssertionError, match="None"):
        layer.load_state_dict(layer.state_dict())
    with pytest.raises(TypeError, match="function"):
        layer.register_state_dict_post_hook(1)


def test_a_deep_copy_has_no_gradients():
    layer = nn.Linear(2, 1)
    layer(ct.ones(2)).backward()
    assert [p.grad for p in copy.deepcopy(layer).parameters()] == [None, None] and layer.bias.grad == 1


class Sized:
    def __init__(self, size):
        self.size = size


class Both(nn.Module, Sized):
    __slots__ = ("note",)
    call_super_init = True

    def __setstate__(self, state):
        super().__setstate__(state)
        self.size += 1


def test_construction_and_unpickling_reach_the_base_classes():
    module = Both(size=3)
    module.note = "kept"
    twin = pickle.loads(pickle.dumps(module))
    assert (twin.size, twin.note) == (4, "kept")
    with pytest.raises(TypeError, match="Module"):
        nn.Module(1)
