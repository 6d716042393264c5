// What the forward and the backward driver share: the plan of a call, and reading a block's operands and masks.
#pragma once

#include "ops/attention/attention.h"
#include "ops/attention/kernels.h"
#include "ops/tiles/feed.h"

// A head is one matrix of the batch, or a group of them that has one query each and the same keys and values.
typedef struct {
    const ct_attention_call *call;
    const ct_attention_kernels *kernels;
    const ct_move_kernels *moves;
    ct_dtype dtype;
    int64_t size; // of an element of that
    int64_t heads, group, queries, keys, key_width, value_width;
    int64_t tiles, blocks; // of a head's queries, and of its keys
    bool is_backward;
    bool by_keys;                                                       // see ct_score_block
    int64_t step[CT_ATTENTION_OPERANDS], stride[CT_ATTENTION_OPERANDS]; // in bytes
} ct_attention_plan;

ct_status ct_plan_attention(ct_attention_plan *plan, const ct_attention_call *call, bool is_backward);
// The work of some queries on some keys, for ct_parallel.
int64_t ct_attention_cost(const ct_attention_plan *plan, int64_t queries, int64_t keys);

// Reads parts of one operand in the compute dtype.
typedef struct {
    ct_feed feed;
    ct_stage stage;
    bool transposes;
} ct_part_reader;

// One thread's place in the work, and its buffers.
typedef struct {
    const ct_attention_plan *plan;
    int64_t head, first_query, queries;
    ct_matrix matrix[CT_ATTENTION_OPERANDS]; // of the head
    ct_part_reader readers[CT_ATTENDED_GRAD + 1], query_rows, gradient_rows;
    uint8_t *drawn; // [CT_QUERY_TILE][CT_KEY_BLOCK], for dropout
    char *scratch;
    int64_t scratch_bytes;
} ct_attention_cursor;

// Makes `buffers[i]` point to `elements[i]` of the compute dtype. Pair it with ct_close_cursor, even if it fails.
ct_status ct_open_cursor(ct_attention_cursor *at, const ct_attention_plan *plan, int count, char **const buffers[],
                         const int64_t elements[]);
void ct_close_cursor(ct_attention_cursor *at);
void ct_seek_tile(ct_attention_cursor *at, int64_t head, int64_t tile);

// Rows of an operand of the head; or its columns, if the reader transposes.
ct_tile ct_read_part(ct_part_reader *reader, ct_matrix from, int64_t row, int64_t rows, int64_t column,
                     int64_t columns);
// Copies the tile's rows of an operand to `to`, times `factor`. They lie as ct_weighted_sums do.
void ct_pack_tile(ct_attention_cursor *at, int operand, int64_t width, double factor, char *to);
// Some rows of an operand, to prefetch. If `row` is past its last, a guess at the first ones of the next head.
ct_upcoming_rows ct_upcoming(const ct_attention_cursor *at, int operand, int64_t row, int64_t rows);
// The blocks of keys that causality leaves to the tile.
int64_t ct_blocks_in_sight(const ct_attention_cursor *at);
// Gives the block its masks, and drops the keys at its end that no query of the tile sees. That may be all.
ct_score_block ct_open_block(ct_attention_cursor *at, int64_t block, void *scores);

// A buffer that has the tile's queries in the lanes.
CT_INLINE ct_tile ct_query_lanes(const ct_attention_plan *plan, char *buffer) {
    return (ct_tile){buffer, CT_QUERY_TILE * plan->size, false};
}

CT_INLINE ct_matrix ct_tile_matrix(const ct_attention_plan *plan, ct_tile tile) {
    return (ct_matrix){tile.data, tile.step, plan->size};
}
