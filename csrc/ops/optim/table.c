// The compilations of this family's kernels. See Note [Dispatch].
#include "ops/optim/kernels.h"

#define BUILDS(X) X(optim, f32) X(optim, f64)

CT_DEFINE_TABLES(optim, BUILDS);
