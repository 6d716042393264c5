// The forward pass, which also serves each phase of a transposed convolution. Threads share out the blocks.
#include <string.h>

#include "core/memory.h"
#include "core/pool.h"
#include "ops/conv/plan.h"

enum {
    WINOGRAD_SLAB = 64, // short chains make up for the error of the transforms
    FEW_BLOCKS = 2,     // these pack each slab just before its use, which spares the weights a trip through memory
};

typedef struct {
    ct_conv_plan plan;
    int64_t inputs;      // channels that a pixel's sum goes over
    int64_t direct_slab; // channels
    int64_t slab, slabs; // the same for the plan's method, and how many there are
    int64_t slab_bytes, shares;
    char *packed; // if present, every slab of every panel
} job;

enum {
    STAGE,
    SUMS,     // of one panel of the block
    BIAS,     // of the panel
    PIXEL_AT, // offsets in the stage; or if that is planar, those of the planes in the sums
    TERM_AT,  // likewise, for a slab
    SLAB,
    // For Winograd:
    SPREAD_SLAB,
    SPREAD_INPUT,
    SPREAD_SUMS,
    DIRECT_SUMS,
    TILE_AT,    // offsets in the stage or the sums
    ROW_AT,     // of the tiles in the spread input
    CHANNEL_AT, // within one
    BUFFERS,
};

// Lays a slab out by input channel, tap and output channel.
static void pack_slab(const job *j, char *to, const ct_conv_panel *panel, int64_t first, int64_t inputs) {
    const ct_grid weights = ct_weight_part(&j->plan, panel, first, inputs);
    const ct_grid packed = ct_dense_grid(&j->plan, to, weights.size, panel->step);
    if (panel->count < panel->width)
        memset(to, 0, (size_t)(inputs * packed.step[0]));
    ct_read_grid(&j->plan, &packed, &weights, panel->count);
}

// Packs a slab for the plan's method. Winograd's goes through `spare`, a few channels at a time.
static void prepare_slab(const job *j, char *to, char *spare, const ct_conv_panel *panel, int64_t slab) {
    const int64_t first = slab * j->slab, inputs = ct_min(j->slab, j->inputs - first), step = panel->step;
    if (j->plan.method != CT_WINOGRAD) {
        pack_slab(j, to, panel, first, inputs);
        return;
    }
    for (int64_t done = 0; done < inputs; done += CT_WINOGRAD_POINTS) {
        const int64_t count = ct_min(CT_WINOGRAD_POINTS, inputs - done);
        const ct_squares points = ct_winograd_points(to + done * step, step, ct_point_step(j->slab, step));
        pack_slab(j, spare, panel, first + done, count);
        j->plan.kernels->spread_weight(&points, &(ct_squares){spare, 9 * step, 3 * step, step}, count, panel->width,
                                       NULL);
    }
}

static int64_t plain_slab_bytes(const job *j) {
    int64_t inputs = j->plan.method == CT_WINOGRAD ? ct_max(CT_WINOGRAD_POINTS, j->direct_slab) : j->direct_slab;
    return ct_capped_product(inputs * j->plan.taps, j->plan.panel_bytes);
}

static ct_status pack_range(const void *argument, int64_t begin, int64_t end) {
    const job *j = argument;
    const int64_t panels = j->plan.panels, bytes = plain_slab_bytes(j);
    char *spare = NULL;
    if (j->plan.method == CT_WINOGRAD && !(spare = ct_alloc(bytes)))
        return CT_NO_MEMORY;
    for (int64_t i = begin; i < end; i++) {
        const ct_conv_panel panel = ct_conv_panel_at(&j->plan, i / j->slabs / panels, i / j->slabs % panels);
        prepare_slab(j, j->packed + i * j->slab_bytes, spare, &panel, i % j->slabs);
    }
    ct_free(spare, bytes);
    return CT_OK;
}

static const char *find_slab(const job *j, char *const buffers[], const ct_conv_panel *panel, int64_t slab) {
    const ct_conv_plan *p = &j->plan;
    if (j->packed)
        return j->packed +
               ((panel->group * p->panels + panel->first / p->kernels->panel) * j->slabs + slab) * j->slab_bytes;
    char *to = buffers[p->method == CT_WINOGRAD ? SPREAD_SLAB : SLAB];
    prepare_slab(j, to, buffers[SLAB], panel, slab);
    return to;
}

static void sum_directly(const job *j, char *const buffers[], char *sums, const ct_conv_block *block,
                         const ct_conv_panel *panel, const char *bias) {
    const ct_conv_plan *p = &j->plan;
    ct_conv_product product = {block->pixels,
                               panel->width,
                               .row_at = (int64_t *)buffers[PIXEL_AT],
                               .term_at = (int64_t *)buffers[TERM_AT],
                               .out = sums,
                               .step = panel->step};
    for (int64_t slab = 0, first = 0; first < j->inputs; slab++, first += j->direct_slab) {
        const int64_t inputs = ct_min(j->direct_slab, j->inputs - first);
        if (p->method == CT_WINOGRAD)
            pack_slab(j, buffers[SLAB], panel, first, inputs);
        product.b = p->method == CT_WINOGRAD ? buffers[SLAB] : find_slab(j, buffers, panel, slab);
        product.a = buffers[STAGE] + first * p->itemsize;
        product.depth = inputs * p->taps;
        product.continues = first > 0;
        product.bias = first + inputs == j->inputs ? bias : NULL;
        p->multiply(&product);
    }
}

static void sum_by_planes(const job *j, char *const buffers[], const ct_conv_block *block, const ct_conv_panel *panel,
                          const char *bias) {
    const ct_conv_plan *p = &j->plan;
    const int64_t rows = p->method == CT_DEPTHWISE ? 1 : panel->count;
    // A depthwise layer would wait for memory, so it fetches its output, and the input of the next group, as it goes.
    const ct_grid output = ct_output_part(p, block, panel), *input = &p->layer.input;
    const char *ahead = input->data + (panel->group + 1) % p->layer.groups * p->layer.inputs * input->channel_step;
    for (int d = 0; d < CT_AXES; d++)
        ahead += ct_min(block->start[d], input->size[d] - 1) * input->step[d];
    ct_conv_product product = {rows, ct_round_up(ct_plane_span(p, block->size), p->kernels->lanes),
                               .term_at = (int64_t *)buffers[TERM_AT], .out = buffers[SUMS], .step = panel->step};
    for (int64_t slab = 0, first = 0; first < j->inputs; slab++, first += j->slab) {
        const char *weights = find_slab(j, buffers, panel, slab);
        product.depth = ct_min(j->slab, j->inputs - first) * p->taps;
        product.continues = first > 0;
        for (int64_t row = 0; row < panel->count; row += rows) {
            product.a = buffers[STAGE] + (first + row) * p->channel_step;
            product.b = weights + row * p->itemsize;
            product.row_at = (int64_t *)buffers[PIXEL_AT] + row;
            product.bias = bias && slab == j->slabs - 1 ? bias + row * p->itemsize : NULL;
            product.ahead[0] = output.data + row * output.channel_step;
            product.ahead[1] = ahead + row * input->channel_step;
            p->kernels->multiply_planes(&product);
        }
    }
}

// See Note [Winograd].
static void sum_by_winograd(const job *j, char *const buffers[], const ct_grid *sums, const ct_conv_block *block,
                            const ct_conv_panel *panel, const char *bias) {
    const ct_conv_plan *p = &j->plan;
    const int64_t tiles = block->pixels / 4, step = panel->step;
    const ct_squares input = ct_spread_input_at(p, buffers[SPREAD_INPUT]);
    const ct_squares points = ct_winograd_points(buffers[SPREAD_SUMS], step, ct_point_step(tiles, step));
    ct_conv_product product = {tiles, panel->width, .row_at = (int64_t *)buffers[ROW_AT],
                               .term_at = (int64_t *)buffers[CHANNEL_AT], .step = step};
    for (int64_t slab = 0; slab < j->slabs; slab++) {
        const char *weights = find_slab(j, buffers, panel, slab);
        product.depth = ct_min(j->slab, j->inputs - slab * j->slab);
        product.continues = slab > 0;
        for (int point = 0; point < CT_WINOGRAD_POINTS; point++) {
            product.a = input.data + point * input.across + slab * j->slab * p->itemsize;
            product.b = weights + point * ct_point_step(j->slab, step);
            product.out = points.data + point * points.across;
            p->multiply(&product);
        }
    }
    int64_t *tile_at = (int64_t *)buffers[TILE_AT];
    ct_list_tiles(tile_at, block, sums->step);
    const ct_squares pixels = {sums->data, 0, sums->step[CT_HEIGHT], step, tile_at};
    if (!p->kernels->gather_output(&pixels, &points, tiles, panel->width, bias)) {
        sum_directly(j, buffers, buffers[DIRECT_SUMS], block, panel, bias);
        p->kernels->replace_nonfinite(sums->data, buffers[DIRECT_SUMS], block->pixels * panel->width);
    }
}

static const char *pack_bias(const ct_conv_plan *p, char *to, const ct_conv_panel *panel) {
    const ct_matrix bias = ct_matrix_from(p->layer.bias, panel->group * p->layer.outputs + panel->first, 0);
    if (!bias.data)
        return NULL;
    memset(to, 0, (size_t)panel->step);
    p->moves->copy((ct_matrix){to, 0, p->itemsize}, ct_matrix_transposed(bias), 1, panel->count);
    return to;
}

static ct_status run_item(const job *j, char *const buffers[], int64_t item) {
    const ct_conv_plan *p = &j->plan;
    // The blocks of one sample and group follow each other, so that the input is read in long runs.
    const int64_t per_sample = p->block_count / p->blocks[0], share = item % j->shares, place = item / j->shares;
    const int64_t group = place / per_sample % p->layer.groups, sample = place / per_sample / p->layer.groups;
    const ct_conv_block block = ct_conv_block_at(p, sample * per_sample + place % per_sample);
    ct_stage_input(p, buffers[STAGE], &block, group);
    if (p->is_planar)
        ct_list_multiples((int64_t *)buffers[PIXEL_AT], p->layer.outputs, p->channel_step);
    else
        ct_list_offsets((int64_t *)buffers[PIXEL_AT], block.padded, p->pixel_step);
    if (p->method == CT_WINOGRAD)
        ct_spread_stage(p, buffers[SPREAD_INPUT], buffers[STAGE], &block, (int64_t *)buffers[TILE_AT]);
    for (int64_t i = p->panels * share / j->shares; i < p->panels * (share + 1) / j->shares; i++) {
        CT_TRY(ct_checkpoint());
        const ct_conv_panel panel = ct_conv_panel_at(p, group, i);
        const ct_grid sums =
            p->is_planar ? ct_stage_grid(p, buffers[SUMS]) : ct_dense_grid(p, buffers[SUMS], block.padded, panel.step);
        const ct_grid output = ct_output_part(p, &block, &panel);
        const char *bias = pack_bias(p, buffers[BIAS], &panel);
        if (p->method == CT_WINOGRAD)
            sum_by_winograd(j, buffers, &sums, &block, &panel, bias);
        else if (p->is_planar)
            sum_by_planes(j, buffers, &block, &panel, bias);
        else
            sum_directly(j, buffers, sums.data, &block, &panel, bias);
        ct_write_grid(p, &sums, &output, panel.count);
    }
    return CT_OK;
}

static ct_status run_range(const void *argument, int64_t begin, int64_t end) {
    const job *j = argument;
    const ct_conv_plan *p = &j->plan;
    const int64_t offset = sizeof(int64_t), tiles = p->block_pixels / 4;
    const int64_t bytes[BUFFERS] = {
        [STAGE] = p->stage_bytes,
        [SUMS] = p->is_planar ? p->layer.outputs * p->channel_step : p->block_pixels * p->panel_bytes,
        [BIAS] = p->panel_bytes,
        [PIXEL_AT] = (p->is_planar ? p->layer.outputs : p->block_pixels) * offset,
        [TERM_AT] = ct_capped_product(j->direct_slab * p->taps, offset),
        [SLAB] = plain_slab_bytes(j),
        [SPREAD_SLAB] = j->slab_bytes,
        [SPREAD_INPUT] = ct_capped_product(CT_WINOGRAD_POINTS, ct_spread_input_at(p, NULL).across),
        [SPREAD_SUMS] = CT_WINOGRAD_POINTS * ct_point_step(tiles, p->panel_bytes),
        [DIRECT_SUMS] = p->block_pixels * p->panel_bytes,
        [TILE_AT] = tiles * offset,
        [ROW_AT] = tiles * offset,
        [CHANNEL_AT] = j->slab * offset,
    };
    char *buffers[BUFFERS];
    const int64_t total = ct_alloc_buffers(p->method == CT_WINOGRAD ? BUFFERS : SPREAD_SLAB, buffers, bytes);
    if (!total)
        return CT_NO_MEMORY;
    ct_list_offsets((int64_t *)buffers[TERM_AT], (int64_t[]){j->direct_slab, p->kernel[1], p->kernel[2], p->kernel[3]},
                    (int64_t[]){p->channel_step, p->tap_step[1], p->tap_step[2], p->tap_step[3]});
    if (p->method == CT_WINOGRAD) {
        ct_list_multiples((int64_t *)buffers[ROW_AT], tiles, p->stage_step[CT_WIDTH]);
        ct_list_multiples((int64_t *)buffers[CHANNEL_AT], j->slab, p->itemsize);
    }
    ct_status status = CT_OK;
    for (int64_t item = begin; item < end && status == CT_OK; item++)
        status = run_item(j, buffers, item);
    ct_free(buffers[0], total);
    return status;
}

ct_status ct_conv_forward(const ct_conv_layer *layer) {
    job j = {.inputs = layer->inputs};
    const ct_conv_plan *p = &j.plan;
    ct_plan_conv(&j.plan, layer, CT_ALLOW_WINOGRAD | CT_ALLOW_PLANES | CT_ALLOW_EVEN_BLOCKS);
    j.slab = j.direct_slab = ct_min(j.inputs, ct_max(CT_CONV_CHAIN / p->taps, 1));
    j.slab_bytes = plain_slab_bytes(&j);
    if (p->method == CT_WINOGRAD) {
        j.slab = ct_min(j.inputs, WINOGRAD_SLAB);
        j.slab_bytes = CT_WINOGRAD_POINTS * ct_point_step(j.slab, p->panel_bytes);
    }
    j.slabs = ct_ceil_div(j.inputs, j.slab);
    j.shares = ct_conv_shares(p, p->block_count * p->layer.groups);

    const int64_t all_slabs = p->layer.groups * p->panels * j.slabs, bytes = ct_capped_product(all_slabs, j.slab_bytes);
    ct_status status = CT_OK;
    if (p->block_count > FEW_BLOCKS) {
        if (!(j.packed = ct_alloc(bytes)))
            return CT_NO_MEMORY;
        status = ct_parallel(all_slabs, j.slab_bytes / 2, pack_range, &j);
    }
    const int64_t cost = ct_capped_product(ct_conv_cost(p), p->panels / j.shares);
    status = status ? status : ct_parallel(p->block_count * p->layer.groups * j.shares, cost, run_range, &j);
    ct_free(j.packed, bytes);
    return status;
}
