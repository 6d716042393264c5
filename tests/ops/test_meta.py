"""Every row of the table of samples, on the meta device."""

import itertools

from samples import each_op
from samples.spec import float_positions

import ctensor as ct

DATA_DEPENDENT = {
    "masked_select", "x[advanced]", "nonzero", "argwhere", "where(x)", "unique", "unique_consecutive", "bincount",
}  # fmt: skip


def layout(x):
    return x.shape, x.dtype, x.stride(), x.requires_grad


def results(op, call, arrays, devices):
    """The op's results, and then its gradients."""
    wanted = float_positions(arrays) if op.differentiable else []
    tensors = [ct.from_numpy(array).to(device) for array, device in zip(arrays, devices, strict=True)]
    leaves = [tensors[i].requires_grad_() for i in wanted]
    outputs = op.run(call, tensors)
    tracked = [y for y in outputs if y.requires_grad]
    gradients = ct.autograd.grad(tracked, leaves, [ct.ones_like(y) for y in tracked]) if tracked else ()
    return *outputs, *gradients


@each_op()
def test_meta_results_and_gradients_are_laid_out_as_on_the_cpu(op):
    state = ct.get_rng_state()
    cases = [(op.calls[0], dtype) for dtype in op.dtypes if dtype != "bfloat16"]
    for call, dtype in cases + [(call, "float32" if "float32" in op.dtypes else "int64") for call in op.all_calls]:
        arrays = call.arrays(dtype)
        if not arrays:
            continue
        expected = results(op, call, arrays, ["cpu"] * len(arrays))
        try:
            actual = results(op, call, arrays, ["meta"] * len(arrays))
        except NotImplementedError as error:
            assert op.name in DATA_DEPENDENT and "depends on the data" in str(error), (call, error)
            continue
        assert all(y.is_meta for y in actual), call
        assert [*map(layout, actual)] == [*map(layout, expected)], (call, dtype)
    assert ct.equal(ct.get_rng_state(), state)


@each_op(lambda op: any(len(call.tensors) > 1 for call in op.all_calls))
def test_one_meta_argument_makes_the_results_meta(op):
    for call in op.all_calls:
        arrays = call.arrays("float32" if "float32" in op.dtypes else "int64")
        expected = op.run_on(call, arrays)
        for position in range(len(arrays)):
            tensors = [ct.tensor(array, device="meta" if i == position else "cpu") for i, array in enumerate(arrays)]
            try:
                actual = op.run(call, tensors)
            except NotImplementedError as error:
                assert "meta tensor" in str(error)
                continue
            assert [(y.shape, y.dtype) for y in actual] == [(y.shape, y.dtype) for y in expected], call
            assert op.kind == "view" or op.via or all(y.is_meta for y in actual), call


@each_op(lambda op: op.differentiable and "float32" in op.dtypes)
def test_backward_never_reads_a_tensor_that_has_turned_meta(op):
    """A pass that starts on the CPU meets a meta tensor among those saved, or as the result of a hook."""
    call = op.calls[0]
    arrays = call.arrays("float32")
    for victim, create_graph in itertools.product(range(len(arrays) + 2), (False, True)):
        tensors = [ct.tensor(array, requires_grad=array.dtype.kind == "f") for array in arrays]
        outputs = [y for y in op.run(call, tensors) if y.requires_grad]
        if not outputs:
            return
        loss = sum(y.sum() for y in outputs)
        if victim > len(arrays):
            outputs[0].register_hook(lambda g: g.to("meta"))
        else:
            turned = [*tensors, outputs[0]][victim]
            turned.data = turned.data.to("meta")
        leaves = [x for x in tensors if x.requires_grad]
        try:
            gradients = ct.autograd.grad(loss, leaves, create_graph=create_graph)
        except NotImplementedError as error:
            assert "meta tensor" in str(error)
        else:
            assert [g.shape for g in gradients] == [x.shape for x in leaves]
