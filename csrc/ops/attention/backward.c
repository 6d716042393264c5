// The backward pass, which makes each block's weights again from the stats. Threads share out the heads. If those are
// too few, they share out first the queries and then the keys, and so make the weights twice. The bits are the same.
#include <string.h>

#include "core/pool.h"
#include "ops/attention/blocks.h"

typedef struct {
    ct_attention_plan plan;
    bool of_queries, of_keys; // the gradients to make; the mask's goes with the queries', the values' with the keys'
} backward_job;

typedef struct {
    ct_attention_cursor at;
    char *queries, *query_rows, *gradients, *outputs, *stats, *dots, *weights, *score_grads, *query_grads;
    ct_tile gradient_rows;
} workspace;

typedef struct {
    int64_t begin, end;
} range;

static ct_status open_workspace(workspace *w, const ct_attention_plan *plan) {
    const int64_t n = CT_QUERY_TILE, e = n * plan->key_width, v = n * plan->value_width, block = n * CT_KEY_BLOCK;
    char **const buffers[] = {&w->queries, &w->query_rows, &w->gradients,   &w->outputs,    &w->stats,
                              &w->dots,    &w->weights,    &w->score_grads, &w->query_grads};
    const int64_t elements[] = {e, e, v, v, 2 * n, n, block, block, e};
    return ct_open_cursor(&w->at, plan, sizeof buffers / sizeof *buffers, buffers, elements);
}

// The rows of a result from `row` on.
static ct_tile rows_from(const workspace *w, int result, int64_t row) {
    return (ct_tile){ct_element_at(w->at.matrix[result], row, 0), w->at.matrix[result].step, false};
}

static void clear_rows(const workspace *w, int result, int64_t row, int64_t rows, int64_t width) {
    if (rows && width)
        memset(rows_from(w, result, row).data, 0, (size_t)(rows * width * w->at.plan->size));
}

static void pack_tile(const backward_job *job, workspace *w) {
    const ct_attention_plan *plan = &job->plan;
    ct_attention_cursor *at = &w->at;
    const int64_t e = plan->key_width, v = plan->value_width, row = at->first_query;
    ct_pack_tile(at, CT_QUERIES, e, plan->call->scale, w->queries);
    ct_pack_tile(at, CT_ATTENDED_GRAD, v, 1, w->gradients);
    ct_pack_tile(at, CT_ATTENDED, v, 1, w->outputs);
    ct_pack_tile(at, CT_SCORE_STATS, 2, 1, w->stats);
    plan->kernels->dot_columns(w->dots, w->gradients, w->outputs, v, at->queries);
    if (job->of_keys) {
        const ct_tile queries = ct_read_part(&at->query_rows, at->matrix[CT_QUERIES], row, at->queries, 0, e);
        plan->kernels->scale((ct_tile){w->query_rows, e * plan->size}, queries, at->queries, e, plan->call->scale,
                             false);
        w->gradient_rows = ct_read_part(&at->gradient_rows, at->matrix[CT_ATTENDED_GRAD], row, at->queries, 0, v);
    }
    if (job->of_queries) {
        memset(w->query_grads, 0, (size_t)(e * CT_QUERY_TILE * plan->size));
        if (plan->call->operands[CT_MASK_GRAD])
            clear_rows(w, CT_MASK_GRAD, row, at->queries, plan->keys);
    }
}

static void add_block(const backward_job *job, workspace *w, int64_t block, bool careful) {
    const ct_attention_plan *plan = &job->plan;
    const ct_attention_kernels *kernels = plan->kernels;
    ct_attention_cursor *at = &w->at;
    const ct_score_block b = ct_open_block(at, block, w->weights);
    if (!b.keys)
        return;
    const int64_t e = plan->key_width, v = plan->value_width, first = block * CT_KEY_BLOCK;
    const int64_t columns = ct_round_up(b.queries, kernels->lanes);
    const ct_tile weights = ct_query_lanes(plan, w->weights), score_grads = ct_query_lanes(plan, w->score_grads);
    const ct_matrix keys =
        ct_tile_matrix(plan, ct_read_part(&at->readers[CT_KEYS], at->matrix[CT_KEYS], first, b.keys, 0, e));
    const ct_matrix values =
        ct_tile_matrix(plan, ct_read_part(&at->readers[CT_VALUES], at->matrix[CT_VALUES], first, b.keys, 0, v));
    kernels->multiply(&(ct_chain_product){b.keys, columns, e, keys, ct_query_lanes(plan, w->queries), weights});
    kernels->multiply(&(ct_chain_product){b.keys, columns, v, values, ct_query_lanes(plan, w->gradients), score_grads,
                                          CT_STORE_CHAINS, careful});
    kernels->differentiate(&b, w->score_grads, w->stats, w->dots, careful);
    if (job->of_keys) {
        kernels->multiply(&(ct_chain_product){b.keys, v, b.queries, ct_tile_matrix(plan, weights), w->gradient_rows,
                                              rows_from(w, CT_VALUE_GRAD, first), CT_ADD_CHAINS, careful});
        kernels->multiply(&(ct_chain_product){b.keys, e, b.queries, ct_tile_matrix(plan, score_grads),
                                              (ct_tile){w->query_rows, e * plan->size, false},
                                              rows_from(w, CT_KEY_GRAD, first), CT_ADD_CHAINS, careful});
    }
    if (!job->of_queries)
        return;
    kernels->multiply(&(ct_chain_product){e, columns, b.keys, ct_matrix_transposed(keys), score_grads,
                                          ct_query_lanes(plan, w->query_grads), CT_ADD_CHAINS, careful});
    if (plan->call->operands[CT_MASK_GRAD])
        plan->moves->copy(ct_matrix_from(at->matrix[CT_MASK_GRAD], at->first_query, first),
                          ct_matrix_transposed(ct_tile_matrix(plan, score_grads)), b.queries, b.keys);
}

// Adds 0 to the rows, which settles the signs of zeros, and tells whether they are finite.
static bool settle_rows(const workspace *w, int result, int64_t row, int64_t rows, int64_t width) {
    const ct_attention_kernels *kernels = w->at.plan->kernels;
    if (!w->at.plan->call->operands[result] || !width)
        return true;
    kernels->scale(rows_from(w, result, row), rows_from(w, result, row), rows, width, 1, false);
    return kernels->is_finite(rows_from(w, result, row), rows, width);
}

static bool deliver_query_grads(workspace *w) {
    const ct_attention_plan *plan = w->at.plan;
    const int64_t e = plan->key_width, row = w->at.first_query, queries = w->at.queries;
    const ct_tile sums = ct_query_lanes(plan, w->query_grads);
    plan->kernels->scale(sums, sums, e, queries, plan->call->scale, true);
    if (e)
        plan->moves->copy(ct_matrix_from(w->at.matrix[CT_QUERY_GRAD], row, 0),
                          ct_matrix_transposed(ct_tile_matrix(plan, sums)), queries, e);
    return settle_rows(w, CT_MASK_GRAD, row, queries, plan->keys) && plan->kernels->is_finite(sums, e, queries);
}

static ct_status differentiate(const backward_job *job, workspace *w, int64_t head, range tiles, range blocks,
                               bool careful, bool *is_finite) {
    const ct_attention_plan *plan = &job->plan;
    const int64_t first = blocks.begin * CT_KEY_BLOCK, keys = ct_min(blocks.end * CT_KEY_BLOCK, plan->keys) - first;
    *is_finite = true;
    ct_seek_tile(&w->at, head, 0);
    if (job->of_keys) {
        clear_rows(w, CT_KEY_GRAD, first, keys, plan->key_width);
        clear_rows(w, CT_VALUE_GRAD, first, keys, plan->value_width);
    }
    for (int64_t tile = tiles.begin, done = 0; tile < tiles.end; tile++) {
        ct_seek_tile(&w->at, head, tile);
        const int64_t end = ct_min(blocks.end, ct_blocks_in_sight(&w->at));
        if (!job->of_queries && end <= blocks.begin)
            continue;
        pack_tile(job, w);
        for (int64_t block = blocks.begin; block < end; block++) {
            add_block(job, w, block, careful);
            if (++done % 16 == 0)
                CT_TRY(ct_checkpoint());
        }
        if (job->of_queries)
            *is_finite &= deliver_query_grads(w);
    }
    if (job->of_keys) {
        *is_finite &= settle_rows(w, CT_KEY_GRAD, first, keys, plan->key_width);
        *is_finite &= settle_rows(w, CT_VALUE_GRAD, first, keys, plan->value_width);
    }
    return CT_OK;
}

static int64_t all_blocks(const ct_attention_plan *plan) { return ct_ceil_div(plan->keys, CT_KEY_BLOCK); }

static int64_t items_per_head(const backward_job *job) {
    return !job->of_keys ? job->plan.tiles : !job->of_queries ? all_blocks(&job->plan) : 1;
}

// See Note [Careful attention].
static ct_status differentiate_items(const void *shared, int64_t begin, int64_t end) {
    const backward_job *job = shared;
    workspace w;
    ct_status status = open_workspace(&w, &job->plan);
    for (int64_t item = begin; item < end && status == CT_OK; item++) {
        const int64_t head = item / items_per_head(job), part = item % items_per_head(job);
        const range tiles = job->of_keys ? (range){0, job->plan.tiles} : (range){part, part + 1};
        const range blocks = job->of_queries ? (range){0, all_blocks(&job->plan)} : (range){part, part + 1};
        bool is_finite = false;
        for (int attempt = 0; attempt < 2 && !is_finite && status == CT_OK; attempt++)
            status = differentiate(job, &w, head, tiles, blocks, attempt, &is_finite);
    }
    ct_close_cursor(&w.at);
    return status;
}

static ct_status run_pass(backward_job *job, bool of_queries, bool of_keys) {
    const ct_attention_plan *plan = &job->plan;
    job->of_queries = of_queries, job->of_keys = of_keys;
    const int64_t cost =
        ct_attention_cost(plan, of_keys ? plan->queries : CT_QUERY_TILE, of_queries ? plan->keys : CT_KEY_BLOCK);
    return ct_parallel(plan->heads * items_per_head(job), 2 * cost, differentiate_items, job);
}

ct_status ct_attend_backward(const ct_attention_call *call) {
    backward_job job;
    const ct_attention_plan *plan = &job.plan;
    CT_TRY(ct_plan_attention(&job.plan, call, true));
    bool has_results = false;
    for (int i = CT_QUERY_GRAD; i < CT_ATTENTION_OPERANDS; i++)
        has_results |= call->operands[i] && ct_numel(&call->operands[i]->shape);
    if (!has_results)
        return CT_OK;
    // Two passes make 7 products where one makes 5, and pack the queries for each block.
    const int threads = ct_num_threads();
    if (plan->tiles < 2 || plan->blocks < 2 || plan->heads >= threads || 5 * threads <= 8 * plan->heads)
        return run_pass(&job, true, true);
    CT_TRY(run_pass(&job, true, false));
    return run_pass(&job, false, true);
}
