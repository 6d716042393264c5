// The compilations of this family's kernels. See Note [Dispatch].
#include "ops/lines/kernels.h"

// clang-format off
#define BUILDS(X) \
    X(moments, f32) X(moments, f64) \
    X(softmax, f32) X(softmax, f64)
// clang-format on

CT_DEFINE_TABLES(lines, BUILDS);
