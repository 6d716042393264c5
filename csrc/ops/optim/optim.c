#include "ops/optim/optim.h"

#include "core/pool.h"
#include "ops/map/map.h"

enum { PIECE = 256 }; // so that threads do not share a cache line

typedef struct {
    const ct_optim_options *options;
    ct_dtype dtype;
    int64_t length;
    char *data[CT_OPTIM_OPERANDS];
} optim_job;

// By squaring, since libm's pow differs between machines.
static double power(double base, int64_t exponent) {
    double result = 1;
    for (; exponent > 0; exponent /= 2, base *= base)
        if (exponent % 2)
            result *= base;
    return result;
}

static ct_status step_pieces(const void *shared, int64_t begin, int64_t end) {
    const optim_job *job = shared;
    char *data[CT_OPTIM_OPERANDS];
    for (int i = 0; i < CT_OPTIM_OPERANDS; i++)
        data[i] = job->data[i] ? job->data[i] + begin * PIECE * ct_itemsize(job->dtype) : NULL;
    int64_t count = ct_min(end * PIECE, job->length) - begin * PIECE;
    CT_CURRENT_TABLE(optim)->optim[job->dtype]->step[job->options->rule](job->options, data, count);
    return CT_OK;
}

// Whether the kernel can walk `view` in the order of the dense `model`.
static bool runs_with(const ct_view *view, const ct_view *model) {
    for (int d = 0; d < view->shape.ndim; d++)
        if (view->shape.size[d] > 1 && view->stride[d] != model->stride[d])
            return false;
    return view->dtype == model->dtype;
}

ct_status ct_optim_step(const ct_optim_call *call) {
    ct_optim_options options = call->options;
    const ct_view *operands = call->operands;
    const int count = call->count;
    const ct_view *parameter = &operands[CT_PARAMETER];
    optim_job job = {&options, ct_compute_dtype(parameter->dtype), ct_numel(&parameter->shape)};
    if (!job.length)
        return CT_OK;
    options.correction1 = options.rule == CT_ADAM ? 1 - power(options.momentum, call->steps) : 1;
    options.correction2 = options.rule == CT_ADAM ? 1 - power(options.beta2, call->steps) : 1;

    // An operand of another order or dtype is staged. Nothing is written until all have their memory.
    ct_view model, staged[CT_OPTIM_OPERANDS];
    bool is_staged[CT_OPTIM_OPERANDS] = {0};
    ct_view_copy(&model, parameter);
    model.dtype = job.dtype;
    ct_set_strides_like(&model, 1, &parameter);
    ct_status status = CT_OK;
    for (int i = 0; i < count && status == CT_OK; i++) {
        is_staged[i] = !runs_with(&operands[i], &model);
        if (is_staged[i] && (status = ct_temporary_new(&staged[i], job.dtype, &model.shape, parameter)) == CT_OK)
            status = ct_copy(&staged[i], &operands[i]);
        job.data[i] = is_staged[i] ? staged[i].data : operands[i].data;
    }
    if (status == CT_OK)
        status = ct_parallel(ct_ceil_div(job.length, PIECE), PIECE * count, step_pieces, &job);
    for (int i = 0; i < count; i++) {
        if (is_staged[i] && i != CT_GRADIENT && status == CT_OK)
            status = ct_copy(&operands[i], &staged[i]);
        if (is_staged[i])
            ct_temporary_free(&staged[i]);
    }
    return status;
}
