// The calls of pointwise ops, copies, joins and sequences.
#pragma once

#include "ops/map/join.h"
#include "ops/map/sequence.h"
#include "problem.h"

static void maps(problem p) {
    const ct_view x = operand(p), y = sample(p.dtype, p.rows, p.width, CONTIGUOUS, p.kind);
    const ct_view row = sample(p.dtype, 1, p.width, CONTIGUOUS, ORDINARY);
    const ct_view column = sample(p.dtype, p.rows, 1, CONTIGUOUS, ORDINARY);
    const ct_view condition = sample(CT_BOOL, p.rows, p.width, p.how, ORDINARY);
    const ct_view out = result(p, p.dtype), truths = result(p, CT_BOOL);
    for (int op = 0; op < ct_op_count; op++) {
        const ct_view *to = ct_ops[op].kind == CT_PREDICATE ? &truths : &out;
        const ct_view *in[] = {ct_ops[op].kind == CT_SELECT ? &condition : &x, &y, &row, &column};
        if (ct_find_map_kernel(op, p.dtype)) {
            RUN(ct_map(op, p.dtype, to, in));
            ct_view written = *to;
            if (strcmp(ct_ops[op].name, "mul_complex64") == 0) // so that its NaNs count as one
                written.dtype = CT_C64;
            record(&written);
        }
    }
}

static void copies(problem p) {
    const ct_view x = operand(p), strided = sample(p.dtype, p.rows, p.width, TRANSPOSED, ORDINARY);
    for (ct_dtype to = 0; to < CT_DTYPE_COUNT; to++) {
        const ct_view out = result(p, to);
        RUN(ct_copy(&out, &x));
        record(&out);
    }
    RUN(ct_copy(&strided, &x));
    record(&strided);
}

// Each row is a small matrix that lies transposed, so that it is gathered by a pattern.
static void patterns(problem p) {
    const ct_view x = sample(p.dtype, p.rows, 2 * p.width, CONTIGUOUS, p.kind),
                  out = resized(p, p.dtype, 1, 2 * p.width);
    const ct_shape shape = {3, {p.rows, p.width, 2}};
    RUN(ct_copy(&(ct_view){out.data, p.dtype, shape, {2 * p.width, 2, 1}},
                &(ct_view){x.data, p.dtype, shape, {2 * p.width, 1, p.width}}));
    record(&out);
}

static void joins(problem p) {
    const ct_view x = operand(p), dense = sample(p.dtype, p.rows, p.width, CONTIGUOUS, p.kind);
    const ct_view to_cast = sample(CT_U8, p.rows, p.width, p.how, ORDINARY);
    for (int dim = 0; dim < 2; dim++) {
        ct_view line = sample(p.dtype, 1, length_along(p, !dim), CONTIGUOUS, p.kind);
        ct_view_squeeze(&line, ct_dim_bit(0));
        const ct_view out = resized(p, p.dtype, dim, 3 * length_along(p, dim) + 1);
        RUN(ct_join(&(ct_join_call){&out, dim, 4, (const ct_view *[]){&x, &line, &to_cast, &dense}}));
        record(&out);
    }
}

static void sequences(problem p) {
    const ct_view out = result(p, p.dtype), flat = {out.data, p.dtype, {1, {p.rows * p.width}}, {1}};
    RUN(ct_sequence(&(ct_sequence_call){CT_ARANGE_INT, &flat, -p.rows, p.how + 1}));
    record(&out);
    RUN(ct_sequence(&(ct_sequence_call){CT_ARANGE_FLOAT, &flat, .a = -0.7, .b = 0.1 * (p.how + 1)}));
    record(&out);
    RUN(ct_sequence(&(ct_sequence_call){CT_LINSPACE, &flat, .a = -0.7, .b = 100.0 / (p.how + 1)}));
    record(&out);
}
