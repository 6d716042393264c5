// The copies of move.c in which rows become columns.
#pragma once

#include "ops/tiles/kernels/move_weave.h"

enum {
    PREFETCH = 1024,       // bytes
    COLLIDING_STEP = 1024, // bytes; rows at multiples of this fall into at most four sets of the L1 cache
    CLOSE_STRIDE = 512,    // bytes; several such columns share a page, and their jumps defeat the hardware's prefetcher
    BUFFER_SIDE = ELEM_BITS >= 32 ? 32 : 64,
};

static void copy_elements(ct_matrix to, ct_matrix from, int64_t rows, int64_t width) {
    if (width < 8 && rows > width) { // the inner loop should be the long one
        copy_elements(ct_matrix_transposed(to), ct_matrix_transposed(from), width, rows);
        return;
    }
    for (int64_t r = 0; r < rows; r++) {
        UNROLLED_4
        for (int64_t c = 0; c < width; c++)
            *(uelem *)ct_element_at(to, r, c) = *(const uelem *)ct_element_at(from, r, c);
    }
}

#if VEC_BYTES
// In the transposes `to` has adjacent columns and `from` has adjacent rows. Blocks at an edge overlap their neighbour.

#if HAS_SHUFFLES
enum { BLOCK_ROWS = LANES };

// Up to BLOCK_ROWS rows of a vector each.
CT_INLINE void transpose_block(ct_matrix to, ct_matrix from, int64_t rows) {
    vec v[LANES];
    UNROLLED
    for (int c = 0; c < LANES; c++)
        v[c] = v_load_n(ct_element_at(from, 0, c), rows);
    v_transpose(v);
    UNROLLED
    for (int r = 0; r < LANES; r++)
        if (r < rows)
            v_store(ct_element_at(to, r, 0), v[r]);
}
#else
enum { BLOCK_ROWS = GROUP_LANES }; // a square of narrow elements would not fit in the registers
#endif

// GROUP_LANES rows of a vector each.
CT_INLINE void transpose_groups(ct_matrix to, ct_matrix from) {
    vec v[GROUP_LANES];
    v_load_columns(from.data, from.stride, v);
    UNROLLED
    for (int r = 0; r < GROUP_LANES; r++)
        v_store(ct_element_at(to, r, 0), v[r]);
}

// LANES rows of a group each.
CT_INLINE void transpose_into_groups(ct_matrix to, ct_matrix from) {
    vec v[GROUP_LANES];
    UNROLLED
    for (int c = 0; c < GROUP_LANES; c++)
        v[c] = v_load(ct_element_at(from, 0, c));
    v_store_columns(to.data, to.step, v);
}

CT_INLINE void transpose_blocks(ct_matrix to, ct_matrix from, int64_t rows, int64_t width) {
    for (int64_t next_c = 0; next_c < width; next_c += LANES) {
        for (int64_t next_r = 0; next_r < rows; next_r += BLOCK_ROWS) {
            int64_t r = ct_min(next_r, rows - BLOCK_ROWS), c = ct_min(next_c, width - LANES);
#if HAS_SHUFFLES
            if (ct_abs(from.stride) <= CLOSE_STRIDE) {
                UNROLLED
                for (int i = 0; i < LANES; i++)
                    prefetch(ct_element_at(from, r, c + i), 32 * from.stride);
            }
            transpose_block(ct_matrix_from(to, r, c), ct_matrix_from(from, r, c), BLOCK_ROWS);
#else
            transpose_groups(ct_matrix_from(to, r, c), ct_matrix_from(from, r, c));
#endif
        }
    }
}

// An edge of up to a group is half the work of a block, or less.
static void transpose_large(ct_matrix to, ct_matrix from, int64_t rows, int64_t width) {
    const int64_t odd_rows = HAS_SHUFFLES && rows % LANES <= GROUP_LANES ? rows % LANES : 0;
    const int64_t odd_columns = HAS_SHUFFLES && width % LANES <= GROUP_LANES && !odd_rows ? width % LANES : 0;
    transpose_blocks(to, from, rows - odd_rows, width - odd_columns);
    for (int64_t next_c = 0; odd_rows && next_c < width; next_c += LANES) {
        const int64_t r = rows - GROUP_LANES, c = ct_min(next_c, width - LANES);
        transpose_groups(ct_matrix_from(to, r, c), ct_matrix_from(from, r, c));
    }
    for (int64_t next_r = 0; odd_columns && next_r < rows; next_r += LANES) {
        const int64_t r = ct_min(next_r, rows - LANES), c = width - GROUP_LANES;
        transpose_into_groups(ct_matrix_from(to, r, c), ct_matrix_from(from, r, c));
    }
}

// Rows a large power of two apart share a few cache sets, and would evict each other's half-written lines. So each
// block is transposed into a buffer, and leaves it in whole lines.
static void transpose_buffered(ct_matrix to, ct_matrix from, int64_t rows, int64_t width) {
    _Alignas(CT_CACHE_LINE) elem buffer[BUFFER_SIDE][BUFFER_SIDE];
    const ct_matrix block = {(char *)buffer, sizeof buffer[0], ELEM_SIZE};
    for (int64_t next_r = 0; next_r < rows; next_r += BUFFER_SIDE) {
        for (int64_t next_c = 0; next_c < width; next_c += BUFFER_SIDE) {
            int64_t r = ct_min(next_r, rows - BUFFER_SIDE), c = ct_min(next_c, width - BUFFER_SIDE);
            transpose_blocks(block, ct_matrix_from(from, r, c), BUFFER_SIDE, BUFFER_SIDE);
            for (int i = 0; i < BUFFER_SIDE; i++) {
                elem *row = (elem *)ct_element_at(to, r + i, c);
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
#if HAS_SHUFFLES
        if (rows > LANES / 2) {
            transpose_block(ct_matrix_from(to, 0, c), ct_matrix_from(from, 0, c), rows & (LANES - 1));
            continue;
        }
#endif
        for (int64_t next_r = 0; next_r < rows; next_r += GROUP_LANES) {
            int64_t r = ct_min(next_r, rows - GROUP_LANES);
            transpose_groups(ct_matrix_from(to, r, c), ct_matrix_from(from, r, c));
        }
    }
}

// GROUP_LANES <= width < LANES <= rows
static void transpose_to_few_columns(ct_matrix to, ct_matrix from, int64_t rows, int64_t width) {
    for (int64_t next_r = 0; next_r < rows; next_r += LANES) {
        int64_t r = ct_min(next_r, rows - LANES);
        for (int64_t next_c = 0; next_c < width; next_c += GROUP_LANES) {
            int64_t c = ct_min(next_c, width - GROUP_LANES);
            transpose_into_groups(ct_matrix_from(to, r, c), ct_matrix_from(from, r, c));
        }
    }
}

// rows < GROUP_LANES. Whole groups are read, and so what follows each column too, as long as that is inside `from`.
static void transpose_to_fewest_rows(ct_matrix to, ct_matrix from, int64_t rows, int64_t width) {
    int64_t c = 0;
    for (; c + LANES < width && (width - c - LANES) * from.stride >= 16; c += LANES) {
        vec v[GROUP_LANES];
        v_load_columns(ct_element_at(from, 0, c), from.stride, v);
        UNROLLED
        for (int r = 0; r < GROUP_LANES - 1; r++)
            if (r < rows)
                v_store(ct_element_at(to, r, c), v[r]);
    }
    copy_elements(ct_matrix_from(to, 0, c), ct_matrix_from(from, 0, c), rows, width - c);
}

// width < GROUP_LANES, and `to` has no gaps. Whole groups are written, and the next rows overwrite what spills over.
static void transpose_to_fewest_columns(ct_matrix to, ct_matrix from, int64_t rows, int64_t width) {
    int64_t r = 0;
    for (; (rows - r - LANES) * width >= GROUP_LANES; r += LANES) {
        vec v[GROUP_LANES];
        UNROLLED
        for (int c = 0; c < GROUP_LANES; c++)
            v[c] = v_load(ct_element_at(from, r, ct_min(c, width - 1)));
        v_transpose_in_groups(v);
        for (int g = 0; g < GROUPS; g++) {
            UNROLLED
            for (int i = 0; i < GROUP_LANES; i++)
                memcpy(ct_element_at(to, r + g * GROUP_LANES + i, 0), (char *)&v[i] + 16 * g, 16);
        }
    }
    copy_elements(ct_matrix_from(to, r, 0), ct_matrix_from(from, r, 0), rows - r, width);
}

// Rows that are nearly such a multiple apart creep through the sets too slowly.
CT_INLINE bool rows_collide(int64_t step) { return step > 2 * 16 && (step + 16) % COLLIDING_STEP <= 2 * 16; }

static void transpose(ct_matrix to, ct_matrix from, int64_t rows, int64_t width) {
    if (VEC_BYTES < CT_CACHE_LINE && rows_collide(ct_abs(to.step)) && rows >= BUFFER_SIDE && width >= BUFFER_SIDE) {
        transpose_buffered(to, from, rows, width);
    } else if (rows_collide(ct_abs(to.step)) && rows >= LANES && width >= LANES) { // so finish a few rows at a time
        for (int64_t next_r = 0; next_r < rows; next_r += LANES) {
            const int64_t r = ct_min(next_r, rows - LANES);
            transpose_large(ct_matrix_from(to, r, 0), ct_matrix_from(from, r, 0), LANES, width);
        }
    } else if (rows >= LANES && width >= LANES) {
        transpose_large(to, from, rows, width);
    } else if (can_weave(rows, width) && from.stride == rows * ELEM_SIZE) {
        weave_any(from.data, to, rows, width, true);
    } else if (rows >= GROUP_LANES && width >= LANES) {
        transpose_to_few_rows(to, from, rows, width);
    } else if (width >= GROUP_LANES && rows >= LANES) {
        transpose_to_few_columns(to, from, rows, width);
    } else if (rows < GROUP_LANES && rows > 2) {
        transpose_to_fewest_rows(to, from, rows, width);
    } else if (width < GROUP_LANES && width > 2 && to.step == width * ELEM_SIZE) {
        transpose_to_fewest_columns(to, from, rows, width);
    } else {
        copy_elements(to, from, rows, width);
    }
}

#endif
