// Random bits, and the distributions that are made from them.
//
// Note [Random stream]: a seed stands for the blocks of Philox4x32-10 (Salmon et al., "Parallel random numbers: as easy
// as 1, 2, 3") with that key, at the counters (block low, block high, attempt, 0). A draw takes a run of blocks and
// reads it as 32- or 64-bit words. Element i, in row-major order, is made from word i, so no element depends on the
// target, the threads or the layout. A normal value is made from words i and i ^ 16.
#pragma once

#include "core/dispatch.h"

enum { CT_DRAW_GROUP = 32, CT_PHILOX_BYTES = 16 }; // words are made and used in whole groups

typedef struct {
    uint64_t seed, block;
} ct_stream;

typedef struct {
    // `blocks` is a multiple of 16.
    void (*fill)(uint64_t *words, ct_stream from, uint32_t attempt, int64_t blocks);
} ct_philox_kernels;

typedef enum { CT_UNIFORM, CT_NORMAL, CT_EXPONENTIAL, CT_BERNOULLI, CT_DISTRIBUTION_COUNT } ct_distribution;

// A value is shift + scale * (a standard one). `limit` is the largest uniform value, or the probability of a one.
typedef struct {
    double shift, scale, limit;
} ct_draw_args;

typedef struct {
    // `out` may be `words`.
    void (*draw[CT_DISTRIBUTION_COUNT])(void *out, const void *words, int64_t count, const ct_draw_args *);
} ct_distribution_kernels;

typedef struct {
    const ct_philox_kernels *philox[CT_DTYPE_COUNT];
    const ct_distribution_kernels *distribution[CT_DTYPE_COUNT];
} ct_random_table;

extern const ct_random_table ct_random_tables[CT_ISA_COUNT];
