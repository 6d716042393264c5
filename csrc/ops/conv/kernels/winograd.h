// The transforms of F(2x2, 3x3). Each applies a formula down the columns of a square and then along its rows.
// See Note [Winograd].
#pragma once

#include "ops/conv/kernels.h"
#include "simd/simd.h"

typedef void (*formula)(vec y[4], const vec x[4]);

CT_INLINE void input_formula(vec y[4], const vec x[4]) {
    y[0] = x[0] - x[2];
    y[1] = x[1] + x[2];
    y[2] = x[2] - x[1];
    y[3] = x[1] - x[3];
}

CT_INLINE void weight_formula(vec y[4], const vec x[4]) {
    y[0] = x[0];
    y[1] = (x[0] + x[2] + x[1]) / 2;
    y[2] = (x[0] + x[2] - x[1]) / 2;
    y[3] = x[2];
}

CT_INLINE void output_formula(vec y[4], const vec x[4]) {
    y[0] = x[0] + x[1] + x[2];
    y[1] = x[1] - x[2] - x[3];
}

// The weight's gradient takes the transposes of the last two.

CT_INLINE void transposed_weight_formula(vec y[4], const vec x[4]) {
    y[0] = (x[1] + x[2]) / 2 + x[0];
    y[1] = (x[1] - x[2]) / 2;
    y[2] = (x[1] + x[2]) / 2 + x[3];
}

CT_INLINE void transposed_output_formula(vec y[4], const vec x[4]) {
    y[0] = x[0];
    y[1] = x[0] + x[1];
    y[2] = x[0] - x[1];
    y[3] = -x[1];
}

CT_INLINE char *square_at(const ct_squares *s, int64_t i) { return s->data + (s->at ? s->at[i] : i * s->step); }

CT_INLINE bool transform(const ct_squares to, const ct_squares from, int64_t count, int64_t width, const char *bias,
                         formula apply, int to_side, int from_side) {
    const bool is_last = to_side < 4;
    vec poison = v_zero(); // it stays zero until it meets an inf or a NaN
    for (int64_t n = 0; n < count; n++) {
        const char *source = square_at(&from, n);
        char *target = square_at(&to, n);
        for (int64_t at = 0; at < width * ELEM_SIZE; at += LANES * ELEM_SIZE) {
            vec columns[4][4], x[4], y[4], zeros = v_zero();
            UNROLLED
            for (int j = 0; j < from_side; j++) {
                UNROLLED
                for (int i = 0; i < from_side; i++)
                    x[i] = v_load(source + at + i * from.down + j * from.across);
                apply(columns[j], x);
            }
            UNROLLED
            for (int i = 0; i < to_side; i++) {
                UNROLLED
                for (int j = 0; j < from_side; j++)
                    x[j] = columns[j][i];
                apply(y, x);
                UNROLLED
                for (int j = 0; j < to_side; j++) {
                    if (is_last && bias)
                        y[j] += v_load(bias + at);
                    if (is_last)
                        zeros = v_fma(y[j], v_zero(), zeros);
                    v_store(target + at + i * to.down + j * to.across, y[j]);
                }
            }
            if (is_last)
                poison += zeros;
        }
    }
    return !m_any(v_isnan(poison));
}

#define DEFINE_TRANSFORM(name, apply, to_side, from_side) \
    static bool name(const ct_squares *to, const ct_squares *from, int64_t count, int64_t width, const char *bias) { \
        return transform(*to, *from, count, width, bias, apply, to_side, from_side); \
    }
DEFINE_TRANSFORM(spread_input, input_formula, 4, 4)
DEFINE_TRANSFORM(spread_weight, weight_formula, 4, 3)
DEFINE_TRANSFORM(spread_output, transposed_output_formula, 4, 2)
DEFINE_TRANSFORM(gather_output, output_formula, 2, 4)
DEFINE_TRANSFORM(gather_weight, transposed_weight_formula, 3, 4)

static void replace_nonfinite(char *to, const char *from, int64_t count) {
    for (int64_t at = 0; at < count * ELEM_SIZE; at += LANES * ELEM_SIZE)
        v_store(to + at, v_select(v_isfinite(v_load(to + at)), v_load(to + at), v_load(from + at)));
}
