// The compilations of this family's kernels. See Note [Dispatch].
#include "ops/layers/kernels.h"

#define BUILDS(X) \
    X(windows, f32) \
    X(windows, f64) \
    X(windows, i64) X(channels, f32) X(cells, f32) X(cells, f64) X(sampling, f32) X(sampling, f64) X(alignments, f64)

CT_DEFINE_TABLES(layers, BUILDS);
