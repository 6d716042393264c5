// Binary search in sorted lines, in the order that ct_sort gives: NaN is the largest value.
#pragma once

#include "core/view.h"

typedef struct {
    const ct_view *out, *lines, *values;
    bool right;
} ct_search_call;

// For each of `values`, the number of elements in its line of `lines` that are less, or if `right` not greater.
// All three are contiguous, and `out` is int64 and of the shape of `values`. The other two are both int32, int64,
// float32 or float64. `lines` is one line, or has a line for each line of `values`.
ct_status ct_search(const ct_search_call *call);
