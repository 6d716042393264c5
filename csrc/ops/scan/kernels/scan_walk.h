// How scan kernels find their elements, in either direction.
#pragma once

#include "ops/scan/kernels.h"
#include "simd/simd.h"

CT_INLINE elem *tile_row(const ct_scan_args *args, int operand, int64_t row) {
    return (elem *)(args->tile[operand].data + row * args->tile[operand].step);
}

// Where in the piece the scan is after `done` elements.
CT_INLINE int64_t place(const ct_scan_args *args, int64_t done) {
    return args->reverse ? args->length - 1 - done : done;
}

#if ELEM_IS_FLOAT
#include "simd/wide.h"

// The next n <= LANES elements of a row after `done`, in the order of the scan. The other lanes are 0.
CT_INLINE vec load_next(const ct_scan_args *args, int operand, int64_t row, int64_t done, int64_t n) {
    const elem *p = tile_row(args, operand, row);
    return args->reverse ? v_flip_first(v_load_n(p + args->length - done - n, n), n) : v_load_n(p + done, n);
}

CT_INLINE void store_next(const ct_scan_args *args, int operand, int64_t row, int64_t done, int64_t n, vec v) {
    elem *p = tile_row(args, operand, row);
    if (args->reverse)
        v_store_n(p + args->length - done - n, v_flip_first(v, n), n);
    else
        v_store_n(p + done, v, n);
}

// Prefetches for `n` elements of the input and the output that lie some way further along the row.
CT_INLINE void prefetch_next(const ct_scan_args *args, int64_t row, int64_t done, int64_t n) {
    UNROLLED
    for (int64_t line = 0; LANES > 1 && line < n * ELEM_SIZE; line += CT_CACHE_LINE) {
        const int64_t ahead = args->reverse ? -1024 - line : 1024 + line;
        prefetch(tile_row(args, CT_SCAN_A, row) + place(args, done), ahead);
        prefetch(tile_row(args, CT_SCAN_OUT, row) + place(args, done), ahead);
    }
}

// An element of the row that a column kernel reaches after `done`. It prefetches `ahead` columns on, wrapping round to
// the row that is `rows` later: past the end may lie another thread's strip, whose cache lines must stay with it.
CT_INLINE elem *address_across(const ct_scan_args *args, int operand, int64_t done, int64_t at, int64_t ahead,
                               int64_t rows) {
    elem *address = tile_row(args, operand, place(args, done)) + at;
    const int64_t wrap = (args->reverse ? -rows : rows) * args->tile[operand].step - args->count * ELEM_SIZE;
    if (LANES > 1)
        prefetch(address, ahead * ELEM_SIZE + (at + ahead < args->count ? 0 : wrap));
    return address;
}

CT_INLINE double *carried(const ct_scan_args *args, int plane, int64_t line) {
    return (double *)args->carry->plane[plane] + line;
}

#endif
