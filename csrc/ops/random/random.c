#include "ops/random/random.h"

#include "core/convert.h"
#include "core/pool.h"
#include "ops/tiles/kernels.h"

enum { PIECE = 1024, COST = 8, SHUFFLE_PREFETCH = 16 };

typedef struct {
    const ct_draw *draw;
    const ct_view *out;
    ct_stream from;
    ct_draw_args args;
} draw_job;

// The type that values are made in, whose size is that of a word.
static ct_dtype made_in(const ct_draw *draw, const ct_view *out) {
    return draw->kind != CT_DRAW_REALS ? CT_I64 : out->dtype == CT_F64 ? CT_F64 : CT_F32;
}

static int64_t blocks_for(int64_t count, ct_dtype dtype) {
    return ct_ceil_div(count, CT_DRAW_GROUP) * (CT_DRAW_GROUP * ct_itemsize(dtype) / CT_PHILOX_BYTES);
}

uint64_t ct_draw_blocks(const ct_draw *draw, const ct_view *out) {
    return (uint64_t)blocks_for(ct_numel(&out->shape), made_in(draw, out));
}

// The largest value of a floating dtype that is less than `bound`.
static double largest_below(double bound, ct_dtype dtype) {
    int64_t bits = 0; // little-endian, so a narrower value lies in the low bits
    ct_store_float(&bits, dtype, bound);
    double nearest = ct_load_float(&bits, dtype);
    if (nearest == 0 && bound <= 0)
        ct_store_float(&bits, dtype, -0.0);
    if (nearest >= bound)
        bits += nearest > 0 ? -1 : 1;
    return ct_load_float(&bits, dtype);
}

static ct_draw_args args_for(const ct_draw *draw, ct_dtype dtype) {
    switch (draw->distribution) {
    case CT_UNIFORM:
        return (ct_draw_args){draw->a, draw->b - draw->a, draw->a < draw->b ? largest_below(draw->b, dtype) : draw->a};
    case CT_NORMAL: return (ct_draw_args){draw->a, draw->b};
    case CT_EXPONENTIAL: return (ct_draw_args){.scale = 1 / draw->a};
    default: return (ct_draw_args){.limit = draw->a};
    }
}

static uint64_t redrawn_word(ct_stream from, int64_t index, uint32_t attempt) {
    uint64_t words[CT_DRAW_GROUP];
    from.block += (uint64_t)index / 2;
    CT_CURRENT_TABLE(random)->philox[CT_I64]->fill(words, from, attempt, blocks_for(1, CT_I64));
    return words[index % 2];
}

// Lemire's unbiased integer in [0, range): the high half of word * range, unless the low half is among the first
// 2^64 mod range values. Then the word is drawn again, from its own place in the stream of the next attempt.
CT_INLINE uint64_t below(uint64_t range, uint64_t word, const draw_job *job, int64_t index) {
    __uint128_t product = (__uint128_t)word * range;
    if (__builtin_expect((uint64_t)product < range, false))
        for (uint32_t attempt = 1; (uint64_t)product < -range % range; attempt++)
            product = (__uint128_t)redrawn_word(job->from, index, attempt) * range;
    return (uint64_t)(product >> 64);
}

static void make_integers(uint64_t *out, const uint64_t *words, int64_t first, int64_t count, const draw_job *job) {
    const uint64_t lowest = (uint64_t)job->draw->lowest, range = (uint64_t)job->draw->highest - lowest + 1;
    if (job->draw->kind == CT_DRAW_PERMUTATION)
        for (int64_t i = 0; i < count; i++)
            out[i] = below((uint64_t)(first + i) + 1, words[i], job, first + i);
    else
        for (int64_t i = 0; i < count; i++)
            out[i] = lowest + (range ? below(range, words[i], job, first + i) : words[i]); // 0 stands for 2^64
}

static ct_status draw_pieces(const void *shared, int64_t begin, int64_t end) {
    const draw_job *job = shared;
    const ct_random_table *kernels = CT_CURRENT_TABLE(random);
    const ct_view *out = job->out;
    const ct_dtype dtype = made_in(job->draw, out);
    const int64_t total = ct_numel(&out->shape);
    _Alignas(CT_CACHE_LINE) uint64_t words[PIECE];
    for (int64_t first = begin * PIECE; first < end * PIECE; first += PIECE) {
        int64_t count = ct_min(PIECE, total - first), padded = ct_round_up(count, CT_DRAW_GROUP);
        ct_stream from = {job->from.seed, job->from.block + (uint64_t)blocks_for(first, dtype)};
        char *to = out->data + first * ct_itemsize(out->dtype);
        void *values = dtype == out->dtype && count == padded ? (void *)to : words;
        kernels->philox[CT_I64]->fill(words, from, 0, blocks_for(count, dtype));
        if (dtype == CT_I64)
            make_integers(values, words, first, count, job);
        else
            kernels->distribution[dtype]->draw[job->draw->distribution](values, words, padded, &job->args);
        if (values != to)
            ct_cast_kernel(CT_CURRENT_TABLE(tiles), out->dtype,
                           dtype)(&(ct_map_args){1, count, .out.data = to, .in[0].data = values});
    }
    return CT_OK;
}

// Fisher and Yates's, inside out. Element i comes in as the place, at most i, where the value i is to go.
static void shuffle(int64_t *values, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        __builtin_prefetch(values + values[ct_min(i + SHUFFLE_PREFETCH, count - 1)]);
        int64_t place = values[i];
        values[i] = values[place];
        values[place] = i;
    }
}

ct_status ct_run_draw(const ct_draw_call *call) {
    const ct_draw *draw = call->draw;
    const ct_view *out = call->out;
    const int64_t count = ct_numel(&out->shape);
    draw_job job = {draw, out, call->stream};
    if (draw->kind == CT_DRAW_REALS)
        job.args = args_for(draw, out->dtype);
    CT_TRY(ct_parallel(ct_ceil_div(count, PIECE), PIECE * COST, draw_pieces, &job));
    if (draw->kind == CT_DRAW_PERMUTATION)
        shuffle((int64_t *)out->data, count);
    return CT_OK;
}
