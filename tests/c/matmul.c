// Checks ct_matmul against plain loops, on every target: operands of other dtypes, and strided results that are
// overwritten, added to and subtracted from. It prints nothing unless it fails.
#include "ops/matmul/matmul.h"
#include "core/pool.h"
#include "core/target.h"
#include "samples.h"

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

enum { CHAIN = 256 }; // see Note [Matmul order]

typedef struct {
    ct_dtype out, a, b;
} dtypes;

typedef struct {
    int64_t batch, rows, depth, columns;
} sizes;

static const dtypes DTYPES[] = {
    {CT_F32, CT_F32, CT_F32}, {CT_F16, CT_F16, CT_F16}, {CT_BF16, CT_BF16, CT_BF16}, {CT_F32, CT_F32, CT_BF16},
    {CT_F32, CT_F16, CT_I8},  {CT_F64, CT_F64, CT_F64}, {CT_F64, CT_F32, CT_F16},    {CT_I32, CT_I8, CT_U8},
};

// Around the sizes of panels, chains, parts and blocks; long sums, whose chains threads share; and no terms at all.
static const sizes SIZES[] = {
    {1, 1, 1, 1},     {3, 5, 7, 3},      {2, 4, 0, 5},     {1, 7, 300, 33},  {3, 33, 40, 35},  {1, 1, 4200, 37},
    {1, 41, 1100, 1}, {4, 1, 70, 50},    {1, 3, 530, 290}, {1, 390, 9, 130}, {1, 6, 5, 4200},  {1, 9, 2100, 20},
    {1, 1, 33000, 5}, {1, 20, 60, 1100}, {1, 70, 270, 66}, {1, 2, 70, 100},  {1, 13, 300, 81}, {1, 1, 272, 333},
};

static char *address(const ct_view *view, int64_t matrix, int64_t row, int64_t column) {
    const int64_t offset = matrix * view->stride[0] + row * view->stride[1] + column * view->stride[2];
    return view->data + offset * ct_itemsize(view->dtype);
}

static double value(const ct_view *view, int64_t matrix, int64_t row, int64_t column) {
    const char *p = address(view, matrix, row, column);
    return ct_is_float(view->dtype) ? ct_load_float(p, view->dtype) : (double)ct_load_int(p, view->dtype);
}

// A batch of matrices in a random one of the first `layouts`. If `is_shared`, they are all the same one.
static ct_view batch_of(ct_dtype dtype, int64_t batch, int64_t rows, int64_t columns, int layouts, bool is_shared) {
    const ct_view tall = sample(dtype, batch * rows, columns, random_bits() % layouts, ORDINARY);
    const int64_t step = tall.stride[0];
    return (ct_view){
        tall.data, dtype, {3, {batch, rows, columns}}, {is_shared ? 0 : rows * step, step, tall.stride[1]}};
}

static double rounded(double x, bool is_single) { return is_single ? (float)x : x; }

// An element of the result, before it is rounded to the result's dtype. Integers here are small enough for doubles.
static double expected(const ct_matmul_call *call, int64_t m, int64_t i, int64_t j) {
    const bool is_single = ct_compute_dtype(call->out->dtype) == CT_F32;
    const int64_t depth = call->a->shape.size[2];
    double sum = 0;
    for (int64_t first = 0; first < depth; first += CHAIN) {
        double chain = 0;
        for (int64_t k = first; k < ct_min(first + CHAIN, depth); k++) {
            double x = value(call->a, m, i, k), y = value(call->b, m, k, j);
            chain = is_single ? __builtin_fmaf((float)x, (float)y, (float)chain) : __builtin_fma(x, y, chain);
        }
        sum = rounded(sum + chain, is_single);
    }
    if (call->bias)
        sum = rounded(sum + value(call->bias, m, i, j), is_single);
    if (call->update == CT_OVERWRITE)
        return sum;
    return rounded(value(call->out, m, i, j) + (call->update == CT_ADD_TO ? sum : -sum), is_single);
}

// The result is a window of a larger array, all of which is compared, so a stray write is seen too.
static void check(dtypes d, sizes n, ct_update update) {
    const ct_view a = batch_of(d.a, n.batch, n.rows, n.depth, LAYOUT_COUNT, false);
    const ct_view b = batch_of(d.b, n.batch, n.depth, n.columns, LAYOUT_COUNT, random_bits() % 2);
    const ct_view bias = batch_of(d.out, n.batch, n.rows, n.columns, LAYOUT_COUNT, random_bits() % 2);

    const int64_t height = n.batch * n.rows + 1, width = 2 * n.columns + 1, size = ct_itemsize(d.out);
    const ct_view initial = sample(d.out, height, width, CONTIGUOUS, ORDINARY);
    const ct_view actual = blank(d.out, height, width), wanted = blank(d.out, height, width);
    const size_t bytes = (size_t)(height * width * size);
    const int64_t strides[][2] = {{n.columns, 1}, {width, 1}, {width, 2}, {1, height}, {width, -1}};
    const int64_t *stride = strides[random_bits() % COUNT(strides)], start = stride[1] < 0 ? n.columns * size : 0;
    ct_view out = {wanted.data + start, d.out, bias.shape, {n.rows * stride[0], stride[0], stride[1]}};
    const ct_matmul_call call = {&out, &a, &b, random_bits() % 2 ? &bias : NULL, update};

    memcpy(wanted.data, initial.data, bytes);
    for (int64_t m = 0; m < n.batch; m++)
        for (int64_t i = 0; i < n.rows; i++)
            for (int64_t j = 0; j < n.columns; j++)
                ct_store_float(address(&out, m, i, j), d.out, expected(&call, m, i, j));

    out.data = actual.data + start;
    for (int run = 0; run < 2 * ct_target_count(); run++) {
        ct_set_default_target(run / 2);
        ct_set_num_threads(run % 2 ? 3 : 1);
        memcpy(actual.data, initial.data, bytes);
        RUN(ct_matmul(&call));
        if (memcmp(actual.data, wanted.data, bytes) != 0) {
            fprintf(stderr, "%s, %d threads, dtypes %d %d %d, sizes %d %d %d %d, update %d\n", ct_target_name(run / 2),
                    ct_num_threads(), d.out, d.a, d.b, (int)n.batch, (int)n.rows, (int)n.depth, (int)n.columns, update);
            fail("the result differs from the reference", __LINE__);
        }
    }

    // Each allocation in turn fails. That must be reported.
    for (int64_t nth = 1;; nth++) {
        ct_fail_allocation(nth);
        const ct_status status = ct_matmul(&call);
        const bool has_failed = ct_fail_allocation(0) == 0;
        if (status != (has_failed ? CT_NO_MEMORY : CT_OK))
            fail("the status after a failed allocation", __LINE__);
        if (!has_failed)
            break;
    }
    free_samples();
}

// The argument is the number of rounds, each with other layouts and values.
int main(int count, char **arguments) {
    for (int round = 0; round < (count > 1 ? atoi(arguments[1]) : 1); round++)
        for (int d = 0; d < COUNT(DTYPES); d++)
            for (int s = 0; s < COUNT(SIZES); s++)
                for (ct_update update = CT_OVERWRITE; update <= CT_SUBTRACT_FROM; update++)
                    check(DTYPES[d], SIZES[s], update);
    if (ct_get_memory_stats().in_use != 0)
        fail("memory has leaked", __LINE__);
}
