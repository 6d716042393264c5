#include "ops/conv/plan.h"

#include <string.h>

#include "core/memory.h"
#include "core/pool.h"

enum {
    WINOGRAD_CHANNELS = 16, // with fewer, the transforms cost more than they save
    STAGE_BYTES = 192 << 10,
    FEWEST_PIXELS = 48, // in a block: enough to pay for bringing in the weights
    MOST_PIXELS = 512,
    PLANE_PIXELS = 4096, // in all the planes of a depthwise block, which stay in the first-level cache
    FEWEST_TILED_PIXELS = 224,
    MOST_TILED_PIXELS = 288,
    SHORTEST_RUN = 8,   // of a tensor with gaps, for a copy to follow it and not the buffer
    WIDEST_BLOCK = 128, // a wider one would be so low that most of its stage is border
};

static ct_conv_method choose_method(const ct_conv_layer *l, bool allows_winograd) {
    if (l->inputs == 1 && l->outputs == 1)
        return CT_DEPTHWISE;
    bool fits = allows_winograd && ct_min(l->inputs, l->outputs) >= WINOGRAD_CHANNELS && l->weight.size[1] == 1;
    for (int d = CT_HEIGHT; d <= CT_WIDTH; d++)
        fits &= l->weight.size[d] == 3 && l->stride[d] == 1 && l->dilation[d] == 1;
    return fits ? CT_WINOGRAD : CT_DIRECT;
}

// By Note [Conv order], for the weight's gradient this may not depend on the target or the threads.
static int64_t pixels_wanted(const ct_conv_plan *p) {
    if (p->method == CT_DEPTHWISE)
        return p->is_planar ? PLANE_PIXELS / p->layer.inputs : MOST_PIXELS;
    int64_t fitting = STAGE_BYTES / p->itemsize / p->layer.inputs;
    if (p->method == CT_WINOGRAD)
        return ct_max(FEWEST_TILED_PIXELS, ct_min(fitting / 2, MOST_TILED_PIXELS));
    for (int d = 0; d < CT_AXES; d++)
        fitting /= ct_min(p->layer.stride[d], p->kernel[d]);
    return ct_max(FEWEST_PIXELS, ct_min(fitting, MOST_PIXELS));
}

CT_INLINE int64_t tile_side(const ct_conv_plan *p, int d) { return p->method == CT_WINOGRAD && d >= CT_HEIGHT ? 2 : 1; }

static void choose_blocks(ct_conv_plan *p) {
    const int64_t *size = p->layer.output.size, wanted = pixels_wanted(p);
    p->block_count = p->block_pixels = 1;
    for (int d = CT_AXES - 1; d >= 0; d--) {
        int64_t side = tile_side(p, d), room = wanted / p->block_pixels;
        if (d == CT_WIDTH && p->kernel[CT_HEIGHT] > 1)
            room = ct_min(WIDEST_BLOCK, room / side);
        int64_t tiles = ct_ceil_div(size[d], side);
        p->block[d] = ct_ceil_div(tiles, ct_ceil_div(tiles, ct_max(room / side, 1))) * side;
        p->blocks[d] = ct_ceil_div(size[d], p->block[d]);
        p->block_count *= p->blocks[d];
        p->block_pixels *= p->block[d];
    }
}

static void lay_out_stage(ct_conv_plan *p) {
    const ct_conv_layer *l = &p->layer;
    int64_t step = ct_capped_product(l->inputs, p->itemsize);
    if (p->method != CT_DIRECT || step > CT_CACHE_LINE)
        step = ct_round_up(step, CT_CACHE_LINE);
    if (step % (8 * CT_CACHE_LINE) == 0) // or the pixels would share a few cache sets
        step += CT_CACHE_LINE;
    if (p->is_planar)
        step = p->itemsize;
    for (int d = CT_AXES - 1; d >= 0; d--) {
        int64_t one_run =
            ct_capped_product(p->block[d] - 1, l->stride[d]) + ct_capped_product(p->kernel[d] - 1, l->dilation[d]) + 1;
        int64_t runs = ct_capped_product(p->block[d], p->kernel[d]);
        p->has_runs[d] = runs < one_run;
        p->stage_step[d] = step;
        p->pixel_step[d] = p->has_runs[d] ? step : step * l->stride[d];
        p->tap_step[d] = step * (p->has_runs[d] ? p->block[d] : l->dilation[d]);
        step = ct_capped_product(step, ct_min(runs, one_run));
    }
    // A plane has a spare line for the last vector to reach into, and an odd number of lines, for the cache sets.
    p->channel_step = p->is_planar ? (ct_round_up(step, CT_CACHE_LINE) + CT_CACHE_LINE) | CT_CACHE_LINE : p->itemsize;
    p->stage_bytes = p->is_planar ? ct_capped_product(p->channel_step, l->inputs) : step;
}

int64_t ct_plane_span(const ct_conv_plan *p, const int64_t size[CT_AXES]) {
    int64_t span = 1;
    for (int d = 0; d < CT_AXES; d++)
        span += (size[d] - 1) * (p->pixel_step[d] / p->itemsize);
    return span;
}

// Planes suit a layer with too few channels for the lanes, and spare a depthwise one the transposes of a planar input.
static bool suits_planes(const ct_conv_plan *p) {
    const ct_conv_layer *l = &p->layer;
    if (l->stride[1] > 1 || l->stride[CT_HEIGHT] > 1 || l->stride[CT_WIDTH] > 1)
        return false;
    if (p->method != CT_DEPTHWISE)
        return 2 * l->outputs <= p->kernels->lanes;
    return 2 * l->groups <= p->kernels->lanes ||
           (l->input.step[CT_WIDTH] == p->itemsize && l->input.size[CT_WIDTH] >= p->kernels->lanes);
}

void ct_plan_conv(ct_conv_plan *p, const ct_conv_layer *layer, unsigned allowed) {
    ct_conv_layer *l = &p->layer;
    *l = *layer;
    allowed = ct_is_float(l->dtype) ? allowed : 0;
    p->method = choose_method(l, allowed & CT_ALLOW_WINOGRAD);
    p->kernels = CT_CURRENT_TABLE(conv)->conv[l->dtype];
    p->moves = ct_moves(CT_CURRENT_TABLE(tiles), l->dtype);
    p->multiply = p->method == CT_DEPTHWISE ? p->kernels->multiply_lanes : p->kernels->multiply;
    p->itemsize = ct_itemsize(l->dtype);
    p->all_outputs = l->groups * l->outputs;
    p->is_planar = allowed & CT_ALLOW_PLANES && suits_planes(p);
    if (p->method == CT_DEPTHWISE) {
        const int64_t *size = l->output.size, planes = ct_max(PLANE_PIXELS / size[1] / size[2] / size[3], 1);
        l->inputs = l->outputs = ct_min(ct_min(l->groups, p->kernels->panel), p->is_planar ? planes : l->groups);
        l->groups = ct_ceil_div(l->groups, l->outputs);
        l->weight.channel_step = l->group_step;
        l->group_step *= l->outputs;
    }
    p->has_even_blocks = allowed & CT_ALLOW_EVEN_BLOCKS;
    p->taps = 1;
    for (int d = 0; d < CT_AXES; d++)
        p->taps *= p->kernel[d] = d ? l->weight.size[d] : 1;
    p->panels = ct_ceil_div(l->outputs, p->kernels->panel);
    p->panel_bytes = ct_conv_panel_at(p, 0, 0).step;
    choose_blocks(p);
    lay_out_stage(p);
    if (p->is_planar && ct_plane_span(p, p->block) + p->kernels->lanes > 2 * p->block_pixels) // mostly border
        ct_plan_conv(p, layer, allowed & ~CT_ALLOW_PLANES);
}

ct_conv_block ct_conv_block_at(const ct_conv_plan *p, int64_t index) {
    ct_conv_block block = {.pixels = 1};
    for (int d = CT_AXES - 1; d >= 0; index /= p->blocks[d--]) {
        const int64_t own = index % p->blocks[d], side = tile_side(p, d), size = p->layer.output.size[d];
        int64_t start = own * p->block[d], end = start + p->block[d];
        if (p->has_even_blocks) {
            const int64_t tiles = ct_ceil_div(size, side);
            start = (int64_t)((__int128)tiles * own / p->blocks[d]) * side;
            end = (int64_t)((__int128)tiles * (own + 1) / p->blocks[d]) * side;
        }
        block.start[d] = start;
        block.size[d] = ct_min(end, size) - start;
        block.pixels *= block.padded[d] = ct_round_up(block.size[d], tile_side(p, d));
    }
    return block;
}

ct_conv_panel ct_conv_panel_at(const ct_conv_plan *p, int64_t group, int64_t index) {
    int64_t first = index * p->kernels->panel, outputs = p->layer.outputs;
    int64_t count = ct_min(p->kernels->panel, ct_min(outputs, p->all_outputs - group * outputs) - first);
    int64_t width = ct_round_up(count, p->kernels->lanes);
    return (ct_conv_panel){group, first, count, width, width * p->itemsize};
}

int64_t ct_conv_shares(const ct_conv_plan *p, int64_t items) {
    int64_t threads = ct_num_threads(), shares = 1;
    while (shares < p->panels && items * shares % threads && items * shares < 4 * threads)
        shares++;
    return shares;
}

int64_t ct_conv_cost(const ct_conv_plan *p) {
    int64_t terms = p->layer.weight.size[0] * p->taps;
    return ct_capped_product(p->block_pixels * p->panel_bytes / p->itemsize, terms / 8 + 2);
}

void ct_list_offsets(int64_t *offsets, const int64_t size[CT_AXES], const int64_t step[CT_AXES]) {
    const int64_t width = size[3], across = step[3];
    for (int64_t n = 0; n < size[0]; n++)
        for (int64_t z = 0; z < size[1]; z++)
            for (int64_t y = 0; y < size[2]; y++)
                for (int64_t x = 0, at = n * step[0] + z * step[1] + y * step[2]; x < width; x++, at += across)
                    *offsets++ = at;
}

void ct_list_tiles(int64_t *offsets, const ct_conv_block *block, const int64_t step[CT_AXES]) {
    const int64_t *size = block->padded;
    ct_list_offsets(offsets, (int64_t[]){size[0], size[1], size[2] / 2, size[3] / 2},
                    (int64_t[]){step[0], step[1], 2 * step[2], 2 * step[3]});
}

ct_grid ct_dense_grid(const ct_conv_plan *p, char *data, const int64_t size[CT_AXES], int64_t step) {
    ct_grid grid = {data, p->itemsize};
    for (int d = CT_AXES - 1; d >= 0; step *= size[d--]) {
        grid.step[d] = step;
        grid.size[d] = size[d];
    }
    return grid;
}

ct_grid ct_stage_grid(const ct_conv_plan *p, char *data) {
    ct_grid grid = {data, p->channel_step};
    memcpy(grid.step, p->stage_step, sizeof grid.step);
    return grid;
}

ct_grid ct_output_part(const ct_conv_plan *p, const ct_conv_block *block, const ct_conv_panel *panel) {
    ct_grid part = p->layer.output;
    part.data += (panel->group * p->layer.outputs + panel->first) * part.channel_step;
    for (int d = 0; d < CT_AXES; d++) {
        part.data += block->start[d] * part.step[d];
        part.size[d] = block->size[d];
    }
    return part;
}

ct_grid ct_weight_part(const ct_conv_plan *p, const ct_conv_panel *panel, int64_t first_input, int64_t inputs) {
    ct_grid part = p->layer.weight;
    part.data += panel->group * p->layer.group_step + panel->first * part.channel_step + first_input * part.step[0];
    part.size[0] = inputs;
    return part;
}

CT_INLINE void swap(int64_t *a, int64_t *b) {
    const int64_t first = *a;
    *a = *b;
    *b = first;
}

// Merges the axes that run on from each other on both sides. Each copy is then a matrix of the channels and of the axis
// along which the tensor moves least.
static void move_grid(const ct_conv_plan *p, ct_grid buffer, ct_grid tensor, int64_t channels, bool writes) {
    int64_t *size = tensor.size;
    if (buffer.channel_step != p->itemsize && ct_abs(tensor.step[CT_HEIGHT]) < ct_abs(tensor.channel_step)) {
        swap(&buffer.channel_step, &buffer.step[CT_HEIGHT]); // both have planes, so they are copied one by one
        swap(&tensor.channel_step, &tensor.step[CT_HEIGHT]);
        swap(&channels, &size[CT_HEIGHT]);
    }
    for (int d = CT_AXES - 2, inner = CT_AXES - 1; d >= 0; d--) {
        if (tensor.step[d] == tensor.step[inner] * size[inner] && buffer.step[d] == buffer.step[inner] * size[inner]) {
            size[inner] *= size[d];
            size[d] = 1;
        } else if (size[d] > 1) {
            inner = d;
        }
    }
    int along = CT_AXES - 1;
    for (int d = CT_AXES - 2; d >= 0; d--)
        if (size[d] > 1 && (size[along] == 1 || ct_abs(tensor.step[d]) < ct_abs(tensor.step[along])))
            along = d;
    const int64_t rows = size[along], sign = tensor.step[along] < 0 ? -1 : 1;
    if (sign < 0) {
        tensor.data += (rows - 1) * tensor.step[along];
        buffer.data += (rows - 1) * buffer.step[along];
    }
    size[along] = 1;
    for (int64_t i[CT_AXES] = {0}; i[0] < size[0];) {
        ct_matrix near = {buffer.data, sign * buffer.step[along], buffer.channel_step};
        ct_matrix far = {tensor.data, sign * tensor.step[along], tensor.channel_step};
        for (int d = 0; d < CT_AXES; d++) {
            near.data += i[d] * buffer.step[d];
            far.data += i[d] * tensor.step[d];
        }
        if (ct_abs(far.step) < ct_abs(far.stride) && far.step != p->itemsize && rows >= SHORTEST_RUN)
            p->moves->copy(ct_matrix_transposed(writes ? far : near), ct_matrix_transposed(writes ? near : far),
                           channels, rows);
        else
            p->moves->copy(writes ? far : near, writes ? near : far, rows, channels);
        for (int d = CT_AXES - 1; ++i[d] == size[d] && d > 0; d--)
            i[d] = 0;
    }
}

void ct_read_grid(const ct_conv_plan *p, const ct_grid *buffer, const ct_grid *tensor, int64_t channels) {
    move_grid(p, *buffer, *tensor, channels, false);
}

void ct_write_grid(const ct_conv_plan *p, const ct_grid *buffer, const ct_grid *tensor, int64_t channels) {
    move_grid(p, *buffer, *tensor, channels, true);
}

typedef struct {
    const ct_conv_plan *plan;
    const ct_conv_block *block;
    int64_t channels;
    bool has_padding; // found by a dry run, which copies nothing
    bool is_dry;
} staging;

// Narrows both grids along axis `d` to each run's part within the input, and goes on to the next axis.
static void stage_runs(staging *s, const ct_grid *stage, const ct_grid *input, int d) {
    const ct_conv_plan *p = s->plan;
    const ct_conv_layer *l = &p->layer;
    if (d == CT_AXES) {
        if (!s->is_dry)
            ct_read_grid(p, stage, input, s->channels);
        return;
    }
    const int64_t pixels = s->block->padded[d], gap = p->has_runs[d] ? l->stride[d] : 1;
    const int64_t length =
        p->has_runs[d] ? pixels : (pixels - 1) * l->stride[d] + (p->kernel[d] - 1) * l->dilation[d] + 1;
    for (int64_t run = 0; run < (p->has_runs[d] ? p->kernel[d] : 1); run++) {
        int64_t origin = s->block->start[d] * l->stride[d] + run * l->dilation[d] - l->padding[d];
        int64_t begin = ct_ceil_div(ct_max(-origin, 0), gap);
        int64_t end = ct_min(length, ct_ceil_div(ct_max(input->size[d] - origin, 0), gap));
        s->has_padding |= begin > 0 || end < length;
        if (begin >= end)
            continue;
        ct_grid to = *stage, from = *input;
        to.data += run * p->tap_step[d] + begin * to.step[d];
        from.data += (origin + begin * gap) * from.step[d];
        from.step[d] *= gap;
        from.size[d] = end - begin;
        stage_runs(s, &to, &from, d + 1);
    }
}

void ct_stage_input(const ct_conv_plan *p, char *data, const ct_conv_block *block, int64_t group) {
    staging s = {p, block, p->layer.inputs, .is_dry = true};
    ct_grid stage = ct_stage_grid(p, data), input = p->layer.input;
    input.data += group * p->layer.inputs * input.channel_step;
    if (p->method == CT_DEPTHWISE)
        s.channels = ct_conv_panel_at(p, group, 0).count;
    stage_runs(&s, &stage, &input, 0);
    // Spare lanes are computed with too, and stale bytes there could be slow subnormals.
    if (s.has_padding || p->is_planar || (p->method != CT_DIRECT && s.channels % p->kernels->lanes))
        memset(data, 0, (size_t)p->stage_bytes);
    s.is_dry = false;
    stage_runs(&s, &stage, &input, 0);
}

void ct_spread_stage(const ct_conv_plan *p, char *to, char *stage, const ct_conv_block *block, int64_t *offsets) {
    ct_list_tiles(offsets, block, p->pixel_step);
    const ct_squares tiles = {stage, 0, p->pixel_step[CT_HEIGHT], p->pixel_step[CT_WIDTH], offsets};
    const ct_squares points = ct_spread_input_at(p, to);
    p->kernels->spread_input(&points, &tiles, block->pixels / 4, ct_round_up(p->layer.inputs, p->kernels->lanes), NULL);
}

int64_t ct_alloc_buffers(int count, char *buffers[], const int64_t bytes[]) {
    int64_t total = 0;
    for (int i = 0; i < count; i++)
        total += ct_round_up(bytes[i], CT_CACHE_LINE);
    if (!(buffers[0] = ct_alloc(total)))
        return 0;
    for (int i = 1; i < count; i++)
        buffers[i] = buffers[i - 1] + ct_round_up(bytes[i - 1], CT_CACHE_LINE);
    return total;
}
