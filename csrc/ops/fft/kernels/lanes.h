// Moving lines into the lanes of a work array, and back. With `swap` at 1, real and imaginary parts change places.
#pragma once

#include "ops/fft/kernels/passes.h"

enum { AHEAD = 2 * CT_FFT_GROUP * sizeof(elem) }; // bytes from a group of columns to the next

// The first `count` of LANES adjacent complex numbers.
CT_INLINE cvec load_pairs(const elem *p, int64_t count) {
#if VEC_BYTES
    const vec low = v_load_n(p, 2 * count), high = 2 * count > LANES ? v_load_n(p + LANES, 2 * count - LANES) : low;
    return (cvec){v_shuffle2(low, high, 2 * i_iota()), v_shuffle2(low, high, 2 * i_iota() + 1)};
#else
    return (cvec){p[0], p[1]};
#endif
}

CT_INLINE void store_pairs(elem *p, cvec z, int64_t count) {
#if VEC_BYTES
    const ivec zipped = (i_iota() >> 1) + (i_iota() & 1) * LANES;
    v_store_n(p, v_shuffle2(z.re, z.im, zipped), 2 * count);
    if (2 * count > LANES)
        v_store_n(p + LANES, v_shuffle2(z.re, z.im, zipped + LANES / 2), 2 * count - LANES);
#else
    p[0] = z.re, p[1] = z.im;
#endif
}

CT_INLINE cvec reversed(cvec z) {
#if VEC_BYTES
    z = (cvec){v_shuffle(z.re, LANES - 1 - i_iota()), v_shuffle(z.im, LANES - 1 - i_iota())};
#endif
    return z;
}

CT_INLINE void transpose(vec v[LANES]) {
#if VEC_BYTES
    v_transpose(v);
#endif
}

// Real number r of each line is scaled, and goes to work[slots[r * spread] ^ swap].
typedef struct {
    vec *work;
    const int32_t *slots;
    int spread, swap;
    elem scale;
} placement;

CT_INLINE vec *place_of(placement to, int64_t r) { return &to.work[to.slots[r * to.spread] ^ to.swap]; }

// Reads `lanes` adjacent columns of a complex matrix whose rows are `step` elements apart.
static void load_columns(const placement *where, const elem *p, int64_t step, int lanes, int64_t rows) {
    const placement to = *where;
    for (int64_t j = 0; j < rows; j++, p += step) {
        const cvec z = c_scale(lanes == LANES ? load_pairs(p, LANES) : load_pairs(p, lanes), to.scale);
        prefetch(p, AHEAD), prefetch(p, AHEAD + CT_CACHE_LINE);
        *place_of(to, 2 * j) = z.re, *place_of(to, 2 * j + 1) = z.im;
    }
}

static void store_columns(elem *p, int64_t step, int lanes, int64_t rows, const vec *work, int swap) {
    for (int64_t j = 0; j < rows; j++, p += step) {
        const cvec z = {work[2 * j + swap], work[2 * j + 1 - swap]};
        prefetch(p, AHEAD), prefetch(p, AHEAD + CT_CACHE_LINE);
        if (lanes == LANES)
            store_pairs(p, z, LANES);
        else
            store_pairs(p, z, lanes);
    }
}

CT_INLINE int64_t offset_of(const ct_fft_lines *lines, int64_t r) {
    return (r >> 1) * lines->step + (r & 1) * lines->gap;
}

CT_INLINE int lanes_from(const ct_fft_lines *lines, int first) { return (int)ct_min(LANES, lines->count - first); }
CT_INLINE bool are_rows(const ct_fft_lines *lines) { return LANES > 1 && lines->gap == 1 && lines->step == 2; }

CT_INLINE bool are_complex_columns(const ct_fft_lines *lines, int64_t reals) {
    return LANES > 1 && lines->gap == 1 && lines->spacing == 2 && reals % 2 == 0;
}

// Reads `reals` numbers, from the even `offset` on, of the lines from `first` on. It may place a vector of zeros more.
static void load_lines(const placement *where, const ct_fft_lines *lines, int first, int64_t offset, int64_t reals) {
    const placement to = *where;
    const int lanes = lanes_from(lines, first);
    const elem *start[LANES];
    for (int i = 0; i < LANES; i++)
        start[i] = (const elem *)lines->start[first + (i < lanes ? i : 0)] + offset_of(lines, offset);
    if (are_rows(lines)) {
        const int64_t next_group = lines->spacing * CT_FFT_GROUP * ELEM_SIZE;
        for (int64_t r = 0; r < reals; r += LANES) {
            vec v[LANES];
            if (r + LANES <= reals) {
                UNROLLED
                for (int i = 0; i < LANES; i++)
                    v[i] = v_load(start[i] + r), prefetch(start[i] + r, next_group);
            } else {
                UNROLLED
                for (int i = 0; i < LANES; i++)
                    v[i] = v_load_part(start[i] + r, reals - r);
            }
            transpose(v);
            UNROLLED
            for (int i = 0; i < LANES; i++)
                *place_of(to, r + i) = v[i] * to.scale;
        }
    } else if (are_complex_columns(lines, reals)) {
        load_columns(where, start[0], lines->step, lanes, reals / 2);
    } else if (lines->spacing == 1 || lanes == 1) {
        for (int64_t r = 0; r < reals; r++)
            *place_of(to, r) = v_load_n(start[0] + offset_of(lines, r), lanes) * to.scale;
    } else {
        for (int64_t r = 0; r < reals; r++) {
            elem *target = (elem *)place_of(to, r);
            v_store(target, v_zero());
            for (int i = 0; i < lanes; i++)
                target[i] = start[i][offset_of(lines, r)] * to.scale;
        }
    }
}

// Real number r comes from work[r * spread ^ swap]. A vector more may be read.
static void store_lines(const ct_fft_lines *lines, int first, int64_t offset, int64_t reals, const vec *work,
                        int spread, int swap) {
    const int lanes = lanes_from(lines, first);
    elem *start[LANES];
    for (int i = 0; i < LANES; i++)
        start[i] = (elem *)lines->start[first + (i < lanes ? i : 0)] + offset_of(lines, offset);
    if (are_rows(lines)) {
        const int64_t next_group = lines->spacing * CT_FFT_GROUP * ELEM_SIZE;
        for (int64_t r = 0; r < reals; r += LANES) {
            vec v[LANES];
            UNROLLED
            for (int i = 0; i < LANES; i++)
                v[i] = work[(r + i) * spread ^ swap];
            transpose(v);
            if (lanes == LANES && r + LANES <= reals) {
                UNROLLED
                for (int i = 0; i < LANES; i++)
                    v_store(start[i] + r, v[i]), prefetch(start[i] + r, next_group);
            } else {
                vec rows[LANES];
                UNROLLED
                for (int i = 0; i < LANES; i++)
                    rows[i] = v[i];
                NOT_UNROLLED
                for (int i = 0; i < lanes; i++)
                    v_store_n(start[i] + r, rows[i], reals - r);
            }
        }
    } else if (are_complex_columns(lines, reals) && spread == 1) {
        store_columns(start[0], lines->step, lanes, reals / 2, work, swap);
    } else if (lines->spacing == 1) {
        for (int64_t r = 0; r < reals; r++)
            v_store_n(start[0] + offset_of(lines, r), work[r * spread ^ swap], lanes);
    } else {
        for (int64_t r = 0; r < reals; r++)
            for (int i = 0; i < lanes; i++)
                start[i][offset_of(lines, r)] = ((const elem *)&work[r * spread ^ swap])[i];
    }
}

static void copy_lines(const ct_fft_lines *out, const ct_fft_lines *in, int64_t reals) {
    enum { PIECE = 64 };
    vec work[PIECE];
    int32_t slots[PIECE];
    for (int r = 0; r < PIECE; r++)
        slots[r] = r, work[r] = v_zero();
    for (int64_t at = 0; at < reals; at += PIECE) {
        for (int first = 0; first < in->count; first += LANES) {
            load_lines(&(placement){work, slots, 1, 0, 1}, in, first, at, ct_min(PIECE, reals - at));
            store_lines(out, first, at, ct_min(PIECE, reals - at), work, 1, 0);
        }
    }
}
