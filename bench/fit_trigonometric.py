"""Print the coefficients of the trigonometric functions.

python bench/fit_trigonometric.py | clang-format --assume-filename=x.h > csrc/math/trigonometric_coefficients.h
"""

import mpmath as mp
from fit_coefficients import Fit, odd_tail, print_header


def circular_fits(limit, sine_terms, cosine_terms, tangent_terms):
    def cosine_tail(z):
        return (mp.cos(mp.sqrt(z)) - 1) / z

    return [
        odd_tail("SIN_TAIL", "sin(r) = r + r^3 P(r^2)", mp.sin, limit, sine_terms),
        Fit("COS_TAIL", "cos(r) = 1 + r^2 P(r^2)", cosine_tail, (0, limit**2), cosine_terms, lambda z: z),
        odd_tail("TAN_TAIL", "tan(r) = r + r^3 P(r^2)", mp.tan, limit, tangent_terms),
    ]


FITS = [
    # A little over pi / 4, since the reduction rounds.
    *circular_fits(0.792, (3, 0), (4, 0), (7, 0)),
    *circular_fits(0.7854, (0, 6), (0, 7), (0, 15)),
    odd_tail("ASIN_TAIL", "asin(s) = s + s^3 P(s^2)", mp.asin, 0.5, (5, 12)),
    odd_tail("ATAN_TAIL", "atan(q) = q + q^3 P(q^2)", mp.atan, 0.5, (5, 12)),
]

if __name__ == "__main__":
    print_header("bench/fit_trigonometric.py", FITS)
