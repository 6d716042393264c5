#include "ops/sort/search.h"

#include "core/convert.h"
#include "core/pool.h"

enum {
    BATCH = 8, // searches that advance together, so that their loads overlap
    COST = 32, // of one search, in ct_parallel's units
};

typedef struct {
    const ct_view *out, *lines, *values;
    int64_t length, per_line;
    bool right;
} search_job;

CT_INLINE bool is_less(const char *a, const char *b, ct_dtype dtype) {
    if (!ct_is_float(dtype))
        return ct_load_int(a, dtype) < ct_load_int(b, dtype);
    double x = ct_load_float(a, dtype), y = ct_load_float(b, dtype);
    return !(x >= y) & (x == x);
}

// Without a branch on the data. The steps depend on the length alone, so an unsorted line cannot lead out of bounds.
CT_INLINE void search_batch(int64_t *out, const char *line, int64_t length, const char *values, int count,
                            ct_dtype dtype, bool right) {
    const int64_t size = ct_itemsize(dtype);
    int64_t passed[BATCH] = {0};
    for (int64_t choices = length + 1; choices > 1; choices -= choices / 2) {
        _Pragma("GCC unroll 8")
        for (int i = 0; i < count; i++) {
            const char *probe = line + (passed[i] + choices / 2 - 1) * size, *value = values + i * size;
            passed[i] += choices / 2 & -(int64_t)(right ? !is_less(value, probe, dtype) : is_less(probe, value, dtype));
        }
    }
    memcpy(out, passed, (size_t)count * sizeof *out);
}

CT_INLINE void search_typed(const search_job *job, int64_t at, int64_t end, ct_dtype dtype, bool right) {
    const int64_t size = ct_itemsize(dtype);
    int64_t *out = (int64_t *)job->out->data;
    for (int64_t row = at / job->per_line; at < end; row++) {
        const char *line = job->lines->data + row * job->length * size;
        int64_t stop = ct_min(end, (row + 1) * job->per_line);
        for (; at + BATCH <= stop; at += BATCH)
            search_batch(out + at, line, job->length, job->values->data + at * size, BATCH, dtype, right);
        for (; at < stop; at++)
            search_batch(out + at, line, job->length, job->values->data + at * size, 1, dtype, right);
    }
}

CT_INLINE ct_status search_side(const search_job *job, int64_t begin, int64_t end, bool right) {
    switch (job->values->dtype) {
    case CT_I32: search_typed(job, begin, end, CT_I32, right); return CT_OK;
    case CT_I64: search_typed(job, begin, end, CT_I64, right); return CT_OK;
    case CT_F32: search_typed(job, begin, end, CT_F32, right); return CT_OK;
    case CT_F64: search_typed(job, begin, end, CT_F64, right); return CT_OK;
    default: return CT_UNSUPPORTED;
    }
}

static ct_status search_range(const void *shared, int64_t begin, int64_t end) {
    const search_job *job = shared;
    return job->right ? search_side(job, begin, end, true) : search_side(job, begin, end, false);
}

ct_status ct_search(const ct_search_call *call) {
    const ct_view *lines = call->lines, *values = call->values;
    int last = lines->shape.ndim - 1;
    int64_t count = ct_numel(&values->shape);
    search_job job = {call->out,  lines, values, lines->shape.size[last], last ? values->shape.size[last] : count,
                      call->right};
    return ct_parallel(count, COST, search_range, &job);
}
