"""Print the coefficients of the error and gamma functions.

python bench/fit_special.py | clang-format --assume-filename=x.h > csrc/math/special_coefficients.h
"""

import mpmath as mp
from fit_coefficients import Fit, odd_tail, print_header

HALVES = (-0.5, 0.5)
DIGAMMA_ROOT = mp.findroot(mp.digamma, 1.46)


def absolute(_):
    return 1


def mills(a):
    """Return Phi(-a) exp(a^2 / 2)."""
    return mp.ncdf(-a) * mp.exp(a**2 / 2)


def erf_far(limit, least_weight, terms):
    """An error counts in proportion to erfc. `least_weight` keeps it small enough that erf reaches exactly 1."""
    return Fit(
        "ERF_FAR",
        "erf(1 + t) = 1 - exp(P(t))",
        lambda t: mp.log(mp.erfc(1 + t)),
        (0, limit - 1),
        terms,
        lambda t: mp.erfc(1 + t) + least_weight,
    )


def erfc_exponent(limit, terms):
    def exponent(q):
        a = 2 * (q + 0.5625) / (0.4375 - q)
        return mp.log(mp.erfc(a) * (a + 2)) + a**2

    formula = "erfc(a) = exp(P(a / d - 9/16) - a^2) / d, with d = a + 2"
    return Fit("ERFC_EXPONENT", formula, exponent, [a / (a + 2) - 0.5625 for a in (0.5, limit)], terms, absolute)


def gelu_exponent(limit, terms):
    """Small arguments weigh more, since rounding leaves the least room there."""

    def exponent(q):
        a = 3.75 * (q + 0.375) / (1 - 1.25 * (q + 0.375))
        return mp.log(mills(a) * (1.25 * a + 3.75))

    formula = "Phi(-a) = exp(P(a / d - 3/8) - a^2 / 2) / d, with d = 1.25 a + 3.75"
    interval = (-0.375, limit / (1.25 * limit + 3.75) - 0.375)
    return Fit("GELU_EXPONENT", formula, exponent, interval, terms, lambda q: 1 / (q + 0.625))


def gelu_slope(limit, terms):
    """The error is relative to the larger of the two terms of the slope."""

    def argument(s):
        return 4 * s / (1 - s)

    return Fit(
        "MILLS_TAIL",
        "Phi(-a) = exp(-a^2 / 2) (1/2 + s P(s - 1/2)), with s = a / (a + 4)",
        lambda q: (mills(argument(q + 0.5)) - 0.5) / (q + 0.5),
        (-0.5, limit / (limit + 4) - 0.5),
        terms,
        lambda q: (q + 0.5) / (0.5 + 0.4 * argument(q + 0.5)),
    )


def in_inverse_square(name, formula, function, start, terms, weight):
    """Fit `function(y)` for y >= start, in 1 / y^2."""
    return Fit(name, formula, lambda w: function(w**-0.5), (0, mp.mpf(start) ** -2), terms, lambda w: weight(w**-0.5))


FITS = [
    Fit(
        "ERF_NEAR",
        "erf(x) = x + x P(x^2)",
        lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1,
        (0, 1),
        (7, 13),
        absolute,
    ),
    erf_far(4, 1e-6, (7, 0)),
    erf_far(6, 1e-14, (0, 18)),
    erfc_exponent(10.1, (9, 0)),
    erfc_exponent(27.3, (0, 23)),
    gelu_exponent(14.5, (10, 0)),
    gelu_exponent(38.7, (0, 25)),
    gelu_slope(15, (7, 0)),
    gelu_slope(39, (0, 20)),
    Fit("LGAMMA_AT_1", "lgamma(1 + t) = t (t - 1) P(t)", lambda t: mp.loggamma(1 + t) / (t * t - t), HALVES, (13, 28)),
    Fit("LGAMMA_AT_2", "lgamma(2 + t) = t P(t)", lambda t: mp.loggamma(2 + t) / t, HALVES, (9, 18)),
    in_inverse_square(
        "STIRLING_TAIL",
        "lgamma(y) = (y - 1/2) log(y) - y + log(2 pi) / 2 + P(1 / y^2) / y",
        lambda y: y * (mp.loggamma(y) - (y - 0.5) * mp.log(y) + y - mp.log(2 * mp.pi) / 2),
        7.5,
        (2, 6),
        lambda y: 1 / (y * mp.loggamma(y)),
    ),
    Fit(
        "DIGAMMA_NEAR",
        "digamma(3/2 + t) = (3/2 + t - root) P(t)",
        lambda t: mp.digamma(1.5 + t) / (1.5 + t - DIGAMMA_ROOT),
        HALVES,
        (11, 24),
    ),
    in_inverse_square(
        "DIGAMMA_FAR",
        "digamma(y + 1/2) = log(y) + P(1 / y^2) / y^2",
        lambda y: y**2 * (mp.digamma(y + 0.5) - mp.log(y)),
        1.5,
        (6, 21),
        lambda y: 1 / (y**2 * mp.digamma(y + 0.5)),
    ),
    Fit("TRIGAMMA_NEAR", "trigamma(3/2 + t) = P(t)", lambda t: mp.psi(1, 1.5 + t), HALVES, (12, 25)),
    in_inverse_square(
        "TRIGAMMA_FAR",
        "trigamma(y + 1/2) = 1 / y + P(1 / y^2) / y^3",
        lambda y: y**3 * (mp.psi(1, y + 0.5) - 1 / y),
        1.5,
        (7, 23),
        lambda y: y**-2,
    ),
    odd_tail("SINPI_TAIL", "sin(pi t) / pi = t + t^3 P(t^2)", lambda t: mp.sinpi(t) / mp.pi, 0.5, (4, 8)),
    Fit(
        "COTPI_TAIL",
        "pi cot(pi t) = 1 / t + t P(t^2)",
        lambda z: (mp.pi * mp.sqrt(z) * mp.cot(mp.pi * mp.sqrt(z)) - 1) / z,
        (0, 0.25),
        (8, 15),
        mp.sqrt,
    ),
]

if __name__ == "__main__":
    print_header("bench/fit_special.py", FITS)
