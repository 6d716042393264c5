"""Print the largest error of each scan and its gradient on lines of 2^20, in machine epsilons.

The reference is long double, so the float64 figures need a platform on which that is wider than float64.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

import ctensor as ct

Array = NDArray[Any]
LENGTH = 1 << 20


def sum_from_end(terms: Array) -> Array:
    """Return the running sum from the last term to the first."""
    return np.cumsum(terms[::-1])[::-1]


def reference(name: str, x: Array, g: Array) -> list[tuple[Array, Array]]:
    """Return the values and the gradient, each with the magnitude that its error is measured against."""
    if name == "cumsum":
        return [(np.cumsum(x), np.cumsum(abs(x))), (sum_from_end(g), sum_from_end(abs(g)))]
    if name == "cumprod":
        y = np.cumprod(x)
        return [(y, abs(y)), (sum_from_end(g * y) / x, sum_from_end(abs(g * y)) / abs(x))]
    weights = np.exp(x - x.max())
    totals = np.cumsum(weights)
    y = x.max() + np.log(totals)
    return [(y, np.maximum(abs(y), 1)), (weights * sum_from_end(g / totals), weights * sum_from_end(abs(g) / totals))]


def errors(name: str, line: Array, upstream: Array) -> list[float]:
    """Return the largest error of the values and of the gradient."""
    x = ct.from_numpy(line).requires_grad_()
    y = getattr(ct, name)(x, 0)
    ours = y.detach().numpy(), ct.autograd.grad(y, x, ct.from_numpy(upstream))[0].numpy()
    exact = reference(name, line.astype(np.longdouble), upstream.astype(np.longdouble))
    eps = np.finfo(line.dtype).eps
    return [float((abs(got - wanted) / scale).max() / eps) for got, (wanted, scale) in zip(ours, exact, strict=True)]


def main() -> None:
    """Print a row for each scan and dtype."""
    rng = np.random.default_rng(0)
    noise, ramp, upstream = rng.standard_normal(LENGTH), np.linspace(0, 1, LENGTH), rng.uniform(-2, 2, LENGTH)
    lines = {
        "cumsum": [noise, abs(noise), np.full(LENGTH, 0.1)],
        "cumprod": [np.exp(noise / 1000)],
        "logcumsumexp": [noise, 8 * noise, noise + 1e6, ramp, -ramp, 50 * ramp],
    }
    for name, inputs in lines.items():
        for dtype in ("float32", "float64"):
            worst = np.max([errors(name, line.astype(dtype), upstream.astype(dtype)) for line in inputs], axis=0)
            print(f"{name:13}{dtype}  values {worst[0]:9.2f}  gradient {worst[1]:9.2f}")


if __name__ == "__main__":
    main()
