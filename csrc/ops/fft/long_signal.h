// Transforms of one contiguous signal that is too long for a lane. See Note [Fourier order].
#pragma once

#include "ops/fft/kernels.h"

// The bytes of the aligned scratch memory that these need. It starts with a work array, which the caller zeroes once.
int64_t ct_long_fft_scratch(const ct_fft_task *task);
// `out` may be `in` if both are complex.
ct_status ct_long_fft(const ct_fft_task *task, void *out, const void *in, void *scratch);
// The plain forward transform of plan->size points, in place.
ct_status ct_transform_filter(const ct_fft_plan *plan, void *filter);
