// Scans along one dim, on any layout and any mix of dtypes. Threads share out the lines; one line has one thread.
#pragma once

#include "core/view.h"
#include "ops/scan/kernels.h"

typedef struct {
    ct_scan_op op;
    ct_dtype dtype; // the inputs are cast to float32, float64 or int64, whichever holds this
    int dim;        // a view without dims is one line of one element
    bool reverse;
    // Those that `op` does not use are NULL. The inputs broadcast to the outputs, and are either apart from them or the
    // very same elements.
    const ct_view *a, *b, *out, *second_out;
} ct_scan_call;

ct_status ct_scan(const ct_scan_call *call);
