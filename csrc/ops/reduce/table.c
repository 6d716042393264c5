// The compilations of this family's kernels. See Note [Dispatch].
#include "ops/reduce/kernels.h"

// clang-format off
#define BUILDS(X) \
    X(sum, f32) X(sum, f64) \
    X(extreme, u8) X(extreme, i32) X(extreme, i64) X(extreme, f32) X(extreme, f64) \
    X(sequential, u8) X(sequential, i32) X(sequential, i64) X(sequential, f32) X(sequential, f64)
// clang-format on

CT_DEFINE_TABLES(reduce, BUILDS);
