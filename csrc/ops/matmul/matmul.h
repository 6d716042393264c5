// Matrix products, on any strides. See Note [Matmul order].
#pragma once

#include "core/view.h"

typedef enum { CT_OVERWRITE, CT_ADD_TO, CT_SUBTRACT_FROM } ct_update;

typedef struct {
    const ct_view *out, *a, *b, *bias;
    ct_update update;
} ct_matmul_call;

// out = a @ b + bias. All have one dtype, which is not bool, and all but the bias at least two dims; the dims before
// the last two broadcast to those of `out`, which is contiguous and apart from the others. `bias` may be NULL.
ct_status ct_matmul(const ct_matmul_call *call);

// Does nothing but FMAs of float32 or float64, on this thread, as fast as the target can. Returns how many.
int64_t ct_spin_fmas(ct_dtype dtype, int64_t rounds);
