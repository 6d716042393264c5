// Copies between layouts. Through these, every other kernel gets by with rows of adjacent elements.
#include "kernels/kernels.h"
#include "simd/simd.h"

CT_INLINE char *element(ct_matrix m, int64_t row, int64_t column) { return m.data + row * m.step + column * m.stride; }
CT_INLINE ct_matrix transposed(ct_matrix m) { return (ct_matrix){m.data, m.stride, m.step}; }

static void copy_elements(ct_matrix to, ct_matrix from, int64_t rows, int64_t width) {
    if (width < 8 && rows > width) { // the inner loop should be the long one
        copy_elements(transposed(to), transposed(from), width, rows);
        return;
    }
    for (int64_t r = 0; r < rows; r++) {
        UNROLLED_4
        for (int64_t c = 0; c < width; c++)
            *(uelem *)element(to, r, c) = *(const uelem *)element(from, r, c);
    }
}

CT_INLINE void copy_vector(elem *to, const elem *from, int64_t at, int64_t n) {
    v_store_n(to + at, v_load_n(from + at, n), n);
}
CT_INLINE void fill_vector(elem *to, vec value, int64_t at, int64_t n) { v_store_n(to + at, value, n); }

// Two moves of `piece` bytes cover a row of one to two such pieces, one from each end.
CT_INLINE void copy_short_rows(ct_matrix to, ct_matrix from, int64_t rows, int64_t bytes, int64_t piece) {
    for (int64_t r = 0; r < rows; r++) {
        memmove(element(to, r, 0), element(from, r, 0), (size_t)piece);
        memmove(element(to, r, 0) + bytes - piece, element(from, r, 0) + bytes - piece, (size_t)piece);
    }
}

// LANES <= width. The last vector overlaps the one before it.
CT_INLINE void copy_long_rows(ct_matrix to, ct_matrix from, int64_t rows, int64_t width) {
    for (int64_t r = 0; r < rows; r++) {
        elem *out = (elem *)element(to, r, 0);
        const elem *row = (const elem *)element(from, r, 0);
        prefetch(out + width, 256); // what lies next in memory is often copied soon, but by another call
        prefetch(row + width, 256);
        int64_t at = 0;
        for (; at + 2 * LANES < width; at += 2 * LANES) {
            copy_vector(out, row, at, LANES);
            copy_vector(out, row, at + LANES, LANES);
        }
        if (at + LANES < width)
            copy_vector(out, row, at, LANES);
        copy_vector(out, row, width - LANES, LANES);
    }
}

static void copy_rows(ct_matrix to, ct_matrix from, int64_t rows, int64_t width) {
    const int64_t bytes = width * ELEM_SIZE;
    if (width >= LANES) {
        copy_long_rows(to, from, rows, width);
    } else if (bytes < 4 || bytes > 32) {
        for (int64_t r = 0; r < rows; r++)
            copy_vector((elem *)element(to, r, 0), (const elem *)element(from, r, 0), 0, width & (LANES - 1));
    } else if (bytes >= 16) {
        copy_short_rows(to, from, rows, bytes, 16);
    } else if (bytes >= 8) {
        copy_short_rows(to, from, rows, bytes, 8);
    } else {
        copy_short_rows(to, from, rows, bytes, 4);
    }
}

static void fill_rows(ct_matrix to, ct_matrix from, int64_t rows, int64_t width) {
    for (int64_t r = 0; r < rows; r++) {
        vec value = v_splat(*(const elem *)element(from, r, 0));
        FOR_EACH_VECTOR(width, fill_vector, (elem *)element(to, r, 0), value);
    }
}

#if HAS_SHUFFLES

enum {
    PREFETCH = 1024,       // bytes
    COLLIDING_STEP = 1024, // bytes; rows at multiples of this fall into at most four sets of the L1 cache
    BUFFER_SIDE = 32,
};

CT_INLINE ct_matrix from_corner(ct_matrix m, int64_t row, int64_t column) {
    return (ct_matrix){element(m, row, column), m.step, m.stride};
}

// Picks a vector's worth of elements out of the `span` at `p`, which is at most two vectors.
CT_INLINE vec pick(const char *p, int64_t span, ivec index) {
    if (span <= LANES)
        return v_shuffle(v_load_part(p, span), index);
    return v_shuffle2(v_load(p), v_load_part(p + VEC_BYTES, span - LANES), index);
}

// Two loads cover the span from `p` of a vector's worth of elements, one from each end. With a stride of two the first
// has its elements in the even lanes and the second in the odd ones; with -1 they are the same.
CT_INLINE int64_t second_load(int64_t stride) { return (LANES - 1) * (ct_abs(stride) - 1); }

CT_INLINE vec pick_stepped(const elem *p, int64_t stride, ivec index) {
    prefetch(p, stride * PREFETCH);
    return v_shuffle(v_select(i_lt(i_iota() & 1, i_splat(1)), v_load(p), v_load(p + second_load(stride))), index);
}

// For a source stride of -2, -1 or 2 elements, and LANES <= width.
static void copy_stepped(ct_matrix to, ct_matrix from, int64_t rows, int64_t width) {
    const int64_t stride = from.stride / ELEM_SIZE;
    const int64_t lowest = ct_min(0, (LANES - 1) * stride);
    const ivec offset = i_iota() * (ielem)stride - (ielem)lowest;
    const ivec index = i_select(i_lt(offset, i_splat(LANES)), offset, offset - (ielem)second_load(stride));
    for (int64_t r = 0; r < rows; r++) {
        const elem *row = (const elem *)element(from, r, 0) + lowest;
        elem *out = (elem *)element(to, r, 0);
        for (int64_t c = 0; c < width - LANES; c += LANES)
            v_store(out + c, pick_stepped(row + c * stride, stride, index));
        v_store(out + width - LANES, pick_stepped(row + (width - LANES) * stride, stride, index));
    }
}

// The weaves go between two or three planes and the same elements interleaved, as in an RGB image.

CT_INLINE void weave_two(vec v[2], bool to_planes) {
    const vec a = v[0], b = v[1];
    UNROLLED
    for (int k = 0; k < 2; k++) {
        ivec position = i_iota() + k * LANES;
        v[k] = v_shuffle2(a, b, to_planes ? i_iota() * 2 + k : position % 2 * LANES + position / 2);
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

// Returns the length done.
CT_INLINE int64_t weave(char *woven, ct_matrix planes, int count, int64_t length, bool to_planes) {
    int64_t at = 0;
    for (; at + LANES <= length; at += LANES, woven += count * VEC_BYTES) {
        vec v[3];
        UNROLLED
        for (int k = 0; k < count; k++) {
            prefetch(woven + k * VEC_BYTES, 2 * PREFETCH);
            v[k] = v_load(to_planes ? woven + k * VEC_BYTES : element(planes, k, at));
        }
        if (count == 2)
            weave_two(v, to_planes);
        else
            weave_three(v, to_planes);
        UNROLLED
        for (int k = 0; k < count; k++)
            v_store(to_planes ? element(planes, k, at) : woven + k * VEC_BYTES, v[k]);
    }
    return at;
}

// In the transposes `to` has adjacent columns and `from` has adjacent rows. Blocks at an edge overlap their neighbour.

CT_INLINE void transpose_square(ct_matrix to, ct_matrix from, int64_t rows, int64_t width) {
    vec v[LANES];
    UNROLLED
    for (int c = 0; c < LANES; c++)
        v[c] = c < width ? v_load_n(element(from, 0, c), rows) : v_zero();
    v_transpose(v);
    UNROLLED
    for (int r = 0; r < LANES; r++)
        if (r < rows)
            v_store_n(element(to, r, 0), v[r], width);
}

CT_INLINE void transpose_squares(ct_matrix to, ct_matrix from, int64_t rows, int64_t width) {
    for (int64_t next_c = 0; next_c < width; next_c += LANES) {
        for (int64_t next_r = 0; next_r < rows; next_r += LANES) {
            int64_t r = ct_min(next_r, rows - LANES), c = ct_min(next_c, width - LANES);
            transpose_square(from_corner(to, r, c), from_corner(from, r, c), LANES, LANES);
        }
    }
}

static void transpose_large(ct_matrix to, ct_matrix from, int64_t rows, int64_t width) {
    transpose_squares(to, from, rows, width);
}

// Rows a large power of two apart share a few cache sets, and would evict each other's half-written lines. So each
// block is transposed into a buffer, and leaves it in whole lines.
static void transpose_buffered(ct_matrix to, ct_matrix from, int64_t rows, int64_t width) {
    _Alignas(CT_CACHE_LINE) elem buffer[BUFFER_SIDE][BUFFER_SIDE];
    const ct_matrix block = {(char *)buffer, sizeof buffer[0], ELEM_SIZE};
    for (int64_t next_r = 0; next_r < rows; next_r += BUFFER_SIDE) {
        for (int64_t next_c = 0; next_c < width; next_c += BUFFER_SIDE) {
            int64_t r = ct_min(next_r, rows - BUFFER_SIDE), c = ct_min(next_c, width - BUFFER_SIDE);
            transpose_squares(block, from_corner(from, r, c), BUFFER_SIDE, BUFFER_SIDE);
            for (int i = 0; i < BUFFER_SIDE; i++) {
                elem *row = (elem *)element(to, r + i, c);
                UNROLLED
                for (int at = 0; at < BUFFER_SIDE; at += LANES) {
                    if (at * ELEM_SIZE % CT_CACHE_LINE == 0)
                        prefetch(row + at, sizeof buffer[0]);
                    v_store(row + at, v_load(buffer[i] + at));
                }
            }
        }
    }
}

// GROUP_LANES <= rows < LANES <= width
static void transpose_to_few_rows(ct_matrix to, ct_matrix from, int64_t rows, int64_t width) {
    for (int64_t next_c = 0; next_c < width; next_c += LANES) {
        int64_t c = ct_min(next_c, width - LANES);
        if (rows > LANES / 2) {
            transpose_square(from_corner(to, 0, c), from_corner(from, 0, c), rows & (LANES - 1), LANES);
            continue;
        }
        for (int64_t next_r = 0; next_r < rows; next_r += GROUP_LANES) {
            int64_t r = ct_min(next_r, rows - GROUP_LANES);
            vec v[GROUP_LANES];
            v_load_columns(element(from, r, c), from.stride, v);
            UNROLLED
            for (int i = 0; i < GROUP_LANES; i++)
                v_store(element(to, r + i, c), v[i]);
        }
    }
}

// GROUP_LANES <= width < LANES <= rows
static void transpose_to_few_columns(ct_matrix to, ct_matrix from, int64_t rows, int64_t width) {
    for (int64_t next_r = 0; next_r < rows; next_r += LANES) {
        int64_t r = ct_min(next_r, rows - LANES);
        for (int64_t next_c = 0; next_c < width; next_c += GROUP_LANES) {
            int64_t c = ct_min(next_c, width - GROUP_LANES);
            vec v[GROUP_LANES];
            UNROLLED
            for (int i = 0; i < GROUP_LANES; i++)
                v[i] = v_load(element(from, r, c + i));
            v_store_columns(element(to, r, c), to.step, v);
        }
    }
}

static void transpose(ct_matrix to, ct_matrix from, int64_t rows, int64_t width) {
    if (VEC_BYTES < CT_CACHE_LINE && to.step % COLLIDING_STEP == 0 && rows >= BUFFER_SIDE && width >= BUFFER_SIDE) {
        transpose_buffered(to, from, rows, width);
    } else if (rows >= LANES && width >= LANES) {
        transpose_large(to, from, rows, width);
    } else if (rows <= 3 && from.stride == rows * ELEM_SIZE) {
        int64_t done = rows == 2 ? weave(from.data, to, 2, width, true) : weave(from.data, to, 3, width, true);
        copy_elements(from_corner(to, 0, done), from_corner(from, 0, done), rows, width - done);
    } else if (width <= 3 && to.step == width * ELEM_SIZE) {
        ct_matrix planes = transposed(from);
        int64_t done = width == 2 ? weave(to.data, planes, 2, rows, false) : weave(to.data, planes, 3, rows, false);
        copy_elements(from_corner(to, done, 0), from_corner(from, done, 0), rows - done, width);
    } else if (rows >= GROUP_LANES && width >= LANES) {
        transpose_to_few_rows(to, from, rows, width);
    } else if (width >= GROUP_LANES && rows >= LANES) {
        transpose_to_few_columns(to, from, rows, width);
    } else {
        copy_elements(to, from, rows, width);
    }
}

#endif

static void copy(ct_matrix to, ct_matrix from, int64_t rows, int64_t width) {
    if (rows > 1 && (width == 1 || (to.stride != ELEM_SIZE && to.step == ELEM_SIZE))) {
        copy(transposed(to), transposed(from), width, rows);
        return;
    }
    void (*strategy)(ct_matrix, ct_matrix, int64_t, int64_t) = copy_elements;
    if (to.stride == ELEM_SIZE) {
        if (from.stride == ELEM_SIZE)
            strategy = copy_rows;
        else if (from.stride == 0)
            strategy = fill_rows;
#if HAS_SHUFFLES
        else if (from.step == ELEM_SIZE && rows > 1)
            strategy = transpose;
        else if (ct_abs(from.stride) <= 2 * ELEM_SIZE && width >= LANES)
            strategy = copy_stepped;
#endif
    }
    strategy(to, from, rows, width);
}

static void plan_shuffles(ct_pattern *pattern) {
    pattern->has_shuffles = false;
#if HAS_SHUFFLES
    for (int64_t k = 0, row = 0, column = 0; k < pattern->width; k++) {
        int64_t offsets[LANES], low = INT64_MAX, high = INT64_MIN;
        for (int i = 0; i < LANES; i++) {
            offsets[i] = row * pattern->step + pattern->offset[column];
            low = ct_min(low, offsets[i]);
            high = ct_max(high, offsets[i]);
            if (++column == pattern->width)
                column = 0, row++;
        }
        if (high - low >= 2 * VEC_BYTES)
            return;
        pattern->shuffle[k].first = low;
        pattern->shuffle[k].span = (high - low) / ELEM_SIZE + 1;
        for (int i = 0; i < LANES; i++)
            ((ielem *)pattern->shuffle[k].index)[i] = (ielem)((offsets[i] - low) / ELEM_SIZE);
    }
    pattern->has_shuffles = true;
#endif
}

static void gather(char *dense, const char *from, const ct_pattern *pattern, int64_t rows) {
    const int64_t width = pattern->width, step = pattern->step;
    uelem *to = (uelem *)dense;
    int64_t r = 0;
#if HAS_SHUFFLES
    for (; pattern->has_shuffles && r + LANES <= rows; r += LANES) {
        for (int64_t k = 0; k < width; k++, to += LANES) {
            ivec index = v_bits(v_load(pattern->shuffle[k].index));
            v_store(to, pick(from + r * step + pattern->shuffle[k].first, pattern->shuffle[k].span, index));
        }
    }
#endif
    for (; r < rows; r++)
        for (int64_t c = 0; c < width; c++)
            *to++ = *(const uelem *)(from + r * step + pattern->offset[c]);
}

CT_EXPORT_KERNELS(move) = {copy, plan_shuffles, gather};
