// The compilations of this family's kernels. See Note [Dispatch].
#include "ops/fft/kernels.h"

#define BUILDS(X) X(fft, f32) X(fft, f64)

CT_DEFINE_TABLES(fft, BUILDS);
