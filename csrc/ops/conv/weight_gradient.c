// The weight's gradient: a product of the staged input and the output's gradient, summed over the pixels. Threads share
// out the parts of Note [Conv order], each of which has sums of its own, and the panels.
#include <stdatomic.h>
#include <string.h>

#include "core/memory.h"
#include "core/pool.h"
#include "ops/conv/plan.h"

enum {
    MOST_PARTS = 32,
    PARTS_BYTES = 2 << 20, // for each group
    PART_PIXELS = 1024,    // the least that pays for adding up another part
    FINISHED_ROWS = 144,   // at a time
};

typedef struct {
    ct_conv_plan plan;
    int64_t inputs;
    int64_t planes; // a panel's sums have a plane for each tap, or each of Winograd's points, with a row for each input
    int64_t parts, shares, panel_bytes, part_bytes;
    int64_t slab, slabs; // the inputs that are finished at a time
    char *sums;
    atomic_bool *is_finite;
} job;

enum {
    STAGE,
    GRADIENT, // of one panel of the block
    TERM_AT,  // the offsets of the pixels in the stage, or of the tiles in the spread input
    ROW_AT,   // and those of the taps and channels
    // For Winograd:
    SPREAD_INPUT,
    SPREAD_GRADIENT,
    TILE_AT,
    BUFFERS,
};

static char *sums_of(const job *j, int64_t part, int64_t group, int64_t panel) {
    return j->sums + part * j->part_bytes + (group * j->plan.panels + panel) * j->panel_bytes;
}

static int64_t plane_step(const job *j, int64_t step) {
    return j->plan.method == CT_WINOGRAD ? ct_point_step(j->inputs, step) : j->inputs * step;
}

static void add_block(const job *j, char *const buffers[], const ct_conv_block *block, const ct_conv_panel *panel,
                      char *sums, bool continues) {
    const ct_conv_plan *p = &j->plan;
    const int64_t step = panel->step, tiles = block->pixels / 4;
    const ct_grid gradient = ct_dense_grid(p, buffers[GRADIENT], block->padded, step);
    const ct_grid source = ct_output_part(p, block, panel);
    if (panel->count < panel->width || memcmp(block->size, block->padded, sizeof block->size))
        memset(gradient.data, 0, (size_t)(block->pixels * step));
    ct_read_grid(p, &gradient, &source, panel->count);
    ct_conv_product product = {
        j->planes * j->inputs,       panel->width,  block->pixels, buffers[STAGE], (int64_t *)buffers[ROW_AT],
        (int64_t *)buffers[TERM_AT], gradient.data, sums,          step,           .continues = continues};
    if (p->method != CT_WINOGRAD) {
        p->multiply(&product);
        return;
    }
    int64_t *tile_at = (int64_t *)buffers[TILE_AT];
    ct_list_tiles(tile_at, block, gradient.step);
    const ct_squares input = ct_spread_input_at(p, buffers[SPREAD_INPUT]);
    const ct_squares points = ct_winograd_points(buffers[SPREAD_GRADIENT], step, ct_point_step(tiles, step));
    p->kernels->spread_output(&points, &(ct_squares){gradient.data, 0, gradient.step[CT_HEIGHT], step, tile_at}, tiles,
                              panel->width, NULL);
    product.rows = j->inputs;
    product.depth = tiles;
    for (int point = 0; point < CT_WINOGRAD_POINTS; point++) {
        product.a = input.data + point * input.across;
        product.b = points.data + point * points.across;
        product.out = sums + point * plane_step(j, step);
        p->multiply(&product);
    }
}

static ct_status sum_item(const job *j, char *const buffers[], int64_t item) {
    const ct_conv_plan *p = &j->plan;
    const int64_t share = item % j->shares, group = item / j->shares % p->layer.groups;
    const int64_t part = item / j->shares / p->layer.groups, first = p->block_count * part / j->parts;
    for (int64_t index = first; index < p->block_count * (part + 1) / j->parts; index++) {
        const ct_conv_block block = ct_conv_block_at(p, index);
        ct_stage_input(p, buffers[STAGE], &block, group);
        if (p->method == CT_WINOGRAD)
            ct_spread_stage(p, buffers[SPREAD_INPUT], buffers[STAGE], &block, (int64_t *)buffers[TILE_AT]);
        else
            ct_list_offsets((int64_t *)buffers[TERM_AT], block.padded, p->pixel_step);
        for (int64_t i = p->panels * share / j->shares; i < p->panels * (share + 1) / j->shares; i++) {
            CT_TRY(ct_checkpoint());
            const ct_conv_panel panel = ct_conv_panel_at(p, group, i);
            add_block(j, buffers, &block, &panel, sums_of(j, part, group, i), index > first);
        }
    }
    return CT_OK;
}

static ct_status sum_range(const void *argument, int64_t begin, int64_t end) {
    const job *j = argument;
    const ct_conv_plan *p = &j->plan;
    const int64_t offset = sizeof(int64_t), tiles = p->block_pixels / 4;
    const int64_t bytes[BUFFERS] = {
        [STAGE] = p->stage_bytes,
        [GRADIENT] = p->block_pixels * p->panel_bytes,
        [TERM_AT] = p->block_pixels * offset,
        [ROW_AT] = ct_capped_product(j->inputs * p->taps, offset),
        [SPREAD_INPUT] = ct_capped_product(CT_WINOGRAD_POINTS, ct_spread_input_at(p, NULL).across),
        [SPREAD_GRADIENT] = CT_WINOGRAD_POINTS * ct_point_step(tiles, p->panel_bytes),
        [TILE_AT] = tiles * offset,
    };
    char *buffers[BUFFERS];
    const int64_t total = ct_alloc_buffers(p->method == CT_WINOGRAD ? BUFFERS : SPREAD_INPUT, buffers, bytes);
    if (!total)
        return CT_NO_MEMORY;
    ct_list_offsets((int64_t *)buffers[ROW_AT], (int64_t[]){p->kernel[1], p->kernel[2], p->kernel[3], j->inputs},
                    (int64_t[]){p->tap_step[1], p->tap_step[2], p->tap_step[3], p->itemsize});
    if (p->method == CT_WINOGRAD)
        ct_list_multiples((int64_t *)buffers[TERM_AT], tiles, p->stage_step[CT_WIDTH]);
    ct_status status = CT_OK;
    for (int64_t item = begin; item < end && status == CT_OK; item++)
        status = sum_item(j, buffers, item);
    ct_free(buffers[0], total);
    return status;
}

// Adds up the parts of one slab of one panel, and writes it to the weight by way of `spare`.
static void finish_slab(const job *j, char *spare, int64_t item) {
    const ct_conv_plan *p = &j->plan;
    const int64_t index = item / j->slabs % p->panels, first = item % j->slabs * j->slab;
    const ct_conv_panel panel = ct_conv_panel_at(p, item / j->slabs / p->panels, index);
    const int64_t inputs = ct_min(j->slab, j->inputs - first), step = panel.step, plane = plane_step(j, step);
    char *sums = sums_of(j, 0, panel.group, index) + first * step;
    for (int64_t i = 0; i < j->planes; i++)
        for (int64_t part = 1; part < j->parts; part++)
            p->kernels->add(sums + i * plane, sums + i * plane + part * j->part_bytes, inputs * panel.width);
    if (p->method == CT_WINOGRAD) {
        const ct_squares points = ct_winograd_points(sums, step, plane), taps = {spare, 9 * step, 3 * step, step};
        if (!p->kernels->gather_weight(&taps, &points, inputs, panel.width, NULL))
            *j->is_finite = false;
    } else {
        for (int64_t tap = 0; tap < p->taps; tap++)
            p->moves->copy((ct_matrix){spare + tap * step, p->taps * step, p->itemsize},
                           (ct_matrix){sums + tap * plane, step, p->itemsize}, inputs, panel.width);
    }
    const ct_grid weights = ct_weight_part(p, &panel, first, inputs);
    const ct_grid finished = ct_dense_grid(p, spare, weights.size, step);
    ct_write_grid(p, &finished, &weights, panel.count);
}

static ct_status finish_range(const void *argument, int64_t begin, int64_t end) {
    const job *j = argument;
    const int64_t bytes = j->slab * j->plan.taps * j->plan.panel_bytes;
    char *spare = ct_alloc(bytes);
    if (!spare)
        return CT_NO_MEMORY;
    for (int64_t item = begin; item < end; item++)
        finish_slab(j, spare, item);
    ct_free(spare, bytes);
    return CT_OK;
}

// A power of two, which the usual thread counts divide. By Note [Conv order] it follows from one group's shapes alone.
static int64_t count_parts(const job *j, int64_t outputs) {
    const ct_conv_plan *p = &j->plan;
    int64_t most = PARTS_BYTES / p->itemsize / outputs / j->inputs / j->planes, parts = 1;
    most = ct_min(ct_min(most, MOST_PARTS), ct_capped_product(p->block_count, p->block_pixels) / PART_PIXELS);
    while (2 * parts <= most)
        parts *= 2;
    return parts;
}

static ct_status find_gradient(const ct_conv_layer *layer, unsigned allowed, atomic_bool *is_finite) {
    job j = {.inputs = layer->inputs, .is_finite = is_finite};
    const ct_conv_plan *p = &j.plan;
    ct_plan_conv(&j.plan, layer, allowed);
    const int64_t groups = p->layer.groups;
    j.planes = p->method == CT_WINOGRAD ? CT_WINOGRAD_POINTS : p->taps;
    j.parts = count_parts(&j, layer->outputs);
    j.shares = ct_conv_shares(p, j.parts * groups);
    j.panel_bytes = ct_capped_product(j.planes, ct_capped_product(j.inputs, p->panel_bytes) + CT_CACHE_LINE);
    j.part_bytes = ct_capped_product(groups * p->panels, j.panel_bytes);
    j.slab = ct_min(j.inputs, ct_max(FINISHED_ROWS / p->taps, 1));
    j.slabs = ct_ceil_div(j.inputs, j.slab);
    if (!(j.sums = ct_alloc(j.parts * j.part_bytes)))
        return CT_NO_MEMORY;
    int64_t cost = ct_capped_product(ct_conv_cost(p), p->block_count / j.parts * (p->panels / j.shares));
    ct_status status = ct_parallel(j.parts * groups * j.shares, cost, sum_range, &j);
    cost = j.slab * j.planes * p->panel_bytes / p->itemsize * (j.parts + 1);
    status = status ? status : ct_parallel(groups * p->panels * j.slabs, cost, finish_range, &j);
    ct_free(j.sums, j.parts * j.part_bytes);
    return status;
}

// See Note [Winograd].
ct_status ct_conv_weight_gradient(const ct_conv_layer *layer) {
    atomic_bool is_finite = true;
    CT_TRY(find_gradient(layer, CT_ALLOW_WINOGRAD, &is_finite));
    return is_finite ? CT_OK : find_gradient(layer, 0, &is_finite);
}
