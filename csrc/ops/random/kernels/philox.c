// Philox4x32-10, a block to each 64-bit lane. See Note [Random stream].
#include "ops/random/kernels.h"
#include "simd/simd.h"

enum { ROUNDS = 10, BATCH = 2 }; // a round is a chain of dependent steps, so two run side by side

static const uint32_t MULTIPLIER[2] = {0xd2511f53, 0xcd9e8d57}, KEY_STEP[2] = {0x9e3779b9, 0xbb67ae85};

// Only the low half of each lane counts. What the high half holds never reaches it.
typedef struct {
    uvec x[4];
} blocks;

CT_INLINE uvec u_splat(uint64_t x) { return (uvec)i_splat((ielem)x); }

CT_INLINE blocks mixed(blocks b, const uvec key[2]) {
    uvec p = u_mul_halves(b.x[0], u_splat(MULTIPLIER[0])), q = u_mul_halves(b.x[2], u_splat(MULTIPLIER[1]));
    return (blocks){{(q >> 32) ^ (b.x[1] ^ key[0]), q, (p >> 32) ^ (b.x[3] ^ key[1]), p}};
}

CT_INLINE vec joined(uvec low, uvec high) { return (vec)((low & UINT32_MAX) | high << 32); }

CT_INLINE void store_blocks(uint64_t *words, blocks b) {
    vec first = joined(b.x[0], b.x[1]), second = joined(b.x[2], b.x[3]);
#if HAS_SHUFFLES
    v_store(words, v_zip_low(first, second));
    v_store(words + LANES, v_zip_high(first, second));
#else
    v_store(words, first);
    v_store(words + 1, second);
#endif
}

static void fill(uint64_t *words, ct_stream from, uint32_t attempt, int64_t count) {
    uvec keys[ROUNDS][2];
    for (int round = 0; round < ROUNDS; round++)
        for (int half = 0; half < 2; half++)
            keys[round][half] = u_splat((from.seed >> 32 * half) + (uint64_t)round * KEY_STEP[half]);
    // The lanes take the blocks in the order that the zips undo.
    const uvec lane = (uvec)i_iota(), first = from.block + (lane >> 1) + (lane & 1) * (LANES / 2);
    for (int64_t at = 0; at < count; at += BATCH * LANES) {
        blocks batch[BATCH];
        UNROLLED
        for (int k = 0; k < BATCH; k++) {
            uvec counter = first + (uint64_t)(at + k * LANES);
            batch[k] = (blocks){{counter, counter >> 32, u_splat(attempt), u_splat(0)}};
        }
        UNROLLED
        for (int round = 0; round < ROUNDS; round++) {
            UNROLLED
            for (int k = 0; k < BATCH; k++) {
                batch[k] = mixed(batch[k], keys[round]);
                KEEP_ORDER(batch[k].x[0]);
                KEEP_ORDER(batch[k].x[2]);
            }
        }
        UNROLLED
        for (int k = 0; k < BATCH; k++)
            store_blocks(words + 2 * (at + k * LANES), batch[k]);
    }
}

CT_EXPORT_KERNELS(philox) = {fill};
