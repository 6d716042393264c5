// Matrix products, on any strides. See Note [Matmul order].
#pragma once

#include "core/view.h"

typedef enum { CT_OVERWRITE, CT_ADD_TO, CT_SUBTRACT_FROM } ct_update;

typedef struct {
    const ct_view *out, *a, *b, *bias;
    ct_update update;
    bool is_inner_product; // of two vectors, which has an order of its own
} ct_matmul_call;

// out = a @ b + bias, or with `update`, out += or -= that. `bias` may be NULL. The others have at least two dims, and
// the dims before the last two broadcast to those of `out`. That is not bool, shares no element with the others, and
// no two of its own coincide. All may have any strides.
//
// The operands may have any dtypes. They are cast to the compute dtype of `out`, or to int64 if that is an integer. An
// update adds the finished sum in that dtype, so a 16-bit result is rounded once. A call that is cancelled or runs out
// of memory may have written a part of `out`.
ct_status ct_matmul(const ct_matmul_call *call);

// Does nothing but FMAs of float32 or float64, on this thread, as fast as the target can. Returns how many.
int64_t ct_spin_fmas(ct_dtype dtype, int64_t rounds);
