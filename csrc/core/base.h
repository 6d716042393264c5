// What every C file shares: the status codes, the limits and a few helpers.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CT_INLINE static inline __attribute__((always_inline))

// Returns the status of `call` from the enclosing function, unless it is CT_OK.
#define CT_TRY(call) \
    do { \
        ct_status status_ = (call); \
        if (status_ != CT_OK) \
            return status_; \
    } while (0)

enum { CT_MAX_DIMS = 32, CT_NO_DIM = -1, CT_CACHE_LINE = 64 };

typedef enum {
    CT_OK,
    CT_NO_MEMORY,
    CT_OVERFLOW,    // a size does not fit in 64 bits
    CT_UNSUPPORTED, // the op has no kernel for the dtype
    CT_CANCELLED,   // see Note [Cancelling] in pool.h
    CT_OUT_OF_RANGE,
} ct_status;

// A set of dims: bit d stands for dim d.
typedef uint32_t ct_dims;

CT_INLINE bool ct_has_dim(ct_dims dims, int dim) { return (dims >> dim) & 1; }
CT_INLINE ct_dims ct_dim_bit(int dim) { return (ct_dims)1 << dim; }
CT_INLINE ct_dims ct_all_dims(int ndim) { return (ct_dims)(((uint64_t)1 << ndim) - 1); }

CT_INLINE int64_t ct_min(int64_t a, int64_t b) { return a < b ? a : b; }
CT_INLINE int64_t ct_max(int64_t a, int64_t b) { return a > b ? a : b; }
CT_INLINE int64_t ct_abs(int64_t a) { return a < 0 ? -a : a; }
// For a >= 0 and b > 0. Small ops rarely reach the division, which would be a good part of their time.
CT_INLINE int64_t ct_ceil_div(int64_t a, int64_t b) { return b == 1 ? a : a <= b ? a > 0 : (a - 1) / b + 1; }
CT_INLINE int64_t ct_round_up(int64_t a, int64_t multiple) { return ct_ceil_div(a, multiple) * multiple; }
