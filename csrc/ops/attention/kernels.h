// The kernels of fused attention. Each works on one block: up to 64 queries against up to 128 keys.
//
// Note [Attention order]: a score is one FMA chain over the scaled query and the key. Keys go in blocks of 128, counted
// from the first. A block has its own maximum, and sums its weights and its weighted values in the order of the keys.
// Blocks are merged in order, and the sum of the weights divides last. A masked key has the weight 0, which changes no
// sum. So a query's result depends neither on the other queries nor on masked keys after its last visible one.
// The gradient of a query adds a chain for each block of keys, and that of a key or value one for each 64 queries.
//
// Note [Careful attention]: a weight of 0 times a NaN or inf would spoil a sum. So work whose result is not finite is
// done again with `careful` set, which skips each product that has a factor of 0. A finite result keeps its bits.
#pragma once

#include "core/dispatch.h"
#include "ops/tiles/tile.h"

enum { CT_QUERY_TILE = 64, CT_KEY_BLOCK = 128, CT_FEW_QUERIES = 8 };

typedef enum { CT_STORE_CHAINS, CT_ADD_CHAINS, CT_MERGE_CHAINS } ct_chain_ending;

// Rows of memory that will soon be needed. They need not exist.
typedef struct {
    intptr_t address;
    int64_t step, rows, bytes;
} ct_upcoming_rows;

// A matrix product whose elements are each one chain.
typedef struct {
    int64_t rows, columns, terms;
    ct_matrix a;
    ct_tile b, out;
    ct_chain_ending ending;
    bool careful;
    const void *shares;           // to merge: [2][CT_QUERY_TILE], the factors of `out` and of the chain, by column
    ct_upcoming_rows upcoming[2]; // optional; prefetched bit by bit on the way
} ct_chain_product;

// The scores of a block, and what masks them. They lie as [key][CT_QUERY_TILE], with the queries in the lanes, or, if
// `by_keys`, as [query][CT_KEY_BLOCK]. The tiles have the same orientation.
typedef struct {
    int64_t queries, keys;
    bool by_keys, is_mask_bool;
    int64_t diagonal;   // query i sees the keys up to i + diagonal
    ct_tile mask, keep; // optional; dropout zeroes the weights where `keep` is 0
    double factor;      // of the weights that remain
    void *scores;
} ct_score_block;

// Stats are [2][pitch] elements: each query's largest score, and the sum of its weights relative to that.
// The pitch is CT_QUERY_TILE, except for the stats of one block of few queries.
enum { CT_FEW_PITCH = 16 };

// The weighted sums of some queries: [width][CT_QUERY_TILE], or, if `by_keys`, [query][width].
typedef struct {
    int64_t queries, width;
    bool by_keys;
    void *sums, *stats;
} ct_weighted_sums;

typedef struct {
    int lanes;
    void (*multiply)(const ct_chain_product *);
    // to = from * factor + 0. If `pads`, the rows of `to` are filled up to whole vectors with zeros.
    void (*scale)(ct_tile to, ct_tile from, int64_t rows, int64_t width, double factor, bool pads);
    bool (*is_finite)(ct_tile, int64_t rows, int64_t width);
    // The number of keys up to the last one that the mask shows to any query.
    int64_t (*count_visible)(const ct_score_block *);
    // The scores of a block that lies by keys.
    void (*score_few)(const ct_score_block *, ct_tile queries, ct_tile keys, int64_t width);
    // Turns scores into weights, and gives the block's stats.
    void (*weigh)(const ct_score_block *, void *stats);
    void (*start)(const ct_weighted_sums *);
    // Merges a block's stats into the totals, and gives the shares with which its sums are to be merged.
    void (*merge_stats)(const ct_weighted_sums *, const void *stats, void *shares);
    void (*merge_few)(const ct_weighted_sums *, const void *sums, const void *shares, bool careful);
    // Divides the sums into `out`, which lies as they do. If it `repairs`, finite elements there stay.
    void (*divide)(const ct_weighted_sums *, void *out, double factor, bool repairs);
    // The dots of the columns of two [width][CT_QUERY_TILE] matrices.
    void (*dot_columns)(void *dots, const void *a, const void *b, int64_t width, int64_t queries);
    // Turns scores into final weights, and the gradients of those, which lie as they do, into the scores' gradients.
    void (*differentiate)(const ct_score_block *, void *gradients, const void *stats, const void *dots, bool careful);
} ct_attention_kernels;

typedef struct {
    const ct_attention_kernels *attention[CT_DTYPE_COUNT];
} ct_attention_table;

extern const ct_attention_table ct_attention_tables[CT_ISA_COUNT];
