// The rows of the ops whose formulas are in statistical.c, for floats. See Note [Op table].
#pragma once

#include "ops/map/kernels/op_table.h"

#define CT_STATISTICAL_OPS(X) \
    X(erfcx, 1, VALUE, 24) \
    X(log_ndtr, 1, VALUE, 50) \
    X(i0, 1, VALUE, 30) \
    X(i0e, 1, VALUE, 30) \
    X(i1, 1, VALUE, 30) \
    X(i1e, 1, VALUE, 30) \
    X(zeta, 2, VALUE, 250) \
    X(polygamma, 2, VALUE, 250) \
    X(igamma, 2, VALUE, 250) \
    X(igammac, 2, VALUE, 250) \
    X(erfcx_slope, 1, VALUE, 24) \
    X(log_ndtr_slope, 1, VALUE, 40) \
    X(log_ndtr_curvature, 1, VALUE, 70) \
    X(bessel_gap, 1, VALUE, 50) \
    X(gamma_density, 2, VALUE, 100)

CT_DECLARE_OPS(statistical, CT_STATISTICAL_OPS);
