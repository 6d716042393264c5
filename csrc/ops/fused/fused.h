// Runs a list of maps, reductions and line ops tile by tile, so that what passes between them stays in cache.
// It makes no choices: the caller has laid out the tiles and the scratch memory.
#pragma once

#include "core/view.h"
#include "ops/tiles/tile.h"

enum { CT_WHOLE = -1 };

// A task covers `span` indices of each axis, `tile` at a time. Neither may depend on the thread count.
typedef struct {
    int64_t size, tile, span;
} ct_tiled_axis;

typedef enum { CT_IN_MEMORY, CT_IN_SCRATCH, CT_IN_PLACE } ct_home;

typedef struct {
    ct_home home;
    int64_t at; // the number of a buffer, or a byte offset into the scratch memory
    ct_dtype dtype;
    int64_t stride[CT_MAX_DIMS]; // along the step's dims
    ct_scalar number;            // the element itself, if it is in place
} ct_step_operand;

typedef enum {
    CT_MAP_STEP,          // operands: the result, then the inputs
    CT_COPY_STEP,         // likewise
    CT_LINE_STEP,         // likewise; the result has the step's shape
    CT_LINE_RESULT_STEP,  // likewise; the result has an element for each line
    CT_REDUCE_STEP,       // likewise; `dims` are whole
    CT_SPLIT_REDUCE_STEP, // operands: the result, the input, a partial result for each span, and scratch for a tile's
    CT_LOCATE_STEP,       // operands: the extremes' positions and the input; or the extremes, the input, the positions
} ct_step_kind;

// What a floating sum adds up. All but the first take one more operand, the last.
typedef enum { CT_PLAIN_TERMS, CT_GRAD_MUL_TERMS, CT_SQUARED_DIFFERENCES } ct_terms;

// The steps of a tile take turns, so memory would idle while most of them compute. Instead each map prefetches a share
// of what the next tile reads or writes.
typedef struct {
    int buffer;
    int64_t pace;                        // see ct_map_args; 0 if there is nothing to prefetch
    int64_t offset, stride[CT_MAX_DIMS]; // in bytes: from the present tile, and along each tiled axis
} ct_lookahead;

typedef struct {
    ct_step_kind kind;
    int op; // an index into ct_ops, a ct_line_op or a ct_reduction_op
    ct_dtype dtype;
    ct_dims dims;
    ct_terms terms;
    double constant;
    bool streams;          // write the result past the cache
    ct_shape shape;        // in the order of memory
    int axis[CT_MAX_DIMS]; // the tiled axis that each dim is, or CT_WHOLE
    ct_lookahead ahead;
    int operands;
    ct_step_operand operand[1 + CT_MAX_INPUTS];
} ct_step;

typedef struct {
    int axes, steps;
    ct_tiled_axis axis[CT_MAX_DIMS]; // innermost first
    ct_step *step;
    int64_t scratch_bytes;
    int64_t cost; // of one task, in the pool's units
} ct_fused;

typedef struct {
    const ct_fused *plan;
    char *const *buffers;
} ct_fused_call;

ct_status ct_run_fused(const ct_fused_call *call);
