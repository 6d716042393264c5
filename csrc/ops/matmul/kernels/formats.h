// Reading `b` in each format. Where `format` is a constant, its tests fold away.
#pragma once

#include "ops/matmul/kernels.h"
#include "simd/halves.h"

// Runs `body(..., format)` with the format as a constant. Only float32 has more than one.
#if ELEM_IS(f32)
#define WITH_FORMAT(format, body, ...) \
    ((format) == CT_AS_COMPUTED  ? body(__VA_ARGS__, CT_AS_COMPUTED) \
     : (format) == CT_AS_FLOAT16 ? body(__VA_ARGS__, CT_AS_FLOAT16) \
                                 : body(__VA_ARGS__, CT_AS_BFLOAT16))
#else
#define WITH_FORMAT(format, body, ...) body(__VA_ARGS__, CT_AS_COMPUTED)
#endif

#define UNROLLED_32 _Pragma("GCC unroll 32")

CT_INLINE int64_t size_in(ct_format format) { return ELEM_IS(f64) || format == CT_AS_COMPUTED ? ELEM_SIZE : 2; }

// Like v_load_n.
CT_INLINE vec load_in(const char *p, int64_t n, ct_format format) {
#if ELEM_IS(f32)
    if (format != CT_AS_COMPUTED) {
        halves some;
        if (n < LANES) {
            some = load_some_halves(p, n);
            p = (const char *)&some;
        }
        return format == CT_AS_FLOAT16 ? v_load_f16(p) : v_load_bf16(p);
    }
#endif
    return v_load_n(p, n);
}

CT_INLINE elem element_in(const char *p, ct_format format) {
    return (elem)ct_load_float(p, format == CT_AS_COMPUTED ? ELEM_DTYPE : format == CT_AS_FLOAT16 ? CT_F16 : CT_BF16);
}

// A *step* is a vector of each of LANES columns that lie along memory, transposed so that a column has a lane. It is
// held as *words*. A word of a 16-bit format is two terms, which halves the shuffles.
CT_INLINE bool has_pairs(ct_format format) { return ELEM_IS(f32) && LANES > 1 && format != CT_AS_COMPUTED; }
CT_INLINE int step_terms(ct_format format) { return LANES * (has_pairs(format) ? 2 : 1); }

CT_INLINE void load_step(vec words[LANES], const char *p, int64_t stride, ct_format format) {
#if HAS_SHUFFLES
    UNROLLED
    for (int j = 0; j < LANES; j++, p += stride) {
        KEEP_RUNNING(p);
        words[j] = v_load(p);
    }
    v_transpose(words);
#else
    words[0] = load_in(p, 1, format);
#endif
}

CT_INLINE vec term_of(const vec words[LANES], int term, ct_format format) {
#if ELEM_IS(f32) && LANES > 1
    if (has_pairs(format))
        return format == CT_AS_FLOAT16 ? v_f16_of_pairs(words[term / 2], term % 2)
                                       : v_bf16_of_pairs(words[term / 2], term % 2);
#endif
    return words[term];
}

// For the edges: `depth` terms of `count` columns, each at most LANES. The other lanes are zero.
CT_INLINE void load_edge(vec terms[LANES], const char *p, int64_t stride, int64_t depth, int64_t count,
                         ct_format format) {
    vec square[LANES];
    UNROLLED
    for (int j = 0; j < LANES; j++)
        square[j] = j < count ? load_in(p + j * stride, depth, format) : v_zero();
#if HAS_SHUFFLES
    v_transpose(square);
#endif
    UNROLLED
    for (int k = 0; k < LANES; k++)
        terms[k] = square[k];
}

__attribute__((noinline, unused)) static void load_any_edge(vec terms[LANES], const char *p, int64_t stride,
                                                            int64_t depth, int64_t count, ct_format format) {
    WITH_FORMAT(format, load_edge, terms, p, stride, depth, count);
}
