// Element types and their promotion.
#pragma once

#include "core/base.h"

// Ordered by kind, then by size.
typedef enum {
    CT_BOOL,
    CT_U8,
    CT_I8,
    CT_I16,
    CT_I32,
    CT_I64,
    CT_F16,
    CT_BF16,
    CT_F32,
    CT_F64,
    CT_DTYPE_COUNT,
} ct_dtype;

typedef enum { CT_KIND_BOOL, CT_KIND_INT, CT_KIND_FLOAT } ct_kind;

CT_INLINE int64_t ct_itemsize(ct_dtype dtype) {
    static const int8_t sizes[CT_DTYPE_COUNT] = {1, 1, 1, 2, 4, 8, 2, 2, 4, 8};
    return sizes[dtype];
}

CT_INLINE ct_kind ct_kind_of(ct_dtype dtype) {
    return dtype >= CT_F16 ? CT_KIND_FLOAT : dtype == CT_BOOL ? CT_KIND_BOOL : CT_KIND_INT;
}

// The type that arithmetic on `dtype` runs in. int8, int16, float16 and bfloat16 are only stored.
CT_INLINE ct_dtype ct_compute_dtype(ct_dtype dtype) {
    if (dtype == CT_I8 || dtype == CT_I16)
        return CT_I32;
    return dtype == CT_F16 || dtype == CT_BF16 ? CT_F32 : dtype;
}

// The type that long sums and products of `dtype` accumulate in.
CT_INLINE ct_dtype ct_wide_dtype(ct_dtype dtype) { return ct_kind_of(dtype) == CT_KIND_FLOAT ? CT_F64 : CT_I64; }

CT_INLINE ct_dtype ct_promote(ct_dtype a, ct_dtype b) {
    ct_dtype low = a < b ? a : b, high = a < b ? b : a;
    if (low == CT_U8 && high == CT_I8)
        return CT_I16;
    return low == CT_F16 && high == CT_BF16 ? CT_F32 : high;
}
