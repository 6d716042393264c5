#include "ops/map/sequence.h"

#include "core/pool.h"
#include "ops/tiles/kernels.h"

enum { BLOCK = 512 };

typedef struct {
    const ct_view *out;
    bool is_integer;
    int64_t int_start, int_step;
    int64_t int_last, int_gaps; // if there are gaps, the integers run to `int_last` and have no whole step
    double first, last, step;
    int64_t from_last; // elements from here on count back from `last`
} sequence;

static ct_status fill_range(const void *job, int64_t begin, int64_t end) {
    const sequence s = *(const sequence *)job;
    ct_map_kernel cast = ct_cast_kernel(CT_CURRENT_TABLE(tiles), s.out->dtype, s.is_integer ? CT_I64 : CT_F64);
    int64_t final = s.out->shape.size[0] - 1;
    union {
        int64_t integer;
        double real;
    } block[BLOCK];
    for (; begin < end; begin += BLOCK) {
        int64_t count = ct_min(BLOCK, end - begin);
        for (int64_t i = begin; i < begin + count; i++) {
            if (s.int_gaps)
                block[i - begin].integer =
                    (int64_t)(((__int128_t)s.int_start * (s.int_gaps - i) + (__int128_t)s.int_last * i) / s.int_gaps);
            else if (s.is_integer)
                block[i - begin].integer = s.int_start + i * s.int_step;
            else
                block[i - begin].real =
                    i < s.from_last ? s.first + (double)i * s.step : s.last - (double)(final - i) * s.step;
        }
        char *to = s.out->data + begin * ct_itemsize(s.out->dtype);
        cast(&(ct_map_args){1, count, .out.data = to, .in[0].data = (char *)block});
    }
    return CT_OK;
}

static ct_status fill(sequence s) { return ct_parallel(s.out->shape.size[0], 4, fill_range, &s); }

static ct_status linspace_int(const ct_view *out, int64_t first, int64_t last) {
    int64_t gaps = ct_max(out->shape.size[0] - 1, 1);
    return fill((sequence){out, .is_integer = true, .int_start = first, .int_last = last, .int_gaps = gaps});
}

static ct_status linspace(const ct_view *out, double first, double last) {
    int64_t count = out->shape.size[0];
    double gaps = (double)ct_max(count - 1, 1), step = (last - first) / gaps;
    if (__builtin_isinf(step)) // the difference may overflow where the step does not
        step = last / gaps - first / gaps;
    return fill(
        (sequence){out, .first = first, .last = last, .step = count > 2 ? step : 0, .from_last = (count + 1) / 2});
}

ct_status ct_sequence(const ct_sequence_call *call) {
    switch (call->kind) {
    case CT_ARANGE_INT:
        return fill((sequence){call->out, .is_integer = true, .int_start = call->int_a, .int_step = call->int_b});
    case CT_ARANGE_FLOAT: return fill((sequence){call->out, .first = call->a, .step = call->b, .from_last = INT64_MAX});
    case CT_LINSPACE_INT: return linspace_int(call->out, call->int_a, call->int_b);
    default: return linspace(call->out, call->a, call->b);
    }
}
