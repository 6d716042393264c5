// The update rules of SGD and Adam.
#include "ops/optim/kernels.h"
#include "simd/simd.h"

enum { PREFETCH = 1024 };

// A ct_optim_options and its operands, in a form that stays in registers.
typedef struct {
    elem *parameter, *gradient, *average, *squares, *max_squares;
    bool decays, nesterov;
    ivec sign;
    vec weight_decay, shrink, rate, momentum, inflow, beta2, squares_inflow, unbias, eps;
} step;

CT_INLINE step prepare(const ct_optim_options *d, char *const operands[]) {
    return (step){
        .parameter = (elem *)operands[CT_PARAMETER],
        .gradient = (elem *)operands[CT_GRADIENT],
        .average = (elem *)operands[CT_MOMENTUM],
        .squares = (elem *)operands[CT_SQUARES],
        .max_squares = (elem *)operands[CT_MAX_SQUARES],
        .decays = d->weight_decay != 0 && !d->decoupled,
        .nesterov = d->nesterov,
        .sign = i_splat(d->maximize ? SIGN_BIT : 0),
        .weight_decay = v_splat((elem)d->weight_decay),
        .shrink = v_splat((elem)(d->decoupled ? 1 - d->lr * d->weight_decay : 1)),
        .rate = v_splat((elem)(-d->lr / d->correction1)),
        .momentum = v_splat((elem)d->momentum),
        .inflow = v_splat((elem)(1 - d->dampening)),
        .beta2 = v_splat((elem)d->beta2),
        .squares_inflow = v_splat((elem)(1 - d->beta2)),
        .unbias = v_splat((elem)(1 / __builtin_sqrt(d->correction2))),
        .eps = v_splat((elem)d->eps),
    };
}

CT_INLINE vec fetch(const elem *p, int64_t n) {
    if (LANES > 1)
        prefetch(p, PREFETCH);
    return v_load_n(p, n);
}

CT_INLINE vec gradient_at(const step *s, vec parameter, int64_t at, int64_t n) {
    vec g = v_xor(fetch(s->gradient + at, n), s->sign);
    return s->decays ? v_fma(s->weight_decay, parameter, g) : g;
}

CT_INLINE vec move_average(elem *average, vec keep, vec addend, int64_t n) {
    vec moved = v_fma(fetch(average, n), keep, addend);
    v_store_n(average, moved, n);
    return moved;
}

CT_INLINE void sgd_at(const step *s, int64_t at, int64_t n) {
    vec p = fetch(s->parameter + at, n), g = gradient_at(s, p, at, n);
    if (s->average) {
        vec average = move_average(s->average + at, s->momentum, g * s->inflow, n);
        g = s->nesterov ? v_fma(average, s->momentum, g) : average;
    }
    v_store_n(s->parameter + at, v_fma(g, s->rate, p), n);
}

CT_INLINE void adam_at(const step *s, int64_t at, int64_t n) {
    vec p = fetch(s->parameter + at, n), g = gradient_at(s, p, at, n);
    vec average = move_average(s->average + at, s->momentum, g * s->inflow, n);
    vec squares = move_average(s->squares + at, s->beta2, g * s->squares_inflow * g, n);
    if (s->max_squares) {
        squares = v_maximum(squares, fetch(s->max_squares + at, n));
        v_store_n(s->max_squares + at, squares, n);
    }
    vec direction = average / v_fma(v_sqrt(squares), s->unbias, s->eps);
    v_store_n(s->parameter + at, v_fma(direction, s->rate, p * s->shrink), n);
}

static void sgd(const ct_optim_options *options, char *const operands[], int64_t count) {
    const step s = prepare(options, operands);
    FOR_EACH_VECTOR(count, sgd_at, &s);
}

static void adam(const ct_optim_options *options, char *const operands[], int64_t count) {
    const step s = prepare(options, operands);
    FOR_EACH_VECTOR(count, adam_at, &s);
}

CT_EXPORT_KERNELS(optim) = {{[CT_SGD] = sgd, [CT_ADAM] = adam}};
