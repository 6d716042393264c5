// The calls of matrix products.
#pragma once

#include "ops/matmul/int8.h"
#include "ops/matmul/matmul.h"
#include "problem.h"

static void matmuls(problem p) {
    static const int64_t heights[] = {1, 3, 8, 13, 53};
    const ct_view b = operand(p), bias = sample(p.dtype, 1, p.width, CONTIGUOUS, ORDINARY);
    for (int i = 0; i < COUNT(heights); i++) {
        const ct_view a = sample(p.dtype, heights[i], p.rows, random_bits() % LAYOUT_COUNT, ORDINARY);
        const ct_view out = blank(p.dtype, heights[i], p.width);
        RUN(ct_matmul(&(ct_matmul_call){&out, &a, &b, random_bits() % 2 ? &bias : NULL}));
        record(&out);
    }
}

static void int8_layers(problem p) {
    const int64_t columns = 1 + random_bits() % 90, blocks = ct_ceil_div(columns, CT_INT8_BLOCK);
    const int64_t groups = ct_ceil_div(p.width, CT_INT8_GROUP), unit = CT_INT8_BLOCK * CT_INT8_GROUP;
    const ct_view x = sample(CT_F32, p.rows, p.width, CONTIGUOUS, p.kind), out = blank(CT_F32, p.rows, columns);
    ct_view weight = sample(CT_I8, blocks, groups * unit, CONTIGUOUS, p.kind);
    ct_view scale = sample(CT_F32, 1, columns, CONTIGUOUS, ORDINARY);
    weight.shape = (ct_shape){4, {blocks, groups, CT_INT8_BLOCK, CT_INT8_GROUP}};
    ct_set_contiguous_strides(&weight);
    ct_view_squeeze(&scale, ct_dim_bit(0));
    RUN(ct_int8_linear(&(ct_int8_call){&out, &x, &weight, &scale, p.rows % 2 ? &scale : NULL}));
    record(&out);
}
