// Factorisations, triangular solves and distances, over a batch of matrices.
#pragma once

#include "core/view.h"
#include "ops/linalg/kernels.h"

typedef struct {
    const char *name; // of a row of CT_LINALG_OPS
    int options, count;
    const ct_view *operands[CT_LINALG_OPERANDS];
} ct_linalg_call;

// The operands have the same leading batch dims, with any strides, and then the contiguous dims of the op's signature.
// Returns CT_UNSUPPORTED if they do not, and CT_OUT_OF_RANGE for a pivot that names no row. With CT_CHECK_INFO it
// also returns that, once all is computed, if an element of `info`, which is then contiguous, is not 0.
ct_status ct_linalg(const ct_linalg_call *call);
