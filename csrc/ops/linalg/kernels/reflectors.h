// Householder reflectors H = I - tau v v^T, which act on rows. Reflector j lies in row j of a matrix from column j on,
// and its leading 1 is stored.
//
// Note [Complex reflectors]: a complex row is a real one of twice the length. Let u be the real reflector of such a
// row, and v the complex multiple of u that begins with 1. Reflecting in u and then in i v rotates the plane of v and i
// v, so it is the complex map I - sigma v v^H, which is LAPACK's. And i v begins with 0 and 1, as the next real
// reflector must. So complex row j has the real reflectors 2j and 2j + 1, in a matrix of their own, and all that
// applies them is real.
#pragma once

#include "ops/linalg/kernels/rows.h"

enum { PANEL = 32, UNBLOCKED_ROWS = 16 };

// Turns x into the v that reflects it onto the first axis, and returns the coordinate there. As in LAPACK, that has
// the opposite sign to x[0], unless there is nothing to do.
static elem make_reflector(elem *x, int64_t count, elem *tau) {
    const elem safe = BY_PRECISION(0x1p80f, 0x1p800), head = x[0];
    elem tail = dot(x + 1, x + 1, count - 1), factor = 1;
    if (!(tail > 1 / safe && tail + head * head < safe)) {
        if (tail == 0 && largest_magnitude(x + 1, count - 1) == 0) {
            *tau = 0, x[0] = 1;
            return head;
        }
        scale(x, factor = normaliser(largest_magnitude(x, count)), count);
        tail = dot(x + 1, x + 1, count - 1);
    }
    const double alpha = x[0], beta = -__builtin_copysign(__builtin_sqrt(alpha * alpha + tail), alpha);
    *tau = (elem)((beta - alpha) / beta);
    divide(x + 1, (elem)(alpha - beta), count - 1);
    x[0] = 1;
    return (elem)(beta / factor);
}

// Makes the reflectors of the `count` elements at x, in the first `parts` rows of h. A real x is that row itself.
static elem make_reflectors(ct_block h, const elem *x, int64_t count, elem *tau, int parts) {
    elem *u = h.data;
    if (u != x)
        memcpy(u, x, (size_t)(count * ELEM_SIZE));
    const elem coordinate = make_reflector(u, count, tau);
    if (parts == 2) {
        elem *turned = entry(h, 1, 0);
        const elem squares = LIBM(fma)(u[1], u[1], 1);
        multiply_complex(turned, u, u[1] / squares, 1 / squares, count / 2);
        turned[0] = 0, turned[1] = 1;
        tau[1] = tau[0] == 0 ? 0 : 2 / dot(turned, turned, count);
    }
    return coordinate;
}

// The dots of a few rows come before their updates, so that they overlap.
static void reflect_rows(ct_block a, int64_t rows, const elem *v, elem tau, int64_t count) {
    enum { TOGETHER = 8 };
    for (int64_t start = 0; tau != 0 && start < rows; start += TOGETHER) {
        elem along[TOGETHER];
        const int64_t some = ct_min(TOGETHER, rows - start);
        for (int64_t i = 0; i < some; i++)
            along[i] = dot(entry(a, start + i, 0), v, count);
        for (int64_t i = 0; i < some; i++)
            add_scaled(entry(a, start + i, 0), -tau * along[i], v, count);
    }
}

// The elements of scratch that `reflect_by_panel` needs.
CT_INLINE int64_t panel_scratch(int64_t rows, int64_t length) {
    return rows <= UNBLOCKED_ROWS ? 0 : PANEL * (length + 2 * rows + PANEL);
}

// Applies the first `count` reflectors, one by one.
static void reflect_in_turn(ct_block a, int64_t rows, int64_t length, ct_block reflectors, const elem *tau,
                            int64_t count, bool reverse) {
    for (int64_t step = 0; step < count && rows; step++) {
        const int64_t j = reverse ? count - 1 - step : step;
        reflect_rows(from(a, 0, j), rows, entry(reflectors, j, j), tau[j], length - j);
    }
}

// a = a H_0 H_1 ..., or with the reflectors in reverse. Their product is I - V^T T V for an upper triangle T.
static ct_status reflect_by_panel(ct_block a, int64_t rows, int64_t length, ct_block reflectors, const elem *tau,
                                  int64_t count, bool reverse, elem *scratch) {
    if (rows <= UNBLOCKED_ROWS) {
        reflect_in_turn(a, rows, length, reflectors, tau, count, reverse);
        return CT_OK;
    }
    const ct_block t_transposed = rows_at(scratch, PANEL), along = from(t_transposed, PANEL, 0);
    const ct_block weights = from(along, rows, 0), v = rows_at(entry(weights, rows, 0), length);
    for (int64_t j = 0; j < count; j++) {
        memset(entry(v, j, 0), 0, (size_t)(j * ELEM_SIZE));
        memcpy(entry(v, j, j), entry(reflectors, j, j), (size_t)((length - j) * ELEM_SIZE));
    }
    memset(t_transposed.data, 0, PANEL * PANEL * ELEM_SIZE);
    for (int64_t j = 0; j < count; j++) {
        for (int64_t i = 0; i < j; i++) { // Q is only as orthogonal as these are exact, and a product's chains are long
            const elem overlap = dot(entry(v, j, j), entry(v, i, j), length - j);
            add_scaled(entry(t_transposed, j, 0), -tau[j] * overlap, entry(t_transposed, i, 0), PANEL);
        }
        *entry(t_transposed, j, j) = tau[j];
    }
    CT_TRY(multiply(along, a, transposed(v), rows, count, length));
    CT_TRY(multiply(weights, along, reverse ? t_transposed : transposed(t_transposed), rows, count, count));
    return subtract_product(a, weights, v, rows, length, count);
}

static void set_identity(elem *a, int64_t rows, int64_t length, int parts) {
    memset(a, 0, (size_t)(rows * length * ELEM_SIZE));
    for (int64_t i = 0; i < rows; i++)
        a[i * length + parts * i] = 1;
}

// Turns `rows` >= `count / parts` rows of the identity into the first columns of H_0 H_1 ...
static ct_status expand_reflectors(ct_block q, int64_t rows, int64_t length, ct_block reflectors, const elem *tau,
                                   int64_t count, int parts, elem *scratch) {
    for (int64_t j = ct_round_up(count, PANEL) - PANEL; j >= 0; j -= PANEL)
        CT_TRY(reflect_by_panel(from(q, j / parts, j), rows - j / parts, length - j, from(reflectors, j, j), tau + j,
                                ct_min(PANEL, count - j), true, scratch));
    return CT_OK;
}
