// The compilations of this family's kernels. See Note [Dispatch].
#include "ops/linalg/kernels.h"

#define BUILDS(X) \
    X(elimination, f32) \
    X(elimination, f64) \
    X(complex_elimination, f32) \
    X(complex_elimination, f64) \
    X(orthogonal, f32) X(orthogonal, f64) X(matrix_exp, f32) X(matrix_exp, f64) X(distances, f32) X(distances, f64)

CT_DEFINE_TABLES(linalg, BUILDS);
