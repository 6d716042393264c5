// What lies between a product's kernels and operands that they cannot use as they lie.
//
// Note [Packing step]: kernels read matrices of the compute dtype, and a `b` of 16-bit floats (ct_format). Any other
// operand has a packer, which makes a part of it at a time, in a buffer that stays in cache. A packer is told the
// part's coordinates, not just its address, so it need not be a cast: it could apply the scales of quantised rows, or
// gather the patches of an image. Parts are cut only between chains, so packing changes no bit.
#pragma once

#include "ops/matmul/matmul.h"
#include "ops/tiles/feed.h"

typedef struct {
    int64_t row, rows, column, columns;
} ct_region;

typedef struct ct_packer {
    // Returns `part` of `matrix`, in `stage`. Absent for an operand that is read where it lies.
    ct_matrix (*pack)(const struct ct_packer *, ct_stage *stage, ct_matrix matrix, ct_region part);
    bool by_columns; // a part's columns lie along memory, and not its rows
    ct_feed feed;
} ct_packer;

// Parts keep the direction in which `matrix` lies along memory.
void ct_plan_cast(ct_packer *packer, ct_matrix matrix, ct_dtype stored, ct_dtype computed);
// Makes room for parts of up to this size. Pair it with ct_stage_close, even if it fails.
ct_status ct_open_packer(const ct_packer *packer, ct_stage *stage, int64_t rows, int64_t columns);

// Kernels overwrite rows of adjacent elements of the compute dtype. For any other result, the sums of a block are
// finished in a buffer and then delivered.
typedef struct {
    ct_feed feed;
    ct_map_kernel update; // adds or subtracts; absent if the result is overwritten
} ct_delivery;

// One thread's buffers for a delivery.
typedef struct {
    ct_stage stage;
    char *sums;
    int64_t bytes;
} ct_delivery_buffers;

void ct_plan_delivery(ct_delivery *delivery, ct_matrix out, ct_dtype stored, ct_dtype computed, ct_update update);
// Makes room for blocks of up to this size. Pair it with ct_close_delivery, even if it fails.
ct_status ct_open_delivery(const ct_delivery *delivery, ct_delivery_buffers *buffers, int64_t rows, int64_t columns);
void ct_close_delivery(ct_delivery_buffers *buffers);
// Where kernels are to put the sums of the block that starts at `out`.
ct_matrix ct_delivery_target(const ct_delivery *delivery, const ct_delivery_buffers *buffers, char *out,
                             int64_t columns);
void ct_deliver(const ct_delivery *delivery, ct_delivery_buffers *buffers, char *out, int64_t rows, int64_t columns);
