// What the passes of a convolution share: its description, its division into blocks, and the moves between the tensors
// and the kernels' buffers.
//
// The output's pixels are cut into *blocks*, and its channels into *panels*. The input that a block reads is *staged*:
// copied, with its padding, into a buffer whose channels are adjacent. So every layout reaches the same kernels, and no
// temporary grows with the batch. The weights of a panel are *packed*, a *slab* of input channels at a time.
#pragma once

#include "ops/conv/kernels.h"
#include "ops/tiles/kernels.h"

// The batch, and three spatial dims of which the first may be made up. The batch is a dim with a kernel of one tap.
enum { CT_AXES = 4, CT_HEIGHT = 2, CT_WIDTH = 3 };

// Pixels, or taps, that each have channels. Steps are in bytes.
typedef struct {
    char *data;
    int64_t channel_step, step[CT_AXES], size[CT_AXES];
} ct_grid;

typedef struct {
    ct_dtype dtype;
    ct_grid input, output;
    ct_grid weight; // its channels are the outputs of a group, and its first axis has the inputs
    int64_t groups, group_step;
    int64_t inputs, outputs; // channels in a group
    ct_matrix bias;          // one column, which may be absent
    int64_t stride[CT_AXES], padding[CT_AXES], dilation[CT_AXES];
} ct_conv_layer;

typedef enum { CT_DIRECT, CT_DEPTHWISE, CT_WINOGRAD } ct_conv_method;

enum { CT_WINOGRAD_POINTS = 16 };

typedef struct {
    ct_conv_layer layer; // a depthwise one has its channels gathered into groups of one panel
    ct_conv_method method;
    const ct_conv_kernels *kernels;
    const ct_move_kernels *moves;
    void (*multiply)(const ct_conv_product *);
    int64_t itemsize, all_outputs, taps, kernel[CT_AXES];
    int64_t block[CT_AXES], blocks[CT_AXES], block_count, block_pixels;
    bool has_even_blocks; // they differ by at most a tile, so that threads get equal work; or else the last is short
    int64_t panels, panel_bytes; // of a group; and of a row of the widest
    // Along an axis the stage holds one run of the input, or where that has less, a run for each tap.
    bool has_runs[CT_AXES];
    int64_t stage_step[CT_AXES], pixel_step[CT_AXES], tap_step[CT_AXES], stage_bytes;
    // A *planar* stage has a plane for each channel instead. All of a plane's elements from the first pixel to the last
    // are then computed, and those between the rows are thrown away.
    bool is_planar;
    int64_t channel_step;
} ct_conv_plan;

typedef struct {
    int64_t start[CT_AXES], size[CT_AXES];
    int64_t padded[CT_AXES], pixels; // what is computed: whole tiles, for Winograd
} ct_conv_block;

typedef struct {
    int64_t group, first, count; // `first` counts within the group
    int64_t width, step;         // `count` in whole vectors, as elements and as bytes
} ct_conv_panel;

enum { CT_ALLOW_WINOGRAD = 1, CT_ALLOW_PLANES = 2, CT_ALLOW_EVEN_BLOCKS = 4 };

// No size of the layer is zero. `allowed` has those flags, which integers ignore.
void ct_plan_conv(ct_conv_plan *plan, const ct_conv_layer *layer, unsigned allowed);
// The elements of a plane from the first pixel of a block of this size to its last.
int64_t ct_plane_span(const ct_conv_plan *plan, const int64_t size[CT_AXES]);
ct_conv_block ct_conv_block_at(const ct_conv_plan *plan, int64_t index);
ct_conv_panel ct_conv_panel_at(const ct_conv_plan *plan, int64_t group, int64_t index);
// Into how many shares to cut the panels, so that `items` of other work keep all threads busy.
int64_t ct_conv_shares(const ct_conv_plan *plan, int64_t items);
// The work in one panel of one block, in the pool's units.
int64_t ct_conv_cost(const ct_conv_plan *plan);

// Lists the offsets of the points of a box, in row-major order.
void ct_list_offsets(int64_t *offsets, const int64_t size[CT_AXES], const int64_t step[CT_AXES]);
// The same for the first pixel of each of Winograd's tiles.
void ct_list_tiles(int64_t *offsets, const ct_conv_block *block, const int64_t step[CT_AXES]);

CT_INLINE void ct_list_multiples(int64_t *offsets, int64_t count, int64_t step) {
    ct_list_offsets(offsets, (int64_t[]){1, 1, 1, count}, (int64_t[]){0, 0, 0, step});
}

// A buffer of a panel's channels, in row-major order.
ct_grid ct_dense_grid(const ct_conv_plan *plan, char *data, const int64_t size[CT_AXES], int64_t step);
// One with the steps of the stage.
ct_grid ct_stage_grid(const ct_conv_plan *plan, char *data);

// The parts of the tensors that a panel covers.
ct_grid ct_output_part(const ct_conv_plan *plan, const ct_conv_block *block, const ct_conv_panel *panel);
ct_grid ct_weight_part(const ct_conv_plan *plan, const ct_conv_panel *panel, int64_t first_input, int64_t inputs);

// These copy `channels` of each point of `tensor`.
void ct_read_grid(const ct_conv_plan *plan, const ct_grid *buffer, const ct_grid *tensor, int64_t channels);
void ct_write_grid(const ct_conv_plan *plan, const ct_grid *buffer, const ct_grid *tensor, int64_t channels);
void ct_stage_input(const ct_conv_plan *plan, char *stage, const ct_conv_block *block, int64_t group);

// Winograd's 16 matrices of `rows` rows lie this far apart. The spare line keeps them out of each other's cache sets.
CT_INLINE int64_t ct_point_step(int64_t rows, int64_t step) { return rows * step + CT_CACHE_LINE; }

CT_INLINE ct_squares ct_winograd_points(char *data, int64_t step, int64_t point_step) {
    return (ct_squares){data, step, 4 * point_step, point_step};
}

CT_INLINE ct_squares ct_spread_input_at(const ct_conv_plan *plan, char *data) {
    const int64_t step = plan->stage_step[CT_WIDTH];
    return ct_winograd_points(data, step, ct_point_step(plan->block_pixels / 4, step));
}

// Transforms the staged tiles of a block. `offsets` is room for one of each.
void ct_spread_stage(const ct_conv_plan *plan, char *to, char *stage, const ct_conv_block *block, int64_t *offsets);

// The product, or if that is beyond any memory, a size that is too.
CT_INLINE int64_t ct_capped_product(int64_t a, int64_t b) {
    const int64_t cap = (int64_t)1 << 48;
    int64_t product;
    return __builtin_mul_overflow(a, b, &product) || product > cap ? cap : product;
}

// Allocates `count` buffers as one block, which starts with the first. Returns its size for ct_free, or 0 on failure.
int64_t ct_alloc_buffers(int count, char *buffers[], const int64_t bytes[]);

// The two passes. The first writes the layer's output, and the second its weight.
ct_status ct_conv_forward(const ct_conv_layer *layer);
ct_status ct_conv_weight_gradient(const ct_conv_layer *layer);
