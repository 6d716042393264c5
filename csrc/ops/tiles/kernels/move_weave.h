// The copies of move.c between a few planes and the same elements interleaved, as in an RGB image.
#pragma once

#include "ops/tiles/kernels.h"
#include "simd/simd.h"

#if HAS_SHUFFLES
// More than four planes need quick masks and many registers. With only four lanes, four are a square to transpose.
enum { MOST_PLANES = VEC_BYTES == 64 ? LANES : LANES > 4 ? 4 : 3 };
enum { WEAVE_LEAD = 2048 }; // bytes to prefetch ahead

// For a power of two. Each round is a perfect shuffle of all the elements, or its inverse.
CT_INLINE void weave_in_rounds(vec v[], int count, bool to_planes) {
    const int half = count / 2;
    UNROLLED
    for (int round = 1; round < count; round *= 2) {
        vec next[8];
        UNROLLED
        for (int i = 0; i < count; i++) {
            const ivec position = i_iota() + i % 2 * LANES;
            next[i] = to_planes ? v_shuffle2(v[i % half * 2], v[i % half * 2 + 1], i_iota() * 2 + i / half)
                                : v_shuffle2(v[i / 2], v[i / 2 + half], position % 2 * LANES + position / 2);
        }
        UNROLLED
        for (int i = 0; i < count; i++)
            v[i] = next[i];
    }
}

// The lanes of woven vector `m` that belong to plane `k`.
CT_INLINE mask in_plane(int m, int k) { return i_lt((i_iota() + (m * LANES + 3 - k)) % 3, i_splat(1)); }

// Three is coprime to LANES, so a plane's elements lie in different lanes. Blends collect them, and one shuffle sorts.
CT_INLINE void weave_three(vec v[3], bool to_planes) {
    const ielem third = (LANES % 3 == 1 ? 2 * LANES + 1 : LANES + 1) / 3; // the inverse of 3, modulo LANES
    vec from[3];
    UNROLLED
    for (int k = 0; k < 3; k++)
        from[k] = to_planes ? v[k] : v_shuffle(v[k], (i_iota() - k) * third & (LANES - 1));
    UNROLLED
    for (int k = 0; k < 3; k++) {
        mask first = to_planes ? in_plane(0, k) : in_plane(k, 0), second = to_planes ? in_plane(1, k) : in_plane(k, 1);
        vec blended = v_select(first, from[0], v_select(second, from[1], from[2]));
        v[k] = to_planes ? v_shuffle(blended, (i_iota() * 3 + k) & (LANES - 1)) : blended;
    }
}

// Between `padded` planes and vectors of whole rows, each of which is padded to that many elements.
CT_INLINE void weave_vectors(vec v[], int padded, bool to_planes) {
    if (padded == 3)
        weave_three(v, to_planes);
    else if (padded == LANES)
        v_transpose(v);
    else
        weave_in_rounds(v, padded, to_planes);
}

// Beyond four planes, a vector holds one or two rows, whose padding is not in memory.
CT_INLINE vec load_woven(const char *p, int64_t count, int padded) {
    prefetch(p, WEAVE_LEAD);
    if (padded <= 4)
        return v_load(p);
    const vec rows = v_load_part(p, LANES / padded * count);
    const ivec second = i_iota() - (ielem)(padded - count);
    return padded == LANES ? rows : v_shuffle(rows, i_select(i_lt(i_iota(), i_splat(padded)), i_iota(), second));
}

CT_INLINE void store_woven(char *p, vec rows, int64_t count, int padded) {
    prefetch(p, WEAVE_LEAD);
    const ivec second = i_iota() + (ielem)(padded - count);
    if (padded > 4 && padded < LANES)
        rows = v_shuffle(rows, i_select(i_lt(i_iota(), i_splat((ielem)count)), i_iota(), second));
    padded <= 4 ? v_store(p, rows) : v_store_part(p, rows, LANES / padded * count);
}

// LANES elements of each plane. Up to four, `padded` is `count`; beyond, it is the next power of two.
// So more than half of the padded planes exist, and those need no test at run time.
CT_INLINE void weave_block(char *woven, ct_matrix planes, int64_t count, int padded, bool to_planes) {
    const int64_t woven_step = count * VEC_BYTES / padded;
    char *from = to_planes ? woven : planes.data, *to = to_planes ? planes.data : woven;
    vec v[16];
    UNROLLED
    for (int k = 0; k < padded; k++, from += to_planes ? woven_step : planes.step) {
        if (padded > 4)
            KEEP_RUNNING(from);
        v[k] = to_planes ? load_woven(from, count, padded) : k <= padded / 2 || k < count ? v_load(from) : v_zero();
    }
    weave_vectors(v, padded, to_planes);
    UNROLLED
    for (int k = 0; k < padded; k++, to += to_planes ? planes.step : woven_step) {
        if (padded > 4)
            KEEP_RUNNING(to);
        if (!to_planes)
            store_woven(to, v[k], count, padded);
        else if (k <= padded / 2 || k < count)
            v_store(to, v[k]);
    }
}

// LANES <= length. The last block overlaps the one before it.
CT_INLINE void weave(char *woven, ct_matrix planes, int64_t count, int padded, int64_t length, bool to_planes) {
    for (int64_t at = 0; at < length;)
        for (at = ct_min(at, length - LANES); at + LANES <= length; at += LANES)
            weave_block(woven + at * count * ELEM_SIZE, ct_matrix_from(planes, 0, at), count, padded, to_planes);
}
#else
// Narrow elements have no shuffles of ours, but the compiler finds some for a constant count.
CT_INLINE void weave(char *woven, ct_matrix planes, int count, int padded, int64_t length, bool to_planes) {
    INDEPENDENT
    for (int64_t at = 0; at < length; at++) {
        UNROLLED_4
        for (int k = 0; k < count; k++) {
            uelem *in_plane = (uelem *)(planes.data + k * planes.step) + at,
                  *in_weave = (uelem *)woven + at * count + k;
            *(to_planes ? in_plane : in_weave) = *(to_planes ? in_weave : in_plane);
        }
    }
}

enum { MOST_PLANES = 4 };
#endif

CT_INLINE bool can_weave(int64_t count, int64_t length) {
    return 2 <= count && count <= MOST_PLANES && (!HAS_SHUFFLES || length >= LANES);
}

CT_INLINE void weave_any(char *woven, ct_matrix planes, int64_t count, int64_t length, bool to_planes) {
    if (count == 2)
        weave(woven, planes, 2, 2, length, to_planes);
    else if (count == 3 || MOST_PLANES == 3)
        weave(woven, planes, 3, 3, length, to_planes);
    else if (count == 4 || MOST_PLANES == 4)
        weave(woven, planes, 4, 4, length, to_planes);
    else if (count <= 8 || MOST_PLANES == 8)
        weave(woven, planes, count, 8, length, to_planes);
    else
        weave(woven, planes, count, 16, length, to_planes);
}

static void interleave(ct_matrix to, ct_matrix from, int64_t rows, int64_t width) {
    weave_any(to.data, ct_matrix_transposed(from), width, rows, false);
}

CT_INLINE bool can_interleave(ct_matrix to, ct_matrix from, int64_t rows, int64_t width) {
    return can_weave(width, rows) && to.step == width * ELEM_SIZE && from.step == ELEM_SIZE;
}
