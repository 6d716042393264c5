// The end of a chain. See Note [Matmul order].
#pragma once

#include "ops/matmul/kernels.h"
#include "simd/simd.h"

// Ends a chain for `count` elements of one row of the result.
CT_INLINE void finish(const ct_matmul_args *p, int64_t row, int64_t column, vec chain, int64_t count) {
    elem *out = (elem *)(p->out.data + row * p->out.step) + column;
    if (p->continues)
        chain = v_load_n(out, count) + chain;
    if (p->bias.data) {
        const char *bias = ct_element_at(p->bias, row, column);
        chain += p->bias.stride ? v_load_n(bias, count) : v_splat(*(const elem *)bias);
    }
    v_store_n(out, chain, count);
}
