// Hands a kernel tiles of an operand. A tile that the kernel cannot read where it lies, because of its strides or its
// dtype, is staged through a small buffer that stays in cache. Results go back the same way.
#pragma once

#include "ops/tiles/kernels.h"

// What a kernel accepts beyond rows of adjacent elements, or demands.
typedef enum {
    CT_ROWS = 0,
    CT_SPLAT_OK = 1,
    CT_DENSE = 2, // each row follows the last without a gap
} ct_feed_form;

typedef struct {
    const ct_tiles_table *kernels;
    ct_dtype stored, computed;
    int64_t step, stride;      // bytes between rows, and between columns
    const ct_pattern *pattern; // if present, replaces `stride`; only for reading
    unsigned form;             // ct_feed_form flags
} ct_feed;

// One thread's buffers for one feed.
typedef struct {
    char *buffer, *uncast;
    int64_t bytes;
    const char *origin; // the tile that is in the buffer: a broadcast operand is staged once
    int64_t rows, width;
} ct_stage;

// Whether tiles of this size are used where they lie.
CT_INLINE bool ct_feed_is_direct(const ct_feed *feed, int64_t rows, int64_t width) {
    if (feed->stored != feed->computed || feed->pattern)
        return false;
    bool free_step = !(feed->form & CT_DENSE) || rows == 1;
    int64_t size = ct_itemsize(feed->stored);
    if (feed->stride == size || width == 1)
        return free_step || feed->step == width * size;
    return feed->stride == 0 && (feed->form & CT_SPLAT_OK) && (free_step || feed->step == 0);
}

// Makes room for tiles of up to this size. Pair it with ct_stage_close, even if it fails.
ct_status ct_stage_open(ct_stage *stage, const ct_feed *feed, int64_t rows, int64_t width);
void ct_stage_close(ct_stage *stage);

ct_tile ct_feed_stage(const ct_feed *feed, ct_stage *stage, char *origin, int64_t rows, int64_t width);

CT_INLINE ct_tile ct_feed_read(const ct_feed *feed, ct_stage *stage, char *origin, int64_t rows, int64_t width) {
    if (stage->buffer)
        return ct_feed_stage(feed, stage, origin, rows, width);
    return (ct_tile){origin, feed->step, feed->stride == 0 && width > 1};
}

// Where the kernel is to put a result; ct_feed_write then delivers it.
CT_INLINE ct_tile ct_feed_target(const ct_feed *feed, const ct_stage *stage, char *origin, int64_t width) {
    if (stage->buffer)
        return (ct_tile){stage->buffer, width * ct_itemsize(feed->computed), false};
    return (ct_tile){origin, feed->step, false};
}

void ct_feed_unstage(const ct_feed *feed, const ct_stage *stage, char *origin, int64_t rows, int64_t width);

CT_INLINE void ct_feed_write(const ct_feed *feed, const ct_stage *stage, char *origin, int64_t rows, int64_t width) {
    if (stage->buffer)
        ct_feed_unstage(feed, stage, origin, rows, width);
}
