"""The array API namespace, against NumPy's, and under the libraries that use it."""

import importlib.util
import pickle

import numpy as np
import pytest
from helpers.running import output_of

import ctensor as ct
from ctensor import array_api as xp

needs_numpy_2 = pytest.mark.skipif(not hasattr(np, "cumulative_sum"), reason="NumPy follows the standard from 2.1 on")

ARRAYS = {
    "a": np.array([[0.5, -1.5, 0.25], [3.0, 0.5, np.inf]], np.float32),
    "d": np.array(0.3),
    "i": np.array([[2, -1, 2], [0, -2, 1]], np.int16),
    "u": np.array([200, 7, 200], np.uint8),
    "z": np.array([1 + 2j, -1j, 1 + 2j, 1 - 3j]),
    "m": np.array([[[4.0, 1], [1, 3]], [[2, 0.5], [0.5, 1]]]),
}
# Each is evaluated in both namespaces. These are the calls in which the standard and PyTorch disagree.
CALLS = """
    add(a, d); maximum(d, a); where(i > 0, a, d); stack([u[0], i[0, 0]]); hypot(2, a); copysign(-1.0, a); equal(i, 2)
    sign(a * 0); sign(z); round(z); conj(z); bitwise_invert(u); floor_divide(i, -2); clip(a, max=d).shape; clip(i)
    arange(3, 1); arange(5, 0, -2); eye(2, 3, k=1, dtype=int8); eye(2, k=9, dtype=int8); full(2, 7)
    zeros(2, dtype=bool)
    linspace(0, 1, 4, endpoint=False, dtype=float64); meshgrid(u, u[:2]); tril(i, k=1); asarray(bytearray(b"ab"))
    astype(i, float64); ones_like(i, dtype=bool); broadcast_arrays(u, a); broadcast_shapes((2, 1), (3,))
    concat([u, i], axis=None); expand_dims(u, axis=(0, -1)); squeeze(u[None, :, None], axis=0); flip(i)
    unstack(i, axis=1)
    roll(i, 1, axis=(0, 1)); roll(i, 2); repeat(i, asarray([1, 2], dtype=int8), axis=0); tile(u, (2, 1))
    take(u, i[1]); take(a, u[:1] * 0, axis=-1); take_along_axis(a, i); permute_dims(m, (2, 0, 1)); reshape(i, (-1,))
    sum(u); prod(i, axis=0); sum(i, axis=()); max(i, axis=1, keepdims=True); argmin(i, keepdims=True)
    mean(m, axis=(0, 2))
    std(m); var(m, axis=0, correction=1); all(u); any(i, axis=0); count_nonzero(i, axis=1, keepdims=True); diff(i, n=2)
    cumulative_sum(u, include_initial=True); cumulative_prod(i, axis=-1, include_initial=True)
    sort(i, axis=0); argsort(u, stable=True); nonzero(i); searchsorted(sort(u), 7, side="right")
    isin(i, 2, invert=True)
    unique_all(i); unique_all(z); unique_counts(u); unique_inverse(u); sort(unique_values(a))
    matmul(i, u); matrix_transpose(m); tensordot(m, i, axes=([2], [0])); vecdot(z, z * 1j); vecdot(i, u)
    vecdot(m, m[0], axis=-2)
    linalg.solve(m, m[0]); linalg.solve(m, m[0, 0]); linalg.cholesky(m, upper=True); linalg.slogdet(m); linalg.inv(m)
    linalg.eigh(m).eigenvalues; linalg.svd(m).S; linalg.pinv(m, rtol=0.5); linalg.matrix_rank(m, rtol=0.5)
    linalg.cross(i, u)
    linalg.trace(i, offset=1); linalg.vector_norm(m, axis=(0, 2), ord=1); linalg.matrix_norm(m, keepdims=True)
    linalg.outer(u, i[0])
    fft.fft(z, n=3, norm="ortho"); fft.irfftn(fft.rfftn(m, axes=(0, 2)), s=(2, 3), axes=(0, 2)); fft.hfft(z)
    fft.fftshift(i, axes=1); fft.rfftfreq(5, d=0.5).shape
"""


def evaluated(call, namespace, convert):
    names = {name: getattr(namespace, name) for name in dir(xp) if name[0] != "_" and hasattr(namespace, name)}
    result = eval(call, names | {name: convert(array) for name, array in ARRAYS.items()})
    return list(result) if isinstance(result, tuple | list) else [result]


@needs_numpy_2
@pytest.mark.parametrize("call", [call.strip() for line in CALLS.strip().splitlines() for call in line.split(";")])
def test_a_call_gives_what_numpys_does(call):
    for ours, theirs in zip(evaluated(call, xp, ct.tensor), evaluated(call, np, np.array), strict=True):
        assert isinstance(ours, int if isinstance(theirs, int) else ct.Tensor)
        np.testing.assert_allclose(np.asarray(ours), theirs, rtol=1e-6, atol=1e-12, strict=True)


def test_a_tensor_gives_the_namespace():
    x = ct.ones(2, dtype=ct.complex64)
    assert x.__array_namespace__() is x.__array_namespace__(api_version="2023.12") is ct.array_api
    assert x.to_device(x.device) is x
    assert x.to_device("meta").is_meta
    assert [pickle.loads(pickle.dumps(f)) for f in (xp.less, xp.linalg.det)] == [xp.less, xp.linalg.det]


def test_the_transforms_take_axis():
    """Under the alias, libraries call `torch.fft` with the standard's keyword."""
    x = ct.tensor(ARRAYS["m"])
    for function in (ct.fft.rfft, ct.fft.ifft, ct.fft.fftshift):
        assert function(x, axis=0).equal(function(x, dim=0))


def test_dtypes():
    assert xp.result_type(ct.ones(2), ct.tensor(1.0, dtype=ct.float64), 1j) is xp.complex128
    assert xp.result_type(xp.int8, xp.uint8, 300) is xp.int16
    assert [xp.can_cast(source, xp.int64) for source in (xp.uint32, xp.uint64, xp.float32)] == [True, False, False]
    assert (xp.finfo(xp.complex64).dtype, xp.finfo(ct.ones(1)).eps, xp.iinfo(xp.int8).min) == (xp.float32, 2**-23, -128)
    info = xp.__array_namespace_info__()
    assert list(info.dtypes(kind=("bool", "real floating"))) == ["bool", "float32", "float64"]
    assert info.default_dtypes()["complex floating"] is xp.asarray(1j).dtype
    assert ct.ones([1] * info.capabilities()["max dimensions"]).device == info.default_device() in info.devices()


def test_copies_gradients_and_infinities():
    x = ct.ones(2, 3, requires_grad=True)
    assert xp.reshape(x, (6,), copy=False).data_ptr() == x.data_ptr() != xp.reshape(x, (6,), copy=True).data_ptr()
    assert xp.astype(x, x.dtype, copy=False) is xp.asarray(x) is x is not xp.astype(x, x.dtype)
    xp.sum(xp.cumulative_sum(xp.multiply(x, xp.asarray(2.0, dtype=xp.float64)), axis=1)).backward()
    assert x.grad.tolist() == [[6, 4, 2]] * 2
    assert xp.floor_divide(ct.tensor([xp.inf, 1, 7]), ct.tensor([-2, -xp.inf, -2])).tolist() == [-xp.inf, 0, -4]


@pytest.mark.parametrize(
    ("kind", "call"),
    [
        (ValueError, "a.__array_namespace__(api_version='2020.01')"),
        (ValueError, "a.to_device('cpu', stream=1)"),
        (ValueError, "reshape(a.T, (6,), copy=False)"),
        (ValueError, "squeeze(a, axis=0)"),
        (ValueError, "cumulative_sum(a)"),
        (ValueError, "vecdot(a, a[:, :1])"),
        (ValueError, "broadcast_shapes((2,), (3,))"),
        (ValueError, "isdtype(int8, 'integer')"),
        (IndexError, "expand_dims(a, axis=3)"),
        (IndexError, "take(u, asarray([-4]))"),
        (TypeError, "take(u, u > 9)"),
        (TypeError, "sum([1, 2])"),
    ],
)
def test_a_bad_call_is_refused(kind, call):
    with pytest.raises(kind):
        evaluated(call, xp, ct.tensor)


LIBRARIES = {
    "scipy": """
        import scipy.fft
        check(lambda x, y: scipy.fft.irfft(scipy.fft.rfft(x, axis=0) * 1j, axis=0))
    """,
    "einops": """
        from einops import array_api
        check(lambda x, y: array_api.reduce(array_api.repeat(x, "(a b) c -> c b (a 2)", b=4), "c b a -> b c", "max"))
    """,
    "sklearn": """
        import sklearn.decomposition, sklearn.linear_model
        sklearn.set_config(array_api_dispatch=True)
        for solver in "full", "covariance_eigh":
            check(lambda x, y: sklearn.decomposition.PCA(2, svd_solver=solver).fit(x).transform(x))
        check(lambda x, y: sklearn.linear_model.Ridge(solver="svd").fit(x, y).predict(x))
    """,
}


@pytest.mark.slow
@needs_numpy_2
@pytest.mark.parametrize("library", LIBRARIES)
def test_a_library_returns_tensors(library):
    if not importlib.util.find_spec(library):
        pytest.skip(f"{library} is not installed")
    prelude = """
        import numpy as np, ctensor as ct
        def check(function):
            x, y = np.split(np.random.default_rng(0).normal(size=(12, 5)), [4], 1)
            result = function(ct.tensor(x), ct.tensor(y[:, 0]))
            np.testing.assert_allclose(result.numpy(), function(x, y[:, 0]), atol=1e-12)
            print(type(result).__name__)
    """
    assert set(output_of(prelude + LIBRARIES[library], SCIPY_ARRAY_API="1").split()) == {"Tensor"}
