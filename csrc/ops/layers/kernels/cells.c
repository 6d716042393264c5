// What a recurrent cell does after its matrix products, and the gradient of that. The formulas are those of `step` in
// ctensor/nn/functional/_recurrent.py, with the same roundings.
#include "math/hyperbolic.h"
#include "math/logistic.h"
#include "ops/layers/kernels.h"

// Lanes [at, at + n) of the `part`th vector of `hidden` elements in an array of the step `s`.
#define GET(array, part) v_load_n((const elem *)s->array + (part) * s->hidden + at, n)
#define PUT(array, part, value) v_store_n((elem *)s->array + (part) * s->hidden + at, value, n)
// The same lanes of the next sequence, in an array that has `parts` vectors for each.
#define FETCH_NEXT(array, part, parts) \
    prefetch((const elem *)s->array + (part) * s->hidden + at, (parts) * s->hidden * ELEM_SIZE)
#define GATE(part) (GET(from_input, part) + GET(from_hidden, part))

// Keeps the old hidden state and `values`, if a gradient will be wanted, and stores the new state.
CT_INLINE void advance(const ct_cell_step *s, vec h, const vec values[], int count, int64_t at, int64_t n) {
    if (s->kept) {
        PUT(kept, 0, GET(h, 0)), FETCH_NEXT(kept, 0, 1 + count);
        UNROLLED
        for (int i = 0; i < count; i++)
            PUT(kept, 1 + i, values[i]), FETCH_NEXT(kept, 1 + i, 1 + count);
    }
    PUT(h, 0, h), PUT(out, 0, h);
}

CT_INLINE void tanh_at(const ct_cell_step *s, int64_t at, int64_t n) {
    vec h = v_tanh(GATE(0));
    advance(s, h, &h, 1, at, n);
}

CT_INLINE void relu_at(const ct_cell_step *s, int64_t at, int64_t n) {
    vec h = v_maximum(GATE(0), v_zero());
    advance(s, h, &h, 1, at, n);
}

CT_INLINE void gru_at(const ct_cell_step *s, int64_t at, int64_t n) {
    vec hidden[3];
    UNROLLED
    for (int i = 0; i < 3; i++)
        hidden[i] = s->bias ? GET(from_hidden, i) + GET(bias, i) : GET(from_hidden, i);
    vec reset = v_sigmoid(GET(from_input, 0) + hidden[0]), update = v_sigmoid(GET(from_input, 1) + hidden[1]);
    vec candidate = v_tanh(GET(from_input, 2) + reset * hidden[2]);
    vec h = candidate + update * (GET(h, 0) - candidate);
    advance(s, h, (vec[]){reset, update, candidate, hidden[2]}, 4, at, n);
}

CT_INLINE void lstm_at(const ct_cell_step *s, int64_t at, int64_t n) {
    vec input = v_sigmoid(GATE(0)), forget = v_sigmoid(GATE(1)), candidate = v_tanh(GATE(2));
    vec output = v_sigmoid(GATE(3)), before = GET(c, 0), c = forget * before + input * candidate, squashed = v_tanh(c);
    PUT(c, 0, c);
    UNROLLED
    for (int i = 0; i < 4; i++)
        FETCH_NEXT(from_input, i, 4);
    advance(s, output * squashed, (vec[]){input, forget, candidate, output, before, squashed}, 6, at, n);
}

CT_INLINE vec sigmoid_slope(vec y) { return y * (1 - y); }
CT_INLINE vec tanh_slope(vec y) { return v_fma(-y, y, v_splat(1)); }
CT_INLINE vec upstream(const ct_cell_step *s, int64_t at, int64_t n) { return GET(h, 0) + GET(out, 0); }

CT_INLINE void tanh_backward_at(const ct_cell_step *s, int64_t at, int64_t n) {
    PUT(from_input, 0, v_grad_mul(upstream(s, at, n), tanh_slope(GET(kept, 1))));
}

CT_INLINE void relu_backward_at(const ct_cell_step *s, int64_t at, int64_t n) {
    PUT(from_input, 0, v_or_zero(v_ne(GET(kept, 1), v_zero()), upstream(s, at, n)));
}

CT_INLINE void gru_backward_at(const ct_cell_step *s, int64_t at, int64_t n) {
    vec g = upstream(s, at, n), reset = GET(kept, 1), update = GET(kept, 2), candidate = GET(kept, 3);
    vec for_candidate = v_grad_mul(g, (1 - update) * tanh_slope(candidate));
    vec for_update = v_grad_mul(g, (GET(kept, 0) - candidate) * sigmoid_slope(update));
    vec for_reset = v_grad_mul(for_candidate, GET(kept, 4) * sigmoid_slope(reset));
    PUT(from_input, 0, for_reset), PUT(from_input, 1, for_update), PUT(from_input, 2, for_candidate);
    PUT(from_hidden, 0, for_reset), PUT(from_hidden, 1, for_update);
    PUT(from_hidden, 2, v_grad_mul(for_candidate, reset));
    PUT(h, 0, v_grad_mul(g, update));
}

CT_INLINE void lstm_backward_at(const ct_cell_step *s, int64_t at, int64_t n) {
    vec g = upstream(s, at, n), input = GET(kept, 1), forget = GET(kept, 2), candidate = GET(kept, 3);
    vec output = GET(kept, 4), squashed = GET(kept, 6),
        for_c = GET(c, 0) + v_grad_mul(g, output * tanh_slope(squashed));
    PUT(from_input, 0, v_grad_mul(for_c, candidate * sigmoid_slope(input)));
    PUT(from_input, 1, v_grad_mul(for_c, GET(kept, 5) * sigmoid_slope(forget)));
    PUT(from_input, 2, v_grad_mul(for_c, input * tanh_slope(candidate)));
    PUT(from_input, 3, v_grad_mul(g, squashed * sigmoid_slope(output)));
    PUT(c, 0, v_grad_mul(for_c, forget));
    UNROLLED
    for (int i = 0; i < 6; i++)
        FETCH_NEXT(kept, 1 + i, 7), FETCH_NEXT(from_input, i % 4, 4);
}

#define KERNEL(name) \
    static INTERLEAVED void name##_step(const ct_cell_step *shared) { \
        const ct_cell_step s = *shared; \
        FOR_EACH_VECTOR(s.hidden, name##_at, &s); \
    }
#define CELL(name) KERNEL(name) KERNEL(name##_backward)

CELL(tanh)
CELL(relu)
CELL(gru)
CELL(lstm)

CT_EXPORT_KERNELS(cells) = {
    {tanh_step, relu_step, gru_step, lstm_step},
    {tanh_backward_step, relu_backward_step, gru_backward_step, lstm_backward_step},
};
