"""Print the errors of the Fourier transforms beside SciPy's, for docs/fft.md. It needs an 80-bit long double."""

import numpy as np
import scipy.fft

import ctensor as ct

LENGTHS = {
    "powers of 2, 16 to 4096": [2**k for k in range(4, 13)],
    "2^16 and 2^20": [2**16, 2**20],
    "factors up to 7": [60, 210, 400, 1000, 2187, 2401, 44100],
    "a factor from 11 to 127": [11, 97, 127, 1001, 127 * 127],
    "larger primes": [131, 1009, 4099, 65537, 1000003],
}


def errors(n: int, dtype: str, rng: np.random.Generator) -> np.ndarray:
    """Our worst relative error in the 2-norm over three transforms, and SciPy's, in machine epsilons."""
    real, imaginary = rng.standard_normal((2, max(1, 20000 // n), n)).astype(dtype)
    z = real + 1j * imaginary
    found = []
    for name, x in (("fft", z), ("rfft", real), ("irfft", z[:, : n // 2 + 1])):
        exact = getattr(scipy.fft, name)(x.astype(np.result_type(x, np.longdouble)), n)
        results = getattr(ct.fft, name)(ct.from_numpy(x), n).numpy(), getattr(scipy.fft, name)(x, n)
        found.append([np.linalg.norm(y - exact) / np.linalg.norm(exact) for y in results])
    return np.max(found, 0) / np.finfo(dtype).eps


if __name__ == "__main__":
    assert np.finfo(np.longdouble).eps < 1e-18
    for label, lengths in LENGTHS.items():
        rng = np.random.default_rng(0)
        worst = [np.max([errors(n, dtype, rng) for n in lengths], 0) for dtype in ("float32", "float64")]
        print(f"| {label} |", *(f"{ours:.1f} ({theirs:.1f}) |" for ours, theirs in worst))
