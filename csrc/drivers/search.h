// Binary search in sorted lines, in the order that ct_sort gives: NaN is the largest value.
#pragma once

#include "core/view.h"

// For each of `values`, the number of elements in its line of `sorted` that are less, or if `right` not greater.
// All three are contiguous, and `out` is int64 and of the shape of `values`. The other two are both int32, int64,
// float32 or float64. `sorted` is one line, or has a line for each line of `values`.
ct_status ct_search(const ct_view *out, const ct_view *sorted, const ct_view *values, bool right);
