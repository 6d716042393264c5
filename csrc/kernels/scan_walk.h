// How scan kernels find their elements, in either direction, and the float64 lanes that they accumulate in.
#pragma once

#include "kernels/scan.h"
#include "simd/simd.h"

CT_INLINE elem *tile_row(const ct_scan_args *args, int operand, int64_t row) {
    return (elem *)(args->tile[operand].data + row * args->tile[operand].step);
}

// Where in the piece the scan is after `done` elements.
CT_INLINE int64_t place(const ct_scan_args *args, int64_t done) {
    return args->reverse ? args->length - 1 - done : done;
}

#if ELEM_IS_FLOAT

CT_INLINE vec flip_first(vec v, int64_t n) {
#if HAS_SHUFFLES
    return v_shuffle(v, ((ielem)n - 1 - i_iota()) & (LANES - 1));
#else
    return v;
#endif
}

// The next n <= LANES elements of a row after `done`, in the order of the scan. The other lanes are 0.
CT_INLINE vec load_next(const ct_scan_args *args, int operand, int64_t row, int64_t done, int64_t n) {
    const elem *p = tile_row(args, operand, row);
    return args->reverse ? flip_first(v_load_n(p + args->length - done - n, n), n) : v_load_n(p + done, n);
}

CT_INLINE void store_next(const ct_scan_args *args, int operand, int64_t row, int64_t done, int64_t n, vec v) {
    elem *p = tile_row(args, operand, row);
    if (args->reverse)
        v_store_n(p + args->length - done - n, flip_first(v, n), n);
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

// A vec's lanes in float64.
typedef union {
    dvec part[WIDE_PARTS];
    double lane[LANES];
} wvec;

#define EACH_PART(p) \
    UNROLLED \
    for (int p = 0; p < WIDE_PARTS; p++)

CT_INLINE wvec widened(vec v) {
    wvec w;
    v_widen(v, w.part);
    return w;
}

CT_INLINE vec narrowed(wvec w) { return v_narrow(w.part); }

CT_INLINE wvec w_add(wvec a, wvec b) {
    EACH_PART(p) a.part[p] += b.part[p];
    return a;
}

CT_INLINE double *carried(const ct_scan_args *args, int plane, int64_t line) {
    return (double *)args->carry->plane[plane] + line;
}

CT_INLINE wvec w_load(const double *from) {
    wvec w;
    EACH_PART(p) w.part[p] = d_load(from + p * DLANES);
    return w;
}

CT_INLINE void w_store(double *to, wvec w) { EACH_PART(p) d_store(to + p * DLANES, w.part[p]); }

#endif
