// Polynomials with constant coefficients, lowest power first. bench/fit_coefficients.py fits them.
#pragma once

#include "simd/simd.h"

CT_INLINE vec v_horner(vec x, const elem *coefficients, int count) {
    vec sum = v_splat(coefficients[count - 1]);
    _Pragma("GCC unroll 32")
    for (int i = count - 2; i >= 0; i--)
        sum = v_fma(sum, x, v_splat(coefficients[i]));
    return sum;
}

// `coefficients` is an array.
#define POLYNOMIAL(x, coefficients) v_horner(x, coefficients, (int)(sizeof(coefficients) / sizeof(elem)))
