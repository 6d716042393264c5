"""Every row of the table of samples under `jvp` and `vmap`, alone and composed."""

import numpy as np
import pytest
from helpers.compare import assert_close
from helpers.gradients import STEP, uneven
from samples import each_op
from samples.spec import float_positions

import ctensor as ct
from ctensor.func import grad, jvp, vmap

with_gradient = each_op(lambda op: op.differentiable and "float64" in op.dtypes)


def calls_of(op):
    """The first few calls that take tensors, each with seeded arrays."""
    dtype = "float64" if "float64" in op.dtypes else op.dtypes[-1]
    return [(call, call.arrays(dtype)) for call in op.all_calls[:3] if call.tensors]


def of_floats(op, call, arrays):
    """The op as a function from its floating arguments to its floating results, and those arguments."""
    tensors, positions = list(map(ct.from_numpy, arrays)), float_positions(arrays)

    def function(*floats):
        given = dict(zip(positions, floats, strict=True))
        results = op.run(call, [given.get(i, x) for i, x in enumerate(tensors)])
        return tuple(y for y in results if y.is_floating_point())

    return function, tuple(tensors[i] for i in positions)


def smooth_calls(op):
    """Finite differences need the first call, whose values keep away from kinks."""
    return [of_floats(op, call, arrays) for call, arrays in calls_of(op)[:1] if float_positions(arrays)]


def directions(primals, seed):
    return tuple(ct.from_numpy(uneven(x.shape, seed=seed + i)).to(x.dtype) for i, x in enumerate(primals))


def central_difference(function, primals, vectors):
    above, below = (function(*[x + step * v for x, v in zip(primals, vectors, strict=True)]) for step in (STEP, -STEP))
    return [(a - b) / (2 * STEP) for a, b in zip(above, below, strict=True)]


def assert_all_close(actual, expected, tolerance, context=None):
    for ours, wanted in zip(actual, expected, strict=True):
        assert (ours.shape, ours.dtype) == (wanted.shape, wanted.dtype), context
        assert_close(ours.double(), wanted.detach().double().numpy(), tolerance, context)


def assert_maps_as_a_loop(function, tensors, context):
    """Each argument alone has the batch, and then all have. A float batch differs from sample to sample."""
    batches = [ct.stack([x, x * 0.75 if x.is_floating_point() else x, x]) for x in tensors]
    for mapped in {*((i,) for i in range(len(tensors))), tuple(range(len(tensors)))}:
        in_dims = tuple(0 if i in mapped else None for i in range(len(tensors)))
        args = [batch if dim == 0 else x for x, batch, dim in zip(tensors, batches, in_dims, strict=True)]
        runs = [function(*[x if dim is None else x[i] for x, dim in zip(args, in_dims, strict=True)]) for i in range(3)]
        try:
            actual = vmap(function, in_dims)(*args)
        except RuntimeError as error:
            if "cannot be batched" in str(error):
                assert str(context[0]).rpartition(".")[2] in READ_THEIR_DATA, (context, error)
                continue
            raise
        assert_all_close(actual, [ct.stack(ys) for ys in zip(*runs, strict=True)], 1e-12, (context, in_dims))


# The ops for which some argument decides a shape.
READ_THEIR_DATA = set(
    [
        "nonzero",
        "argwhere",
        "where(x)",
        "masked_select",
        "masked_scatter",
        "index_put",
        "x[advanced]",
        "unique",
        "unique_consecutive",
        "bincount",
    ]
)


@with_gradient
def test_jvp_matches_finite_differences(op):
    for function, primals in smooth_calls(op):
        vectors = directions(primals, 3)
        assert_all_close(jvp(function, primals, vectors)[1], central_difference(function, primals, vectors), 1e-6)


@with_gradient
def test_jvp_of_jvp_matches_finite_differences(op):
    for function, primals in smooth_calls(op):
        inner, outer = directions(primals, 3), directions(primals, 7)

        def tangents(*args, function=function, inner=inner):
            return jvp(function, args, inner)[1]

        assert_all_close(jvp(tangents, primals, outer)[1], central_difference(tangents, primals, outer), 1e-5)


@each_op()
def test_vmap_matches_a_loop(op):
    for call, arrays in calls_of(op):
        tensors = list(map(ct.from_numpy, arrays))
        assert_maps_as_a_loop(lambda *args, call=call: op.run(call, args), tensors, (op, call))


@with_gradient
def test_vmap_of_grad_matches_a_loop(op):
    for function, primals in smooth_calls(op):

        def loss(*args, function=function):
            return sum((y * ct.from_numpy(uneven(y.shape))).sum() for y in function(*args))

        assert_maps_as_a_loop(grad(loss, tuple(range(len(primals)))), primals, (op,))


@with_gradient
def test_grad_of_vmap_matches_a_loop(op):
    for function, primals in smooth_calls(op):
        batches = [ct.stack([x, x]) for x in primals]

        def loss(*args, function=function):
            return sum((y * ct.from_numpy(uneven(y.shape))).sum() for y in function(*args))

        argnums = tuple(range(len(primals)))
        try:
            found = grad(lambda *args, loss=loss: vmap(loss)(*args).sum(), argnums)(*batches)
        except RuntimeError as error:
            if "cannot be batched" not in str(error):
                raise
            pytest.skip("a shape depends on the data")
        assert_all_close(found, [ct.stack([g, g]) for g in grad(loss, argnums)(*primals)], 1e-12)


def test_the_differences_would_notice_a_wrong_tangent():
    x = ct.from_numpy(np.array([0.5]))
    with pytest.raises(AssertionError):
        assert_all_close([x.cos() * 1.001], central_difference(lambda x: (x.sin(),), (x,), (x * 2,)), 1e-6)
