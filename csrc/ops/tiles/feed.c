#include "ops/tiles/feed.h"

#include "core/memory.h"

ct_status ct_stage_open(ct_stage *stage, const ct_feed *feed, int64_t rows, int64_t width) {
    *stage = (ct_stage){0};
    if (ct_feed_is_direct(feed, rows, width))
        return CT_OK;
    int64_t computed = ct_round_up(rows * width * ct_itemsize(feed->computed), CT_CACHE_LINE);
    stage->bytes = computed + (feed->stored == feed->computed ? 0 : rows * width * ct_itemsize(feed->stored));
    if (!(stage->buffer = ct_alloc(stage->bytes)))
        return CT_NO_MEMORY;
    stage->uncast = feed->stored == feed->computed ? stage->buffer : stage->buffer + computed;
    return CT_OK;
}

void ct_stage_close(ct_stage *stage) { ct_free(stage->buffer, stage->bytes); }

static void cast(const ct_feed *feed, ct_tile out, ct_dtype to, ct_tile in, ct_dtype from, int64_t rows,
                 int64_t width) {
    bool flat = out.step == width * ct_itemsize(to) && in.step == width * ct_itemsize(from);
    ct_map_args args = {flat ? 1 : rows, flat ? rows * width : width, out, {in}, false};
    ct_cast_kernel(feed->kernels, to, from)(&args);
}

ct_tile ct_feed_stage(const ct_feed *feed, ct_stage *stage, char *origin, int64_t rows, int64_t width) {
    // What repeats is staged once, if the kernel allows.
    bool splat = !feed->pattern && feed->stride == 0 && feed->step == 0 && (feed->form & CT_SPLAT_OK);
    bool one_row = splat || (feed->step == 0 && !(feed->form & CT_DENSE));
    rows = one_row ? 1 : rows;
    width = splat ? 1 : width;
    ct_tile staged = {stage->buffer, one_row ? 0 : width * ct_itemsize(feed->computed), splat};
    if (origin == stage->origin && width == stage->width && rows <= stage->rows)
        return staged;
    stage->origin = origin;
    stage->rows = rows;
    stage->width = width;

    const ct_move_kernels *moves = ct_moves(feed->kernels, feed->stored);
    int64_t size = ct_itemsize(feed->stored);
    bool casts = feed->stored != feed->computed;
    ct_tile uncast = {stage->uncast, width * size, false};
    if (feed->pattern)
        moves->gather(uncast.data, origin, feed->pattern, rows);
    else if (casts && feed->stride == size)
        uncast = (ct_tile){origin, feed->step, false};
    else
        moves->copy((ct_matrix){uncast.data, uncast.step, size}, (ct_matrix){origin, feed->step, feed->stride}, rows,
                    width);
    if (casts)
        cast(feed, staged, feed->computed, uncast, feed->stored, rows, width);
    return staged;
}

void ct_feed_unstage(const ct_feed *feed, const ct_stage *stage, char *origin, int64_t rows, int64_t width) {
    int64_t size = ct_itemsize(feed->stored);
    ct_tile uncast = {stage->uncast, width * size, false};
    if (feed->stored != feed->computed) {
        bool in_place = feed->stride == size;
        ct_tile to = in_place ? (ct_tile){origin, feed->step, false} : uncast;
        cast(feed, to, feed->stored, ct_feed_target(feed, stage, origin, width), feed->computed, rows, width);
        if (in_place)
            return;
    }
    ct_moves(feed->kernels, feed->stored)
        ->copy((ct_matrix){origin, feed->step, feed->stride}, (ct_matrix){uncast.data, uncast.step, size}, rows, width);
}
