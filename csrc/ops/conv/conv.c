#include "ops/conv/conv.h"

#include "ops/conv/plan.h"
#include "ops/map/map.h"

// The first dim of `view` becomes the first axis, and the second the channels.
static ct_grid grid_of(const ct_view *view) {
    const int64_t itemsize = ct_itemsize(view->dtype);
    ct_grid grid = {view->data, view->stride[1] * itemsize, {view->stride[0] * itemsize}, {view->shape.size[0], 1, 1}};
    for (int d = 2; d < view->shape.ndim; d++) {
        grid.step[CT_AXES - view->shape.ndim + d] = view->stride[d] * itemsize;
        grid.size[CT_AXES - view->shape.ndim + d] = view->shape.size[d];
    }
    return grid;
}

// Exchanges the roles of the weight's input and output channels.
static void swap_channels(ct_conv_layer *l) {
    int64_t step = l->weight.channel_step, outputs = l->outputs;
    l->weight.channel_step = l->weight.step[0];
    l->weight.step[0] = step;
    l->outputs = l->inputs;
    l->inputs = l->weight.size[0] = outputs;
}

static ct_conv_layer layer_of(const ct_conv_call *call) {
    const ct_view *weight = call->weight;
    ct_conv_layer l = {weight->dtype, grid_of(call->input), grid_of(call->output), grid_of(weight), call->groups};
    l.inputs = weight->shape.size[0] / l.groups; // the weight has its outputs first, so these are swapped below
    l.outputs = weight->shape.size[1];
    l.group_step = l.inputs * l.weight.step[0];
    swap_channels(&l);
    if (call->bias)
        l.bias = (ct_matrix){call->bias->data, call->bias->stride[0] * ct_itemsize(l.dtype)};
    for (int d = 0; d < CT_AXES; d++) {
        const int given = d - (CT_AXES + 2 - weight->shape.ndim);
        l.stride[d] = given < 0 ? 1 : call->stride[given];
        l.padding[d] = given < 0 ? 0 : call->padding[given];
        l.dilation[d] = given < 0 ? 1 : call->dilation[given];
    }
    return l;
}

static int64_t gcd(int64_t a, int64_t b) { return b ? gcd(b, a % b) : a; }

// Note [Phases]: the pixels of a transposed convolution's result that are a stride apart take the same taps. So each
// such *phase* is an ordinary convolution of stride 1 with those taps reversed, and no zeros are put in between.
// This runs the phases of the axes from `d` on. It skips those that have no tap.
static ct_status run_phases(const ct_conv_layer *l, int d) {
    if (d == CT_AXES)
        return ct_conv_forward(l);
    const int64_t stride = l->stride[d], dilation = l->dilation[d], common = gcd(stride, dilation);
    const int64_t period = stride / common; // taps that are this far apart have the same phase
    for (int64_t first = 0; first < ct_min(period, l->weight.size[d]); first++) {
        const int64_t taps = ct_ceil_div(l->weight.size[d] - first, period), last = first + (taps - 1) * period;
        const int64_t reach = last * dilation - l->padding[d], start = (reach % stride + stride) % stride;
        if (start >= l->output.size[d])
            continue;
        ct_conv_layer phase = *l;
        phase.output.data += start * l->output.step[d];
        phase.output.step[d] *= stride;
        phase.output.size[d] = ct_ceil_div(l->output.size[d] - start, stride);
        phase.weight.data += last * l->weight.step[d];
        phase.weight.step[d] *= -period;
        phase.weight.size[d] = taps;
        phase.stride[d] = 1;
        phase.dilation[d] = dilation / common;
        phase.padding[d] = (reach - start) / stride;
        CT_TRY(run_phases(&phase, d + 1));
    }
    return CT_OK;
}

static ct_status fill_with_bias(const ct_view *out, const ct_view *bias) {
    if (!bias)
        return ct_fill(out, 0);
    ct_view column;
    ct_view_copy(&column, bias);
    while (column.shape.ndim < out->shape.ndim - 1)
        ct_view_unsqueeze(&column, 1);
    return ct_copy(out, &column);
}

static ct_status transpose(const ct_conv_call *call) {
    ct_conv_layer l = layer_of(call);
    const ct_grid input = l.input;
    l.input = l.output;
    l.output = input;
    swap_channels(&l);
    bool has_gaps = false;
    for (int d = 1; d < CT_AXES; d++) {
        if (l.input.size[d] == 1 && l.dilation[d] == 1) // any stride will do, and this one meets no padding
            l.stride[d] = l.weight.size[d];
        has_gaps |= l.weight.size[d] < l.stride[d] || gcd(l.stride[d], l.dilation[d]) > 1;
    }
    if (has_gaps)
        CT_TRY(fill_with_bias(call->input, call->bias));
    return run_phases(&l, 1);
}

static bool is_consistent(const ct_conv_call *call, const ct_view *result) {
    const ct_shape *output = &call->output->shape, *input = &call->input->shape, *weight = &call->weight->shape;
    const ct_view *bias = call->bias;
    if (weight->ndim < 3 || weight->ndim > 5 || input->ndim != weight->ndim || output->ndim != weight->ndim)
        return false;
    for (int d = 0; d < weight->ndim - 2; d++)
        if (call->stride[d] < 1 || call->dilation[d] < 1)
            return false;
    if (bias && (bias->dtype != result->dtype || bias->shape.ndim != 1 || bias->shape.size[0] != result->shape.size[1]))
        return false;
    return call->groups > 0 && weight->size[0] % call->groups == 0 && input->size[1] % call->groups == 0 &&
           input->size[1] / call->groups == weight->size[1] && output->size[1] == weight->size[0] &&
           output->size[0] == input->size[0];
}

ct_status ct_convolve(const ct_conv_call *call) {
    const ct_view *const views[] = {call->output, call->input, call->weight}, *result = views[call->result];
    bool is_empty = false;
    for (int i = 0; i < 3; i++) {
        if (views[i]->dtype != result->dtype || !CT_CURRENT_TABLE(conv)->conv[result->dtype])
            return CT_UNSUPPORTED;
        is_empty |= ct_numel(&views[i]->shape) == 0;
    }
    if (!is_consistent(call, result))
        return CT_OUT_OF_RANGE;
    if (is_empty)
        return fill_with_bias(result, call->bias);
    if (call->result == CT_CONV_INPUT)
        return transpose(call);
    const ct_conv_layer layer = layer_of(call);
    return call->result == CT_CONV_OUTPUT ? ct_conv_forward(&layer) : ct_conv_weight_gradient(&layer);
}
