// Sorting and selection along one dim, on any layout and dtype. The order is stable, and NaN is the largest value.
#pragma once

#include "core/view.h"

typedef enum {
    CT_RANKS,     // from rank `first` on, as many as the results are long
    CT_MEDIAN,    // the lower middle one, or the first NaN if there is any
    CT_NANMEDIAN, // the lower middle one of those that are not NaN, if there are any
} ct_sort_op;

typedef struct {
    ct_sort_op op;
    int dim; // a view without dims is one line of one element
    bool descending;
    int64_t first;
    // The results differ from `x` in their size along `dim` alone. `values` may be NULL; `positions` is int64.
    const ct_view *x, *values, *positions;
} ct_sort_call;

ct_status ct_sort(const ct_sort_call *call);
