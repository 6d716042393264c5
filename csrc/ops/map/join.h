// Concatenation.
#pragma once

#include "core/view.h"

typedef struct {
    const ct_view *out;
    int dim;
    int64_t count;
    const ct_view *const *pieces;
} ct_join_call;

// Fills the contiguous `out` with `pieces`, one after another along `dim`, cast to its dtype. A piece is empty, or
// has the shape of `out` but for the size of `dim`, or has that shape without `dim` and then takes one index of it.
ct_status ct_join(const ct_join_call *call);
