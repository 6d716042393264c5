// What the scan driver may ask of its kernels.
//
// Note [Scan order]: a line is scanned one element after another, in the wide type; only a floating sum works in
// blocks (scan_sum.h). Every op has a row kernel, whose vectors run along a line, and a column kernel, whose vectors
// run across lines. Both do the same operations on each line, so the driver may choose freely.
#pragma once

#include "core/dispatch.h"
#include "ops/tiles/tile.h"

// The inputs are a and b, and i counts in the direction of the scan.
typedef enum {
    CT_CUMSUM,
    CT_CUMPROD,
    CT_CUMMAX, // also gives positions: the latest of equals, and NaN beats every number
    CT_CUMMIN,
    CT_LOGCUMSUMEXP,

    // The gradients of cummax and cummin. Here a holds their positions; an element that holds its own is a leader.
    CT_REPEAT_LEADERS, // y[i] = the b of the last leader
    CT_SUM_TO_LEADERS, // its transpose, if run the other way: a leader gets the sum of b since the last, and others 0

    // What the gradients of products are made of. Only in float64; zero times anything is zero.
    CT_TIMES_PREFIX,    // y[i] = a[0] ... a[i-1] b[i]
    CT_RECUR_INCLUSIVE, // y[i] = a[i-1] y[i-1] + b[i]
    CT_RECUR_EXCLUSIVE, // y[i] = a[i-1] y[i-1] + b[i-1]

    // What the gradients of logcumsumexp are made of. See Note [Running softmax] in scan_log.h.
    CT_SOFTMAX_AVERAGE, // y[i] = the average of b[0..i], weighted by softmax(a[0..i])
    CT_SOFTMAX_PREPARE, // gives two results, from which...
    CT_SOFTMAX_SPREAD,  // ...this, run the other way, gives the transpose of that average
    CT_SCAN_OP_COUNT,
} ct_scan_op;

enum {
    CT_SCAN_LINES = 1024, // the most lines in one call
    CT_SCAN_UNIT = 16,    // every piece of a line but the last has a multiple of this length
};

// The operands of a scan, as array indices.
enum { CT_SCAN_A, CT_SCAN_B, CT_SCAN_OUT, CT_SCAN_SECOND_OUT, CT_SCAN_OPERANDS };

// What each line hands on from one piece to the next. The kernels choose the types.
typedef struct {
    _Alignas(CT_CACHE_LINE) int64_t plane[3][CT_SCAN_LINES];
} ct_scan_carry;

// The next `length` elements of `count` lines. They are the tiles' rows for a row kernel, or else their columns.
typedef struct {
    int64_t length, count;
    int64_t first;                  // the position in its line of the piece's lowest element
    bool reverse;                   // start from the highest
    bool fresh;                     // the lines start here, and `carry` holds nothing yet
    ct_tile tile[CT_SCAN_OPERANDS]; // an output may be the same memory as an input
    ct_scan_carry *carry;
} ct_scan_args;

typedef void (*ct_scan_kernel)(const ct_scan_args *);

typedef struct {
    ct_scan_kernel rows, columns;
    int64_t transposes_up_to; // rows up to this length are faster transposed, if there are enough to fill a vector
    int cost;                 // of an element, in float32 additions
} ct_scan_pair;

typedef struct {
    ct_scan_pair op[CT_SCAN_OP_COUNT];
} ct_scan_kernels;

typedef struct {
    const ct_scan_kernels *scan[CT_DTYPE_COUNT];
} ct_scan_table;

extern const ct_scan_table ct_scan_tables[CT_ISA_COUNT];
