// The forward pass. Threads share out tiles of queries; if those are few and small, also their blocks of keys.
#include "core/memory.h"
#include "core/pool.h"
#include "ops/attention/blocks.h"

// A sum of values that overflows before it is divided is made again with weights that are so much smaller.
#define HEADROOM 0x1p40

enum { SHARED_BLOCKS = 8 }; // fewer blocks of keys do not pay for a second meeting of the threads

typedef struct {
    ct_attention_plan plan;
    char *parts; // if threads share the keys: a part for each head and block
} forward_job;

typedef struct {
    ct_attention_cursor at;
    char *queries, *scores, *part, *shares, *sums, *stats, *results;
} workspace;

// A part is the stats of one block, followed, for few queries, by its weighted sums.
static int64_t part_elements(const ct_attention_plan *plan) {
    return plan->by_keys ? ct_round_up(2 * CT_FEW_PITCH + plan->queries * plan->value_width, CT_FEW_PITCH)
                         : 2 * CT_QUERY_TILE;
}

static char *sums_in(const ct_attention_plan *plan, char *part) { return part + 2 * CT_FEW_PITCH * plan->size; }

static char *shared_part(const forward_job *job, int64_t head, int64_t block) {
    return job->parts + (head * job->plan.blocks + block) * part_elements(&job->plan) * job->plan.size;
}

static ct_status open_workspace(workspace *w, const ct_attention_plan *plan) {
    const int64_t rows = plan->by_keys ? plan->queries : CT_QUERY_TILE, sums = rows * plan->value_width;
    char **const buffers[] = {&w->queries, &w->scores, &w->part, &w->shares, &w->sums, &w->stats, &w->results};
    const int64_t elements[] = {rows * plan->key_width,
                                rows * CT_KEY_BLOCK,
                                part_elements(plan),
                                2 * CT_QUERY_TILE,
                                sums,
                                2 * CT_QUERY_TILE,
                                sums};
    return ct_open_cursor(&w->at, plan, sizeof buffers / sizeof *buffers, buffers, elements);
}

static ct_weighted_sums totals_of(const workspace *w) {
    return (ct_weighted_sums){w->at.queries, w->at.plan->value_width, w->at.plan->by_keys, w->sums, w->stats};
}

static void enter_tile(workspace *w, int64_t head, int64_t tile) {
    ct_seek_tile(&w->at, head, tile);
    ct_pack_tile(&w->at, CT_QUERIES, w->at.plan->key_width, w->at.plan->call->scale, w->queries);
}

static ct_tile read_block(workspace *w, int operand, int64_t block, int64_t keys, int64_t width) {
    return ct_read_part(&w->at.readers[operand], w->at.matrix[operand], block * CT_KEY_BLOCK, keys, 0, width);
}

static void make_part_of_few(workspace *w, int64_t block, char *part, bool careful, double headroom) {
    const ct_attention_plan *plan = w->at.plan;
    const int64_t e = plan->key_width, v = plan->value_width, size = plan->size;
    ct_score_block b = ct_open_block(&w->at, block, w->scores);
    b.factor /= headroom;
    ct_tile values = {w->scores, 0, false}; // of which an empty block reads none
    if (b.keys) {
        plan->kernels->score_few(&b, (ct_tile){w->queries, e * size, false}, read_block(w, CT_KEYS, block, b.keys, e),
                                 e);
        values = read_block(w, CT_VALUES, block, b.keys, v);
    }
    plan->kernels->weigh(&b, part);
    const ct_matrix weights = {w->scores, CT_KEY_BLOCK * size, size};
    const ct_tile sums = {sums_in(plan, part), v * size, false};
    plan->kernels->multiply(&(ct_chain_product){b.queries, v, b.keys, weights, values, sums, CT_STORE_CHAINS, careful});
}

static void merge_part_of_few(workspace *w, char *part, bool careful) {
    const ct_weighted_sums totals = totals_of(w);
    w->at.plan->kernels->merge_stats(&totals, part, w->shares);
    w->at.plan->kernels->merge_few(&totals, sums_in(w->at.plan, part), w->shares, careful);
}

// A head's first tile brings its keys and values into the cache, and each tile the queries of the next.
static void plan_prefetches(const ct_attention_cursor *at, int64_t block, ct_chain_product *scoring,
                            ct_chain_product *summing) {
    const int64_t first_key = block * CT_KEY_BLOCK, next_query = at->first_query + CT_QUERY_TILE;
    const bool is_last_block = block + 1 == ct_blocks_in_sight(at);
    if (!at->first_query)
        scoring->upcoming[0] = ct_upcoming(at, CT_VALUES, first_key, CT_KEY_BLOCK);
    if (is_last_block ? next_query >= at->plan->queries : !at->first_query)
        summing->upcoming[0] = ct_upcoming(at, CT_KEYS, first_key + CT_KEY_BLOCK, CT_KEY_BLOCK);
    if (is_last_block) {
        scoring->upcoming[1] = ct_upcoming(at, CT_QUERIES, next_query, CT_QUERY_TILE);
        summing->upcoming[1] = ct_upcoming(at, CT_ATTENDED, at->first_query, CT_QUERY_TILE);
    }
}

static void add_block_of_many(workspace *w, int64_t block, bool careful, double headroom) {
    const ct_attention_plan *plan = w->at.plan;
    const ct_attention_kernels *kernels = plan->kernels;
    ct_score_block b = ct_open_block(&w->at, block, w->scores);
    if (!b.keys)
        return;
    b.factor /= headroom;
    const int64_t e = plan->key_width, v = plan->value_width, columns = ct_round_up(b.queries, kernels->lanes);
    const ct_tile scores = ct_query_lanes(plan, w->scores);
    const ct_weighted_sums totals = totals_of(w);
    const ct_matrix keys = ct_tile_matrix(plan, read_block(w, CT_KEYS, block, b.keys, e));
    ct_chain_product scoring = {b.keys, columns, e, keys, ct_query_lanes(plan, w->queries), scores};
    ct_chain_product summing = {v,       columns,  b.keys, .b = scores, ct_query_lanes(plan, w->sums), CT_MERGE_CHAINS,
                                careful, w->shares};
    plan_prefetches(&w->at, block, &scoring, &summing);
    kernels->multiply(&scoring);
    kernels->weigh(&b, w->part);
    kernels->merge_stats(&totals, w->part, w->shares);
    summing.a = ct_matrix_transposed(ct_tile_matrix(plan, read_block(w, CT_VALUES, block, b.keys, v)));
    kernels->multiply(&summing);
}

static ct_status sum_blocks(const forward_job *job, workspace *w, bool careful, double headroom) {
    const ct_weighted_sums totals = totals_of(w);
    job->plan.kernels->start(&totals);
    for (int64_t block = 0, blocks = ct_blocks_in_sight(&w->at); block < blocks; block++) {
        if (!job->plan.by_keys) {
            add_block_of_many(w, block, careful, headroom);
        } else if (job->parts && !careful) {
            merge_part_of_few(w, shared_part(job, w->at.head, block), false);
        } else {
            make_part_of_few(w, block, w->part, careful, headroom);
            merge_part_of_few(w, w->part, careful);
        }
        if (block % 16 == 15)
            CT_TRY(ct_checkpoint());
    }
    job->plan.kernels->divide(&totals, w->results, headroom, careful);
    return CT_OK;
}

// See Note [Careful attention].
static ct_status attend_tile(const forward_job *job, workspace *w) {
    const ct_attention_plan *plan = &job->plan;
    const int64_t queries = w->at.queries, v = plan->value_width, row = w->at.first_query;
    const ct_tile results = plan->by_keys ? (ct_tile){w->results, v * plan->size} : ct_query_lanes(plan, w->results);
    const int64_t rows = plan->by_keys ? queries : v, width = plan->by_keys ? v : queries;
    CT_TRY(sum_blocks(job, w, false, 1));
    for (int attempt = 0; attempt < 2 && !plan->kernels->is_finite(results, rows, width); attempt++)
        CT_TRY(sum_blocks(job, w, true, attempt ? HEADROOM : 1));
    const ct_matrix from = ct_tile_matrix(plan, results), stats = ct_tile_matrix(plan, ct_query_lanes(plan, w->stats));
    if (v)
        plan->moves->copy(ct_matrix_from(w->at.matrix[CT_ATTENDED], row, 0),
                          plan->by_keys ? from : ct_matrix_transposed(from), queries, v);
    plan->moves->copy(ct_matrix_from(w->at.matrix[CT_SCORE_STATS], row, 0), ct_matrix_transposed(stats), queries, 2);
    return CT_OK;
}

// Causal tiles grow longer, so they are taken from both ends in turn, and any range has its share of the work.
static ct_status attend_tiles(const void *shared, int64_t begin, int64_t end) {
    const forward_job *job = shared;
    const int64_t tiles = job->plan.tiles;
    workspace w;
    ct_status status = open_workspace(&w, &job->plan);
    for (int64_t item = begin; item < end && status == CT_OK; item++) {
        const int64_t turn = item % tiles;
        enter_tile(&w, item / tiles, !job->plan.call->is_causal ? turn : turn % 2 ? turn / 2 : tiles - 1 - turn / 2);
        status = attend_tile(job, &w);
    }
    ct_close_cursor(&w.at);
    return status;
}

static ct_status make_parts(const void *shared, int64_t begin, int64_t end) {
    const forward_job *job = shared;
    workspace w;
    const ct_status status = open_workspace(&w, &job->plan);
    for (int64_t item = begin; item < end && status == CT_OK; item++) {
        const int64_t head = item / job->plan.blocks, block = item % job->plan.blocks;
        if (head != w.at.head)
            enter_tile(&w, head, 0);
        make_part_of_few(&w, block, shared_part(job, head, block), false, 1);
    }
    ct_close_cursor(&w.at);
    return status;
}

ct_status ct_attend(const ct_attention_call *call) {
    forward_job job = {0};
    const ct_attention_plan *plan = &job.plan;
    CT_TRY(ct_plan_attention(&job.plan, call, false));
    const int64_t items = plan->heads * plan->tiles, queries = ct_min(plan->queries, CT_QUERY_TILE);
    const int threads = ct_num_threads();
    int64_t bytes;
    if (!plan->by_keys || items % threads == 0 || items > 4 * threads || plan->blocks < SHARED_BLOCKS ||
        __builtin_mul_overflow(items * part_elements(plan) * plan->size, plan->blocks, &bytes))
        return ct_parallel(items, ct_attention_cost(plan, queries, plan->keys), attend_tiles, &job);
    if (!(job.parts = ct_alloc(bytes)))
        return CT_NO_MEMORY;
    ct_status status =
        ct_parallel(items * plan->blocks, ct_attention_cost(plan, queries, CT_KEY_BLOCK), make_parts, &job);
    if (status == CT_OK)
        status = ct_parallel(items, plan->blocks * part_elements(plan), attend_tiles, &job);
    ct_free(job.parts, bytes);
    return status;
}
