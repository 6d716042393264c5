// Small matrices, one to a lane: element i of each is in work[i].
#pragma once

#include "ops/linalg/kernels/rows.h"

enum { SMALL = 16 };

// Runs its statement for each set of `lanes` members of `group`, from member `first` on.
#define EACH_LANE_SET(group) \
    for (int first = 0, lanes; (lanes = (int)ct_min(LANES, (group)->count - first)) > 0; first += LANES)

// Spare lanes repeat the first matrix.
static inline void load_lanes(vec *work, void *const *matrices, int lanes, int64_t count) {
#if VEC_BYTES
    for (int64_t at = 0; lanes > 1 && at < count; at += LANES) {
        vec v[LANES];
        UNROLLED
        for (int i = 0; i < LANES; i++)
            v[i] = v_load_n((const elem *)matrices[i < lanes ? i : 0] + at, count - at);
        v_transpose(v);
        UNROLLED
        for (int i = 0; i < LANES; i++)
            if (at + i < count)
                work[at + i] = v[i];
    }
#endif
    for (int64_t i = 0; lanes == 1 && i < count; i++)
        work[i] = v_splat(((const elem *)matrices[0])[i]);
}

static inline void store_lanes(const vec *work, void *const *matrices, int lanes, int64_t count) {
#if VEC_BYTES
    for (int64_t at = 0; lanes > 1 && at < count; at += LANES) {
        vec v[LANES];
        UNROLLED
        for (int i = 0; i < LANES; i++)
            v[i] = work[at + i < count ? at + i : at];
        v_transpose(v);
        UNROLLED
        for (int i = 0; i < LANES; i++)
            if (i < lanes)
                v_store_n((elem *)matrices[i] + at, v[i], count - at);
    }
#endif
    for (int64_t i = 0; lanes == 1 && i < count; i++)
        ((elem *)matrices[0])[i] = v_lane(work[i], 0);
}

static inline void store_integer_lanes(const vec *work, void *const *targets, int lanes, int64_t count) {
    for (int lane = 0; lane < lanes; lane++)
        for (int64_t i = 0; i < count; i++)
            ((int32_t *)targets[lane])[i] = (int32_t)((const elem *)&work[i])[lane];
}

CT_INLINE void exchange_where(mask where, vec *x, vec *y, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        vec old = x[i];
        x[i] = v_select(where, y[i], old);
        y[i] = v_select(where, old, y[i]);
    }
}

// Keeps in `info` the first step, counted from 1, that has failed.
CT_INLINE vec note_failure(vec info, mask failed, int64_t step) {
    return v_select(m_and(failed, v_eq(info, v_zero())), v_splat((elem)(step + 1)), info);
}
