#include "ops/lines/line_plan.h"

#include "core/memory.h"
#include "core/pool.h"

enum {
    TILE = 4096,           // elements, where the lines allow: every sweep but the first then runs in the L1 cache
    ROW_TILE = 16384,      // the row kernels stream from L2 well, and gain more from fewer tiles
    WRITTEN_ROW = 16,      // elements; shorter rows are written faster by transposing them
    KEPT_TILE = 1 << 16,   // the most that is worth keeping between sweeps
    LEAST_STRIP = 256,     // lines
    WIDE_STRIP = 2048,     // lines
    SHARED_TILE = 1 << 17, // elements; fewer do not pay for a meeting of the threads after each sweep
    MAX_LINES = 1024,      // in a tile, unless they lie side by side
    PARAMETER_LINES = 8,   // at least this many share each read of the parameters and each update of their gradients
    GROUP_LINES = 64,      // so that the groups' totals are a small fraction of the input
    MAX_SPAN = 256,        // pieces
    SPANS = 1024,          // the most to a line, unless they would be longer than that
    LONG_GROUP = 1 << 26,  // elements; one thread alone would not notice Ctrl-C in time
};

static bool has_parameter_grads(const ct_line_call *call) { return call->weight_grad || call->bias_grad; }

// Parameter gradients are laid out in the order of the dims, so they keep that order. Other ops follow memory.
static void plan_positions(ct_line_plan *plan) {
    const ct_line_call *call = plan->call;
    ct_loop *loop = &plan->positions;
    bool in_order = call->op >= CT_LAYER_NORM && call->op <= CT_BIAS_BACKWARD;
    const ct_view *operands[] = {call->x, call->g, call->out, call->weight, call->bias};
    ct_loop_init(loop, &call->x->shape, ~call->dims, CT_MAX_OPERANDS, operands);
    ct_loop_simplify(loop, in_order ? 0 : 1);
    int main = in_order ? 0 : ct_loop_long_axis(loop, CT_SHORT_RUN + 1);
    ct_axis along = loop->axis[main];
    loop->axis[main] = loop->axis[0];
    along.tile = ct_min(along.size, CT_CHUNK);
    loop->axis[0] = along;
    plan->lanes = along.size > CT_SHORT_RUN ? CT_LINE_LANES : 1;
    plan->pieces = ct_loop_tiles(loop);
    const int64_t longest_span = ct_is_softmax_kin(call->op) ? 1 : MAX_SPAN; // see Note [Line order]
    plan->pieces_per_span = ct_max(CT_CHUNK / along.tile, ct_min(plan->pieces / SPANS, longest_span));
    plan->spans = ct_ceil_div(plan->pieces, plan->pieces_per_span);
}

// Whether a column kernel can use every operand where it lies, or from one staged row.
static bool has_direct_columns(const ct_line_plan *plan) {
    const ct_view *full[] = {plan->call->x, plan->call->g, plan->call->out};
    for (int i = 0; i < FULL_OPERANDS; i++) {
        bool is_adjacent = plan->lines.axis[plan->line_axis].stride[i] == ct_itemsize(plan->dtype);
        if (full[i] && plan->positions.axis[0].stride[i] && !(is_adjacent && full[i]->dtype == plan->dtype))
            return false;
    }
    return true;
}

// Makes a span of each lane, so that threads can share short lines and still each take whole rows.
static void split_lanes(ct_line_plan *plan) {
    ct_axis *along = &plan->positions.axis[0], *lanes = &plan->positions.axis[1];
    *lanes = *along;
    lanes->size = plan->pieces = plan->spans = CT_LINE_LANES;
    lanes->tile = plan->pieces_per_span = plan->lanes = 1;
    along->tile = along->size = ct_ceil_div(along->size, CT_LINE_LANES);
    for (int i = 0; i < CT_MAX_OPERANDS; i++)
        along->stride[i] *= CT_LINE_LANES;
    plan->splits_lanes = true;
}

// The lines in a tile, at least `least`, where they are the columns of a matrix. Threads that write narrow strips of it
// would fight over the cache lines at their ends.
static int64_t plan_strips(ct_line_plan *plan, int64_t least) {
    const int64_t size = plan->lines.axis[plan->line_axis].size;
    const int threads = plan->spans > 1 ? 1 : ct_num_threads();
    int64_t strip = ct_loop_strip(&plan->lines, plan->line_axis, threads, LEAST_STRIP);
    if (plan->call->out && strip < ct_min(size, WIDE_STRIP)) {
        if (plan->lanes > 1 && plan->pieces == 1 && size * plan->length >= SHARED_TILE)
            split_lanes(plan);
        strip = size;
    }
    return ct_ceil_div(size, ct_ceil_div(size, ct_min(ct_max(least, strip), WIDE_STRIP)));
}

static void plan_tiles(ct_line_plan *plan) {
    const ct_line_call *call = plan->call;
    ct_loop *loop = &plan->lines;
    const ct_view *operands[] = {call->x, call->g, call->out, call->result, call->second_result};
    ct_loop_init(loop, &call->x->shape, call->dims, CT_MAX_OPERANDS, operands);
    ct_loop_simplify(loop, 1);
    plan->line_axis = plan->lanes == 1 ? ct_loop_long_axis(loop, CT_LINE_LANES) : 0;
    ct_axis *across = &loop->axis[plan->line_axis];
    int64_t between = ct_abs(across->stride[X]), within = ct_abs(plan->positions.axis[0].stride[X]);
    bool follows_memory = !has_parameter_grads(call), lines_adjoin = follows_memory && between && between < within;
    plan->by_rows = plan->lanes > 1 && !(lines_adjoin && across->size >= CT_CACHE_LINE / ct_itemsize(plan->dtype));
    bool may_turn = ct_piece_length(plan) >= WRITTEN_ROW && call->op != CT_SOFTMAX; // its kept terms lie in columns
    plan->writes_rows = plan->by_rows || (may_turn && !lines_adjoin && (call->out || !follows_memory));

    int64_t count = (plan->by_rows ? ROW_TILE : TILE) / ct_piece_length(plan);
    if (call->weight || call->bias || !follows_memory)
        count = ct_max(count, PARAMETER_LINES);
    count = ct_min(count, MAX_LINES);
    plan->splits_lanes = false;
    if (lines_adjoin && !plan->by_rows && has_direct_columns(plan))
        count = plan_strips(plan, count);
    if (lines_adjoin || !plan->by_rows)
        count = ct_round_up(count, CT_LINE_LANES);
    across->tile = ct_min(count, across->size);
    plan->tiles = ct_loop_tiles(loop);
    plan->tiles_per_group = follows_memory ? 1 : ct_max(ct_ceil_div(GROUP_LINES, across->tile), 4);
    plan->groups = ct_ceil_div(plan->tiles, plan->tiles_per_group);
    plan->splits_lines = plan->spans > 1 && (plan->splits_lanes || plan->groups < 4 * ct_num_threads() ||
                                             plan->length > LONG_GROUP / (across->tile * plan->tiles_per_group));
}

static ct_feed feed_for(const ct_line_plan *plan, const ct_view *view, ct_dtype computed, int64_t step,
                        int64_t stride) {
    return view ? (ct_feed){plan->kernels, view->dtype, computed, step, stride} : (ct_feed){0};
}

static void plan_feeds(ct_line_plan *plan) {
    const ct_line_call *call = plan->call;
    const int64_t *across = plan->lines.axis[plan->line_axis].stride, *along = plan->positions.axis[0].stride;
    const ct_view *full[] = {call->x, call->g, call->out};
    for (int rows = 0; rows < 2; rows++) {
        for (int i = 0; i < FULL_OPERANDS; i++) {
            bool is_used = rows == plan->writes_rows || (rows == plan->by_rows && i != OUT);
            plan->full[rows][i] = feed_for(plan, is_used ? full[i] : NULL, plan->dtype, (rows ? across : along)[i],
                                           (rows ? along : across)[i]);
        }
    }
    plan->result[0] = feed_for(plan, call->result, CT_F64, 0, across[RESULT]);
    plan->result[1] = feed_for(plan, call->second_result, CT_F64, 0, across[SECOND_RESULT]);
    plan->parameter[0] = feed_for(plan, call->weight, plan->dtype, 0, along[WEIGHT]);
    plan->parameter[1] = feed_for(plan, call->bias, plan->dtype, 0, along[BIAS]);
}

static bool writes_in_place(const ct_line_plan *plan) {
    return plan->call->out && ct_feed_is_direct(&plan->full[plan->writes_rows][OUT], 2, 2);
}

static bool outgrows_cache(const ct_line_plan *plan) {
    const ct_line_call *call = plan->call;
    return ct_outgrows_cache(ct_numel(&call->x->shape), (1 + !!call->g + !!call->out) * ct_itemsize(plan->dtype));
}

// softmax keeps its exponentials between sweeps if they can stay in cache, and otherwise computes them twice.
static void plan_steps(ct_line_plan *plan) {
    ct_line_op op = plan->call->op;
    plan->keeps_in_out = op == CT_SOFTMAX && writes_in_place(plan) && !outgrows_cache(plan);
    bool needs_buffer = op == CT_SOFTMAX && !plan->keeps_in_out;
    if (needs_buffer && (plan->pieces > 1 || ct_tile_lines(plan) * plan->length > KEPT_TILE))
        op = CT_SOFTMAX_TWICE;
    plan->keeps = (needs_buffer && op == CT_SOFTMAX) || plan->call->weight_grad;
    plan->kept_shift = plan->call->weight_grad && plan->writes_rows ? 3 : 0; // 8 rows to a sum, as in a band
    const ct_lines_table *table = CT_CURRENT_TABLE(lines);
    plan->steps = (ct_is_softmax_kin(op) ? table->softmax : table->moments)[plan->dtype]->steps[op];
}

// Memory would idle during the arithmetic. So the last sweep that sums, which has the most of it, prefetches the next
// piece of long rows, or the next tile if tiles are solid blocks. A sweep that writes to a stage does so for the
// output.
static void plan_memory(ct_line_plan *plan) {
    const ct_axis *across = &plan->lines.axis[plan->line_axis], *along = &plan->positions.axis[0];
    int64_t size = ct_itemsize(plan->dtype), sweeps = 0;
    int64_t row_bytes = (plan->writes_rows ? along : across)->tile * size;
    plan->streams = writes_in_place(plan) && outgrows_cache(plan) &&
                    (row_bytes >= CT_STREAMED_ROW || row_bytes % CT_CACHE_LINE == 0);
    const bool is_cut = plan->pieces > 1;
    const int64_t step_of_x = is_cut ? across->stride[X] : size * along->size;
    for (int i = 0; i < FULL_OPERANDS; i++)
        plan->prefetches[i] = along->stride[i] == size && across->stride[i] == step_of_x;
    plan->prefetches[OUT] &= !plan->writes_rows && !is_cut;
    plan->ahead = along->tile * size * (is_cut ? 1 : across->tile);
    plan->prefetching_step = NULL;
    for (const ct_line_step *step = plan->steps; ct_is_step(step); step++) {
        sweeps += step->rows && !(step->traits & CT_FIRST_ONLY);
        if (step->totals && !(step->traits & (CT_FIRST_ONLY | CT_FINDS_PEAK)))
            plan->prefetching_step = step;
    }
    if (!plan->prefetches[X] || sweeps <= plan->by_rows || !(is_cut ? plan->by_rows : plan->tiles > 1))
        plan->prefetching_step = NULL;
}

void ct_plan_lines(ct_line_plan *plan, const ct_line_call *call) {
    plan->call = call;
    plan->kernels = CT_CURRENT_TABLE(tiles);
    plan->dtype = ct_compute_dtype(call->dtype);
    plan->length = ct_reduced_count(&call->x->shape, call->dims);
    plan->partials[0] = plan->partials[1] = NULL;
    plan_positions(plan);
    plan_tiles(plan);
    plan_feeds(plan);
    plan_steps(plan);
    plan_memory(plan);
}
