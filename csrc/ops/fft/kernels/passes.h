// The butterflies. Each lane holds a transform of its own, so nothing here depends on the number of lanes.
#pragma once

#include "ops/fft/kernels.h"
#include "simd/simd.h"

typedef struct {
    vec re, im;
} cvec;

enum { UNROLLED_RADIX = 8 };

CT_INLINE cvec c_add(cvec a, cvec b) { return (cvec){a.re + b.re, a.im + b.im}; }
CT_INLINE cvec c_sub(cvec a, cvec b) { return (cvec){a.re - b.re, a.im - b.im}; }
CT_INLINE cvec c_add_i(cvec a, cvec b) { return (cvec){a.re - b.im, a.im + b.re}; } // a + i b
CT_INLINE cvec c_sub_i(cvec a, cvec b) { return (cvec){a.re + b.im, a.im - b.re}; }
CT_INLINE cvec c_scale(cvec a, elem factor) { return (cvec){a.re * factor, a.im * factor}; }
CT_INLINE cvec c_splat(const elem *z) { return (cvec){v_splat(z[0]), v_splat(z[1])}; }

// Copying a struct whole would go through memory, in pieces narrower than a vector.
CT_INLINE cvec c_get(const cvec *p) { return (cvec){p->re, p->im}; }
CT_INLINE void c_set(cvec *p, cvec z) { p->re = z.re, p->im = z.im; }

CT_INLINE cvec c_mul(cvec a, cvec b) {
    return (cvec){v_fma(a.re, b.re, -(a.im * b.im)), v_fma(a.re, b.im, a.im * b.re)};
}

CT_INLINE cvec c_fma(cvec a, elem factor, cvec sum) {
    return (cvec){v_fma(a.re, v_splat(factor), sum.re), v_fma(a.im, v_splat(factor), sum.im)};
}

CT_INLINE void four_points(cvec y[4], cvec a, cvec b, cvec c, cvec d) {
    const cvec even_sum = c_add(a, c), even_gap = c_sub(a, c), odd_sum = c_add(b, d), odd_gap = c_sub(b, d);
    y[0] = c_add(even_sum, odd_sum), y[1] = c_sub_i(even_gap, odd_gap);
    y[2] = c_sub(even_sum, odd_sum), y[3] = c_add_i(even_gap, odd_gap);
}

CT_INLINE void eight_points(cvec y[8], const cvec x[8]) {
    const elem root_half = (elem)0x1.6a09e667f3bcdp-1;
    cvec even[4], odd[4];
    four_points(even, x[0], x[2], x[4], x[6]);
    four_points(odd, x[1], x[3], x[5], x[7]);
    const cvec first = c_sub_i(odd[1], odd[1]), third = c_add_i(odd[3], odd[3]);
    y[0] = c_add(even[0], odd[0]), y[4] = c_sub(even[0], odd[0]);
    y[1] = c_fma(first, root_half, even[1]), y[5] = c_fma(first, -root_half, even[1]);
    y[2] = c_sub_i(even[2], odd[2]), y[6] = c_add_i(even[2], odd[2]);
    y[3] = c_fma(third, -root_half, even[3]), y[7] = c_fma(third, root_half, even[3]);
}

// Points q and radix - q meet the same cosines, and opposite sines. So their sums and gaps give two bins at once.
CT_INLINE void odd_points(cvec y[], cvec x[], int radix, const elem *roots) {
    y[0] = x[0];
    UNROLLED
    for (int q = 1; q <= radix / 2; q++) {
        const cvec sum = c_add(x[q], x[radix - q]);
        x[radix - q] = c_sub(x[q], x[radix - q]), x[q] = sum;
        y[0] = c_add(y[0], sum);
    }
    UNROLLED
    for (int k = 1; k <= radix / 2; k++) {
        cvec cosines = c_fma(x[1], roots[2 * k], x[0]), sines = c_scale(x[radix - 1], roots[2 * k + 1]);
        UNROLLED
        for (int q = 2; q <= radix / 2; q++) {
            cosines = c_fma(x[q], roots[2 * (k * q % radix)], cosines);
            sines = c_fma(x[radix - q], roots[2 * (k * q % radix) + 1], sines);
        }
        y[k] = c_add_i(cosines, sines), y[radix - k] = c_sub_i(cosines, sines);
    }
}

// Joins each `radix` adjacent transforms of `span` points into one.
CT_INLINE void unrolled_pass(cvec *work, int64_t n, int64_t span, const elem *restrict roots, int radix) {
    for (cvec *block = work; block < work + n; block += span * radix) {
        const elem *twiddles = roots;
        for (int64_t j = 0; j < span; j++, twiddles += 2 * (radix - 1)) {
            cvec x[UNROLLED_RADIX], y[UNROLLED_RADIX];
            UNROLLED
            for (int q = 0; q < radix; q++)
                x[q] = c_get(&block[j + q * span]);
            if (j) {
                UNROLLED
                for (int q = 1; q < radix; q++)
                    x[q] = c_mul(x[q], c_splat(twiddles + 2 * q));
            }
            if (radix == 2)
                y[0] = c_add(x[0], x[1]), y[1] = c_sub(x[0], x[1]);
            else if (radix == 4)
                four_points(y, x[0], x[1], x[2], x[3]);
            else if (radix == 8)
                eight_points(y, x);
            else
                odd_points(y, x, radix, roots);
            UNROLLED
            for (int k = 0; k < radix; k++)
                c_set(&block[j + k * span], y[k]);
        }
    }
}

// The same for a prime above 7. The terms of a bin are dealt to two chains, for speed and for a smaller error.
static __attribute__((noinline)) void prime_pass(cvec *work, int64_t n, int64_t span, const elem *roots, int radix) {
    cvec sums[CT_FFT_MAX_RADIX / 2 + 2], gaps[CT_FFT_MAX_RADIX / 2 + 2];
    const cvec zero = {v_zero(), v_zero()};
    const int pairs = radix / 2;
    c_set(&sums[pairs + 1], zero), c_set(&gaps[pairs + 1], zero);
    for (cvec *block = work; block < work + n; block += span * radix) {
        for (int64_t j = 0; j < span; j++) {
            const elem *twiddles = roots + 2 * j * (radix - 1);
            cvec *x = block + j;
            const cvec first = c_get(x);
            for (int q = 1; q <= pairs; q++) {
                cvec a = c_get(&x[q * span]), b = c_get(&x[(radix - q) * span]);
                if (j)
                    a = c_mul(a, c_splat(twiddles + 2 * q)), b = c_mul(b, c_splat(twiddles + 2 * (radix - q)));
                c_set(&sums[q], c_add(a, b)), c_set(&gaps[q], c_sub(a, b));
            }
            for (int k = 0; k <= pairs; k++) {
                cvec cosines[2] = {first, zero}, sines[2] = {zero, zero};
                int turn[2] = {k, 2 * k};
                for (int q = 1; q <= pairs; q += 2) {
                    UNROLLED
                    for (int chain = 0; chain < 2; chain++) {
                        cosines[chain] = c_fma(c_get(&sums[q + chain]), roots[2 * turn[chain]], cosines[chain]);
                        sines[chain] = c_fma(c_get(&gaps[q + chain]), roots[2 * turn[chain] + 1], sines[chain]);
                        turn[chain] += 2 * k;
                        turn[chain] -= turn[chain] >= radix ? radix : 0;
                    }
                }
                const cvec even = c_add(cosines[0], cosines[1]), odd = c_add(sines[0], sines[1]);
                c_set(&x[k * span], k ? c_add_i(even, odd) : even);
                if (k)
                    c_set(&x[(radix - k) * span], c_sub_i(even, odd));
            }
        }
    }
}

// The input lies where `passes->slots` says, and the result in order.
static __attribute__((noinline)) void run_passes(const ct_fft_passes *passes, cvec *work) {
    const elem *roots = passes->twiddles;
    int64_t span = 1;
    for (int i = 0; i < passes->count; i++) {
        const int radix = passes->radix[i];
        switch (radix) {
#define CASE(radix) \
    case radix: unrolled_pass(work, passes->n, span, roots, radix); break
            CASE(2);
            CASE(3);
            CASE(4);
            CASE(5);
            CASE(7);
            CASE(8);
#undef CASE
        default: prime_pass(work, passes->n, span, roots, radix);
        }
        roots += 2 * (radix + (span - 1) * (radix - 1));
        span *= radix;
    }
}
