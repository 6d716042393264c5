// Sums and products together with their rounding errors.
#pragma once

#include "simd/simd.h"

// The number high + low.
typedef struct {
    vec high, low;
} v_pair;

// For |larger| >= |smaller|, or a `larger` of zero.
CT_INLINE v_pair v_exact_sum(vec larger, vec smaller) {
    vec sum = larger + smaller;
    return (v_pair){sum, (larger - sum) + smaller};
}

CT_INLINE v_pair v_exact_product(vec a, vec b) { return (v_pair){a * b, v_fma(a, b, -(a * b))}; }
