"""Print the largest error of the statistics, softmax and normalisation, in machine epsilons, at several lengths.

The reference is long double, so the float64 figures need a platform on which that is wider than float64.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

import ctensor as ct

Array = NDArray[Any]
Check = tuple[str, ct.Tensor, Array, Array]  # a name, our result, the exact one, and what the error is relative to
LENGTHS = (3, 32, 1000, 1 << 18)
ELEMENTS = 1 << 18


def largest(values: Array) -> Array:
    """Return each line's largest magnitude."""
    return np.asarray(abs(values).max(1, keepdims=True))


def statistics(x: ct.Tensor, exact: Array, centred: Array) -> Iterator[Check]:
    """Check the reductions that are made of moments."""
    variance, norm = (centred**2).sum(1) / (x.shape[1] - 1), np.sqrt((exact**2).sum(1))
    yield "var", x.var(1), variance, variance
    yield "std", x.std(1), np.sqrt(variance), np.sqrt(variance)
    yield "norm", x.norm(2, 1), norm, norm
    yield "nansum", x.nansum(1), exact.sum(1), abs(exact).sum(1)
    yield "nanmean", x.nanmean(1), exact.mean(1), abs(exact).mean(1)


def softmax(x: ct.Tensor, exact: Array) -> Iterator[Check]:
    """Check the softmax family."""
    top = exact.max(1, keepdims=True)
    others = np.where(exact < top, np.exp(exact - top), 0).sum(1, keepdims=True)
    log_sum = np.log1p(others + ((exact == top).sum(1, keepdims=True) - 1))
    logs = exact - top - log_sum
    yield "softmax", x.softmax(1), np.exp(logs), np.exp(logs)
    yield "log_softmax", x.log_softmax(1), logs, -logs
    yield "logsumexp", x.logsumexp(1, True), top + log_sum, abs(top) + log_sum


def normalisation(x: ct.Tensor, exact: Array, centred: Array) -> Iterator[Check]:
    """Check layer_norm and rms_norm."""
    for function, values in ((ct.layer_norm, centred), (ct.rms_norm, exact)):
        y = values / np.sqrt((values**2).mean(1, keepdims=True) + 1e-5)
        yield function.__name__, function(x, x.shape[1:], eps=1e-5), y, largest(y)


def errors(lines: Array) -> Iterator[tuple[str, float]]:
    """Yield each function's name and its largest error on these lines."""
    x, exact = ct.from_numpy(lines), lines.astype(np.longdouble)
    centred = exact - exact[:, :1]
    centred -= centred.mean(1, keepdims=True)
    info = np.finfo(lines.dtype)
    for checks in (statistics(x, exact, centred), softmax(x, exact), normalisation(x, exact, centred)):
        for name, ours, wanted, scale in checks:
            yield name, float((abs(ours.numpy() - wanted) / np.maximum(scale, info.tiny)).max() / info.eps)


def main() -> None:
    """Print a row for each function and dtype."""
    rng = np.random.default_rng(0)
    for dtype in ("float32", "float64"):
        worst: dict[str, float] = {}
        for length in LENGTHS:
            noise = rng.standard_normal((ELEMENTS // length, length))
            for lines in (noise, 30 * noise, noise + 1e6):
                for name, error in errors(lines.astype(dtype)):
                    worst[name] = max(worst.get(name, 0), error)
        for name, error in worst.items():
            print(f"{name:12}{dtype} {error:6.2f}")


if __name__ == "__main__":
    main()
