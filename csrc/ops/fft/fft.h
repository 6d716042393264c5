// Discrete Fourier transforms of any length, along one dim of a batch.
#pragma once

#include "core/view.h"

// The last dim of `out` and of `in` holds the parts of a number: two for a complex one, or one for a real one. The
// spectrum of n real numbers has only its first n / 2 + 1 bins, or as `out` either those or all. Any strides will do,
// and `out` may be `in` itself.
typedef struct {
    const ct_view *out, *in;
    int dim;
    bool inverse; // the exponent's sign is +
    double scale;
    double edge_scale; // a further factor for those bins of a real signal that are their own mirror image
} ct_fft_call;

// Returns CT_UNSUPPORTED if the dtypes or the shapes do not fit.
ct_status ct_fft(const ct_fft_call *call);
// Frees the plans that are kept for reuse.
void ct_forget_fft_plans(void);
