// From random words to floating values. See Note [Random stream].
#include "math/circular.h"
#include "math/log.h"
#include "ops/random/kernels.h"

enum {
    DIGITS = BY_PRECISION(FLT_MANT_DIG, DBL_MANT_DIG),
    SPARE_BITS = ELEM_BITS - DIGITS,
    PARTNER = CT_DRAW_GROUP / 2
};

#define STEP BY_PRECISION(0x1p-24f, 0x1p-53) // 2^-DIGITS

CT_INLINE uvec word_at(const void *words, int64_t at) { return (uvec)v_bits(v_load((const elem *)words + at)); }

// The leading DIGITS bits as a fraction in [0, 1). The first chooses a half, and the others fill a mantissa.
CT_INLINE vec fraction(uvec word) {
    const ivec half = v_bits(v_splat(0.5));
    vec upper = v_from_bits(half | (ivec)(word << 1 >> (SPARE_BITS + 1)));
    return upper - v_from_bits(half & ~((ivec)word >> (ELEM_BITS - 1)));
}

// Positive and finite. It uses all the bits, which lengthens the tail: a float32 normal reaches 6.7, not 5.8.
CT_INLINE vec standard_exponential(uvec word) {
    vec rest = fraction(word << DIGITS | (uelem)1 << (DIGITS - 1));
    return -v_log(v_min(v_fma(rest, v_splat(STEP), fraction(word)), v_splat(1 - STEP)));
}

static void uniform(void *out, const void *words, int64_t count, const ct_draw_args *args) {
    const vec shift = v_splat((elem)args->shift), scale = v_splat((elem)args->scale), top = v_splat((elem)args->limit);
    for (int64_t at = 0; at < count; at += LANES)
        v_store((elem *)out + at, v_min(v_fma(fraction(word_at(words, at)), scale, shift), top));
}

// Box and Muller's. The angle's quadrant comes from bits that its fraction leaves over, so it needs no reduction.
static void normal(void *out, const void *words, int64_t count, const ct_draw_args *args) {
    const vec shift = v_splat((elem)args->shift), scale = v_splat((elem)args->scale);
    for (int64_t group = 0; group < count; group += CT_DRAW_GROUP) {
        for (int64_t at = group; at < group + PARTNER; at += LANES) {
            uvec turn = word_at(words, at + PARTNER);
            vec radius = v_sqrt(2 * standard_exponential(word_at(words, at)));
            vec angle = (fraction(turn) - (elem)0.5) * HALF_PI;
            v_store((elem *)out + at, v_fma(radius * sine_of_reduced(turn + 1, angle), scale, shift));
            v_store((elem *)out + at + PARTNER, v_fma(radius * sine_of_reduced(turn, angle), scale, shift));
        }
    }
}

static void exponential(void *out, const void *words, int64_t count, const ct_draw_args *args) {
    const vec scale = v_splat((elem)args->scale);
    for (int64_t at = 0; at < count; at += LANES)
        v_store((elem *)out + at, standard_exponential(word_at(words, at)) * scale);
}

static void bernoulli(void *out, const void *words, int64_t count, const ct_draw_args *args) {
    const vec p = v_splat((elem)args->limit);
    for (int64_t at = 0; at < count; at += LANES)
        v_store((elem *)out + at, v_or_zero(v_lt(fraction(word_at(words, at)), p), v_splat(1)));
}

CT_EXPORT_KERNELS(distribution) = {
    {[CT_UNIFORM] = uniform, [CT_NORMAL] = normal, [CT_EXPONENTIAL] = exponential, [CT_BERNOULLI] = bernoulli}};
