// The compilations of this family's kernels. See Note [Dispatch].
#include "ops/tiles/kernels.h"

// clang-format off
#define BUILDS(X) \
    X(cast, u8) \
    X(move, u8) X(move, i16) X(move, f32) X(move, f64)
// clang-format on

CT_DEFINE_TABLES(tiles, BUILDS);
