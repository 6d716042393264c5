// The calls of a fused plan.
#pragma once

#include "ops/fused/fused.h"
#include "ops/lines/lines.h"
#include "ops/reduce/reduce.h"
#include "problem.h"

// Tiles of a few whole rows. Each takes the tanh of x times a number, and then its softmax, its maxima and a part of
// the sums of the columns.
static void fusions(problem p) {
    enum { X, SOFTMAX, MAXIMA, SUMS, PARTIALS, TILE = 5, SPAN = 2 * TILE };
    const ct_view x = operand(p), softmax = result(p, p.dtype), maxima = resized(p, p.dtype, 1, 1);
    const ct_view sums = resized(p, p.dtype, 0, 1), partials = resized(p, CT_F64, 0, ct_ceil_div(p.rows, SPAN));
    const int64_t tile_bytes = ct_round_up(TILE * p.width * ct_itemsize(CT_F64), CT_CACHE_LINE);
    const ct_step_operand input = {CT_IN_MEMORY, X, p.dtype, {x.stride[0], x.stride[1]}};
    const ct_step_operand value = {CT_IN_SCRATCH, 0, p.dtype, {p.width, 1}};
    ct_step_operand number = {CT_IN_PLACE, 0, p.dtype};
    ct_store_float(&number.number, p.dtype, 0.3);
    ct_step steps[] = {
        {CT_MAP_STEP, ct_common_ops.mul, .operands = 3, {value, input, number}},
        {CT_MAP_STEP, op_named("tanh"), .operands = 2, {value, value}},
        {CT_LINE_STEP,
         CT_SOFTMAX,
         .dims = ct_dim_bit(1),
         .operands = 2,
         {{CT_IN_MEMORY, SOFTMAX, p.dtype, {p.width, 1}}, value}},
        {CT_REDUCE_STEP, CT_MAX, .dims = ct_dim_bit(1), .operands = 2, {{CT_IN_MEMORY, MAXIMA, p.dtype, {1}}, value}},
        {CT_SPLIT_REDUCE_STEP,
         CT_SUM,
         .dims = ct_dim_bit(0),
         .operands = 4,
         {{CT_IN_MEMORY, SUMS, p.dtype, {0, 1}},
          value,
          {CT_IN_MEMORY, PARTIALS, CT_F64, {p.width, 1}},
          {CT_IN_SCRATCH, tile_bytes, CT_F64, {0, 1}}}},
    };
    for (int s = 0; s < COUNT(steps); s++)
        steps[s].dtype = p.dtype, steps[s].shape = x.shape, steps[s].axis[1] = CT_WHOLE;
    const ct_fused plan = {1, COUNT(steps), {{p.rows, TILE, SPAN}}, steps, 2 * tile_bytes, 32 * SPAN * p.width};
    RUN(ct_run_fused(&(ct_fused_call){&plan, (char *[]){x.data, softmax.data, maxima.data, sums.data, partials.data}}));
    record(&softmax), record(&maxima), record(&sums);
}
