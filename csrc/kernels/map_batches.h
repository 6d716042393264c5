// A faster loop for long unary formulas. MAP_BATCHED_KERNEL and MAP_BATCHED_ENTRY use it where it pays.
//
// Such a formula fills the processor's window, so the loads that follow start too late to hide a cache miss. This
// loop prefetches, and computes a batch of vectors before it stores any.
#pragma once

#include "kernels/map_loop.h"

enum { BATCH_VECTORS = 4, BATCH = BATCH_VECTORS * LANES, BATCH_AHEAD = 1024, BATCH_FROM_COST = 3 };

CT_INLINE void map_batch(elem *out, const elem *in, bool stream, value_formula formula) {
    vec v[BATCH_VECTORS];
    UNROLLED
    for (int line = 0; line < BATCH * ELEM_SIZE; line += CT_CACHE_LINE) {
        prefetch(in, BATCH_AHEAD + line);
        if (!stream)
            prefetch(out, BATCH_AHEAD + line);
    }
    const map_row row = {.in = {(const char *)in}, .advance = {-1}};
    UNROLLED
    for (int i = 0; i < BATCH_VECTORS; i++)
        v[i] = formula(&row, i * LANES, LANES);
    UNROLLED
    for (int i = 0; i < BATCH_VECTORS; i++) {
        if (__builtin_expect(stream, false))
            v_stream(out + i * LANES, v[i]);
        else
            v_store(out + i * LANES, v[i]);
    }
}

// Runs the whole batches of each row, and leaves the remaining columns to `plain`.
CT_INLINE void map_batches(const ct_map_args *args, value_formula formula, ct_map_kernel plain) {
    const int64_t batched = args->in[0].splat ? 0 : args->width / BATCH * BATCH;
    if (batched == 0) {
        plain(args);
        return;
    }
    ct_map_args rest = *args;
    for (int64_t r = 0; r < rest.rows; r++) {
        elem *out = (elem *)(rest.out.data + r * rest.out.step);
        const elem *in = (const elem *)(rest.in[0].data + r * rest.in[0].step);
        for (int64_t at = 0; at < batched; at += BATCH)
            map_batch(out + at, in + at, rest.stream, formula);
    }
    rest.out.data += batched * ELEM_SIZE;
    rest.in[0].data += batched * ELEM_SIZE;
    rest.width -= batched;
    plain(&rest);
}

// For ops of the kind VALUE.
#define MAP_BATCHED_KERNEL(name, inputs, kind, cost) \
    MAP_KERNEL(name, inputs, kind, cost) \
    static void name##_batched(const ct_map_args *args) { map_batches(args, name##_at, name##_kernel); }

#define MAP_BATCHED_ENTRY(name, inputs, kind, cost) \
    [CT_OP_##name] = LANES > 1 && inputs == 1 && cost >= BATCH_FROM_COST ? name##_batched : name##_kernel,
