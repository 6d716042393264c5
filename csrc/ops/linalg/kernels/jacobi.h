// The eigenvalues and vectors of small symmetric matrices, one to a lane, by Jacobi's rotations.
//
// A lane that needs no rotation gets the identity, which can change only the sign of a zero. Nothing looks at that, and
// the results lose it. So a matrix does not notice that its neighbours take more sweeps.
#pragma once

#include "ops/linalg/kernels/lanes.h"

enum { JACOBI_SIDE = 8, JACOBI_SWEEPS = 40 };

// Rutishauser's form, with the tangent of half the angle: a small rotation is a small correction.
CT_INLINE void rotate_lanes(vec *x, vec *y, vec sine, vec half_tangent) {
    const vec first = *x, second = *y;
    *x = v_fma(-sine, v_fma(half_tangent, first, second), first);
    *y = v_fma(sine, v_fma(-half_tangent, second, first), second);
}

// Rotates the disjoint pairs of one round of a tournament, whose angles are independent. Returns the lanes that moved.
CT_INLINE mask jacobi_round(vec *a, vec *v, int n, int round) {
    const int players = (n - 1) | 1; // but for the one that stays in its seat
    int ps[JACOBI_SIDE / 2], qs[JACOBI_SIDE / 2], pairs = 0;
    vec sines[JACOBI_SIDE / 2], half_tangents[JACOBI_SIDE / 2];
    mask moved = m_first(0);
    for (int seat = n % 2; 2 * seat < players; seat++) {
        const int p = round + seat - (round + seat < players ? 0 : players);
        const int q = !seat ? players : round - seat + (round < seat ? players : 0);
        const vec app = a[p * n + p], aqq = a[q * n + q], apq = a[p * n + q], half = (aqq - app) / 2;
        const vec least = v_splat(BY_PRECISION(0x1p-50f, 0x1p-400));
        const mask moves = v_gt(v_abs(apq), v_max(v_max(v_abs(app), v_abs(aqq)) * (EPSILON / 4), least));
        if (!m_any(moves))
            continue;
        const vec off = v_select(moves, apq, v_splat(1)), root = v_sqrt(v_fma(half, half, off * off));
        const vec tangent = v_or_zero(moves, off / (half + v_select(v_lt(half, v_zero()), -root, root)));
        const vec secant = v_sqrt(v_fma(tangent, tangent, v_splat(1)));
        a[p * n + p] = v_fma(-tangent, apq, app);
        a[q * n + q] = v_fma(tangent, apq, aqq);
        a[p * n + q] = a[q * n + p] = v_or_zero(m_not(moves), apq);
        ps[pairs] = p, qs[pairs] = q, sines[pairs] = tangent / secant, half_tangents[pairs++] = tangent / (1 + secant);
        moved = m_or(moved, moves);
    }
    for (int pair = 0; pair < pairs; pair++) {
        const int p = ps[pair], q = qs[pair];
        const vec sine = sines[pair], half_tangent = half_tangents[pair];
        for (int i = 0; i < n; i++)
            if (i != p && i != q) {
                vec x = a[p * n + i], y = a[q * n + i];
                rotate_lanes(&x, &y, sine, half_tangent);
                a[p * n + i] = a[i * n + p] = x, a[q * n + i] = a[i * n + q] = y;
            }
        for (int i = 0; v && i < n; i++)
            rotate_lanes(&v[p * n + i], &v[q * n + i], sine, half_tangent);
    }
    return moved;
}

static __attribute__((noinline)) void small_eighs(const ct_matrix_group *g) {
    const int n = (int)g->n, length = (int)g->r;
    vec a[JACOBI_SIDE * JACOBI_SIDE], v[JACOBI_SIDE * JACOBI_SIDE], values[JACOBI_SIDE];
    EACH_LANE_SET(g) {
        load_lanes(a, g->data[0] + first, lanes, n * n);
        vec largest = v_zero(), poison = v_zero(); // NaN where an element is not finite
        for (int i = 0; i < n; i++)
            for (int j = 0; j <= i; j++) {
                largest = v_max(v_abs(a[i * n + j]), largest);
                poison += a[i * n + j] * 0;
            }
        const vec factor = v_normaliser(largest);
        for (int i = 0; i < n; i++)
            for (int j = 0; j <= i; j++) {
                a[j * n + i] = a[i * n + j] = v_or_zero(m_not(v_isnan(poison)), a[i * n + j] * factor);
                v[j * n + i] = v[i * n + j] = v_splat(i == j);
            }
        mask moved = m_first(LANES);
        for (int sweep = 0; sweep < JACOBI_SWEEPS && m_any(moved); sweep++) {
            moved = m_first(0);
            for (int round = 0; round < ((n - 1) | 1); round++)
                moved = m_or(moved, jacobi_round(a, length ? v : NULL, n, round));
        }
        for (int i = 0; i < n; i++) {
            values[i] = a[i * n + i];
            for (int j = i; j > 0; j--) {
                const mask descends = v_lt(values[j], values[j - 1]);
                exchange_where(descends, &values[j], &values[j - 1], 1);
                exchange_where(descends, v + j * n, v + (j - 1) * n, length);
            }
        }
        for (int i = 0; i < n; i++)
            values[i] = values[i] / factor + poison;
        for (int i = 0; i < length * n; i++)
            v[i] += poison;
        const vec info = v_or_zero(m_or(moved, v_isnan(poison)), v_splat(1));
        store_lanes(values, g->data[1] + first, lanes, n);
        store_lanes(v, g->data[2] + first, lanes, length * n);
        store_integer_lanes(&info, g->data[3] + first, lanes, 1);
    }
}
