// Matrix products, on any strides. See Note [Product order].
#pragma once

#include "core/view.h"

// out = a @ b + bias. All have one dtype, which is not bool, and all but the bias at least two dims; the dims before
// the last two broadcast to those of `out`, which is contiguous and apart from the others. `bias` may be NULL.
ct_status ct_product(const ct_view *out, const ct_view *a, const ct_view *b, const ct_view *bias);

// Does nothing but FMAs of float32 or float64, on this thread, as fast as the target can. Returns how many.
int64_t ct_spin_fmas(ct_dtype dtype, int64_t rounds);
