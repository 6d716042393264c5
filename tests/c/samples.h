// Fixed operands in any dtype and layout, and a digest of results. Both are made by integer arithmetic alone.
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "core/complex.h"
#include "core/convert.h"
#include "core/memory.h"
#include "core/view.h"

typedef enum { CONTIGUOUS, TRANSPOSED, STEPPED, REVERSED, BROADCAST, LAYOUT_COUNT } layout;
typedef enum { ORDINARY, NEAR_ONE, EXTREME } values; // the last are any bits, with many zeros, infinities and NaNs

static uint64_t random_state, digest;

static struct {
    void *data;
    int64_t bytes;
} blocks[256];
static int block_count;

static uint64_t scrambled(uint64_t x) {
    x = (x ^ x >> 31) * 0x9e3779b97f4a7c15;
    return x ^ x >> 29;
}

static uint64_t random_bits(void) { return scrambled(scrambled(random_state += 0x9e3779b97f4a7c15)); }

static void fail(const char *what, int line) {
    fprintf(stderr, "line %d failed: %s\n", line, what);
    exit(1);
}

#define RUN(call) ((call) == CT_OK ? (void)0 : fail(#call, __LINE__))

// A contiguous matrix that lasts until free_samples.
static ct_view blank(ct_dtype dtype, int64_t rows, int64_t width) {
    int64_t bytes = rows * width * ct_itemsize(dtype);
    if (block_count == sizeof blocks / sizeof *blocks || !(blocks[block_count].data = ct_alloc(bytes)))
        fail("allocation", __LINE__);
    blocks[block_count].bytes = bytes;
    return (ct_view){memset(blocks[block_count++].data, 0x55, (size_t)bytes), dtype, {2, {rows, width}}, {width, 1}};
}

static void free_samples(void) {
    while (block_count--)
        ct_free(blocks[block_count].data, blocks[block_count].bytes);
    block_count = 0;
}

static void draw_element(char *p, ct_dtype dtype, values kind) {
    static const double special[8] = {0, -0.0, __builtin_inf(), -__builtin_inf(), __builtin_nan(""), 1, -0.5, -100};
    if (ct_is_complex(dtype)) {
        for (int part = 0; part < 2; part++)
            draw_element(p + part * ct_itemsize(dtype) / 2, ct_part_dtype(dtype), kind);
        return;
    }
    uint64_t bits = random_bits();
    double fraction = (double)(int64_t)bits * 0x1p-63;
    if (kind == EXTREME && bits >> 62 && dtype != CT_BOOL)
        memcpy(p, &bits, (size_t)ct_itemsize(dtype));
    else if (!ct_is_float(dtype))
        ct_store_int(p, dtype, dtype == CT_BOOL ? (int64_t)(bits & 1) : (int64_t)(bits % 41) - 20);
    else
        ct_store_float(p, dtype,
                       kind == EXTREME    ? special[bits % 8]
                       : kind == NEAR_ONE ? 1 + fraction / 64
                                          : fraction * 6);
}

// It starts one element past a cache line.
static ct_view sample(ct_dtype dtype, int64_t rows, int64_t width, layout how, values kind) {
    int64_t count = rows * width * (how == STEPPED ? 2 : 1), size = ct_itemsize(dtype);
    char *data = blank(dtype, 1, count + 1).data + size;
    for (int64_t i = 0; i < count; i++)
        draw_element(data + i * size, dtype, kind);
    const int64_t strides[LAYOUT_COUNT][2] = {{width, 1}, {1, rows}, {2 * width, 2}, {width, -1}, {1, 0}};
    data += how == REVERSED ? (width - 1) * size : 0;
    return (ct_view){data, dtype, {2, {rows, width}}, {strides[how][0], strides[how][1]}};
}

// Contiguous int64 below `bound`.
static inline ct_view indices(int64_t rows, int64_t width, int64_t bound) {
    ct_view view = blank(CT_I64, rows, width);
    for (int64_t i = 0; i < rows * width; i++)
        ((int64_t *)view.data)[i] = (int64_t)(random_bits() % (uint64_t)bound);
    return view;
}

// Takes a matrix into the digest. All NaNs count as one.
static inline void record(const ct_view *view) {
    if (ct_is_complex(view->dtype)) {
        for (int is_imaginary = 0; is_imaginary < 2; is_imaginary++) {
            ct_view part = *view;
            ct_view_part(&part, is_imaginary);
            record(&part);
        }
        return;
    }
    bool is_float = ct_is_float(view->dtype);
    for (int64_t r = 0; r < view->shape.size[0]; r++) {
        for (int64_t c = 0; c < view->shape.size[1]; c++) {
            const char *p = view->data + (r * view->stride[0] + c * view->stride[1]) * ct_itemsize(view->dtype);
            double x = is_float ? ct_load_float(p, view->dtype) : 0;
            uint64_t bits = is_float ? UINT64_MAX : (uint64_t)ct_load_int(p, view->dtype);
            if (is_float && x == x)
                memcpy(&bits, &x, sizeof x);
            digest = scrambled(digest + bits + 1);
        }
    }
}
