#include "ops/fft/long_signal.h"

#include <string.h>

#include "core/memory.h"
#include "core/pool.h"

enum { SHARED_FROM = 1 << 15, POINT_COST = 8 }; // threads may share one signal of so many points

CT_INLINE const ct_fft_kernels *kernels_of(const ct_fft_plan *plan) { return CT_CURRENT_TABLE(fft)->fft[plan->dtype]; }

CT_INLINE int64_t complex_bytes(const ct_fft_plan *plan, int64_t count) {
    return ct_round_up(count * 2 * ct_itemsize(plan->dtype), CT_CACHE_LINE);
}

// The scratch memory holds, in this order: a work array; the middle; the convolution, if any; an odd real signal.
CT_INLINE int64_t matrix_bytes(const ct_fft_plan *plan) {
    return ct_fft_work_bytes(plan->columns.n) + ct_fft_middle_bytes(plan);
}

CT_INLINE int64_t transform_bytes(const ct_fft_plan *plan) {
    return matrix_bytes(plan) + (plan->chirp ? complex_bytes(plan, plan->size) : 0);
}

int64_t ct_long_fft_scratch(const ct_fft_task *task) {
    const bool is_odd_real = task->kind != CT_FFT_COMPLEX && task->length % 2;
    return transform_bytes(task->plan) + (is_odd_real ? complex_bytes(task->plan, task->length) : 0);
}

static ct_status column_groups(const void *job, int64_t begin, int64_t end) {
    const ct_fft_matrix *matrix = job;
    const int64_t bytes = ct_fft_work_bytes(matrix->plan->columns.n);
    void *work = ct_alloc(bytes);
    if (!work)
        return CT_NO_MEMORY;
    memset(work, 0, (size_t)bytes);
    for (int64_t group = begin; group < end; group++)
        kernels_of(matrix->plan)->columns(matrix, group, work);
    ct_free(work, bytes);
    return CT_OK;
}

static ct_status row_groups(const void *job, int64_t begin, int64_t end) {
    const ct_fft_matrix *matrix = job;
    for (int64_t group = begin; group < end; group++)
        kernels_of(matrix->plan)->rows(matrix, group);
    return CT_OK;
}

static ct_status four_steps(const ct_fft_plan *plan, void *out, const void *in, bool inverse, double scale,
                            char *scratch) {
    const int64_t height = plan->columns.n, width = plan->rows.n;
    const int64_t across = ct_ceil_div(width, CT_FFT_GROUP), down = ct_ceil_div(height, CT_FFT_GROUP);
    const ct_fft_matrix matrix = {plan, out, scratch + ct_fft_work_bytes(height), in, inverse, scale};
    if (plan->size >= SHARED_FROM) {
        CT_TRY(ct_parallel(across, POINT_COST * CT_FFT_GROUP * height, column_groups, &matrix));
        return ct_parallel(down, POINT_COST * CT_FFT_GROUP * width, row_groups, &matrix);
    }
    for (int64_t group = 0; group < across; group++)
        kernels_of(plan)->columns(&matrix, group, scratch);
    return row_groups(&matrix, 0, down);
}

ct_status ct_transform_filter(const ct_fft_plan *plan, void *filter) {
    char *scratch = ct_alloc(matrix_bytes(plan));
    if (!scratch)
        return CT_NO_MEMORY;
    memset(scratch, 0, (size_t)ct_fft_work_bytes(plan->columns.n));
    const ct_status status = four_steps(plan, filter, filter, false, 1 / (double)plan->size, scratch);
    ct_free(scratch, matrix_bytes(plan));
    return status;
}

// The filter is symmetric, so an inverse transform only needs the conjugates of the tables.
static ct_status transform(const ct_fft_plan *plan, void *out, const void *in, bool inverse, double scale,
                           char *scratch) {
    if (!plan->chirp)
        return four_steps(plan, out, in, inverse, scale, scratch);
    const ct_fft_kernels *kernels = kernels_of(plan);
    const int64_t pair = 2 * ct_itemsize(plan->dtype);
    char *padded = scratch + matrix_bytes(plan);
    kernels->multiply(padded, in, plan->chirp, plan->n, inverse, scale);
    memset(padded + plan->n * pair, 0, (size_t)((plan->size - plan->n) * pair));
    CT_TRY(four_steps(plan, padded, padded, false, 1, scratch));
    kernels->multiply(padded, padded, plan->filter, plan->size, inverse, 1);
    CT_TRY(four_steps(plan, padded, padded, true, 1, scratch));
    kernels->multiply(out, padded, plan->chirp, plan->n, inverse, 1);
    return CT_OK;
}

static ct_status odd_real(const ct_fft_task *task, char *out, const char *in, char *scratch) {
    const ct_fft_plan *plan = task->plan;
    const ct_fft_kernels *kernels = kernels_of(plan);
    const int64_t n = plan->n, item = ct_itemsize(plan->dtype), half_bytes = (n / 2 + 1) * 2 * item;
    char *whole = scratch + transform_bytes(plan), *last = whole + (n - 1) * 2 * item;
    if (task->kind == CT_FFT_FROM_REAL) {
        memset(whole, 0, (size_t)(n * 2 * item));
        kernels->copy_reals(whole, 2, in, 1, n, 1);
        CT_TRY(transform(plan, whole, whole, task->inverse, task->scale, scratch));
        memcpy(out, whole, (size_t)half_bytes);
        kernels->copy_reals(out, 1, out, 1, 1, task->edge_scale);
        memset(out + item, 0, (size_t)item);
        return CT_OK;
    }
    memcpy(whole, in, (size_t)half_bytes);
    kernels->copy_reals(whole, 1, whole, 1, 1, task->edge_scale);
    memset(whole + item, 0, (size_t)item);
    kernels->copy_reals(last, -2, in + 2 * item, 2, n / 2, 1);
    kernels->copy_reals(last + item, -2, in + 3 * item, 2, n / 2, -1);
    CT_TRY(transform(plan, whole, whole, task->inverse, task->scale, scratch));
    kernels->copy_reals(out, 1, whole, 2, n, 1);
    return CT_OK;
}

ct_status ct_long_fft(const ct_fft_task *task, void *out, const void *in, void *scratch) {
    if (task->kind == CT_FFT_COMPLEX)
        return transform(task->plan, out, in, task->inverse, task->scale, scratch);
    if (task->length % 2)
        return odd_real(task, out, in, scratch);
    if (task->kind == CT_FFT_TO_REAL) {
        kernels_of(task->plan)->untangle(task, out, in);
        return transform(task->plan, out, out, true, 1, scratch);
    }
    CT_TRY(transform(task->plan, out, in, false, task->scale / 2, scratch));
    kernels_of(task->plan)->untangle(task, out, out);
    return CT_OK;
}
