"""Factorisations by their residuals, at each size where the algorithm changes; their bits; and their edge cases."""

import numpy as np
import pytest
from helpers.compare import assert_close, assert_equal, assert_same_bits
from helpers.data import FLOATS
from helpers.gradients import leaf
from helpers.running import on_each_target, threads

import ctensor as ct
from ctensor import linalg

SIDES = (1, 2, 3, 7, 8, 9, 16, 17, 33, 50, 131)
SHAPES = (*((n, n) for n in SIDES), (1, 5), (5, 1), (4, 16), (16, 4), (20, 45), (45, 20), (3, 1100), (150, 37))
SPECTRA = {
    "spread": lambda k: np.linspace(1, 3, k),
    "repeated": lambda k: 1.0 + np.arange(k) % 2,
    "clustered": lambda k: 1 + 1e-7 * np.arange(k),
    "graded": lambda k: np.logspace(0, -20, k),
    "rank one": lambda k: 1.0 * (np.arange(k) == 0),
}


def normal(*shape, dtype="float64"):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def orthonormal(rows, columns):
    return np.linalg.qr(normal(rows, columns))[0]


def definite(*shape, dtype="float64"):
    a = normal(*shape)
    return (a @ a.swapaxes(-1, -2) / shape[-1] + np.eye(shape[-1])).astype(dtype)


def hard_matrices(m, n, dtype):
    """A batch with each of the spectra, and with the structures that make iterations stall or deflate."""
    k = min(m, n)
    batch = [orthonormal(m, k) * spectrum(k) @ orthonormal(n, k).T for spectrum in SPECTRA.values()]
    rows, columns = np.logspace(0, -15, m)[:, None], np.logspace(0, -15, n)
    shift = np.eye(m, n, 1)
    wilkinson = np.eye(m, n) * abs(np.arange(n) - n // 2) + shift + np.eye(m, n, -1)
    batch += [normal(m, n), rows * normal(m, n) * columns, rows[::-1] * normal(m, n) * columns[::-1]]
    return np.array([*batch, np.zeros((m, n)), np.ones((m, n)), np.eye(m, n), shift, wilkinson], dtype)


def run(function, *arrays, **options):
    results = function(*map(ct.from_numpy, arrays), **options)
    return [x.numpy().astype("float64") for x in (results if isinstance(results, tuple) else [results])]


def assert_near(actual, expected, dtype, case, length=0):
    """Relative to each matrix's norm. In a matrix of ones the rounding errors are all alike, hence the linear term."""
    expected = np.broadcast_to(expected, actual.shape).astype("float64")
    error, size = (np.linalg.norm(x, axis=(-2, -1)) for x in (actual - expected, expected))
    bound = (4 + 2 * max(length, *actual.shape[-2:]) ** 0.5 + min(actual.shape[-2:]) / 2) * np.finfo(dtype).eps * size
    assert (error <= bound).all(), (case, error / np.maximum(bound, 1e-300))


def assert_orthonormal(columns, dtype, case):
    assert_near(columns.swapaxes(-1, -2) @ columns, np.eye(columns.shape[-1]), dtype, case, columns.shape[-2])


each_dtype = pytest.mark.parametrize("dtype", FLOATS)


@each_dtype
def test_cholesky_reads_one_triangle_and_reproduces_the_matrix(dtype):
    for n in SIDES:
        a = definite(3, n, n, dtype=dtype)
        (lower,) = run(linalg.cholesky, np.where(np.tri(n, dtype=bool), a, np.nan).astype(dtype))
        (upper,) = run(linalg.cholesky, np.triu(a), upper=True)
        assert_equal(lower, np.tril(upper.swapaxes(1, 2)))
        assert_near(lower @ upper, a, dtype, n)


@each_dtype
def test_lu_reproduces_the_matrix_with_multipliers_of_at_most_one(dtype):
    for shape in SHAPES:
        a = hard_matrices(*shape, dtype)
        p, lower, upper = run(linalg.lu, a)
        assert_near(p @ lower @ upper, a, dtype, shape)
        assert abs(lower).max() == 1


@each_dtype
def test_solves_have_small_residuals(dtype):
    for n in SIDES:
        a = (orthonormal(n, n) @ definite(2, n, n)).astype(dtype)
        for columns in (1, 9, 70):
            b = normal(2, n, columns, dtype=dtype)
            assert_near(a @ run(linalg.solve, a, b)[0], b, dtype, (n, columns))
            assert_near(run(linalg.solve, a, b.swapaxes(1, 2), left=False)[0] @ a, b.swapaxes(1, 2), dtype, n)
        assert_near(a @ run(linalg.inv, a)[0], np.eye(n), dtype, n)
        assert_close(run(linalg.slogdet, a), np.linalg.slogdet(a.astype("float64")), 100 * np.finfo(dtype).eps)


@each_dtype
def test_qr_is_orthonormal_and_reproduces_the_matrix(dtype):
    for shape in SHAPES:
        a = hard_matrices(*shape, dtype)
        for mode in ("complete", "reduced"):
            q, r = run(linalg.qr, a, mode=mode)
            assert_near(q @ np.triu(r), a, dtype, shape)
            assert_orthonormal(q, dtype, shape)
        assert_same_bits(run(linalg.qr, a, mode="r")[1], r)


@each_dtype
def test_eigh_is_orthonormal_and_reproduces_the_matrix(dtype):
    for n in SIDES:
        a = hard_matrices(n, n, dtype)
        a = a + a.swapaxes(1, 2)
        values, vectors = run(linalg.eigh, np.tril(a))
        assert_near(vectors * values[:, None] @ vectors.swapaxes(1, 2), a, dtype, n)
        assert_orthonormal(vectors, dtype, n)
        assert (np.diff(values) >= 0).all()
        assert_same_bits(run(linalg.eigvalsh, np.triu(a), UPLO="U")[0], values)


@each_dtype
def test_svd_is_orthonormal_and_reproduces_the_matrix(dtype):
    for shape in SHAPES:
        a, k = hard_matrices(*shape, dtype), min(shape)
        for full in (False, True)[: 1 + (max(shape) < 1000)]:
            u, s, vh = run(linalg.svd, a, full_matrices=full)
            assert_near(u[..., :k] * s[:, None] @ vh[:, :k], a, dtype, shape)
            assert_orthonormal(u, dtype, shape)
            assert_orthonormal(vh.swapaxes(1, 2), dtype, shape)
            assert (np.diff(s) <= 0).all() and not np.signbit(s).any()
            assert_same_bits(run(linalg.svdvals, a)[0], s)


@each_dtype
@pytest.mark.parametrize("n", [3, 20])
def test_a_power_of_two_only_scales_the_results(dtype, n):
    a, info = definite(n, n, dtype=dtype), np.finfo(dtype)
    for exponent in (info.maxexp - 3, info.minexp + 40):
        for function in (linalg.eigvalsh, linalg.svdvals, lambda a: linalg.qr(a).R, lambda a: ct.cdist(a, a)):
            actual = np.ldexp(run(function, np.ldexp(a, exponent))[0], -exponent)
            assert_close(actual, run(function, a)[0], 16 * info.eps, exponent)


def every_kernel(a):
    gram = a @ a.mT + ct.eye(a.shape[-2], dtype=a.dtype)
    x = a.clone().requires_grad_()
    (pulled,) = ct.autograd.grad(ct.cdist(x, a.flip(-1)).sum(), x)
    y = (gram / gram.shape[-1]).requires_grad_()
    return (
        *(*linalg.lu_factor_ex(a), *linalg.qr(a), *linalg.svd(a), *linalg.eigh(gram), linalg.cholesky(gram)),
        *(linalg.solve(gram, a), linalg.solve(gram, a[..., :1]), linalg.matrix_exp(-gram), pulled),
        *(*(ct.cdist(a, a, p) for p in (0, 1, 2, ct.inf)), *ct.autograd.grad(linalg.det(y).sum(), y)),
    )


@each_dtype
@pytest.mark.parametrize("shape", [(19, 3, 3), (19, 8, 5), (19, 13, 16), (13, 35, 37), (2, 97, 70)], ids=str)
def test_the_bits_depend_on_no_target_thread_count_layout_or_batch(dtype, shape):
    a = normal(*shape, dtype=dtype)
    if len(a) >= 13:
        a[:13] = hard_matrices(*shape[1:], dtype)
    a = ct.from_numpy(a)
    with threads(1):
        expected = every_kernel(a)
    with threads(3):
        variants = {**on_each_target(every_kernel, a), "transposed": every_kernel(a.mT.contiguous().mT)}
    for name, results in variants.items():
        for i, (actual, wanted) in enumerate(zip(results, expected, strict=True)):
            assert_same_bits(actual, wanted, (name, i))
    for member in (1, len(a) // 2, -1):
        for i, (alone, wanted) in enumerate(zip(every_kernel(a[member]), expected, strict=True)):
            assert_same_bits(alone, wanted[member], (member, i))


@pytest.mark.parametrize("n", [2, 12, 40])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_matrix_that_is_not_finite_is_an_error_and_no_hang(n, bad):
    a = ct.from_numpy(definite(3, n, n))
    a[1, -1, 0] = bad
    for function in (linalg.cholesky, linalg.eigh, linalg.eigvalsh, linalg.svd, linalg.svdvals, linalg.pinv):
        with pytest.raises(linalg.LinAlgError, match="batch element 1"):
            function(a)
    for result in (linalg.matrix_exp(a), linalg.qr(a).R, linalg.lu_factor_ex(a).LU):
        assert result.isfinite().all((1, 2)).tolist() == [True, False, True]


@pytest.mark.parametrize("n", [4, 40])
def test_info_names_the_first_failure(n):
    a = ct.eye(n).repeat(2, 1, 1)
    a[1, -2:] = 0
    for result in (linalg.cholesky_ex(a), linalg.lu_factor_ex(a), linalg.inv_ex(a), linalg.solve_ex(a, a)):
        assert result.info.tolist() == [0, n - 1]
    for function in (linalg.inv, linalg.lu_factor, lambda a: linalg.solve(a, a), ct.cholesky_inverse):
        with pytest.raises(linalg.LinAlgError, match=r"batch element 1.*singular"):
            function(a)
    assert linalg.cond(a, 1).tolist() == [1, np.inf]
    assert [x.tolist() for x in linalg.slogdet(a)] == [[1, 0], [0, -np.inf]]
    assert linalg.cholesky_ex(ct.tensor([[4, np.nan], [np.nan, 9]])).info == 2


def test_pivots_that_name_no_row_are_refused():
    for pivots in ([0, 1], [1, 3]):
        with pytest.raises(RuntimeError, match="pivots"):
            linalg.lu_solve(ct.eye(2), ct.tensor(pivots, dtype=ct.int32), ct.eye(2))


@pytest.mark.parametrize("shape", [(0, 0), (0, 3, 3), (2, 0, 0), (0, 3), (3, 0), (40, 0), (0, 40)], ids=str)
def test_empty_matrices_and_batches(shape):
    a = np.zeros(shape)
    for name in ("qr", "svd", "pinv", *(("cholesky", "det", "eigh", "inv") if shape[-1] == shape[-2] else ())):
        expected = getattr(np.linalg, name)(a)
        expected = expected if isinstance(expected, tuple) else [expected]
        for actual, wanted in zip(run(getattr(linalg, name), a), expected, strict=True):
            assert_equal(actual, wanted, name)


def gradient(function, values):
    x = leaf(values)
    return ct.autograd.grad(function(x), x)[0]


def test_the_gradient_of_a_singular_determinant_is_its_cofactors():
    assert_equal(gradient(linalg.det, [[2.0, 6], [1, 3]]), [[3, -1], [-6, 2]])
    assert_close(gradient(linalg.det, np.arange(1.0, 10).reshape(3, 3)), np.outer([-1, 2, -1], [3, -6, 3]), 1e-14)
    assert_equal(gradient(linalg.det, np.ones((3, 3))), np.zeros((3, 3)))


@each_dtype
def test_a_determinant_and_its_gradient_do_not_leave_the_range_on_the_way(dtype):
    large = 2.0 ** (np.finfo(dtype).maxexp - 20)
    diagonal = np.array([large, large, 1 / large, 1 / large], dtype)
    x = ct.from_numpy(np.diag(diagonal)).requires_grad_()
    assert linalg.det(x) == 1
    assert_equal(ct.autograd.grad(linalg.det(x), x)[0], np.diag(1 / diagonal))
    x = (ct.eye(2, dtype=x.dtype) * large).requires_grad_()  # only the determinant overflows
    assert_equal(ct.autograd.grad(linalg.det(x), x)[0], x.detach())


def test_the_cofactors_of_an_orthogonal_matrix_whose_leading_minors_underflow():
    q = linalg.qr(ct.from_numpy(normal(400, 400, dtype="float32"))).Q.requires_grad_()
    assert (ct.autograd.grad(linalg.det(q).abs(), q)[0] - q).abs().max() < 1e-4


@pytest.mark.parametrize("n", [2, 40])
def test_a_nan_below_a_zero_is_passed_on_and_is_no_singularity(n):
    a = ct.eye(n)
    a[0, 0], a[-1, 0] = 0, np.nan
    assert linalg.inv(a).isnan().any() and linalg.slogdet(a).sign.isnan()


@pytest.mark.parametrize("rows", [2, 100])
def test_a_singular_value_that_overflows_spoils_nothing_else(rows):
    signs = ct.tensor([[1.0, 1], [1, -1]]).repeat(rows // 2, 1)
    a = signs * 3e38
    assert linalg.matrix_rank(a) == 2 and linalg.matrix_rank(a[:2], hermitian=True, atol=1e38) == 2
    assert_close(linalg.cond(a), 1, 1e-6)
    assert_close(linalg.pinv(a).double() * 3e38 * rows, signs.T, 1e-4)
    assert_close(linalg.lstsq(a, a).solution, np.eye(2), 1e-6)
    u, s, vh = linalg.svd(a, full_matrices=False)
    assert s.isinf().all()
    assert_close(u @ vh * rows**0.5, signs, 1e-6)


def test_gradients_that_fit_do_not_overflow_on_the_way():
    x = (ct.eye(2) * 2.0**-50).requires_grad_()
    assert_equal(ct.autograd.grad(linalg.pinv(x).sum(), x)[0], np.full((2, 2), -(2.0**100)))
    x = ct.zeros(2, 2, requires_grad=True)
    assert_equal(ct.autograd.grad(linalg.matrix_exp(x).sum() * 2.0**127, x)[0], np.full((2, 2), 2.0**127))
    assert gradient(lambda a: linalg.cond(a, 1)[0], [np.eye(2), np.zeros((2, 2))]).isfinite().all()


def test_an_empty_batch_or_matrix_costs_nothing():
    assert linalg.inv(ct.empty(0, 2**20, 2**20)).shape == (0, 2**20, 2**20)
    assert linalg.matrix_norm(ct.empty(3, 0), 1) == linalg.matrix_norm(ct.empty(0, 3), ct.inf) == 0


@each_dtype
@pytest.mark.parametrize("copies", [1, 4])
def test_matrix_exp_keeps_a_slow_mode_beside_a_fast_one(dtype, copies):
    cases = [
        ([[-1e8, 0], [1e8, -1]], [[0, 0], [np.exp(-1) / (1 - 1e-8), np.exp(-1)]]),
        ([[1, 2.0**60], [0, -1]], [[np.e, 2.0**60 * np.sinh(1)], [0, np.exp(-1)]]),
    ]
    for a, expected in cases:
        (actual,) = run(linalg.matrix_exp, np.kron(np.eye(copies), a).astype(dtype))
        np.testing.assert_allclose(actual, np.kron(np.eye(copies), expected), 16 * np.finfo(dtype).eps)


def test_repeated_values_whose_vectors_are_unused_have_finite_gradients():
    assert_close(
        gradient(lambda a: linalg.eigh(a)[1][:, -1].sum() ** 2, np.diag([1.0, 1, 3])),
        [[0, 0, 0.5], [0, 0, 0.5], [0.5, 0.5, 0]],
        1e-15,
    )

    def best_rank_one(a):
        u, s, vh = linalg.svd(a)
        return (s[0] * ct.outer(u[:, 0], vh[0])).sum()

    assert_close(gradient(best_rank_one, np.diag([2.0, 0, 0])), [[1, 1, 1], [1, 0, 0], [1, 0, 0]], 1e-15)
    assert_close(gradient(lambda a: linalg.pinv(a).sum(), np.eye(3)), -np.ones((3, 3)), 1e-15)


def test_the_second_derivative_of_slogdet():
    s = leaf(np.array(2.0))
    a = ct.tensor([[0, 1], [1, 2]]) + s * ct.tensor([[1, 0], [0, 0]]).double()
    (slope,) = ct.autograd.grad(linalg.slogdet(a).logabsdet, s, create_graph=True)
    assert_close(ct.autograd.grad(slope, s)[0], -4 / 9, 1e-15)


def test_lstsq_gives_the_shortest_solution():
    result = linalg.lstsq(ct.diag(ct.tensor([0.0, 1, 2])), ct.ones(3))
    assert (result.solution.tolist(), result.rank) == ([0, 1, 0.5], 2)
    a, b = normal(90, 7), normal(90, 2)
    for actual, expected in zip(run(linalg.lstsq, a, b, driver="gelsd"), np.linalg.lstsq(a, b, None), strict=True):
        assert_close(actual, expected, 1e-13)


def test_qr_near_overflow():
    q, r = linalg.qr(ct.tensor([[1.8e38], [2.4e38]]))
    assert_close(q.abs(), [[0.6], [0.8]], 3e-7)
    assert_close(r.abs() / 3e38, [[1]], 3e-7)


@each_dtype
def test_matrix_exp_of_a_rotation_and_of_a_nilpotent_matrix(dtype):
    for angle in (0, 1e-3, 1, 30):
        (actual,) = run(linalg.matrix_exp, np.array([[0, -angle], [angle, 0]], dtype))
        c, s = np.cos(angle), np.sin(angle)
        assert_close(actual, [[c, -s], [s, c]], (2 + angle) * np.finfo(dtype).eps)
    assert_equal(run(linalg.matrix_exp, np.array([[0, 2.0**100], [0, 0]], dtype))[0], [[1, 2.0**100], [0, 1]])


def test_cdist_is_exact_far_from_the_origin_and_smooth_at_zero():
    x = (4096 + ct.arange(30) / 4).unsqueeze(1).requires_grad_()
    distances = ct.cdist(x, x)
    assert_equal(distances[0], np.arange(30) / 4)
    assert_close(ct.autograd.grad(distances.sum(), x)[0][:, 0], 2 * (2 * np.arange(30) - 29), 1e-6)


@pytest.mark.parametrize("bad", [ct.inf, ct.nan])
def test_the_gradient_of_cdist_beside_subnormal_distances_and_points_that_are_not_finite(bad):
    x = ct.tensor([[0, 0], [3, 4], [3e-42, 4e-42], [bad, 0]], requires_grad=True)
    distances = ct.cdist(x, x)
    (gradient,) = ct.autograd.grad(distances[0, :3].sum(), x, retain_graph=True)
    assert_close(gradient, np.array([[-0.6, -0.8], [0.6, 0.8], [0, 0], [0, 0]]), 1e-6)
    (gradient,) = ct.autograd.grad(distances[0, 3], x)
    assert gradient.isnan().any(1).tolist() == [bad != bad, False, False, bad != bad]


def test_cdist_beyond_one_tile_and_one_chain():
    x, y = leaf(normal(19, 70)), leaf(normal(67, 70))
    for p in (1, 2, ct.inf):
        fused, plain = ct.cdist(x, y, p), linalg.vector_norm(x[:, None] - y, p, -1)
        results = ((d, *ct.autograd.grad(d.square().sum(), (x, y))) for d in (fused, plain))
        for actual, expected in zip(*results, strict=True):
            assert_close(actual, expected, 1e-12, p)
