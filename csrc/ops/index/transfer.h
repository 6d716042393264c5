// Gathers and scatters, on any layout.
//
// Note [Scatter order]: elements that go to one place take effect in the row-major order of the picked array, one at a
// time. They can differ only along the dims that do not follow a dim of the table, so those are walked in that order,
// and threads share out the places, never the elements of one place.
#pragma once

#include "core/view.h"
#include "ops/index/kernels.h"

// Pairs each element of a picked array with one of a table.
typedef struct {
    ct_shape shape;           // of the picked array
    int follows[CT_MAX_DIMS]; // for each of its dims: the table's dim, no shorter, that it runs along, or CT_NO_DIM
    ct_dims indexed;          // the table's dims that the positions count through
    ct_view positions;        // contiguous int64 that broadcast to `shape`; see Note [Own positions]
} ct_selection;

typedef struct {
    ct_transfer how;
    const ct_view *table;
    const ct_selection *selection;
    const ct_view *picked;
} ct_transfer_call;

// `picked` has the table's dtype, and is apart from it. A gather writes it, and it is contiguous. A scatter reads it,
// and it broadcasts to the selection's shape; no two of the table's elements may then coincide.
ct_status ct_transfer_elements(const ct_transfer_call *call);
