// Reductions that run left to right in the wide type: products, and sums of integers. The compiler vectorises them.
//
// Lanes along a row would multiply every 16th factor, and so overflow on [big, small, big, small, ...] where no prefix
// does. So a product's driver cuts a long row into short chunks, and each lane takes a chunk.
#include "ops/reduce/kernels.h"
#include "simd/simd.h"

CT_INLINE bool run_columns(const ct_reduce_args *args, bool multiply) {
    const int64_t count = args->count;
    _Alignas(CT_CACHE_LINE) wide totals[CT_MAX_RESULTS]; // not in the output, whose ends other threads share
    for (int64_t i = 0; i < count; i++)
        totals[i] = multiply;
    for (int64_t r = 0; r < args->length; r++) {
        const elem *restrict row = (const elem *)(args->x.data + r * args->x.step);
        INDEPENDENT
        for (int64_t i = 0; i < count; i++)
            totals[i] = multiply ? totals[i] * row[i] : totals[i] + row[i];
    }
    memcpy(args->out, totals, (size_t)count * sizeof(wide));
    return false;
}

static bool prod_columns(const ct_reduce_args *args) { return run_columns(args, true); }

#if ELEM_IS_FLOAT && VEC_BYTES
enum { ABREAST = 2 }; // vectors of rows, so that the multiplications overlap

// The products of the first `size` factors of those rows, which are transposed in registers.
CT_INLINE void multiply_rows(const char *x, int64_t step, int64_t size, double *totals) {
    dvec products[ABREAST][WIDE_PARTS], factors[WIDE_PARTS];
    UNROLLED
    for (int i = 0; i < ABREAST * WIDE_PARTS; i++)
        products[i / WIDE_PARTS][i % WIDE_PARTS] = d_splat(1);
    for (int64_t at = 0; at < size; at += GROUP_LANES) {
        UNROLLED
        for (int k = 0; k < ABREAST; k++) {
            vec columns[GROUP_LANES];
            UNROLLED
            for (int line = 0; line < GROUP_LANES * VEC_BYTES; line += CT_CACHE_LINE)
                prefetch(x + ABREAST * LANES * step, (at * ABREAST + k * GROUP_LANES) * VEC_BYTES + line);
            v_load_columns(x + k * LANES * step + at * ELEM_SIZE, step, columns);
            UNROLLED
            for (int i = 0; i < GROUP_LANES * WIDE_PARTS; i++) {
                v_widen(columns[i / WIDE_PARTS], factors);
                products[k][i % WIDE_PARTS] *= factors[i % WIDE_PARTS];
            }
        }
    }
    memcpy(totals, products, sizeof products);
}
#endif

static bool prod_rows(const ct_reduce_args *args) {
    int64_t vector_rows = 0, vector_length = 0;
    wide *totals = args->out;
#if ELEM_IS_FLOAT && VEC_BYTES
    vector_length = args->length & -GROUP_LANES;
    for (; vector_rows + ABREAST * LANES <= args->count; vector_rows += ABREAST * LANES) {
        const char *x = args->x.data + vector_rows * args->x.step;
        if (args->x.step == CT_PRODUCT_CHUNK * ELEM_SIZE) // as a constant it spares a register for each row
            multiply_rows(x, CT_PRODUCT_CHUNK * ELEM_SIZE, vector_length, totals + vector_rows);
        else
            multiply_rows(x, args->x.step, vector_length, totals + vector_rows);
    }
#endif
    for (int64_t r = 0; r < args->count; r++) {
        const elem *row = (const elem *)(args->x.data + r * args->x.step);
        wide total = r < vector_rows ? totals[r] : 1;
        for (int64_t i = r < vector_rows ? vector_length : 0; i < args->length; i++)
            total *= row[i];
        totals[r] = total;
    }
    return false;
}

#if ELEM_IS_FLOAT
CT_EXPORT_KERNELS(sequential) = {.prod = {prod_rows, prod_columns}};
#else
// Narrow rows without gaps fill whole vectors if several are taken as one.
static bool sum_columns(const ct_reduce_args *args) {
    enum { FOLD = 32, NARROW = 32 };
    _Static_assert(FOLD * NARROW <= CT_MAX_RESULTS, "a flat row must fit the buffer of run_columns");
    const int64_t count = args->count, row_bytes = count * ELEM_SIZE, folded = args->length / FOLD;
    if (LANES == 1 || args->x.step != row_bytes || count >= NARROW || folded < 4)
        return run_columns(args, false);
    wide partial[FOLD * NARROW], *totals = args->out;
    run_columns(&(ct_reduce_args){folded, FOLD * count, {args->x.data, FOLD * row_bytes}, partial}, false);
    run_columns(
        &(ct_reduce_args){args->length % FOLD, count, {args->x.data + folded * FOLD * row_bytes, row_bytes}, totals},
        false);
    for (int64_t r = 0; r < FOLD; r++)
        for (int64_t i = 0; i < count; i++)
            totals[i] += partial[r * count + i];
    return false;
}

// The rows go in pairs, for Note [Two streams]. An odd one is paired with itself.
static bool sum_rows(const ct_reduce_args *args) {
    for (int64_t r = 0, half = (args->count + 1) / 2; r < half; r++) {
        const int64_t other = r + half < args->count ? r + half : r;
        const elem *row = (const elem *)(args->x.data + r * args->x.step);
        const elem *other_row = (const elem *)(args->x.data + other * args->x.step);
#if ELEM_IS(u8)
        int32_t total = 0, other_total = 0; // enough for a chunk, and x86 has an instruction for it
#else
        wide total = 0, other_total = 0;
#endif
        for (int64_t i = 0; i < args->length; i++)
            total += row[i], other_total += other_row[i];
        ((wide *)args->out)[r] = total;
        ((wide *)args->out)[other] = other_total;
    }
    return false;
}

CT_EXPORT_KERNELS(sequential) = {{prod_rows, prod_columns}, {sum_rows, sum_columns}};
#endif
