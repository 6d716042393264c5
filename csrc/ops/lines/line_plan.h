// How a line op is cut up. A tile is some lines. A piece is up to a chunk of their positions, and a span is some
// pieces.
//
// Note [Parameter gradients]: these sum over the lines. A group of tiles adds its terms up in order, and the groups'
// totals are then reduced. Tiles, groups and the direction of the vectors depend on the shape alone, so the bits do
// too.
#pragma once

#include "core/loop.h"
#include "ops/lines/lines.h"
#include "ops/tiles/feed.h"

// Both loops have the first three operands. Then `lines` has the results, and `positions` the parameters.
enum { X, G, OUT, FULL_OPERANDS, RESULT = FULL_OPERANDS, SECOND_RESULT, WEIGHT = FULL_OPERANDS, BIAS };

typedef struct {
    const ct_line_call *call;
    const ct_tiles_table *kernels;
    const ct_line_step *steps, *prefetching_step; // the latter may be absent
    ct_dtype dtype;
    ct_loop lines, positions;
    int line_axis; // the one that is cut into tiles; of the positions, axis 0 is cut into pieces
    int64_t length, tiles, pieces;
    int64_t tiles_per_group, groups, pieces_per_span, spans;
    bool by_rows, writes_rows; // which kernel gathers totals, and which one writes
    bool keeps, keeps_in_out;  // scratch between sweeps: in a buffer, or in the output
    bool streams, prefetches[FULL_OPERANDS];
    bool splits_lines; // threads share each sweep's spans, rather than the groups
    bool splits_lanes; // and each span is one lane of Note [Line order]
    int lanes, kept_shift;
    int64_t ahead;                   // bytes to what is prefetched: the next piece, or else the next tile
    ct_feed full[2][FULL_OPERANDS];  // for the column kernels and the row kernels
    ct_feed result[2], parameter[2]; // in use if they have kernels
    double *partials[2];             // [groups][length], for the weight's gradient and the bias's
} ct_line_plan;

void ct_plan_lines(ct_line_plan *plan, const ct_line_call *call);

CT_INLINE bool ct_is_step(const ct_line_step *step) { return step->totals || step->traits || step->settle; }
CT_INLINE int64_t ct_tile_lines(const ct_line_plan *plan) { return plan->lines.axis[plan->line_axis].tile; }
CT_INLINE int64_t ct_piece_length(const ct_line_plan *plan) { return plan->positions.axis[0].tile; }
