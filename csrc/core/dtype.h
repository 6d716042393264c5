// Element types and their promotion.
#pragma once

#include "core/base.h"

// Their order means nothing: ask ct_dtypes.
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
    CT_U16,
    CT_U32,
    CT_U64,
    CT_C64,
    CT_C128,
    CT_DTYPE_COUNT,
} ct_dtype;

// Each kind holds the values of those before it.
typedef enum { CT_KIND_BOOL, CT_KIND_INT, CT_KIND_FLOAT, CT_KIND_COMPLEX } ct_kind;

typedef struct {
    int8_t itemsize;
    bool is_signed;
    bool is_differentiable; // a tensor of it may require a gradient
    ct_kind kind;
    ct_dtype compute; // what arithmetic on it runs in
    ct_dtype wide;    // what long sums and products accumulate in
    ct_dtype mixed;   // what it promotes to with another dtype of its kind and size
} ct_dtype_traits;

// It is in the header so that the traits of a constant dtype are constants.
// clang-format off
static const ct_dtype_traits ct_dtypes[CT_DTYPE_COUNT] = {
    //        size  signed  diff.  kind           compute  wide    mixed
    [CT_BOOL] = {1, false,  false, CT_KIND_BOOL,  CT_BOOL, CT_I64, CT_BOOL},
    [CT_U8]   = {1, false,  false, CT_KIND_INT,   CT_U8,   CT_I64, CT_I16},
    [CT_I8]   = {1, true,   false, CT_KIND_INT,   CT_I32,  CT_I64, CT_I16},
    [CT_I16]  = {2, true,   false, CT_KIND_INT,   CT_I32,  CT_I64, CT_I16},
    [CT_I32]  = {4, true,   false, CT_KIND_INT,   CT_I32,  CT_I64, CT_I32},
    [CT_I64]  = {8, true,   false, CT_KIND_INT,   CT_I64,  CT_I64, CT_I64},
    [CT_F16]  = {2, true,   true,  CT_KIND_FLOAT, CT_F32,  CT_F64, CT_F32},
    [CT_BF16] = {2, true,   true,  CT_KIND_FLOAT, CT_F32,  CT_F64, CT_F32},
    [CT_F32]  = {4, true,   true,  CT_KIND_FLOAT, CT_F32,  CT_F64, CT_F32},
    [CT_F64]  = {8, true,   true,  CT_KIND_FLOAT, CT_F64,  CT_F64, CT_F64},
    [CT_U16]  = {2, false,  false, CT_KIND_INT,   CT_I32,  CT_I64, CT_I32},
    [CT_U32]  = {4, false,  false, CT_KIND_INT,   CT_I64,  CT_I64, CT_I64},
    [CT_U64]  = {8, false,  false, CT_KIND_INT,   CT_I64,  CT_I64, CT_I64}, // see Note [uint64]
    [CT_C64]  = {8, true,   true,  CT_KIND_COMPLEX, CT_C64,  CT_C128, CT_C64}, // see Note [Complex numbers]
    [CT_C128] = {16, true,  true,  CT_KIND_COMPLEX, CT_C128, CT_C128, CT_C128},
};
// clang-format on

// Room for one element of any dtype. An element lies at its start.
typedef struct {
    int64_t words[2];
} ct_scalar;

CT_INLINE int64_t ct_itemsize(ct_dtype dtype) { return ct_dtypes[dtype].itemsize; }
CT_INLINE ct_kind ct_kind_of(ct_dtype dtype) { return ct_dtypes[dtype].kind; }
CT_INLINE bool ct_is_float(ct_dtype dtype) { return ct_dtypes[dtype].kind == CT_KIND_FLOAT; }
CT_INLINE bool ct_is_complex(ct_dtype dtype) { return dtype == CT_C64 || dtype == CT_C128; }
CT_INLINE bool ct_is_signed(ct_dtype dtype) { return ct_dtypes[dtype].is_signed; }
CT_INLINE bool ct_is_differentiable(ct_dtype dtype) { return ct_dtypes[dtype].is_differentiable; }
CT_INLINE ct_dtype ct_compute_dtype(ct_dtype dtype) { return ct_dtypes[dtype].compute; }
CT_INLINE ct_dtype ct_wide_dtype(ct_dtype dtype) { return ct_dtypes[dtype].wide; }
// Whether kernels compute in it. The others are only stored.
CT_INLINE bool ct_is_computed(ct_dtype dtype) { return ct_dtypes[dtype].compute == dtype; }
// clang-format off
// The dtype of a complex element's two parts. A real dtype is its own.
CT_INLINE ct_dtype ct_part_dtype(ct_dtype dtype) { return dtype == CT_C64 ? CT_F32 : dtype == CT_C128 ? CT_F64 : dtype; }
// The complex dtype that has the precision of `dtype`.
CT_INLINE ct_dtype ct_complex_dtype(ct_dtype dtype) { return ct_part_dtype(dtype) == CT_F64 ? CT_C128 : CT_C64; }
// clang-format on
CT_INLINE ct_dtype ct_promote(ct_dtype a, ct_dtype b) {
    if (a == b)
        return a;
    if (ct_is_complex(a) || ct_is_complex(b))
        return ct_part_dtype(a) == CT_F64 ? CT_C128 : ct_complex_dtype(b);
    if (ct_kind_of(a) != ct_kind_of(b))
        return ct_kind_of(a) > ct_kind_of(b) ? a : b;
    if (ct_itemsize(a) == ct_itemsize(b))
        return ct_dtypes[ct_is_signed(a) ? b : a].mixed;
    ct_dtype wider = ct_itemsize(a) > ct_itemsize(b) ? a : b;
    return ct_is_signed(wider) || ct_is_signed(a) == ct_is_signed(b) ? wider : ct_dtypes[wider].mixed;
}
