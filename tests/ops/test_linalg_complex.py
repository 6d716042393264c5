"""Complex matrices: factorisations by their residuals, their bits, and gradients by finite differences."""

import numpy as np
import pytest
import scipy.linalg
from helpers.compare import assert_same_bits
from helpers.running import on_each_target, threads

import ctensor as ct
from ctensor import linalg

SIDES = (1, 2, 8, 9, 17, 35, 70)
SHAPES = (*((n, n) for n in SIDES), (1, 5), (5, 1), (20, 45), (45, 20), (3, 600), (110, 19))
each_dtype = pytest.mark.parametrize("dtype", ["complex64", "complex128"])


def normal(*shape, dtype="complex128"):
    real, imag = np.random.default_rng(shape).standard_normal((2, *shape))
    return (real + 1j * imag).astype(dtype)


def adjoint(a):
    return a.conj().swapaxes(-1, -2)


def definite(*shape, dtype="complex128"):
    a = normal(*shape)
    return (a @ adjoint(a) / shape[-1] + np.eye(shape[-1])).astype(dtype)


def hard_matrices(m, n, dtype):
    """Random; with repeated, graded and zero singular values; and with columns that need no reflection, or a turn."""
    k = min(m, n)
    u, v = np.linalg.qr(normal(m, k))[0], np.linalg.qr(normal(n, k))[0]
    batch = [
        u * spectrum @ adjoint(v) for spectrum in (1 + np.arange(k) % 2, np.logspace(0, -20, k), np.arange(k) == 0)
    ]
    return np.array([normal(m, n), *batch, np.zeros((m, n)), np.eye(m, n), (1 + 1j) * np.eye(m, n, 1)], dtype)


def run(function, *arrays, **options):
    results = function(*map(ct.from_numpy, arrays), **options)
    results = [x.numpy() for x in (results if isinstance(results, tuple) else [results])]
    return [x.astype(np.result_type(x, "float64")) for x in results]


def assert_near(actual, expected, dtype, case):
    expected = np.broadcast_to(expected, actual.shape).astype("complex128")
    error, size = (np.linalg.norm(x, axis=(-2, -1)) for x in (actual - expected, expected))
    bound = (8 + 4 * max(actual.shape[-2:]) ** 0.5) * np.finfo(dtype).eps * size
    assert (error <= bound).all(), (case, error / np.maximum(bound, 1e-300))


def assert_unitary(columns, dtype, case):
    assert_near(adjoint(columns) @ columns, np.eye(columns.shape[-1]), dtype, case)


@each_dtype
def test_cholesky_reads_one_triangle_and_the_real_diagonal(dtype):
    for n in SIDES:
        a = definite(2, n, n, dtype=dtype)
        (lower,) = run(linalg.cholesky, (np.tril(a) + 1j * np.eye(n)).astype(dtype))
        (upper,) = run(linalg.cholesky, np.triu(a), upper=True)
        assert_near(lower @ adjoint(lower), a, dtype, n)
        assert_near(adjoint(upper) @ upper, a, dtype, n)
        a[1, -1, -1] = -1
        assert linalg.cholesky_ex(ct.from_numpy(a)).info.tolist() == [0, n]


@each_dtype
def test_lu_and_qr_reproduce_the_matrix(dtype):
    for shape in SHAPES:
        a = hard_matrices(*shape, dtype)
        p, lower, upper = run(linalg.lu, a)
        assert_near(p @ lower @ upper, a, dtype, shape)
        for mode in ("complete", "reduced"):
            q, r = run(linalg.qr, a, mode=mode)
            assert_near(q @ np.triu(r), a, dtype, shape)
            assert_unitary(q, dtype, shape)
        np.testing.assert_allclose(r[0], np.linalg.qr(a[0])[1], atol=1e3 * np.finfo(dtype).eps)  # LAPACK's phases


@each_dtype
def test_solves_have_small_residuals(dtype):
    for n in SIDES:
        a = (np.linalg.qr(normal(n, n))[0] @ definite(2, n, n)).astype(dtype)
        b, t = normal(2, n, 3, dtype=dtype), definite(n, n, dtype=dtype)
        assert_near(a @ run(linalg.solve, a, b)[0], b, dtype, n)
        assert_near(run(linalg.solve, a[0], adjoint(b), left=False)[0] @ a[0], adjoint(b), dtype, n)
        assert_near(a @ run(linalg.inv, a)[0], np.eye(n), dtype, n)
        assert_near(np.triu(t) @ run(linalg.solve_triangular, t, b, upper=True)[0], b, dtype, n)
        (x,) = run(linalg.solve_triangular, t, adjoint(b), upper=False, left=False)
        assert_near(x @ np.tril(t), adjoint(b), dtype, n)
        (x,) = run(lambda a, b: linalg.lu_solve(*linalg.lu_factor(a), b, adjoint=True), a, b)
        assert_near(adjoint(a) @ x, b, dtype, n)
        assert_near(t @ run(lambda t, b: ct.cholesky_solve(b, linalg.cholesky(t)), t, b)[0], b, dtype, n)


@each_dtype
def test_eigh_and_svd_are_unitary_and_reproduce_the_matrix(dtype):
    for m, n in SHAPES:
        a = hard_matrices(m, n, dtype)
        for full in (False, True)[: 1 + (n < 600)]:
            u, s, vh = run(linalg.svd, a, full_matrices=full)
            assert_near(u[..., : min(m, n)] * s[:, None] @ vh[:, : min(m, n)], a, dtype, (m, n))
            assert_unitary(u, dtype, (m, n))
            assert_unitary(adjoint(vh), dtype, (m, n))
        assert_same_bits(run(linalg.svdvals, a)[0], s)
        if m == n:
            a = np.concatenate([a + adjoint(a), a @ adjoint(a)])
            values, vectors = run(linalg.eigh, np.tril(a))
            assert_near(vectors * values[:, None] @ adjoint(vectors), a, dtype, n)
            assert_unitary(vectors, dtype, n)
            np.testing.assert_array_equal(run(linalg.eigvalsh, adjoint(np.tril(a)), UPLO="U")[0], values)


AGAINST_NUMPY = {
    "det": (linalg.det, np.linalg.det),
    "slogdet": (linalg.slogdet, np.linalg.slogdet),
    "logdet": (ct.logdet, lambda a: np.log(np.linalg.det(a))),
    "pinv": (lambda a: linalg.pinv(a[:3]), lambda a: np.linalg.pinv(a[:3])),
    "hermitian pinv": (lambda a: linalg.pinv(a + a.mH, hermitian=True), lambda a: np.linalg.inv(a + adjoint(a))),
    "lstsq": (
        lambda a: linalg.lstsq(a[:, :3], a[:, 3:], driver="gelsd"),
        lambda a: np.linalg.lstsq(a[:, :3], a[:, 3:], None),
    ),
    "matrix_rank": (lambda a: linalg.matrix_rank(a[:, :2] @ a[:2]), lambda a: 2),
    "matrix_exp": (linalg.matrix_exp, scipy.linalg.expm),
    "matrix_power": (lambda a: linalg.matrix_power(a, -3), lambda a: np.linalg.matrix_power(a, -3)),
    "cholesky_inverse": (ct.cholesky_inverse, lambda a: np.linalg.inv(np.tril(a) @ adjoint(np.tril(a)))),
    "vecdot": (lambda a: linalg.vecdot(a[0], a[1]), lambda a: np.vdot(a[0], a[1])),
    "vander": (lambda a: linalg.vander(a[0]), lambda a: np.vander(a[0], increasing=True)),
    "multi_dot": (lambda a: linalg.multi_dot([a, a, a[0]]), lambda a: a @ a @ a[0]),
    **{
        f"cond {p}": (lambda a, p=p: linalg.cond(a, p), lambda a, p=p: np.linalg.cond(a, p).real)  # complex in NumPy 1
        for p in (2, 1, "fro")
    },
    **{f"norm {p}": (lambda a, p=p: linalg.norm(a, p), lambda a, p=p: np.linalg.norm(a, p)) for p in (2, 1, "nuc")},
}


@pytest.mark.parametrize("name", AGAINST_NUMPY)
def test_values_and_dtypes_match_numpy(name):
    ours, theirs = AGAINST_NUMPY[name]
    expected = theirs(normal(5, 5))
    for actual, wanted in zip(
        run(ours, normal(5, 5)), expected if isinstance(expected, tuple) else [expected], strict=True
    ):
        assert np.iscomplexobj(actual) == np.iscomplexobj(wanted)
        np.testing.assert_allclose(actual, wanted, rtol=1e-11)


def projections(a):
    values, vectors = linalg.eigh(a + a.mH)
    return vectors * values.exp().unsqueeze(-2) @ vectors.mH


def polar(a):
    u, s, vh = linalg.svd(a, full_matrices=False)
    return u * s.log().unsqueeze(-2) @ vh


DIFFERENTIATED = {
    **{name: pair[0] for name, pair in AGAINST_NUMPY.items() if name not in ("matrix_rank", "lstsq")},
    "cholesky": lambda a: (linalg.cholesky(a @ a.mH), linalg.cholesky(a @ a.mH, upper=True)),
    "solve": lambda a: (linalg.solve(a, a[0] ** 2), linalg.solve(a, a[None, :2].conj(), left=False)),
    "solve_triangular": lambda a: [linalg.solve_triangular(a, a * a, upper=side, left=side) for side in (False, True)],
    "inv": linalg.inv,
    "lstsq": lambda a: linalg.lstsq(a[:, :2], a[:, 2:]).solution,
    "lu": lambda a: (*linalg.lu(a[:2])[1:], *linalg.lu(a[:, :2])[1:]),
    "qr": lambda a: (*linalg.qr(a[:2]), *linalg.qr(a[:, :2])),
    "eigh": projections,
    "eigvalsh": lambda a: linalg.eigvalsh(a + a.mH),
    "svd": lambda a: (polar(a), polar(a[:2]), polar(a[:, :2])),
}


def total(results):
    """A real function of all the results, in which both of their parts count."""
    results = results if isinstance(results, tuple | list) else [results]
    return sum((y * ct.from_numpy(normal(y.numel())).view(y.shape)).real.sum() for y in results)


@pytest.mark.parametrize("name", DIFFERENTIATED)
def test_two_derivatives_match_finite_differences(name):
    def slope(function, a):
        return ct.autograd.grad(function(a), a, create_graph=True)[0]

    def value(a):
        return total(DIFFERENTIATED[name](a))

    point, *directions = ct.from_numpy(normal(3, 4, 4))
    for function in (value, lambda a: total(slope(value, a))):
        gradient = slope(function, point.clone().requires_grad_())
        for direction in directions:
            ahead, behind = (function((point + step * direction).requires_grad_()).item() for step in (1e-6, -1e-6))
            assert (gradient.conj() * direction).real.sum().item() == pytest.approx((ahead - behind) / 2e-6, rel=1e-5)


def every_kernel(a):
    gram = a @ a.mH + ct.eye(a.shape[-2])
    x = (gram / a.shape[-1]).requires_grad_()
    results = (*linalg.lu_factor(a), *linalg.qr(a), *linalg.svd(a), *linalg.eigh(gram), linalg.cholesky(gram))
    results += (linalg.solve(gram, a), *ct.autograd.grad(linalg.det(x).real.sum(), x))
    return [ct.view_as_real(y) if y.is_complex() else y for y in results]


@each_dtype
@pytest.mark.parametrize("shape", [(17, 3, 4), (2, 37, 35)], ids=str)
def test_the_bits_depend_on_no_target_thread_count_layout_or_batch(dtype, shape):
    a = ct.from_numpy(normal(*shape, dtype=dtype))
    with threads(1):
        expected = every_kernel(a)
    with threads(3):
        variants = {**on_each_target(every_kernel, a), "transposed": every_kernel(a.mT.contiguous().mT)}
    for name, results in variants.items():
        for i, (actual, wanted) in enumerate(zip(results, expected, strict=True)):
            assert_same_bits(actual, wanted, (name, i))
    for i, (alone, wanted) in enumerate(zip(every_kernel(a[1]), expected, strict=True)):
        assert_same_bits(alone, wanted[1], i)


@each_dtype
def test_extreme_scales(dtype):
    a, info = definite(9, 9, dtype=dtype), np.finfo(dtype)
    for exponent in (info.maxexp - 4, info.minexp + 40):
        scaled = (a * 2.0**exponent).astype(dtype)
        for function in (linalg.eigvalsh, linalg.svdvals, lambda a: linalg.qr(a).R, lambda a: linalg.lu(a).U):
            actual = run(function, scaled)[0] * 2.0**-exponent
            np.testing.assert_allclose(actual, run(function, a)[0], atol=64 * info.eps)


def test_singular_and_non_finite_matrices():
    a = ct.tensor([[0.3 + 0.7j, 2j], [0.3 + 0.7j, 2j]], dtype=ct.complex128, requires_grad=True)
    assert linalg.inv_ex(a).info == 2 and [x.item() for x in linalg.slogdet(a)] == [0, -np.inf]
    (cofactors,) = ct.autograd.grad(linalg.det(a).real, a)
    np.testing.assert_allclose(cofactors.conj().numpy(), [[2j, -0.3 - 0.7j], [-2j, 0.3 + 0.7j]])
    a = ct.from_numpy(definite(2, 3, 3))
    a[1, 2, 0] = complex(0, np.nan)
    for function in (linalg.cholesky, linalg.eigh, linalg.svd):
        with pytest.raises(linalg.LinAlgError, match="batch element 1"):
            function(a)
    with pytest.raises(RuntimeError, match=r"cdist.*complex"):
        ct.cdist(a, a)


@pytest.mark.parametrize("shape", [(0, 0), (0, 3, 3), (0, 3), (3, 0), (3, 3)], ids=str)
def test_empty_and_meta_matrices_have_numpys_shapes_and_dtypes(shape):
    a = np.eye(*shape[-2:], dtype="complex64") * np.ones(shape, "float32")
    for name in ("qr", "svd", "pinv", *(("cholesky", "slogdet", "eigh", "inv") if shape[-1] == shape[-2] else ())):
        expected = getattr(np.linalg, name)(a)
        for device in ("cpu", "meta"):
            results = getattr(linalg, name)(ct.from_numpy(a).to(device))
            pairs = zip(results, expected, strict=True) if isinstance(expected, tuple) else [(results, expected)]
            for actual, wanted in pairs:
                assert (actual.shape, actual.dtype) == (wanted.shape, getattr(ct, wanted.dtype.name)), name


def test_transforms_pass_through():
    a, direction = ct.from_numpy(normal(2, 3, 4, 4))
    for function in (linalg.inv, linalg.det, projections, polar):
        np.testing.assert_array_equal(ct.func.vmap(function)(a).numpy(), function(a).numpy())
        np.testing.assert_allclose(ct.compile(function)(a).numpy(), function(a).numpy(), rtol=1e-12)
        difference = (function(a + 1e-6 * direction) - function(a - 1e-6 * direction)) / 2e-6
        np.testing.assert_allclose(ct.func.jvp(function, (a,), (direction,))[1].numpy(), difference.numpy(), rtol=1e-5)
