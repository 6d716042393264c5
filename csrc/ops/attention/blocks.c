#include "ops/attention/blocks.h"

#include <string.h>

#include "core/memory.h"

enum {
    WORDS_PER_BLOCK = CT_PHILOX_BYTES / 4,
    FILLED_WORDS = 16 * WORDS_PER_BLOCK, // the stream comes in multiples of this
    CROWDED_STEP = 1024,                 // bytes; rows a multiple of this apart share too few sets of the cache
    PLAIN_WIDTH = 16,                    // the work on a score itself, as a width of keys
};

static int64_t size_from_end(const ct_view *view, int back) {
    return view->shape.ndim >= back ? view->shape.size[view->shape.ndim - back] : 1;
}

static int64_t bytes_from_end(const ct_view *view, int back) {
    return size_from_end(view, back) == 1 ? 0 : view->stride[view->shape.ndim - back] * ct_itemsize(view->dtype);
}

static bool fits(const ct_attention_plan *plan, int operand, int64_t rows, int64_t columns) {
    const ct_view *view = plan->call->operands[operand], *out = plan->call->operands[CT_ATTENDED];
    const bool is_mask = operand == CT_SCORE_MASK || operand == CT_KEPT, is_full = operand >= CT_ATTENDED;
    if (!view)
        return is_mask || operand == CT_MASK_GRAD;
    if (view->shape.ndim > out->shape.ndim || (is_full && operand != CT_ATTENDED_GRAD && view->dtype != plan->dtype))
        return false;
    for (int back = 1; back <= out->shape.ndim; back++) {
        const int64_t own = size_from_end(view, back);
        const int64_t full = back == 1 ? columns : back == 2 ? rows : size_from_end(out, back);
        if (own != full && (back > 2 ? is_full || !own || full % own : !is_mask || own != 1))
            return false;
    }
    return true;
}

// Lone queries of the heads that share their keys become the queries of one head, so those are read once.
static void group_heads(ct_attention_plan *plan) {
    const ct_view *const *operands = plan->call->operands;
    const int64_t heads = size_from_end(operands[CT_ATTENDED], 3), shared = size_from_end(operands[CT_KEYS], 3);
    if (plan->queries != 1 || plan->call->is_causal || shared != size_from_end(operands[CT_VALUES], 3))
        return;
    for (int i = 0; i <= CT_SCORE_STATS; i++)
        if (operands[i] && i != CT_KEYS && i != CT_VALUES && size_from_end(operands[i], 3) % heads > 1)
            return;
    plan->queries = plan->group = heads / shared;
    plan->heads /= plan->group;
    for (int i = 0; i <= CT_SCORE_STATS; i++)
        if (operands[i] && i != CT_KEYS && i != CT_VALUES)
            plan->step[i] = bytes_from_end(operands[i], 3);
}

ct_status ct_plan_attention(ct_attention_plan *plan, const ct_attention_call *call, bool is_backward) {
    const ct_view *key = call->operands[CT_KEYS], *out = call->operands[CT_ATTENDED];
    if (!key || !out || out->shape.ndim < 2 || !CT_CURRENT_TABLE(attention)->attention[out->dtype])
        return CT_UNSUPPORTED;
    const int64_t l = size_from_end(out, 2), v = size_from_end(out, 1);
    const int64_t s = size_from_end(key, 2), e = size_from_end(key, 1);
    *plan = (ct_attention_plan){call,
                                CT_CURRENT_TABLE(attention)->attention[out->dtype],
                                ct_moves(CT_CURRENT_TABLE(tiles), out->dtype),
                                out->dtype,
                                ct_itemsize(out->dtype),
                                .heads = 1,
                                .group = 1,
                                .queries = l,
                                .keys = s,
                                .key_width = e,
                                .value_width = v};
    const int64_t shapes[CT_ATTENTION_OPERANDS][2] = {{l, e}, {s, e}, {s, v}, {l, s}, {l, s}, {l, v},
                                                      {l, 2}, {l, v}, {l, e}, {s, e}, {s, v}, {l, s}};
    for (int i = 0; i < (is_backward ? CT_ATTENTION_OPERANDS : CT_ATTENDED_GRAD); i++) {
        const ct_view *view = call->operands[i];
        if (!fits(plan, i, shapes[i][0], shapes[i][1]))
            return CT_UNSUPPORTED;
        if (view) {
            plan->step[i] = bytes_from_end(view, 2);
            plan->stride[i] = shapes[i][1] == 1 ? ct_itemsize(view->dtype) : bytes_from_end(view, 1);
        }
    }
    if (ct_max(e, v) > INT64_MAX >> 16) // a broadcast operand can be that wide, but the buffers cannot
        return CT_NO_MEMORY;
    for (int d = 0; d < out->shape.ndim - 2; d++)
        plan->heads *= out->shape.size[d];
    if (plan->heads && !is_backward)
        group_heads(plan);
    plan->is_backward = is_backward;
    plan->by_keys = !is_backward && plan->queries <= CT_FEW_QUERIES;
    plan->tiles = ct_ceil_div(plan->queries, CT_QUERY_TILE);
    plan->blocks = ct_ceil_div(call->is_causal ? ct_min(s, l) : s, CT_KEY_BLOCK);
    return CT_OK;
}

int64_t ct_attention_cost(const ct_attention_plan *plan, int64_t queries, int64_t keys) {
    const double widths = (double)(plan->key_width + plan->value_width + PLAIN_WIDTH);
    const double cost = (double)(queries + 4) * (double)(keys + 4) * widths / 4; // a key is read even for one query
    return cost < 0x1p60 ? (int64_t)cost : (int64_t)1 << 60;
}

static ct_status open_reader(ct_part_reader *reader, ct_dtype stored, ct_dtype computed, ct_matrix layout, int64_t rows,
                             int64_t columns, bool transposes, unsigned form) {
    if (transposes)
        layout = ct_matrix_transposed(layout);
    reader->feed = (ct_feed){CT_CURRENT_TABLE(tiles), stored, computed, layout.step, layout.stride, NULL, form};
    reader->transposes = transposes;
    if (!rows || !columns)
        return CT_OK;
    return ct_stage_open(&reader->stage, &reader->feed, transposes ? columns : rows, transposes ? rows : columns);
}

static ct_status open_operand(ct_attention_cursor *at, ct_part_reader *reader, int operand, int64_t rows,
                              int64_t columns, bool transposes) {
    const ct_attention_plan *plan = at->plan;
    const ct_view *view = plan->call->operands[operand];
    const int64_t step = plan->step[operand];
    const bool is_crowded = !transposes && !plan->by_keys && step && step % CROWDED_STEP == 0;
    if (!view)
        return CT_OK;
    return open_reader(reader, view->dtype, plan->dtype, (ct_matrix){NULL, step, plan->stride[operand]}, rows, columns,
                       transposes, is_crowded ? CT_DENSE : CT_ROWS);
}

ct_status ct_open_cursor(ct_attention_cursor *at, const ct_attention_plan *plan, int count, char **const buffers[],
                         const int64_t elements[]) {
    const bool draws = plan->call->dropout > 0 && !plan->call->operands[CT_KEPT], turns = !plan->by_keys;
    const int64_t queries = ct_min(plan->queries, CT_QUERY_TILE), keys = ct_min(plan->keys, CT_KEY_BLOCK);
    *at = (ct_attention_cursor){plan, .head = -1, .scratch_bytes = draws ? CT_QUERY_TILE * CT_KEY_BLOCK : 0};
    for (int i = 0; i < count; i++)
        at->scratch_bytes += ct_round_up(elements[i] * plan->size, CT_CACHE_LINE);
    char *next = at->scratch = ct_alloc(at->scratch_bytes);
    if (!next)
        return CT_NO_MEMORY;
    for (int i = 0; i < count; next += ct_round_up(elements[i++] * plan->size, CT_CACHE_LINE))
        *buffers[i] = next;

    ct_part_reader *readers = at->readers;
    if (draws) {
        at->drawn = (uint8_t *)next;
        const ct_matrix layout = {NULL, CT_KEY_BLOCK, 1};
        CT_TRY(open_reader(&readers[CT_KEPT], CT_BOOL, plan->dtype, layout, queries, keys, turns, CT_ROWS));
    }
    CT_TRY(open_operand(at, &readers[CT_QUERIES], CT_QUERIES, queries, plan->key_width, turns));
    CT_TRY(open_operand(at, &readers[CT_KEYS], CT_KEYS, keys, plan->key_width, false));
    CT_TRY(open_operand(at, &readers[CT_VALUES], CT_VALUES, keys, plan->value_width, false));
    CT_TRY(open_operand(at, &readers[CT_SCORE_MASK], CT_SCORE_MASK, queries, keys, turns));
    CT_TRY(open_operand(at, &readers[CT_KEPT], CT_KEPT, queries, keys, turns));
    if (!plan->is_backward)
        return CT_OK;
    CT_TRY(open_operand(at, &readers[CT_ATTENDED], CT_ATTENDED, queries, plan->value_width, true));
    CT_TRY(open_operand(at, &readers[CT_SCORE_STATS], CT_SCORE_STATS, queries, 2, true));
    CT_TRY(open_operand(at, &readers[CT_ATTENDED_GRAD], CT_ATTENDED_GRAD, queries, plan->value_width, true));
    CT_TRY(open_operand(at, &at->query_rows, CT_QUERIES, queries, plan->key_width, false));
    return open_operand(at, &at->gradient_rows, CT_ATTENDED_GRAD, queries, plan->value_width, false);
}

void ct_close_cursor(ct_attention_cursor *at) {
    for (int i = 0; i <= CT_ATTENDED_GRAD; i++)
        ct_stage_close(&at->readers[i].stage);
    ct_stage_close(&at->query_rows.stage);
    ct_stage_close(&at->gradient_rows.stage);
    ct_free(at->scratch, at->scratch_bytes);
}

static void seek_head(ct_attention_cursor *at, int64_t head) {
    const ct_attention_plan *plan = at->plan;
    const ct_view *const *operands = plan->call->operands;
    at->head = head;
    for (int i = 0; i < CT_ATTENTION_OPERANDS; i++)
        at->matrix[i] = (ct_matrix){operands[i] ? operands[i]->data : NULL, plan->step[i], plan->stride[i]};
    int64_t rest = head * plan->group;
    for (int back = 3; rest; back++) {
        const int64_t full = size_from_end(operands[CT_ATTENDED], back), index = rest % full;
        rest /= full;
        for (int i = 0; i < CT_ATTENTION_OPERANDS; i++) {
            const int64_t own = operands[i] ? size_from_end(operands[i], back) : 1;
            if (own > 1)
                at->matrix[i].data += (own == full ? index : index / (full / own)) * bytes_from_end(operands[i], back);
        }
    }
}

void ct_seek_tile(ct_attention_cursor *at, int64_t head, int64_t tile) {
    if (head != at->head)
        seek_head(at, head);
    at->first_query = tile * CT_QUERY_TILE;
    at->queries = ct_min(CT_QUERY_TILE, at->plan->queries - at->first_query);
}

ct_tile ct_read_part(ct_part_reader *reader, ct_matrix from, int64_t row, int64_t rows, int64_t column,
                     int64_t columns) {
    const bool turns = reader->transposes;
    return ct_feed_read(&reader->feed, &reader->stage, ct_element_at(from, row, column), turns ? columns : rows,
                        turns ? rows : columns);
}

void ct_pack_tile(ct_attention_cursor *at, int operand, int64_t width, double factor, char *to) {
    const ct_attention_plan *plan = at->plan;
    const ct_tile from =
        ct_read_part(&at->readers[operand], at->matrix[operand], at->first_query, at->queries, 0, width);
    if (plan->by_keys)
        plan->kernels->scale((ct_tile){to, width * plan->size, false}, from, at->queries, width, factor, false);
    else
        plan->kernels->scale(ct_query_lanes(plan, to), from, width, at->queries, factor, true);
}

ct_upcoming_rows ct_upcoming(const ct_attention_cursor *at, int operand, int64_t row, int64_t rows) {
    const ct_view *view = at->plan->call->operands[operand];
    const ct_matrix m = at->matrix[operand];
    const int64_t length = size_from_end(view, 2);
    if (m.stride != ct_itemsize(view->dtype))
        return (ct_upcoming_rows){0};
    const intptr_t address = (intptr_t)m.data + (row < length ? row * m.step : bytes_from_end(view, 3));
    return (ct_upcoming_rows){address, m.step, ct_min(rows, row < length ? length - row : length),
                              size_from_end(view, 1) * m.stride};
}

static int64_t keys_in_sight(const ct_attention_cursor *at) {
    return at->plan->call->is_causal ? ct_min(at->plan->keys, at->first_query + at->queries) : at->plan->keys;
}

int64_t ct_blocks_in_sight(const ct_attention_cursor *at) { return ct_ceil_div(keys_in_sight(at), CT_KEY_BLOCK); }

// The word of the tile's first query and the first key. See Note [Attention dropout].
static int64_t first_word(const ct_attention_cursor *at) {
    const ct_attention_plan *plan = at->plan;
    if (!plan->call->is_causal)
        return (at->head * plan->queries + at->first_query) * plan->keys;
    const int64_t tiles = at->first_query / CT_QUERY_TILE, growing = ct_min(tiles, plan->keys / CT_QUERY_TILE);
    const int64_t earlier_keys = growing * (growing + 1) / 2 * CT_QUERY_TILE + (tiles - growing) * plan->keys;
    return plan->heads * CT_QUERY_TILE * earlier_keys + at->head * at->queries * keys_in_sight(at);
}

static void draw_kept(ct_attention_cursor *at, int64_t first_key, int64_t keys) {
    const ct_attention_call *call = at->plan->call;
    const ct_philox_kernels *philox = CT_CURRENT_TABLE(random)->philox[CT_I64];
    const int32_t least = (int32_t)__builtin_ceilf((float)call->dropout * 0x1p24f); // of a word's leading 24 bits
    _Alignas(CT_CACHE_LINE) uint32_t words[CT_KEY_BLOCK + FILLED_WORDS] = {0};
    uint64_t word = (uint64_t)(first_word(at) + first_key);
    for (int64_t i = 0; i < at->queries; i++, word += (uint64_t)keys_in_sight(at)) {
        const int64_t skipped = word % WORDS_PER_BLOCK;
        const ct_stream from = {call->stream.seed, call->stream.block + word / WORDS_PER_BLOCK};
        philox->fill((uint64_t *)words, from, 0, ct_round_up(skipped + keys, FILLED_WORDS) / WORDS_PER_BLOCK);
        uint8_t kept[CT_KEY_BLOCK]; // a local array and a constant count let the compiler vectorise
        for (int j = 0; j < CT_KEY_BLOCK; j++)
            kept[j] = (int32_t)(words[skipped + j] >> 8) >= least;
        memcpy(at->drawn + i * CT_KEY_BLOCK, kept, sizeof kept);
    }
}

ct_score_block ct_open_block(ct_attention_cursor *at, int64_t block, void *scores) {
    const ct_attention_plan *plan = at->plan;
    const ct_attention_call *call = plan->call;
    const int64_t first_key = block * CT_KEY_BLOCK, row = at->first_query;
    ct_score_block b = {at->queries,
                        ct_min(CT_KEY_BLOCK, keys_in_sight(at) - first_key),
                        plan->by_keys,
                        .diagonal = call->is_causal ? row - first_key : CT_KEY_BLOCK,
                        .factor = call->dropout < 1 ? 1 / (1 - call->dropout) : 0,
                        .scores = scores};
    if (call->operands[CT_SCORE_MASK]) {
        b.is_mask_bool = call->operands[CT_SCORE_MASK]->dtype == CT_BOOL;
        b.mask =
            ct_read_part(&at->readers[CT_SCORE_MASK], at->matrix[CT_SCORE_MASK], row, b.queries, first_key, b.keys);
        b.keys = plan->kernels->count_visible(&b);
    }
    ct_part_reader *kept = &at->readers[CT_KEPT];
    if (b.keys && at->drawn) {
        draw_kept(at, first_key, b.keys);
        kept->stage.origin = NULL; // the same address has new contents
        b.keep = ct_read_part(kept, (ct_matrix){(char *)at->drawn, CT_KEY_BLOCK, 1}, 0, b.queries, 0, b.keys);
    } else if (b.keys && call->operands[CT_KEPT]) {
        b.keep = ct_read_part(kept, at->matrix[CT_KEPT], row, b.queries, first_key, b.keys);
    }
    return b;
}
