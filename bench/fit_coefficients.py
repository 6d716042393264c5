"""Fit minimax polynomials, and print the coefficients of the exponential functions.

    python bench/fit_coefficients.py | clang-format --assume-filename=x.h > csrc/math/exponential_coefficients.h

The script of another family lists its own `Fit`s and calls `print_header`.
"""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import NamedTuple

import mpmath as mp

mp.mp.dps = 60
GRID_POINTS = 300
MAX_EXCHANGES = 30


class Fit(NamedTuple):
    """A polynomial P that minimises the largest `abs(weight(x) * (P(x) - function(x)))` on the interval.

    Neither function is called at the ends of the interval, nor at its middle. Without a weight, the error is relative.
    `terms` is the number of coefficients for float32 and for float64; 0 leaves that precision out.
    """

    name: str
    formula: str
    function: Callable
    interval: tuple
    terms: tuple[int, int]
    weight: Callable | None = None


def drop_smallest(peaks, sizes, count):
    """Thin out the peaks to `count`. Inner ones go in pairs, so that the signs still alternate."""
    while len(peaks) > count:
        last = len(peaks) - 1
        at = min((0, last) if last == count else range(last + 1), key=lambda i: sizes[peaks[i]])
        del peaks[at]
        if 0 < at < last:
            del peaks[at if sizes[peaks[at]] < sizes[peaks[at - 1]] else at - 1]


def remez(points, values, weights, powers):
    """Return the minimax coefficients of `powers` on a grid, by exchanging the points at which the error peaks."""
    size = len(powers) + 1
    rows = [[w * x**power for power in powers] for x, w in zip(points, weights, strict=True)]
    targets = [w * value for value, w in zip(values, weights, strict=True)]
    # With the lowest power's sign taken out, the error alternates even on an interval that holds zero.
    signs = [mp.sign(row[0]) for row in rows]
    reference = [(2 * i + 1) * len(points) // (2 * size + 1) for i in range(size)]
    for _ in range(MAX_EXCHANGES):
        system = mp.matrix([[*rows[at], signs[at] * (-1) ** i] for i, at in enumerate(reference)])
        *coefficients, level = mp.lu_solve(system, [targets[at] for at in reference])
        errors = [s * (mp.fdot(row, coefficients) - t) for row, t, s in zip(rows, targets, signs, strict=True)]
        sizes = [abs(error) for error in errors]
        runs = groupby(range(len(points)), key=[error > 0 for error in errors].__getitem__)
        reference = [max(run, key=sizes.__getitem__) for _, run in runs]
        if max(sizes) <= 1.01 * abs(level) or len(reference) < size:
            break
        drop_smallest(reference, sizes, size)
    return coefficients


def minimax(function, interval, terms, bits, weight=None):
    """Return `terms` coefficients of `bits` significant bits, lowest power first, and their largest weighted error.

    They are rounded one at a time, and the rest fitted again to make up for it.
    """
    low, high = map(mp.mpf, interval)
    angles = [mp.pi * (i + 0.5) / GRID_POINTS for i in range(GRID_POINTS)]
    points = [(low + high) / 2 - (high - low) / 2 * mp.cos(angle) for angle in angles]
    rest = [function(x) for x in points]
    weights = [abs(weight(x) if weight else 1 / value) for x, value in zip(points, rest, strict=True)]
    coefficients = []
    for power in range(terms):
        exact = remez(points, rest, weights, range(power, terms))[0]
        with mp.workprec(bits):
            rounded = +exact
        coefficients.append(float(rounded))
        rest = [value - rounded * x**power for x, value in zip(points, rest, strict=True)]
    return coefficients, float(max(abs(value * w) for value, w in zip(rest, weights, strict=True)))


def literal(value: float) -> str:
    """Write a number in C, exactly."""
    digits, exponent = value.hex().split("p")
    return f"{digits.rstrip('0').rstrip('.')}p{exponent}"


def print_header(script: str, fits: Sequence[Fit]) -> None:
    """Print a C header with an array for each fit, in both precisions."""
    print(f"// Printed by {script}. Lowest power first; errors are those of exact arithmetic.")
    print('#pragma once\n\n#include "simd/element.h"\n')
    for column, (directive, bits) in enumerate([("#if ELEM_IS(f32)", 24), ("#else", 53)]):
        print(directive)
        for fit in fits:
            if fit.terms[column]:
                coefficients, error = minimax(fit.function, fit.interval, fit.terms[column], bits, fit.weight)
                print(f"// {fit.formula}, to {error:.1e}")
                print(f"static const elem {fit.name}[] = {{{', '.join(map(literal, coefficients))}}};")
    print("#endif")


def odd_tail(name, formula, function, limit, terms, skipped=(1,)):
    """Fit what an odd function has beyond the `skipped` terms of its series, in x^2, for its relative error."""

    def weight(z):
        return mp.sqrt(z) * z ** len(skipped) / function(mp.sqrt(z))

    def tail(z):
        return (function(mp.sqrt(z)) / mp.sqrt(z) - sum(c * z**i for i, c in enumerate(skipped))) / z ** len(skipped)

    return Fit(name, formula, tail, (0, mp.mpf(limit) ** 2), terms, weight)


def exp_tail(r):
    return (mp.expm1(r) - r) / r**2


HALF_LN2 = 0.3467  # a little over, since the reduction rounds
REDUCED = (-HALF_LN2, HALF_LN2)
FITS = [
    Fit("EXP_TAIL", "exp(r) = 1 + r + r^2 P(r)", exp_tail, REDUCED, (5, 10), lambda r: r**2 / mp.exp(r)),
    Fit("EXPM1_TAIL", "expm1(r) = r + r^2 P(r)", exp_tail, REDUCED, (6, 11), lambda r: r**2 / mp.expm1(r)),
    Fit("EXP2_TAIL", "2^r = 1 + r P(r)", lambda r: (2**r - 1) / r, (-0.5, 0.5), (6, 11), lambda r: r / 2**r),
    Fit(
        "LOG_TAIL",
        "log1p(f) = f + f^2 P(f)",
        lambda f: (mp.log1p(f) - f) / f**2,
        (-0.25, 0.5),
        (9, 0),
        lambda f: f**2 / mp.log1p(f),
    ),
    odd_tail("LOG_TAIL", "2 atanh(s) = 2 s + s^3 P(s^2)", lambda s: 2 * mp.atanh(s), 0.2, (0, 8), [2]),
    odd_tail("ATANH_TAIL", "atanh(s) = s + s^3 / 3 + s^5 P(s^2)", mp.atanh, 0.1716, (3, 7), [1, mp.mpf(1) / 3]),
    odd_tail("SINH_TAIL", "sinh(r) = r + r^3 P(r^2)", mp.sinh, HALF_LN2, (3, 5)),
    Fit(
        "COSH_TAIL",
        "cosh(r) = 1 + r^2 P(r^2)",
        lambda z: (mp.cosh(mp.sqrt(z)) - 1) / z,
        (0, HALF_LN2**2),
        (3, 5),
        lambda z: z,
    ),
    odd_tail("TANH_TAIL", "tanh(r) = r + r^3 P(r^2)", mp.tanh, 0.55, (4, 10)),
]

if __name__ == "__main__":
    print_header("bench/fit_coefficients.py", FITS)
