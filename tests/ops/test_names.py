"""Named dims: every op of the table by name and by position, the inference rules, and the renaming methods."""

import copy
import pickle

import numpy as np
import pytest
from helpers.compare import assert_same_bits
from helpers.gradients import leaf, uneven
from samples import each_op
from samples.spec import as_tuple, float_positions

import ctensor as ct


def named(*shape, names):
    return ct.from_numpy(uneven(shape, "float32")).rename(*names)


@each_op()
def test_names_change_neither_values_nor_gradients(op):
    for call in op.all_calls:
        arrays = call.arrays(op.dtypes[-1])
        if not arrays:
            continue
        tensors = [ct.from_numpy(array).requires_grad_(array.dtype.kind == "f") for array in arrays]
        tensors[0].names = names = tuple("ABCDEFGH"[: arrays[0].ndim])
        args, kwargs = call.bind(tensors, lambda d, names=names: names[d] if -len(names) <= d < len(names) else d)
        outputs = as_tuple(op.spellings()[0](*args, **kwargs))
        for actual, expected in zip(outputs, op.run_on(call, arrays), strict=True):
            assert_same_bits(actual, expected, call)
            assert len(set(actual.names) - {None}) == actual.ndim - actual.names.count(None)
        if op.differentiable and float_positions(arrays):
            floats = [y for y in outputs if y.dtype.is_floating_point]
            ct.autograd.backward(floats, [ct.from_numpy(uneven(y.shape, y.detach().numpy().dtype)) for y in floats])
            for i, expected in zip(float_positions(arrays), op.gradients(call, arrays), strict=True):
                assert_same_bits(tensors[i].grad, expected, call)
                assert tensors[i].grad.names == tensors[i].names


SEVERAL = ["sum", "mean", "prod", "var", "std", "var_mean", "std_mean", "amax", "amin", "logsumexp", "nansum"]


@pytest.mark.parametrize("name", [*SEVERAL, "max", "min", "median", "kthvalue", "argmax", "any"])
def test_a_reduction_drops_its_names(name):
    x, function = named(2, 3, 5, names="NCL"), getattr(ct, name)
    if name == "kthvalue":
        function = lambda x, *args, **kwargs: ct.kthvalue(x, 2, *args, **kwargs)  # noqa: E731
    cases = [("C", "NL"), *([(("C", "L"), "N"), ((0, "L"), "C")] if name in SEVERAL else [])]
    for dim, left in cases:
        assert {y.names for y in as_tuple(function(x, dim))} == {tuple(left)}
        assert {y.names for y in as_tuple(function(x, dim, keepdim=True))} == {tuple("NCL")}
    with pytest.raises(RuntimeError, match=r"'H' not found.*'N', 'C', 'L'"):
        function(x, "H")


FLOWS = {
    "x.exp() * 2 > x": "NCL",
    "x.double().clone().detach().data": "NCL",
    "x.permute('L', 'N', 'C')": "LNC",
    "x.transpose('N', 'L').contiguous()": "LCN",
    "x.movedim('N', -1)": "CLN",
    "x[0, None, :, 1:]": "-CL",
    "x.select('C', 1)": "NL",
    "x[:, :1].squeeze('C')": "NL",
    "x.unsqueeze('C')": "N-CL",
    "x.expand(4, 2, 3, 5)": "-NCL",
    "x.reshape(6, 5)": "-L",
    "x.view(2, 1, 3, 5)": "N-CL",
    "x.view(3, 2, 5)": "--L",
    "x.flatten('C', 'L')": "N-",
    "x.flatten(['C', 'L'], 'F')": "NF",
    "x.flatten('N', 'C', 'F')": "FL",
    "x.flatten(['C', 'L'], 'F').unflatten('F', (('H', 5), ('W', -1)))": "NHW",
    "x.softmax('C').cumsum('L').cummax('N').indices": "NCL",
    "ct.layer_norm(x, (5,))": "NCL",
    "x.norm(3, 'C')": "NL",
    "x.sum_to_size(3, 1)": "CL",
    "x.as_strided((2, 3, 5), (1, 2, 3))": "---",
    "x[[1, 0]]": "NCL",
    "x[:, x[0, :, 0] > 0]": "NCL",
    "x[0, :, None, [1, 2]]": "C-L",
    "x[[0, 1], :, [1, 2]]": "-C",
    "x[:, ct.zeros(4, 2, dtype=ct.int64, names=('A', 'B'))]": "NABL",
    "x[x > 0]": "-",
    "x[0, :, :2].nonzero()": "--",
    "x.gather('C', ct.zeros(2, 1, 5, dtype=ct.int64))": "NCL",
    "x.index_select('L', ct.tensor([1])).index_fill('N', ct.tensor([0]), 2)": "NCL",
    "ct.cat([x.rename(None), x], 'C')": "NCL",
    "ct.stack([x, x], 'C')": "N-CL",
    "x.unbind('C')[0].split(2, 'L')[1]": "NL",
    "x.flip('C').roll(1).tril().diff(dim='C')": "NCL",
    "x.repeat(2, 1, 2, 1).repeat_interleave(2, 'L')": "-NCL",
    "x.diagonal(0, 'N', 'L')": "C-",
    "x.diag_embed()": "NC--",
    "x.unfold('L', 2, 1)": "NCL-",
    "ct.nn.functional.pad(x, (1, 1), 'reflect')": "NCL",
    "ct.zeros_like(x)": "NCL",
    "ct.zeros(2, 3, 5).add_(x)": "NCL",
    "ct.zeros(2, 3, 5).copy_(x[0])": "-CL",
    "ct.sum(x, 'C', out=ct.empty(0))": "NL",
    "x.rename(None)": "---",
    "x.rename(C='K', L=None)": "NK-",
    "x.rename('B', ...)": "BCL",
    "x.rename(None).refine_names(..., 'W')": "--W",
    "x.align_to('L', ...)": "LNC",
    "x.rename(N=None).align_to('L', 'Z', '...')": "LZ-C",
    "x[0].T.align_as(x)": "NCL",
    "pickle.loads(pickle.dumps(x.mT))": "NLC",
    "copy.deepcopy(x)": "NCL",
}


@pytest.mark.parametrize("expression", FLOWS)
def test_names_follow_their_axes(expression):
    result = eval(expression, {"x": named(2, 3, 5, names="NCL"), "ct": ct, "pickle": pickle, "copy": copy})
    assert "".join(name or "-" for name in result.names) == FLOWS[expression]


def test_broadcasting_pairs_names_from_the_right():
    assert (named(3, 3, names=("N", None)) + named(3, 3, names=(None, "C"))).names == ("N", "C")
    x = named(3, 3, names="NC")
    for combine in (ct.add, ct.Tensor.add_, ct.Tensor.copy_):
        with pytest.raises(RuntimeError, match="do not match"):
            combine(x, named(3, names="N"))
        with pytest.raises(RuntimeError, match="Misaligned"):
            combine(x.rename("N", None), named(3, names="N"))
    assert_same_bits(x, uneven((3, 3), "float32"))


def test_align_to_permutes_and_inserts():
    x = named(2, 3, 5, names="CNH")
    assert_same_bits(x.align_to("N", "H", "W", "C"), x.numpy().transpose(1, 2, 0)[:, :, None])


def test_a_gradient_has_its_tensors_names_whatever_it_met():
    x = leaf(np.ones((2, 2))).rename_("N", None)
    loss = (x * x.rename("N", "C")).sum() + (x * x.rename("N", "H")).sum() + (x.rename("A", "B") ** 2).sum()
    (gradient,) = ct.autograd.grad(loss, x, create_graph=True)
    assert (gradient.names, gradient.tolist()) == (("N", None), [[6, 6], [6, 6]])
    gradient.sum().backward()
    assert x.rename_(N="M").grad.names == ("M", None)


def test_factories_and_repr():
    assert repr(ct.zeros(1, 2, names=("N", None))) == "tensor([[0., 0.]], names=('N', None))"
    assert ct.tensor([1], names=["out"]).rename(out="A").names == ("A",)
    assert ct.full((2,), 1, names=["N"]).size("N") == 2
    assert not ct.ones(2, names=(None,)).has_names()


@pytest.mark.parametrize(
    "expression",
    [
        "x.rename('A', 'A')",
        "x.rename('A')",
        "x.rename('A', '1')",
        "x.rename(H='A')",
        "x.rename('A', 'B', N='C')",
        "x.rename(..., ...)",
        "x.refine_names('N', 'K')",
        "x.refine_names('N', None)",
        "x.align_to('N')",
        "x.align_to('N', 'N', 'C')",
        "x.flatten(['C', 'N'], 'F')",
        "x.unflatten('N', (('C', 1), ('A', 2)))",
        "x.sum(('N', 0))",
    ],
)
def test_bad_names_are_errors(expression):
    with pytest.raises(RuntimeError):
        eval(expression, {"x": named(2, 2, names="NC")})


def test_tensors_whose_names_conflict_are_unequal():
    x = named(2, 2, names="NC")
    assert x.equal(x.rename(None)) and not x.equal(x.rename("C", "N"))
