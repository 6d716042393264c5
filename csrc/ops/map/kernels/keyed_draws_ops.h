// The rows of the ops whose formulas are in keyed_draws.c, for float64 alone. See Note [Op table].
#pragma once

#include "ops/map/kernels/op_table.h"

#define CT_KEYED_DRAWS_OPS(X) \
    X(log_gamma_draw, 2, VALUE, 60) \
    X(log_gamma_slope, 2, VALUE, 80) \
    X(poisson_draw, 2, VALUE, 80) \
    X(binomial_draw, 3, VALUE, 120) \
    X(von_mises_draw, 2, VALUE, 60)

CT_DECLARE_OPS(keyed_draws, CT_KEYED_DRAWS_OPS);
