"""Fourier transforms at every kind of length, their plans, the short-time transform and the windows."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import mpmath
import numpy as np
import pytest
import scipy.fft
import scipy.signal
from helpers.compare import assert_close, assert_equal, assert_same_bits
from helpers.running import TARGETS, threads

import ctensor as ct

KINDS = ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft")
# Each radix, the largest direct prime and the next, both sides of the short limit for complex and for packed real
# signals, sides that fill no whole vector, and convolutions.
LENGTHS = (*range(1, 20), 30, 49, 64, 121, 127, 131, 200, 255, 256, 257, 258, 262, 400, 512, 516, 1000, 1001, 2039)


def operand(rng, kind, shape, n, dtype="float32"):
    """An input for a transform of `n` points, after the dims of `shape`."""
    parts = rng.standard_normal((*shape, n // 2 + 1 if kind in ("irfft", "hfft") else n, 2)).astype(dtype)
    return parts[..., 0].copy() if kind in ("rfft", "ihfft") else parts.view(np.result_type(dtype, "complex64"))[..., 0]


def run(kind, array, *args):
    return getattr(ct.fft, kind)(ct.from_numpy(array), *args).numpy()


def error_in_eps(actual, expected):
    assert actual.shape == expected.shape
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected) / np.finfo(actual.dtype).eps


def assert_same(actual, expected, case=""):
    assert (actual.shape, actual.tobytes()) == (expected.shape, expected.tobytes()), case


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_length_is_accurate_and_has_the_same_bits_everywhere(kind, dtype, rng):
    for n in LENGTHS:
        x = operand(rng, kind, (19,), n, dtype)
        y = run(kind, x, n)
        wide = x.astype(np.result_type(x, "float64"))
        # SciPy has an error of its own in float64.
        assert error_in_eps(y, getattr(scipy.fft, kind)(wide, n)) < (2.5 if dtype == "float32" else 4), n
        for target in TARGETS:
            with ct.use_target(target):
                assert_same(run(kind, x[3], n), y[3], (n, target))
                rows = 2 if target == "scalar" else len(x)
                assert_same(run(kind, x[:rows], n), y[:rows], (n, target))
                assert_same(run(kind, x[:rows].T.copy(), n, 0).T, y[:rows], (n, target))
        spread = np.zeros((3, 2, 2 * x.shape[1]), x.dtype)[:, :, ::-2]
        spread[:] = x[:6].reshape(3, 2, -1)
        assert_same(run(kind, spread.swapaxes(0, 1), n).swapaxes(0, 1).reshape(6, -1), y[:6], n)


@pytest.mark.parametrize("kind", ["fft", "ifft"])
def test_the_whole_spectrum_of_a_real_signal(kind, rng):
    for n, target in itertools.product((1, 2, 3, 8, 33, 100, 263, 600), TARGETS):
        x = rng.standard_normal((5, n))
        with ct.use_target(target):
            y = run(kind, x)
            assert_same(run(kind, x.T.copy(), n, 0).T, y)
        assert error_in_eps(y, getattr(scipy.fft, kind)(x)) < 4
        assert np.array_equal(y[:, 1:], y[:, :0:-1].conj())
    leaf = ct.from_numpy(x[:3, :5]).requires_grad_()
    assert error_in_eps(run(f"{kind}2", x), getattr(scipy.fft, f"{kind}2")(x)) < 4
    assert ct.autograd.gradgradcheck(lambda x: getattr(ct.fft, f"{kind}2")(x).abs(), leaf)


@pytest.mark.parametrize("n", [60, 97, 131, 320])
def test_float64_against_exact_sums(n, rng):
    x = operand(rng, "fft", (), n, "float64")
    with mpmath.workdps(30):
        roots, terms = [mpmath.expjpi(mpmath.mpf(-2 * k) / n) for k in range(n)], list(map(mpmath.mpc, x))
        exact = [complex(mpmath.fdot(terms, [roots[j * k % n] for j in range(n)])) for k in range(0, n, 5)]
    assert error_in_eps(run("fft", x)[::5], np.array(exact)) < 2.5


@pytest.mark.parametrize(("shape", "n"), [((), 1 << 17), ((), 40009), ((3,), 70000), ((1500,), 100), ((70,), 1500)])
def test_threads_share_a_batch_or_a_signal_without_changing_a_bit(shape, n, rng):
    for kind in ("fft", "rfft", "irfft"):
        x = operand(rng, kind, shape, n)
        with threads(1):
            y = run(kind, x, n)
        assert error_in_eps(y, getattr(scipy.fft, kind)(x.astype(np.result_type(x, "float64")), n)) < 3
        with threads(3):
            assert_same(run(kind, x, n), y)
            assert_same(run(kind, x.T.copy(), n, 0).T, y)


@pytest.mark.parametrize("kind", KINDS)
def test_several_dims(kind, rng):
    x = operand(rng, "rfft" if kind in ("rfft", "ihfft") else "fft", (5, 270), 18, "float64")
    for args in [(), ((4, 301),), ((21, 6), (2, 0), "ortho"), (None, (0, 1), "forward")]:
        assert error_in_eps(run(f"{kind}n", x, *args), getattr(scipy.fft, f"{kind}n")(x, *args)) < 4, args
    assert_same(run(f"{kind}n", np.asfortranarray(x)), run(f"{kind}n", x))


@pytest.mark.parametrize("n", [6, 7, 600, 301, 262, 131])
@pytest.mark.parametrize("kind", KINDS)
def test_the_gradient_is_the_adjoint(kind, n, rng):
    x = ct.from_numpy(operand(rng, kind, (2,), n, "float64")).requires_grad_()
    y = getattr(ct.fft, kind)(x, n)
    g = operand(rng, "fft" if y.is_complex() else "rfft", (2,), y.shape[1], "float64")
    (gradient,) = ct.autograd.grad(y, x, ct.from_numpy(g))
    probe = operand(rng, kind, (2,), n, "float64")
    assert_close(np.vdot(gradient.numpy(), probe).real, np.vdot(g, getattr(scipy.fft, kind)(probe, n)).real, 1e-11)


def test_a_signal_does_not_reach_its_neighbours(rng):
    for kind, n in itertools.product(KINDS, (12, 15, 600)):
        x = operand(rng, kind, (5,), n)
        clean = run(kind, x, n)
        x[0, 1], x[2, 0] = np.nan, np.inf
        assert_same(run(kind, x, n)[1::2], clean[1::2])


def test_a_mean_of_huge_numbers_does_not_overflow():
    for n in (8, 15, 1024):
        x = ct.full((n,), 3e38)
        for y in (ct.fft.ifft(x).real, ct.fft.rfft(x, norm="forward").real, ct.fft.irfft(x[: n // 2 + 1], n)):
            assert_close(y / 3e38, np.eye(len(y))[0], 1e-6)


def test_empty_batches_dtypes_and_out():
    assert ct.fft.rfft(ct.zeros(0, 6)).shape == (0, 4)
    assert ct.fft.fft(ct.zeros(2, 0), 3).tolist() == [[0, 0, 0]] * 2
    assert ct.fft.fft(ct.tensor([1, 2, 3, 4])).tolist() == [10, -2 + 2j, -2, -2 - 2j]
    assert ct.fft.rfft(ct.tensor([True, False])).dtype == ct.complex64
    assert ct.fft.fftn(ct.tensor([1.0, 2.0]), dim=()).tolist() == [1, 2]
    assert ct.fft.irfft2(ct.empty(3, 5, dtype=ct.complex128, device="meta")).shape == (3, 8)
    z = ct.tensor([1j, 2])
    assert ct.fft.fft(z, out=z) is z
    assert z.tolist() == [2 + 1j, -2 + 1j]
    with pytest.raises(RuntimeError, match="rfft: expected a real tensor"):
        ct.fft.rfft(z)
    with pytest.raises(RuntimeError, match="fft: not defined for"):
        ct.fft.fft(ct.ones(4).half())


def test_names_are_kept():
    x = ct.ones(2, 4, names=("batch", "time"))
    assert ct.fft.irfft(ct.fft.rfft(x, dim="time"), dim="time").names == x.names


def test_threads_may_evict_each_others_plans(rng):
    x = operand(rng, "fft", (), 340)
    expected = {n: run("fft", x, n) for n in range(240, 310, 2)}

    def work(seed):
        for n in np.random.default_rng(seed).permutation(list(expected)):
            assert_same(run("fft", np.tile(x, (32, 1)), n)[-1], expected[n])  # large enough to release the GIL
            if n == 300:
                ct.empty_cache()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


@pytest.mark.parametrize("name", ["fftfreq", "rfftfreq"])
def test_frequencies(name):
    for n in (1, 2, 7, 10):
        assert_close(getattr(ct.fft, name)(n, 0.3, dtype=ct.float64), getattr(np.fft, name)(n, 0.3), 1e-15)
    with pytest.raises(RuntimeError, match="negative"):
        getattr(ct.fft, name)(-1)


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize(
    "options", [{}, {"hop_length": 3, "normalized": True}, {"center": False}, {"onesided": False, "win_length": 11}]
)
def test_istft_undoes_stft(options, is_complex, rng):
    x = ct.from_numpy(operand(rng, "fft" if is_complex else "rfft", (2,), 48, "float64"))
    options = {"window": ct.hamming_window(options.get("win_length", 16), dtype=ct.float64), **options}
    spectra = ct.stft(x, 16, return_complex=True, **options)
    restored = ct.istft(spectra, 16, length=48, return_complex=is_complex, **options)
    assert error_in_eps(restored.numpy(), x.numpy()) < 16
    assert_same(ct.stft(x[1], 16, return_complex=True, **options).numpy(), spectra[1].numpy())


def test_stft_aligned_to_its_window():
    x = ct.arange(10.0)
    sums = ct.stft(x, 8, 2, 3, center=False, return_complex=True, align_to_window=True)[0].real
    assert_equal(sums, x.unfold(0, 3, 2).sum(1))


def test_istft_refuses_windows_that_lose_a_sample():
    with pytest.raises(RuntimeError, match="overlap"):
        ct.istft(ct.ones(5, 4, dtype=ct.complex64), 8, 8, window=ct.hann_window(8))


WINDOWS = {
    **{name: {} for name in ("bartlett", "blackman", "cosine", "hamming", "hann", "nuttall")},
    "exponential": {"tau": 3.0},
    "gaussian": {"std": 2.5},
    "general_cosine": {"a": [0.4, 0.5, 0.1]},
    "general_hamming": {"alpha": 0.7},
    "kaiser": {"beta": 9.0},
}


@pytest.mark.parametrize("name", WINDOWS)
def test_windows(name):
    ours, options = getattr(ct.signal.windows, name), WINDOWS[name]
    for count, sym in itertools.product((0, 1, 2, 7, 400), (True, False)):
        window = ours(count, sym=sym, dtype=ct.float64, **options)
        assert_close(window, getattr(scipy.signal.windows, name)(count, sym=sym, **options), 4e-15, (count, sym))
        assert_same_bits(ours(count, sym=sym, **options), window.float())
        if sym:
            assert_same_bits(window.flip(0), window)
        if older := getattr(ct, f"{name}_window", None):
            assert_same_bits(older(count, not sym, dtype=ct.float64, **options), window)
    with pytest.raises(ValueError, match=name):
        ours(-1, **options)


def test_a_narrow_kaiser_window_does_not_overflow():
    assert ct.kaiser_window(3, False, 2000.0).tolist() == [0, 1, 0]
