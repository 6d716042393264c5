// The compilations of this family's kernels. See Note [Dispatch].
#include "ops/matmul/kernels.h"

#define BUILDS(X) X(matmul, f32) X(matmul, f64) X(dots, f32) X(dots, f64) X(int8, f32)

CT_DEFINE_TABLES(matmul, BUILDS);
