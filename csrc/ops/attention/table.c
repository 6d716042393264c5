// The compilations of this family's kernels. See Note [Dispatch].
#include "ops/attention/kernels.h"

#define BUILDS(X) X(attention, f32) X(attention, f64)

CT_DEFINE_TABLES(attention, BUILDS);
