// Pointwise ops and copies, on any layout and any mix of dtypes.
// Inputs broadcast to `out`. They are either apart from it or the very same elements, and no two of its own coincide.
#pragma once

#include "core/view.h"
#include "kernels/kernels.h"

typedef struct {
    const char *name;
    int inputs;
    ct_op_kind kind;
    int cost;
} ct_op_info;

extern const ct_op_info ct_ops[CT_OP_COUNT];

// Casts the inputs to the compute dtype of `dtype`, applies `op`, and casts the result to the dtype of `out`.
ct_status ct_map(ct_op op, ct_dtype dtype, const ct_view *out, const ct_view *const in[]);
// For a caller that has checked the common case itself: one row of `width`, all in a dtype that has a kernel for `op`.
void ct_map_flat(ct_op op, ct_dtype dtype, ct_map_args *args);
// The kernel for a compute dtype, or NULL.
ct_map_kernel ct_find_map_kernel(const ct_kernels *kernels, ct_op op, ct_dtype dtype);
ct_status ct_copy(const ct_view *out, const ct_view *in);
ct_status ct_fill(const ct_view *out, double value);
