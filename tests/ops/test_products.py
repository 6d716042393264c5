"""Matrix products: the edges of every block, the order of additions, memory, names and einsum."""

import numpy as np
import pytest
from helpers.compare import assert_close, assert_equal, assert_same_bits, assert_within
from helpers.data import FLOATS, around
from helpers.layouts import LAYOUTS, contiguous, stepped, transposed
from helpers.running import needs_posix, on_each_target, output_of, peak_bytes, threads

import ctensor as ct
import ctensor.nn.functional as F

BOTH_ORDERS = [(a, b) for a in (contiguous, transposed) for b in (contiguous, transposed)]


def normal(rng, *shape, dtype="float32"):
    return rng.standard_normal(shape).astype(dtype)


def whole(rng, *shape, dtype="float32"):
    """Small integers, whose products are exact in any order."""
    return rng.integers(-4, 5, shape).astype(dtype)


def multiply(a, b, bias=None):
    a, b = ct.from_numpy(a), ct.from_numpy(b)
    return a @ b if bias is None else ct.addmm(ct.from_numpy(bias), a, b)


@pytest.mark.parametrize("dtype", FLOATS)
def test_every_tile_shape(target, rng, dtype):
    for depth in (3, 131):
        a, b, bias = (whole(rng, *shape, dtype=dtype) for shape in [(17, depth), (depth, 70), (70,)])
        for left, right in BOTH_ORDERS:
            x, y, z = map(ct.from_numpy, (left(a), right(b), bias))
            expected = a @ b + bias
            for m in (*range(1, 11), 13, 16, 17):
                for n in (*range(1, 10), *around(16, 32, 48, 64)):
                    assert np.array_equal(ct.addmm(z[:n], x[:m], y[:, :n]).numpy(), expected[:m, :n]), (m, n, depth)


EDGES = [
    *((m, 70, 20) for m in around(48, 96)),
    *((m, 3, 3) for m in around(1536)),
    *((7, 260, n) for n in around(128, 256)),
    *((m, 2, n) for m in (1, 3) for n in around(2048, 4096)),
    *((m, k, n) for m, n in [(1, 1), (1, 19), (9, 1), (3, 9), (7, 17)] for k in around(16, 256, 512, 2048, 4096)),
    *((m, 40, n) for m in (2, 4, 5) for n in around(1024)),
    (1, 2100, 300), (2, 9000, 3), (1, 40000, 2), (90, 4100, 17),
]  # fmt: skip


@pytest.mark.parametrize("dtype", [*FLOATS, "int64"])
@pytest.mark.parametrize("count", [1, 3])
def test_the_edges_of_every_block(rng, dtype, count):
    with threads(count):
        for m, k, n in EDGES:
            a, b, bias = (whole(rng, *shape, dtype=dtype) for shape in [(m, k), (k, n), (m, n)])
            expected = (a.astype("float64") @ b + bias).astype(dtype)
            for left, right in [*BOTH_ORDERS, (stepped, stepped)]:
                assert_equal(multiply(left(a), right(b), right(bias)), expected, (m, k, n, left, right))


def test_an_element_is_a_sum_in_order_of_chains_and_then_the_bias(rng):
    # With factors of 12 bits a product is exact, so float32 additions imitate the FMAs.
    a, b = (rng.integers(-2047, 2048, shape).astype("float32") for shape in [(5, 700), (700, 3)])
    bias, terms = normal(rng, 3), a[:, :, None] * b
    chains = [np.cumsum(terms[:, k : k + 256], 1)[:, -1] for k in (0, 256, 512)]
    assert_same_bits(multiply(a, b, bias), chains[0] + chains[1] + chains[2] + bias)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("m", "k", "n"), [(2, 300, 70), (53, 270, 35), (9, 5000, 10), (70, 33, 2)])
def test_the_bits_do_not_depend_on_target_threads_strides_or_batch(rng, dtype, m, k, n):
    a, b = normal(rng, m, k, dtype=dtype), normal(rng, k, n, dtype=dtype)
    expected = multiply(a, b)
    for count, (left, right) in enumerate([*BOTH_ORDERS, *zip(LAYOUTS, LAYOUTS[::-1], strict=True)]):
        with threads(1 + count % 5):
            for target, result in on_each_target(multiply, left(a), right(b)).items():
                assert_same_bits(result, expected, (target, left, right))
    assert_same_bits(multiply(a[-2:], b[:, -2:]), expected[-2:, -2:])
    assert_same_bits(multiply(np.stack([-a, a]), b)[1], expected)
    assert_same_bits(multiply(a, np.stack([-b, b]))[1], expected)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("k", "n"), [(5, 37), (777, 301), (70_001, 3), (300_000, 1)])
def test_the_bits_of_a_vector_product_do_not_depend_on_target_or_threads(rng, dtype, k, n):
    x, w = normal(rng, k, dtype=dtype), normal(rng, k, n, dtype=dtype)
    for layout in (contiguous, transposed):
        with threads(1):
            expected = multiply(x, layout(w))
        with threads(3):
            for target, result in on_each_target(multiply, x, layout(w)).items():
                assert_same_bits(result, expected, (target, layout))


@pytest.mark.parametrize("dtype", [ct.float32, ct.float64, ct.bfloat16, ct.float16])
@pytest.mark.parametrize(
    ("k", "n"), [(3, 37), (64, 64), (301, 117), (577, 83), (272, 333), (512, 600), (1000, 1), (4700, 35), (9001, 2)]
)
def test_a_few_rows_have_the_bits_of_many(rng, dtype, k, n):
    x, w, bias = (ct.from_numpy(normal(rng, *shape, dtype="float64")).to(dtype) for shape in [(20, k), (n, k), (n,)])
    wide = ct.promote_types(dtype, ct.float32)
    # Two columns at least, and a row-major matrix: the general kernel.
    expected = (x.to(wide) @ w.to(wide).repeat(2, 1).T.contiguous())[:, :n].add(bias).to(dtype)

    def check(weight):
        for rows in (1, 2, 3, 5, 9, 15, 20):
            assert ct.equal(F.linear(x[:rows], weight, bias), expected[:rows]), rows
        assert ct.equal(F.linear(x.T.contiguous().T[4], weight, bias), expected[4])
        assert ct.equal(F.linear(x[4], weight[0], bias[0]), expected[4, 0])
        assert ct.equal(ct.addmm(bias[:, None], weight, x[4, :, None]), expected[4, :, None])

    for count, weight in enumerate(
        [w, w.T.contiguous().T, F.pad(w, (1, 2))[:, 1:-2], w.repeat_interleave(2, 1)[:, ::2]]
    ):
        with threads(3 if count % 2 == 0 else 1):
            on_each_target(check, weight)


@pytest.mark.parametrize("dtype", [ct.bfloat16, ct.float16])
def test_every_16_bit_weight_is_widened_exactly(target, dtype):
    values = ct.arange(-(1 << 15), 1 << 15).to(ct.int16).view(dtype)
    w = values.masked_fill(~values.isfinite(), 0).view(1024, 64)
    for weight in (w, w.T.contiguous().T):
        for rows in (4, 64):
            assert ct.equal(ct.cat([F.linear(x, weight) for x in ct.eye(64, dtype=dtype).split(rows)]), w.T)
        special = weight.clone()
        special[0, 1], special[1, 2], special[2, 63] = ct.inf, -ct.inf, ct.nan
        assert_equal(F.linear(ct.ones(64, dtype=dtype), special)[:3].float(), np.float32([np.inf, -np.inf, np.nan]))


@pytest.mark.parametrize("dtype", [ct.bfloat16, ct.float16])
def test_a_16_bit_weight_is_not_copied(dtype):
    w = ct.ones(2048, 1024, dtype=dtype)
    with threads(1):
        for weight in (w, w.T.contiguous().T):
            assert peak_bytes(F.linear, w[:1], weight) < w.nbytes / 64
            assert peak_bytes(F.linear, w[:40], weight) < w.nbytes / 4


def test_long_sums_stay_accurate(rng):
    a, b = rng.random((2, 1 << 18), "float32"), rng.random((1 << 18, 2), "float32")
    exact = a.astype("float64") @ b
    assert_within(multiply(a, b), exact, 2e-6 * exact)
    assert (ct.ones(1).expand(17_000_000) @ ct.ones(17_000_000)).item() == 17_000_000


def test_infinities_stay_in_their_own_rows_and_columns(target):
    for layout in (contiguous, transposed):
        for m in (1, 7):
            a, b = np.ones((m, 21), "float32"), np.ones((21, 11), "float32")
            a[-1, -1], b[-1, -1], b[0, 0] = np.inf, 0, np.nan
            assert_equal(multiply(a, layout(b)), (a[:, :, None] * b).sum(1))


@pytest.mark.parametrize("dtype", [ct.float16, ct.bfloat16, ct.int8, ct.int16])
def test_a_storage_dtype_rounds_once(rng, dtype):
    wide = ct.float32 if dtype.is_floating_point else ct.int64
    x, w, b = (ct.from_numpy(normal(rng, *shape) * 9).to(dtype) for shape in [(2, 5, 300), (7, 300), (7,)])
    for rows in (x, x[0, 0], x[:1].expand(3, 5, 300)):
        assert ct.equal(F.linear(rows, w, b), F.linear(rows.to(wide), w.to(wide), b.to(wide)).to(dtype))


def test_a_transpose_is_not_copied_and_a_shared_weight_has_one_gradient():
    big = ct.ones(1024, 1024)
    assert peak_bytes(lambda: big.T[:, :8].T @ big.T) < big.nbytes / 4
    for shape in [(256, 2, 128), (16, 16, 2, 128)]:
        x, w = ct.ones(shape), ct.ones(128, 128, requires_grad=True)
        for y in (x @ w, F.linear(x, w), w @ x.mT):
            assert peak_bytes(y.backward, ct.ones_like(y)) < 32 * w.nbytes


def test_a_gradient_is_laid_out_like_its_weight():
    w = ct.ones(5, 4, requires_grad=True)
    (gradient,) = ct.autograd.grad(F.linear(ct.ones(2, 3, 4), w).sum(), [w])
    assert gradient.is_contiguous()


def test_operators():
    a, b = ct.arange(6.0).view(2, 3).requires_grad_(), np.ones((3, 3), "float32")
    assert (a @ b).requires_grad
    assert_equal((b @ a.T).detach(), b @ a.detach().numpy().T)
    x = before = a.detach()
    x @= b[:, :1]
    assert (x.tolist(), before.shape) == ([[3], [12]], (2, 3))
    with pytest.raises(RuntimeError, match=r"float32 and .*float64"):
        a @ b.astype("float64")
    with pytest.raises(RuntimeError, match=r"matmul: shapes \(2, 3\) and \(2, 3\) .* 3 and 2 differ"):
        a @ a


def test_addmm_in_place_and_with_beta_zero():
    x, eye = ct.tensor([[1.0, 2], [3, 4]]), ct.eye(2)
    assert x.addmm_(x, eye, alpha=2).tolist() == [[3, 6], [9, 12]]
    assert ct.equal(ct.addmm(ct.full((2,), ct.nan), x, eye, beta=0), x)
    assert ct.mm(x, x, out=x).tolist() == [[63, 90], [135, 198]]


def test_names():
    def named(*names):
        return ct.ones((2,) * len(names), names=names)

    assert (named(*"ABCD") @ named(*"BEF")).names == tuple("ABCF")
    assert (named(*"AB") @ named("C")).names == (named("C") @ named(*"BA")).names == ("A",)
    assert F.linear(named("N", "I"), named(None, "I"), named("O")).names == ("N", "O")
    assert ct.outer(named("A"), named("B")).names == ct.einsum("ji,jk", named(*"CA"), named(*"DB")).names == ("A", "B")
    assert ct.tensordot(named(*"ABC"), named(*"DB"), (["B"], ["B"])).names == tuple("ACD")
    with pytest.raises(RuntimeError, match="duplicate 'A'"):
        named(*"AB") @ named(*"BA")
    with pytest.raises(RuntimeError, match="do not match"):
        named(*"ABC") @ named(*"DCE")


@needs_posix
@pytest.mark.parametrize("shapes", ["(1, 2**50), (2**50, 1)", "(64, 2**40), (2**40, 4096)"])
@pytest.mark.parametrize("count", ["1", "2"])
def test_ctrl_c_ends_a_long_product(shapes, count):
    code = f"""
        import signal, ctensor as ct
        a, b = (ct.ones(1).expand(shape) for shape in [{shapes}])
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.02)
            a @ b
        except KeyboardInterrupt:
            print("stopped")
    """
    assert output_of(code, CTENSOR_NUM_THREADS=count) == "stopped"


def test_random_equations_match_numpy(rng):
    sizes = dict(zip("abcdE", (2, 3, 4, 1, 2), strict=True))
    for _ in range(300):
        terms = ["".join(rng.choice(list(sizes), rng.integers(0, 4))) for _ in range(rng.integers(1, 5))]
        batches = [[(), (3,), (2, 1), (2, 3)][rng.integers(4)] for _ in terms]
        arrays = [normal(rng, *map(sizes.get, t), *b, dtype="float64") for t, b in zip(terms, batches, strict=True)]
        equation = ",".join(term + "..." * bool(batch) for term, batch in zip(terms, batches, strict=True))
        if rng.random() < 0.7:
            used = rng.permutation(sorted(set("".join(terms))))
            equation += "->..." + "".join(used[: rng.integers(len(used) + 1)])
        assert_close(ct.einsum(equation, *map(ct.from_numpy, arrays)), np.einsum(equation, *arrays), 1e-12, equation)


def test_einsum_takes_lists_and_a_cheap_order():
    a, v = ct.ones(512, 512), ct.ones(512)
    assert peak_bytes(ct.einsum, "ij,jk,k->i", [a, a, v]) < a.nbytes / 8
    assert peak_bytes(ct.einsum, "i,k,ik->", v, v, a) < a.nbytes / 8
    assert ct.equal(ct.einsum(a, [..., 1], v, [1], [...]), a @ v)
    assert ct.einsum("...i->i", ct.ones(2, 3, 4)).tolist() == [6] * 4
