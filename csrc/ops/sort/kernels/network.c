// A bitonic sorting network for 32-bit words.
//
// The words form a matrix of one vector a row, and rank r ends in row r % rows of lane r / rows. With the lanes as the
// high bits of the rank, all but a few stages compare whole vectors, and need no shuffle.
#include "ops/sort/kernels.h"
#include "simd/simd.h"

CT_INLINE void exchange(vec *low, vec *high) {
    vec least = v_min(*low, *high);
    *high = v_max(*low, *high);
    *low = least;
}

// The stages at distances step * width / 2, ..., step, on `width` rows at a time in registers.
CT_INLINE void merge_stages(vec *v, int64_t rows, int64_t step, int width) {
    for (int64_t i = 0; i < rows / width; i++) {
        vec *first = v + (i & -step) * width + (i & (step - 1)), held[8];
        UNROLLED
        for (int j = 0; j < width; j++)
            held[j] = first[j * step];
        UNROLLED
        for (int stage = 1; stage <= __builtin_ctz(width); stage++) {
            UNROLLED
            for (int j = 0; j < width; j++)
                if (!(j & width >> stage))
                    exchange(&held[j], &held[j | width >> stage]);
        }
        UNROLLED
        for (int j = 0; j < width; j++)
            first[j * step] = held[j];
    }
}

// Sorts each bitonic run of `length` rows.
static void merge_rows(vec *v, int64_t rows, int64_t length) {
    for (; length >= 8; length /= 8)
        merge_stages(v, rows, length / 8, 8);
    if (length == 4)
        merge_stages(v, rows, 1, 4);
    else if (length == 2)
        merge_stages(v, rows, 1, 2);
}

static void sort_each_lane(vec *v, int64_t rows) {
    for (vec *run = v; run < v + rows; run += 4) {
        vec a = run[0], b = run[1], c = run[2], d = run[3];
        exchange(&a, &b), exchange(&c, &d), exchange(&a, &c), exchange(&b, &d), exchange(&b, &c);
        run[0] = a, run[1] = b, run[2] = c, run[3] = d;
    }
    for (int64_t half = 4; half < rows; half *= 2) {
        for (int64_t i = 0; i < rows / 2; i++) {
            int64_t row = i + (i & -half);
            exchange(&v[row], &v[row ^ (2 * half - 1)]);
        }
        merge_rows(v, rows, half);
    }
}

#if HAS_SHUFFLES
// Merges each sorted run of `half` lanes with its neighbour.
static void merge_lanes(vec *v, int64_t rows, int half) {
    ivec mirror = i_iota() ^ (2 * half - 1);
    mask is_low = v_eq(i_iota() & half, v_zero());
    for (vec *a = v, *b = v + rows - 1; a < b; a++, b--) {
        vec low = *a, high = v_shuffle(*b, mirror);
        exchange(&low, &high);
        *a = v_select(is_low, low, high);
        *b = v_shuffle(v_select(is_low, high, low), mirror);
    }
    for (int distance = half / 2; distance > 0; distance /= 2) {
        is_low = v_eq(i_iota() & distance, v_zero());
        for (int64_t row = 0; row < rows; row++) {
            vec low = v[row], high = v_shuffle(low, i_iota() ^ distance);
            exchange(&low, &high);
            v[row] = v_select(is_low, low, high);
        }
    }
    merge_rows(v, rows, rows);
}

static void put_in_rank_order(int32_t *words, int64_t rows) {
    vec matrix[CT_FEW_ENTRIES / LANES];
    memcpy(matrix, words, (size_t)rows * sizeof(vec));
    for (int64_t row = 0; row < rows; row += GROUP_LANES)
        v_store_columns((char *)(words + row), rows * ELEM_SIZE, matrix + row);
}
#endif

static void sort(int32_t *words, int64_t count) {
    int64_t rows = ct_max(4, ((int64_t)1 << ct_bit_length((uint64_t)count - 1)) / LANES);
    for (int64_t i = count; i < rows * LANES; i++)
        words[i] = INT32_MAX;
    sort_each_lane((vec *)words, rows);
#if HAS_SHUFFLES
    for (int half = 1; half < LANES; half *= 2)
        merge_lanes((vec *)words, rows, half);
    put_in_rank_order(words, rows);
#endif
}

CT_EXPORT_KERNELS(network) = {sort};
