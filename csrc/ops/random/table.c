// The compilations of this family's kernels. See Note [Dispatch].
#include "ops/random/kernels.h"

// clang-format off
#define BUILDS(X) \
    X(philox, i64) \
    X(distribution, f32) X(distribution, f64)
// clang-format on

CT_DEFINE_TABLES(random, BUILDS);
