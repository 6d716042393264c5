// A linear layer on int8 weights.
//
// Note [Int8 products]: each row of the input is divided by its own scale, its largest magnitude over 127, and rounded.
// An element of the result is fma(sum * weight's scale, row's scale, bias), where the sum is an exact integer. So no
// order of additions, and no choice of instruction, changes a bit. A row with an inf or a NaN gives NaNs.
//
// The weight is stored as the kernels read it, on every target: in blocks of CT_INT8_BLOCK outputs, in which each
// output in turn has CT_INT8_GROUP inputs. Its shape is (blocks, groups, CT_INT8_BLOCK, CT_INT8_GROUP).
#pragma once

#include "core/view.h"

enum {
    CT_INT8_BLOCK = 16,
    CT_INT8_GROUP = 4,
    CT_INT8_MAX_DEPTH = 1 << 17, // so that a sum fits in 32 bits
};

typedef struct {
    const ct_view *out, *x, *weight, *scale, *bias; // `bias` may be NULL
} ct_int8_call;

// Whether all are contiguous, all but the weight are float32, and their shapes agree. The last dims of `x` and `out`
// are the inputs and the outputs.
bool ct_int8_accepts(const ct_int8_call *call);
ct_status ct_int8_linear(const ct_int8_call *call);
