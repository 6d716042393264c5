// Pointwise ops and copies, on any layout and any mix of dtypes.
// Inputs broadcast to `out`. They are either apart from it or the very same elements, and no two of its own coincide.
#pragma once

#include "core/view.h"
#include "ops/tiles/tile.h"

typedef enum { CT_VALUE, CT_PREDICATE, CT_SELECT } ct_op_kind;

// See Note [Op table].
typedef struct {
    const char *name;
    int inputs;
    ct_op_kind kind;
    int cost;
} ct_op_info;

// An op is an index into this.
extern const ct_op_info ct_ops[];
extern const int ct_op_count;

// The ops that other families' drivers run.
typedef struct {
    int add, sub, mul, minimum, maximum, finite_or, grad_mul, sub_square;
} ct_common_op_codes;

extern const ct_common_op_codes ct_common_ops;

typedef struct {
    int op;
    ct_dtype dtype;
    const ct_view *out;
    const ct_view *const *inputs;
} ct_map_call;

// Casts the inputs to the compute dtype of `dtype`, applies `op`, and casts the result to the dtype of `out`.
ct_status ct_run_map(const ct_map_call *call);

typedef struct {
    const ct_view *out, *source;
} ct_copy_call;

ct_status ct_run_copy(const ct_copy_call *call);

// Short forms, for other drivers.
CT_INLINE ct_status ct_map(int op, ct_dtype dtype, const ct_view *out, const ct_view *const inputs[]) {
    return ct_run_map(&(ct_map_call){op, dtype, out, inputs});
}

CT_INLINE ct_status ct_copy(const ct_view *out, const ct_view *source) {
    return ct_run_copy(&(ct_copy_call){out, source});
}

ct_status ct_fill(const ct_view *out, double value);

// For a caller that has checked the common case itself: one row of `width`, all in a dtype that has a kernel for `op`.
void ct_map_flat(int op, ct_dtype dtype, ct_map_args *args);
// The current target's kernel for a compute dtype, or NULL.
ct_map_kernel ct_find_map_kernel(int op, ct_dtype dtype);
