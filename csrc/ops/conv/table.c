// The compilations of this family's kernels. See Note [Dispatch].
#include "ops/conv/kernels.h"

#define BUILDS(X) X(conv, f32) X(conv, f64) X(conv, i64)

CT_DEFINE_TABLES(conv, BUILDS);
