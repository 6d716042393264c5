// The implicitly shifted QR iterations that diagonalise a tridiagonal and a bidiagonal matrix. The diagonal `d` and
// its neighbour `e` are float64 and scaled to about 1. Each rotation is also applied to two rows of vectors.
#pragma once

#include "ops/linalg/kernels/rows.h"

enum { STEPS_PER_VALUE = 40 }; // two or three are usual
#define NEGLIGIBLE 0x1p-200    // its fourth power is still normal

typedef struct {
    elem *data;
    int64_t length; // 0 if they are not wanted
} vectors;

typedef struct {
    double c, s, r;
} rotation;

// The one that takes (x, y) to (r, 0).
CT_INLINE rotation rotation_of(double x, double y) {
    double squares = x * x + y * y, unit = 1;
    if (__builtin_expect(squares < 0x1p-900, false)) {
        x *= 0x1p600, y *= 0x1p600, unit = 0x1p-600;
        if ((squares = x * x + y * y) == 0)
            return (rotation){1, 0, 0};
    }
    const double r = __builtin_sqrt(squares);
    return (rotation){x / r, y / r, r * unit};
}

CT_INLINE void rotate_at(elem *x, elem *y, vec c, vec s, int64_t at, int64_t n) {
    const vec first = v_load_n(x + at, n), second = v_load_n(y + at, n);
    v_store_n(x + at, v_fma(c, first, s * second), n);
    v_store_n(y + at, v_fma(c, second, -(s * first)), n);
}

CT_INLINE void rotate(vectors v, int64_t i, int64_t j, rotation g) {
    elem *x = v.data + i * v.length, *y = v.data + j * v.length;
    FOR_EACH_VECTOR(v.length, rotate_at, x, y, v_splat((elem)g.c), v_splat((elem)g.s));
}

// The eigenvalue of [[a, b], [b, c]] that is nearer to c.
static double wilkinson_shift(double a, double b, double c) {
    const double half = (a - c) / 2, root = half + __builtin_copysign(__builtin_sqrt(half * half + b * b), half);
    return root == 0 ? c : c - b * b / root;
}

// The first row of the unreduced block that ends at `last`.
static int64_t block_start(const double *d, double *e, int64_t last) {
    for (int64_t i = last; i > 0; i--)
        if (__builtin_fabs(e[i - 1]) <= EPSILON / 4 * (__builtin_fabs(d[i - 1]) + __builtin_fabs(d[i])) + NEGLIGIBLE) {
            e[i - 1] = 0;
            return i;
        }
    return 0;
}

static void tridiagonal_step(double *d, double *e, int64_t first, int64_t last, vectors v, vectors unused) {
    double x = d[first] - wilkinson_shift(d[last - 1], e[last - 1], d[last]), bulge = e[first];
    for (int64_t i = first; i < last; i++) {
        const rotation g = rotation_of(x, bulge);
        if (i > first)
            e[i - 1] = g.r;
        const double mixed = g.s * (d[i + 1] - d[i]) + 2 * g.c * e[i];
        d[i] += g.s * mixed;
        d[i + 1] -= g.s * mixed;
        x = e[i] = g.c * mixed - e[i];
        if (i + 1 < last) {
            bulge = g.s * e[i + 1];
            e[i + 1] *= g.c;
        }
        rotate(v, i, i + 1, g);
    }
}

// If the diagonal has a zero, rotates away the element beside it, which splits the block. Tells whether it did.
static bool split_at_zero(double *d, double *e, int64_t first, int64_t last, vectors left, vectors right) {
    double largest = 0;
    for (int64_t i = first; i < last; i++)
        largest = __builtin_fabs(e[i]) > largest ? __builtin_fabs(e[i]) : largest;
    int64_t zero = last;
    while (zero >= first && __builtin_fabs(d[zero]) > DBL_EPSILON / 4 * largest)
        zero--;
    if (zero < first)
        return false;
    const int64_t way = zero < last ? 1 : -1, end = zero < last ? last : first;
    double *beside = zero < last ? e : e - 1, stray = beside[zero];
    d[zero] = beside[zero] = 0;
    for (int64_t i = zero + way; i != end + way; i += way) {
        const rotation g = rotation_of(d[i], stray);
        d[i] = g.r;
        if (i != end) {
            stray = -g.s * beside[i];
            beside[i] *= g.c;
        }
        rotate(zero < last ? left : right, i, zero, g);
    }
    return true;
}

// Golub and Kahan's, for an upper bidiagonal.
static void bidiagonal_step(double *d, double *e, int64_t first, int64_t last, vectors left, vectors right) {
    if (split_at_zero(d, e, first, last, left, right))
        return;
    const double above = last - 1 > first ? e[last - 2] : 0, p = d[last - 1], q = e[last - 1];
    const double shift = wilkinson_shift(p * p + above * above, p * q, d[last] * d[last] + q * q);
    double x = d[first] * d[first] - shift, bulge = d[first] * e[first];
    for (int64_t i = first; i < last; i++) {
        const rotation g = rotation_of(x, bulge);
        if (i > first)
            e[i - 1] = g.r;
        const double beside = g.c * e[i] - g.s * d[i], next = g.c * d[i + 1];
        const rotation h = rotation_of(g.c * d[i] + g.s * e[i], g.s * d[i + 1]);
        d[i] = h.r;
        x = e[i] = h.c * beside + h.s * next;
        d[i + 1] = h.c * next - h.s * beside;
        if (i + 1 < last) {
            bulge = h.s * e[i + 1];
            e[i + 1] *= h.c;
        }
        rotate(right, i, i + 1, g);
        rotate(left, i, i + 1, h);
    }
}

typedef void (*qr_step)(double *d, double *e, int64_t first, int64_t last, vectors, vectors);

// Sets `info` to the number of values that have not converged.
static ct_status diagonalise(qr_step step, double *d, double *e, int64_t n, vectors left, vectors right,
                             int32_t *info) {
    int64_t last = n - 1;
    for (int64_t steps = 0; last > 0 && steps < STEPS_PER_VALUE * n;) {
        const int64_t first = block_start(d, e, last);
        if (first == last) {
            last--;
            continue;
        }
        step(d, e, first, last, left, right);
        if (++steps % 32 == 0)
            CT_TRY(ct_checkpoint());
    }
    *info = (int32_t)ct_max(last, 0);
    return CT_OK;
}

// By selection, which moves each vector once. `sign` is 1 to ascend and -1 to descend.
static void sort_with_vectors(double *d, int64_t n, double sign, vectors left, vectors right) {
    for (int64_t i = 0; i < n; i++) {
        int64_t best = i;
        double least = sign * d[i];
        for (int64_t j = i + 1; j < n; j++)
            if (sign * d[j] < least)
                least = sign * d[best = j];
        d[best] = d[i], d[i] = sign * least;
        exchange(left.data + i * left.length, left.data + best * left.length, left.length);
        exchange(right.data + i * right.length, right.data + best * right.length, right.length);
    }
}
