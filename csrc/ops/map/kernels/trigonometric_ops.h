// The rows of the ops whose formulas are in trigonometric.c, for floats. See Note [Op table].
#pragma once

#include "ops/map/kernels/op_table.h"

#define CT_TRIGONOMETRIC_OPS(X) \
    X(sin, 1, VALUE, 4) \
    X(cos, 1, VALUE, 4) \
    X(tan, 1, VALUE, 6) \
    X(asin, 1, VALUE, 5) \
    X(acos, 1, VALUE, 5) \
    X(atan, 1, VALUE, 5) \
    X(atan2, 2, VALUE, 7) \
    X(atan2_slope, 2, VALUE, 8)

CT_DECLARE_OPS(trigonometric, CT_TRIGONOMETRIC_OPS);
