// Positions: row-major element numbers within some dims, made from indices or from a mask.
//
// Note [Own positions]: gathers and scatters read only positions that were checked as they were copied. So they need
// no check of their own, and nothing that happens to the indices meanwhile can lead them out of bounds.
#pragma once

#include "core/view.h"

typedef struct {
    const ct_view *positions, *index;
    int64_t size;
    bool wraps, is_first;
} ct_locate_call;

// Takes one more dim, of `size`, into the contiguous int64 `positions`, to which the int32 or int64 `index` broadcasts.
// With `wraps`, a negative index counts from the end. Returns CT_OUT_OF_RANGE if an index is.
ct_status ct_locate(const ct_locate_call *call);

enum { CT_MASK_PARTS = 256 };

// A contiguous bool mask, cut into parts for the threads.
typedef struct {
    const char *mask;
    int64_t length, part_length, parts;
    int64_t before[CT_MASK_PARTS + 1]; // the true elements before each part
    int64_t count;
} ct_census;

typedef struct {
    ct_census *census; // the result
    const ct_view *mask;
} ct_count_call;

ct_status ct_count_true(const ct_count_call *call);

typedef struct {
    const ct_census *census;
    int64_t *positions;
} ct_find_call;

// Writes `census->count` positions, in order. They are in range even if the mask has changed since the census.
ct_status ct_find_true(const ct_find_call *call);

typedef struct {
    int64_t *out;
    const int64_t *positions;
    int64_t count;
    const ct_shape *shape;
} ct_coordinates_call;

// Gives each of `count` positions in `shape` its coordinates: those along dim d start at `out + d * count`.
ct_status ct_coordinates(const ct_coordinates_call *call);

// Gives each of `count` positions in `view` its offset in elements.
ct_status ct_offsets(int64_t *out, const int64_t *positions, int64_t count, const ct_view *view);
