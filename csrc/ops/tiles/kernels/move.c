// Copies between layouts. Through these, every other kernel gets by with rows of adjacent elements.
#include "ops/tiles/kernels/move_transpose.h"

CT_INLINE void copy_vector(elem *to, const elem *from, int64_t at, int64_t n) {
    v_store_n(to + at, v_load_n(from + at, n), n);
}

// Two moves of `piece` bytes cover a row of one to two such pieces, one from each end.
CT_INLINE void copy_short_rows(ct_matrix to, ct_matrix from, int64_t rows, int64_t bytes, int64_t piece) {
    for (int64_t r = 0; r < rows; r++) {
        memmove(ct_element_at(to, r, 0), ct_element_at(from, r, 0), (size_t)piece);
        memmove(ct_element_at(to, r, 0) + bytes - piece, ct_element_at(from, r, 0) + bytes - piece, (size_t)piece);
    }
}

// LANES <= width. The last vector overlaps the one before it.
CT_INLINE void copy_long_rows(ct_matrix to, ct_matrix from, int64_t rows, int64_t width) {
    for (int64_t r = 0; r < rows; r++) {
        elem *out = (elem *)ct_element_at(to, r, 0);
        const elem *row = (const elem *)ct_element_at(from, r, 0);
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

CT_INLINE void copy_rows(ct_matrix to, ct_matrix from, int64_t rows, int64_t width) {
    const int64_t bytes = width * ELEM_SIZE;
    if (width >= LANES) {
        copy_long_rows(to, from, rows, width);
    } else if (bytes < 2 || bytes > 32) {
        for (int64_t r = 0; r < rows; r++)
            copy_vector((elem *)ct_element_at(to, r, 0), (const elem *)ct_element_at(from, r, 0), 0,
                        width & (LANES - 1));
    } else if (bytes >= 16) {
        copy_short_rows(to, from, rows, bytes, 16);
    } else if (bytes >= 8) {
        copy_short_rows(to, from, rows, bytes, 8);
    } else if (bytes >= 4) {
        copy_short_rows(to, from, rows, bytes, 4);
    } else {
        copy_short_rows(to, from, rows, bytes, 2);
    }
}

static void fill_rows(ct_matrix to, ct_matrix from, int64_t rows, int64_t width) {
    for (int64_t r = 0; r < rows; r++) {
        vec value = v_splat(*(const elem *)ct_element_at(from, r, 0));
        elem *out = (elem *)ct_element_at(to, r, 0);
        for (int64_t at = 0; at + LANES < width; at += LANES)
            v_store(out + at, value);
        v_store_n(out + ct_max(width - LANES, 0), value, width); // it overlaps the vector before it
    }
}

#if HAS_SHUFFLES

// Picks a vector's worth of elements out of the `span` at `from`, which is at most two vectors, `count` times.
CT_INLINE void pick(elem *to, int64_t to_step, const char *from, int64_t step, int64_t count, int64_t span,
                    ivec index) {
    if (span <= LANES)
        for (int64_t i = 0; i < count; i++, to += to_step, from += step)
            v_store(to, v_shuffle(v_load_part(from, span), index));
    else
        for (int64_t i = 0; i < count; i++, to += to_step, from += step)
            v_store(to, v_shuffle2(v_load(from), v_load_part(from + VEC_BYTES, span - LANES), index));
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
        const elem *row = (const elem *)ct_element_at(from, r, 0) + lowest;
        elem *out = (elem *)ct_element_at(to, r, 0);
        for (int64_t c = 0; c < width - LANES; c += LANES)
            v_store(out + c, pick_stepped(row + c * stride, stride, index));
        v_store(out + width - LANES, pick_stepped(row + (width - LANES) * stride, stride, index));
    }
}

#endif

static void copy(ct_matrix to, ct_matrix from, int64_t rows, int64_t width) {
    if (rows > 1 && (width == 1 || (to.stride != ELEM_SIZE && to.step == ELEM_SIZE))) {
        copy(ct_matrix_transposed(to), ct_matrix_transposed(from), width, rows);
        return;
    }
    void (*strategy)(ct_matrix, ct_matrix, int64_t, int64_t) = copy_elements;
    if (to.stride == ELEM_SIZE) {
        if (from.stride == ELEM_SIZE)
            strategy = copy_rows;
        else if (LANES > 1 && can_interleave(to, from, rows, width)) // a repeated column too
            strategy = interleave;
        else if (from.stride == 0)
            strategy = fill_rows;
#if VEC_BYTES
        else if (from.step == ELEM_SIZE && rows > 1)
            strategy = transpose;
#endif
#if HAS_SHUFFLES
        else if (ct_abs(from.stride) <= 2 * ELEM_SIZE && width >= LANES)
            strategy = copy_stepped;
#endif
    }
    strategy(to, from, rows, width);
}

static void stream(ct_matrix to, ct_matrix from, int64_t rows, int64_t width) {
    enum { LINE = CT_CACHE_LINE / ELEM_SIZE };
    if (LANES == 1 || to.stride != ELEM_SIZE || from.stride != ELEM_SIZE || width * ELEM_SIZE < CT_STREAMED_ROW) {
        copy(to, from, rows, width);
        return;
    }
    for (int64_t r = 0; r < rows; r++) {
        elem *out = (elem *)ct_element_at(to, r, 0);
        const elem *row = (const elem *)ct_element_at(from, r, 0);
        const int64_t head = (int64_t)(-(uintptr_t)out % CT_CACHE_LINE / sizeof(elem));
        const int64_t tail = width - (width - head) % LINE;
        FOR_EACH_VECTOR(head, copy_vector, out, row);
        for (int64_t at = head; at < tail; at += LANES) {
            prefetch(row + at, PREFETCH);
            v_stream(out + at, v_load(row + at));
        }
        FOR_EACH_VECTOR(width - tail, copy_vector, out + tail, row + tail);
    }
}

// A call for each of many small bands would cost more than their copies.
static void join(const ct_matrix *out, const ct_joined_tile *shared) {
    const ct_joined_tile tile = *shared; // a copy that the stores cannot alias
    for (const ct_band *b = tile.bands; b < tile.bands_end && b->begin < tile.right; b++) {
        const int64_t column = ct_max(b->begin, tile.left), width = ct_min(b->end, tile.right) - column;
        const ct_matrix to = {ct_element_at(*out, 0, column - tile.left), out->step, out->stride};
        const ct_matrix from = {b->data + tile.top * b->step + (column - b->begin) * ELEM_SIZE, b->step, ELEM_SIZE};
        if (width == 1 && to.step == ELEM_SIZE && from.step == ELEM_SIZE)
            copy_rows(to, from, 1, tile.rows);
        else if (width == 1)
            copy(to, from, tile.rows, 1);
        else if (tile.stream)
            stream(to, from, tile.rows, width);
        else
            copy_rows(to, from, tile.rows, width);
    }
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
    if (pattern->has_shuffles) {
        for (int64_t k = 0; k < width; k++)
            pick((elem *)to + k * LANES, width * LANES, from + pattern->shuffle[k].first, LANES * step, rows / LANES,
                 pattern->shuffle[k].span, v_bits(v_load(pattern->shuffle[k].index)));
        r = rows & -LANES;
        to += r * width;
    }
#endif
    for (; r < rows; r++, to += width) {
        UNROLLED_4
        for (int64_t c = 0; c < width; c++)
            to[c] = *(const uelem *)(from + r * step + pattern->offset[c]);
    }
}

CT_EXPORT_KERNELS(move) = {copy, stream, join, plan_shuffles, gather};
