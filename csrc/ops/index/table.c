// The compilations of this family's kernels. See Note [Dispatch].
#include "ops/index/kernels.h"

// clang-format off
#define BUILDS(X) \
    X(indexing, u8) X(indexing, i16) X(indexing, i32) X(indexing, i64) X(indexing, f32) X(indexing, f64)
// clang-format on

CT_DEFINE_TABLES(index, BUILDS);
