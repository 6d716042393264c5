// The calls of Fourier transforms.
#pragma once

#include "ops/fft/fft.h"
#include "problem.h"

static ct_view transformed(ct_view in, int dim, int64_t length, int64_t parts, bool inverse) {
    const int64_t rows = dim ? in.shape.size[0] : length, width = dim ? length : in.shape.size[1];
    const ct_view flat = blank(in.dtype, rows, width * parts);
    const ct_view out = {flat.data, flat.dtype, {3, {rows, width, parts}}, {width * parts, parts, 1}};
    RUN(ct_fft(&(ct_fft_call){&out, &in, dim, inverse, 0.3, 2}));
    record(&flat);
    return out;
}

// Along each dim: the spectrum of `x`, its half, a complex transform of that, and the way back to a real signal.
static void fourier_transforms(ct_view x, bool inverse) {
    x.shape.size[x.shape.ndim++] = 1;
    for (int dim = 0; dim < 2; dim++) {
        const int64_t n = x.shape.size[dim];
        ct_forget_fft_plans(); // so that each target makes its own tables
        transformed(x, dim, n, 2, inverse);
        const ct_view half = transformed(x, dim, n / 2 + 1, 2, inverse);
        transformed(transformed(half, dim, n / 2 + 1, 2, !inverse), dim, n, 1, dim);
    }
}

static void fouriers(problem p) { fourier_transforms(operand(p), p.how % 2); }
