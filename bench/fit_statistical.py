"""Print the coefficients of erfinv, and of the special functions that are computed in float64 alone.

python bench/fit_statistical.py | clang-format --assume-filename=x.h > csrc/math/statistical_coefficients.h
"""

import mpmath as mp
from fit_coefficients import Fit, literal, print_header

BESSEL_FAR_FROM = 7  # as in bessel.h


def erfcx(a):
    return mp.erfc(a) * mp.exp(a**2)


def over_the_half_line(name, formula, function, terms):
    """Fit `function(a) - 1` for a >= 0, in a / (a + 4) - 1/2."""
    return Fit(name, formula, lambda q: function((4 * q + 2) / (0.5 - q)) - 1, (-0.5, 0.5), (0, terms), lambda _: 1)


def erfinv_ratio(w):
    """Return erfinv(t) / t, where w = -log(1 - t^2)."""
    t = mp.sqrt(-mp.expm1(-w))
    return mp.erfinv(t) / t


def inverse_erfc(w):
    """Return the y at which erfc(y) = exp(-w), by Newton's method on the logarithm."""
    y = mp.sqrt(w)
    for _ in range(7):
        scaled = erfcx(y)
        y += (mp.log(scaled) - y * y + w) * scaled * mp.sqrt(mp.pi) / 2
    return y


def bessel_near(name, formula, order, terms):
    def reduced(z):
        return mp.besseli(order, mp.sqrt(z)) / mp.sqrt(z) ** order

    return Fit(name, formula, reduced, (0, BESSEL_FAR_FROM**2), (0, terms))


def bessel_far(name, formula, function, terms):
    def scaled(d):
        u = d + 0.0625
        return function(1 / u) * mp.exp(-1 / u) / mp.sqrt(u)

    return Fit(name, formula, scaled, (-0.0625, 1 / BESSEL_FAR_FROM - 0.0625), (0, terms))


def uniform_series(count):
    """Return the Taylor series of eta / m, where eta^2 / 2 = m - log(1 + m). It follows from m m' = eta (1 + m)."""
    m = [0, mp.mpf(1)]
    for n in range(2, count + 1):
        m.append(m[n - 1] / (n + 1) - mp.fsum(m[k] * m[n + 1 - k] for k in range(2, n)) / 2)
    series = [mp.mpf(1)]
    for n in range(1, count):
        series.append(-mp.fsum(m[k + 1] * series[n - k] for k in range(1, n + 1)))
    return series


FITS = [
    over_the_half_line(
        "ERFCX_TAIL", "erfcx(a) = (1 + P(a / (a + 4) - 1/2)) / (2 a + 1)", lambda a: erfcx(a) * (2 * a + 1), 25
    ),
    over_the_half_line(
        "ERFCX_SLOPE_TAIL",
        "erfcx'(a) = -(1 + P(a / (a + 4) - 1/2)) / (a + 1)^2",
        lambda a: 2 * (1 / mp.sqrt(mp.pi) - a * erfcx(a)) * (a + 1) ** 2,
        24,
    ),
    Fit(
        "ERFINV_CENTRAL",
        "erfinv(t) = t P(w - 2), with w = -log(1 - t^2) below 6.25",
        lambda d: erfinv_ratio(d + 2),
        (-2, 4.25),
        (11, 25),
    ),
    Fit(
        "ERFINV_TAIL",
        "erfinv(t) = sqrt(w) (1 + P(w^(-1/4) - 3/8)), with w = -log(1 - t) above 6.9",
        lambda d: inverse_erfc((d + 0.375) ** -4) * (d + 0.375) ** 2 - 1,
        (745**-0.25 - 0.375, 6.9**-0.25 - 0.375),
        (8, 22),
        lambda _: 1,
    ),
    bessel_near("I0_NEAR", "I0(a) = P(a^2)", 0, 15),
    bessel_near("I1_NEAR", "I1(a) = a P(a^2)", 1, 15),
    bessel_far("I0_FAR", "I0(a) = exp(a) P(1 / a - 1/16) / sqrt(a)", lambda a: mp.besseli(0, a), 26),
    bessel_far("I1_FAR", "I1(a) = exp(a) P(1 / a - 1/16) / sqrt(a)", lambda a: mp.besseli(1, a), 26),
    bessel_far(
        "BESSEL_GAP_FAR",
        "I0(a) - I1(a) = exp(a) P(1 / a - 1/16) / a^(3/2)",
        lambda a: a * (mp.besseli(0, a) - mp.besseli(1, a)),
        26,
    ),
]
SERIES = [
    ("EULER_MACLAURIN", "B(2 k) / (2 k)!, from k = 1", [mp.bernoulli(k) / mp.factorial(k) for k in range(2, 26, 2)]),
    (
        "STIRLING_SERIES",
        "B(2 k) / (2 k (2 k - 1)), from k = 1",
        [mp.bernoulli(k) / (k * k - k) for k in range(2, 16, 2)],
    ),
    ("UNIFORM_SERIES", "eta / m, where eta^2 / 2 = m - log(1 + m)", uniform_series(31)),
]

if __name__ == "__main__":
    print_header("bench/fit_statistical.py", FITS)
    for name, formula, series in SERIES:
        print(f"// {formula}\nstatic const double {name}[] = {{{', '.join(literal(float(c)) for c in series)}}};")
