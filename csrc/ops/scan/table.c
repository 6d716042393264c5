// The compilations of this family's kernels. See Note [Dispatch].
#include "ops/scan/kernels.h"

#define BUILDS(X) X(scan, i64) X(scan, f32) X(scan, f64)

CT_DEFINE_TABLES(scan, BUILDS);
