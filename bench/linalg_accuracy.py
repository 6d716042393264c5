"""Print the errors of the factorisations beside those of SciPy's LAPACK, for docs/linalg.md.

An error is the Frobenius norm of a residual over that of the matrix, in machine epsilons: the worst over matrices with
random, repeated, clustered and graded values, and one of all ones.
"""

import numpy as np
import scipy.linalg

import ctensor as ct

SIDES = (4, 8, 32, 256)
FACTORISATIONS = {  # ours, LAPACK's, the product of the results, and which of those are orthogonal
    "cholesky": (ct.linalg.cholesky, lambda a: scipy.linalg.cholesky(a, lower=True), lambda c: c @ c.T, ()),
    "lu": (ct.linalg.lu, scipy.linalg.lu, lambda p, lower, upper: p @ lower @ upper, ()),
    "qr": (ct.linalg.qr, scipy.linalg.qr, lambda q, r: q @ r, (0,)),
    "eigh": (ct.linalg.eigh, lambda a: scipy.linalg.eigh(a, driver="evd"), lambda w, v: v * w @ v.T, (1,)),
    "svd": (ct.linalg.svd, scipy.linalg.svd, lambda u, s, vh: u * s @ vh, (0, 2)),
}


def matrices(name, n):
    rng = np.random.default_rng(n)
    for _ in range(max(1, 128 // n)):
        for values in (rng.uniform(0.1, 1, n), 1 + np.arange(n) % 2, 1 + 1e-7 * np.arange(n), np.logspace(0, -5, n)):
            u, v = (np.linalg.qr(rng.standard_normal((n, n)))[0] for _ in range(2))
            a = u * values @ (u if name in ("cholesky", "eigh") else v).T
            yield (a + a.T) / 2 if name in ("cholesky", "eigh") else a
    yield np.ones((n, n)) + np.eye(n) * (name == "cholesky")


def errors(results, a, product, orthogonal):
    results = [np.asarray(x, "float64") for x in (results if isinstance(results, tuple) else [results])]
    defects = [np.linalg.norm(results[i].T @ results[i] - np.eye(len(a))) / len(a) ** 0.5 for i in orthogonal]
    return np.array([np.linalg.norm(product(*results) - a) / np.linalg.norm(a), max(defects, default=0)])


print("| op | dtype | error |", *(f"n = {n} |" for n in SIDES))
print("| --- " * (3 + len(SIDES)) + "|")
for name, (ours, lapack, *checks) in FACTORISATIONS.items():
    for dtype in ("float32", "float64"):
        worst = []
        for n in SIDES:
            cases = [a.astype(dtype) for a in matrices(name, n)]
            pairs = [[errors(ours(ct.from_numpy(a)), a, *checks), errors(lapack(a), a, *checks)] for a in cases]
            worst.append(np.max(pairs, 0) / np.finfo(dtype).eps)
        for i, kind in enumerate(("residual", "orthogonality")[: 1 + bool(checks[1])]):
            print(f"| `{name}` | {dtype} | {kind} |", *(f"{w[0, i]:.1f} ({w[1, i]:.1f}) |" for w in worst))
