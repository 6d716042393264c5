// The speed limit of products: FMAs on registers alone, with enough chains side by side to keep every unit busy.
#pragma once

#include "simd/simd.h"

enum { PEAK_CHAINS = VEC_BYTES == 16 ? 16 : 12 }; // some Arm cores have four units

static int64_t spin(int64_t rounds) {
    volatile elem opaque = 1; // so that the compiler can neither work the sums out nor drop them
    const vec factor = v_splat(opaque);
    vec sums[PEAK_CHAINS];
    UNROLLED
    for (int i = 0; i < PEAK_CHAINS; i++)
        sums[i] = v_splat(opaque);
    for (int64_t round = 0; round < rounds; round++) {
        UNROLLED
        for (int i = 0; i < PEAK_CHAINS; i++)
            sums[i] = v_fma(factor, factor, sums[i]);
    }
    UNROLLED
    for (int i = 1; i < PEAK_CHAINS; i++)
        sums[0] += sums[i];
    volatile vec total = sums[0];
    (void)total;
    return rounds * PEAK_CHAINS * LANES;
}
