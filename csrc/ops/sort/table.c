// The compilations of this family's kernels. See Note [Dispatch].
#include "ops/sort/kernels.h"

// clang-format off
#define BUILDS(X) \
    X(order, i32) X(order, i64) \
    X(network, i32)
// clang-format on

CT_DEFINE_TABLES(sort, BUILDS);
