// The kernels that move elements between a table and the array that is picked from it.
#pragma once

#include "core/dispatch.h"
#include "ops/tiles/tile.h"

// CT_GATHER writes the picked element; the others combine it into the table's.
typedef enum { CT_GATHER, CT_ASSIGN, CT_ACCUMULATE, CT_MULTIPLY, CT_TRANSFER_COUNT } ct_transfer;

enum { CT_MAX_TRANSFER_ROWS = 1024 };

// Element (r, c) of `picked` pairs with the one that lies `scale` bytes times position (r, c) past (r, c) of `table`.
// The pairs take effect in row-major order.
typedef struct {
    int64_t rows, width;
    ct_matrix picked, table, positions; // positions are int64
    int64_t scale;
    int64_t first_owned, owned; // if `owned`, each row has one position, and rows outside this range are skipped
    bool stream;                // rows of `picked` are whole cache lines, and too many for the cache
} ct_transfer_args;

// position = position * size + index, or just the index if `is_first`.
typedef struct {
    int64_t rows, width;
    ct_matrix positions, index;
    int64_t size;
    bool wraps, is_first; // `wraps`: a negative index counts from the end
} ct_locate_args;

typedef struct {
    void (*transfer[CT_TRANSFER_COUNT])(const ct_transfer_args *);
    bool (*locate)(const ct_locate_args *); // for int32 and int64; returns whether every index was in range
} ct_indexing_kernels;

typedef struct {
    const ct_indexing_kernels *indexing[CT_DTYPE_COUNT];
} ct_index_table;

extern const ct_index_table ct_index_tables[CT_ISA_COUNT];
