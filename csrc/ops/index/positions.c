#include "ops/index/positions.h"

#include <string.h>

#include "core/loop.h"
#include "core/pool.h"
#include "ops/index/kernels.h"

// From indices

enum { TILE = 4096 };

typedef struct {
    ct_loop loop; // over the positions and the index
    ct_locate_args args;
    ct_dtype dtype;
} locating;

static ct_status locate_tiles(const void *shared, int64_t begin, int64_t end) {
    const locating *job = shared;
    const ct_axis *axis = job->loop.axis;
    ct_locate_args args = job->args;
    ct_cursor at;
    for (ct_cursor_seek(&at, &job->loop, begin); begin < end; begin++, ct_cursor_next(&at, &job->loop)) {
        args.width = ct_cursor_extent(&at, &job->loop, 0);
        args.rows = ct_cursor_extent(&at, &job->loop, 1);
        args.positions = (ct_matrix){at.data[0], axis[1].stride[0], axis[0].stride[0]};
        args.index = (ct_matrix){at.data[1], axis[1].stride[1], axis[0].stride[1]};
        if (!CT_CURRENT_TABLE(index)->indexing[job->dtype]->locate(&args))
            return CT_OUT_OF_RANGE;
    }
    return CT_OK;
}

ct_status ct_locate(const ct_locate_call *call) {
    const ct_view *positions = call->positions, *index = call->index;
    if (ct_numel(&positions->shape) == 0)
        return CT_OK;
    locating job;
    job.args = (ct_locate_args){.size = call->size, .wraps = call->wraps, .is_first = call->is_first};
    job.dtype = index->dtype;
    ct_loop_init(&job.loop, &positions->shape, 0, 2, (const ct_view *[]){positions, index});
    ct_loop_simplify(&job.loop, 1);
    ct_axis *axis = job.loop.axis;
    axis[0].tile = ct_min(axis[0].size, TILE);
    axis[1].tile = ct_min(axis[1].size, TILE / axis[0].tile);
    return ct_parallel(ct_loop_tiles(&job.loop), 4 * axis[0].tile * axis[1].tile, locate_tiles, &job);
}

// From a mask

enum { SHORTEST_PART = 4096, WORD = 8, SPARSE = 32 };

CT_INLINE uint64_t load_word(const char *p) {
    uint64_t word;
    memcpy(&word, p, sizeof word);
    return word;
}

// See Note [True bytes].
CT_INLINE int64_t count_nonzero_bytes(uint64_t word) {
    const uint64_t ones = 0x0101010101010101, low_bits = 0x7f * ones;
    return (int64_t)(((((word & low_bits) + low_bits) | word) >> 7 & ones) * ones >> 56);
}

static ct_status count_parts(const void *job, int64_t begin, int64_t end) {
    ct_census *census = *(ct_census *const *)job;
    for (int64_t part = begin; part < end; part++) {
        int64_t i = part * census->part_length, stop = ct_min(i + census->part_length, census->length), count = 0;
        for (; i + WORD <= stop; i += WORD)
            count += count_nonzero_bytes(load_word(census->mask + i));
        for (; i < stop; i++)
            count += census->mask[i] != 0;
        census->before[part + 1] = count;
    }
    return CT_OK;
}

ct_status ct_count_true(const ct_count_call *call) {
    ct_census *census = call->census;
    const ct_view *mask = call->mask;
    census->mask = mask->data;
    census->length = ct_numel(&mask->shape);
    census->part_length = ct_max(SHORTEST_PART, ct_ceil_div(census->length, CT_MASK_PARTS));
    census->parts = ct_ceil_div(census->length, census->part_length);
    CT_TRY(ct_parallel(census->parts, census->part_length, count_parts, &census));
    census->before[0] = 0;
    for (int64_t part = 0; part < census->parts; part++)
        census->before[part + 1] += census->before[part];
    census->count = census->before[census->parts];
    return CT_OK;
}

static void find_in_part(const char *mask, int64_t first, int64_t stop, int64_t *out, const int64_t *full) {
    bool is_sparse = (full - out) * SPARSE < stop - first; // only then is the test for an empty word predictable
    int64_t i = first;
    for (; i + WORD <= stop && full - out >= WORD; i += WORD) {
        if (is_sparse && load_word(mask + i) == 0)
            continue;
        _Pragma("GCC unroll 8")
        for (int byte = 0; byte < WORD; byte++) {
            *out = i + byte;
            out += mask[i + byte] != 0;
        }
    }
    for (; i < stop && out < full; i++) {
        while (i + WORD < stop && load_word(mask + i) == 0)
            i += WORD;
        *out = i;
        out += mask[i] != 0;
    }
    while (out < full) // another thread has cleared some of the mask
        *out++ = first;
}

static ct_status find_in_parts(const void *shared, int64_t begin, int64_t end) {
    const ct_find_call *job = shared;
    const ct_census *census = job->census;
    for (int64_t part = begin; part < end; part++) {
        int64_t first = part * census->part_length, stop = ct_min(first + census->part_length, census->length);
        int64_t *out = job->positions + census->before[part], *full = job->positions + census->before[part + 1];
        find_in_part(census->mask, first, stop, out, full);
    }
    return CT_OK;
}

ct_status ct_find_true(const ct_find_call *call) {
    return ct_parallel(call->census->parts, 4 * call->census->part_length, find_in_parts, call);
}

// To coordinates and offsets

typedef struct {
    int64_t *out;
    const int64_t *positions;
    int64_t count;
    const ct_shape *shape;
    const int64_t *stride; // NULL asks for coordinates
} unravelling;

// Divides only when a position leaves the row of the one before, which those of a mask seldom do.
static ct_status unravel(const void *shared, int64_t begin, int64_t end) {
    const unravelling job = *(const unravelling *)shared;
    const int last = job.shape->ndim - 1;
    const int64_t width = job.shape->size[last];
    int64_t coordinate[CT_MAX_DIMS], row_start = -width, row_offset = 0;
    for (int64_t i = begin; i < end; i++) {
        if ((uint64_t)(job.positions[i] - row_start) >= (uint64_t)width) {
            int64_t row = job.positions[i] / width;
            row_start = row * width;
            row_offset = 0;
            for (int d = last - 1; d >= 0; d--) {
                coordinate[d] = d ? row % job.shape->size[d] : row;
                row = d ? row / job.shape->size[d] : 0;
                row_offset += job.stride ? coordinate[d] * job.stride[d] : 0;
            }
        }
        int64_t column = job.positions[i] - row_start;
        if (job.stride) {
            job.out[i] = row_offset + column * job.stride[last];
            continue;
        }
        for (int d = 0; d < last; d++)
            job.out[d * job.count + i] = coordinate[d];
        job.out[last * job.count + i] = column;
    }
    return CT_OK;
}

ct_status ct_coordinates(const ct_coordinates_call *call) {
    const unravelling job = {call->out, call->positions, call->count, call->shape};
    return job.shape->ndim ? ct_parallel(job.count, 16, unravel, &job) : CT_OK;
}

ct_status ct_offsets(int64_t *out, const int64_t *positions, int64_t count, const ct_view *view) {
    return ct_parallel(count, 16, unravel, &(unravelling){out, positions, count, &view->shape, view->stride});
}
