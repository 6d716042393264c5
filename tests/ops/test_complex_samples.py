"""Every row of the table of samples, on complex inputs: it refuses them by name, or is right, gradient included."""

import warnings

import numpy as np
import pytest
from helpers.layouts import transposed
from samples import OPS, each_op
from samples.spec import as_tuple

import ctensor as ct


def of_both_parts(op):
    """The variance is the sum of those of the two parts."""

    def reference(z, *args, **kwargs):
        (a, *mean_a), (b, *mean_b) = (as_tuple(op.reference(part, *args, **kwargs)) for part in (z.real, z.imag))
        return a + b if "var" in op.name else np.hypot(a, b), *[x + 1j * y for x, y in zip(mean_a, mean_b, strict=True)]

    return reference


def isclose(a, b, rtol=1e-5, atol=1e-8, equal_nan=False):
    """NumPy 1 makes NaN of an infinite complex number."""
    with np.errstate(all="ignore"):
        is_near = np.isfinite(a) & np.isfinite(b) & (abs(a - b) <= atol + rtol * abs(b))
    return is_near | (a == b) | (equal_nan & np.isnan(a) & np.isnan(b))


# Rows whose NumPy reference is only meant for real numbers, in some version.
REFERENCES = {"angle": np.angle, "vdot": np.vdot, "isclose": isclose}
REFERENCES |= dict.fromkeys(["sgn", "sign"], lambda z: z / abs(z))
REFERENCES |= {op.name: of_both_parts(op) for op in OPS if op.name in ("var", "std", "var_mean", "std_mean")}


def complex_arrays(call):
    """The row's own values are the real parts."""
    rng = np.random.default_rng(1)
    return [
        x + 1j * rng.uniform(-1, 1, x.shape) if spec.dtype is None and x.dtype.kind == "f" else x
        for x, spec in zip(call.arrays("float64"), call.tensors, strict=True)
    ]


def run(op, call, arrays):
    return op.run_on(call, [np.asarray(array) for array in arrays])


def assert_close(actual, expected, tolerance=1e-10):
    np.testing.assert_allclose(actual, expected, tolerance, tolerance)


def check_gradients(op, call, arrays):
    tensors = [ct.tensor(x, requires_grad=x.dtype.kind == "c") for x in map(np.asarray, arrays)]
    assert ct.autograd.gradcheck(lambda *xs: op.run(call, xs), tensors, fast_mode=True)


def check_modes(op, call, arrays, results):
    """Other strides, the meta device, `vmap` and `compile` change nothing."""
    tensors = [ct.tensor(x) for x in arrays]
    for ours, theirs in zip(run(op, call, [transposed(np.asarray(x)) for x in arrays]), results, strict=True):
        assert_close(ours, theirs)
    for ours, theirs in zip(ct.compile(lambda *xs: op.run(call, xs))(*tensors), results, strict=True):
        assert_close(ours, theirs, 0)
    try:
        shapes = op.run(call, [x.to("meta") for x in tensors])
    except NotImplementedError as error:
        assert "meta" in str(error)
        return
    assert [(y.shape, y.dtype) for y in shapes] == [(y.shape, y.dtype) for y in results]
    batches = [ct.stack([x * 2, x]) if x.is_complex() else x for x in tensors]
    mapped = ct.vmap(lambda *xs: op.run(call, xs), tuple(0 if x.is_complex() else None for x in tensors))(*batches)
    for ours, theirs in zip(mapped, results, strict=True):
        assert_close(ours[1], theirs)


@each_op()
def test_a_row_is_right_or_refuses(op):
    for position, call in enumerate(op.calls):
        arrays = complex_arrays(call)
        if not any(x.dtype.kind == "c" for x in arrays):
            continue
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "Casting complex values to real")
            try:
                results = run(op, call, arrays)
            except (NotImplementedError, RuntimeError) as error:
                assert "complex" in str(error).partition(": ")[2], error
                continue
        args, kwargs = call.bind([np.asarray(x) for x in arrays])
        expected = as_tuple(REFERENCES.get(op.name, op.reference)(*args, **kwargs))
        for ours, theirs in zip(results, expected, strict=True):
            assert ours.shape == np.shape(theirs)
            assert_close(ours, theirs)
        if op.differentiable and position < 3:
            check_gradients(op, call, arrays)
        if position == 0:
            check_modes(op, call, arrays, results)


@pytest.mark.parametrize(
    "name",
    ["sort", "softmax", "floor", "maximum", "lt", "erf", "amax", "logsumexp", "cummax", "median", "relu"],
)
def test_a_refusal_names_the_op(name):
    z = ct.ones(3, dtype=ct.complex64)
    others = {"maximum": [z], "lt": [z], "softmax": [0], "logsumexp": [0], "cummax": [0]}.get(name, [])
    with pytest.raises(NotImplementedError, match=f"^{name}: not defined for complex tensors"):
        getattr(ct, name)(z, *others)
