// The steps that reflect a complex matrix from the other side, across its rows. See Note [Complex reflectors].
#pragma once

#include "ops/linalg/kernels/reflectors.h"

// For a pair of reflectors in `h`, of which the second is i v, G = I - sigma v v^H has sigma = tau (1 - i u[1]).
CT_INLINE elem slope_of(ct_block h) { return *entry(h, 0, 1); }

// The rows of `a`, of `count` elements, are the columns of a matrix M, which becomes M G^H.
static void reflect_complex_columns(ct_block a, int64_t rows, int64_t count, ct_block h, elem tau, elem *scratch) {
    const elem *iv = entry(h, 1, 0); // its parts are -Im v and Re v
    elem *sum = memset(scratch, 0, (size_t)(2 * count * ELEM_SIZE)), *turned = sum + count;
    for (int64_t i = 0; i < rows; i++) {
        add_scaled(sum, iv[2 * i + 1], entry(a, i, 0), count);
        add_scaled(turned, iv[2 * i], entry(a, i, 0), count);
    }
    multiply_complex(turned, turned, 0, -1, count / 2);
    add_scaled(sum, 1, turned, count);
    multiply_complex(sum, sum, tau, tau * slope_of(h), count / 2);
    multiply_complex(turned, sum, 0, 1, count / 2);
    for (int64_t i = 0; i < rows; i++)
        subtract_two(entry(a, i, 0), iv[2 * i + 1], sum, iv[2 * i], turned, count);
}

// The rows of `a` are the columns of a Hermitian A. Each step makes it G A G^H = A - v w^H - w v^H, where
// w = conj(sigma) A v - |sigma|^2 (v^H A v) v / 2.
static ct_status tridiagonalise_complex(ct_block a, int64_t n, double *d, double *e, ct_block reflectors, elem *tau,
                                        elem *scratch) {
    elem *v = scratch, *w = v + 2 * n, *iw = w + 2 * n;
    for (int64_t j = 0; j < n; j++, tau += 2) {
        const int64_t rows = n - j - 1, count = 2 * rows;
        d[j] = *entry(a, j, 2 * j);
        if (!rows)
            break;
        const ct_block h = from(reflectors, 2 * j, 2 * j), rest = from(a, j + 1, 2 * j + 2);
        e[j] = make_reflectors(h, entry(a, j, 2 * j + 2), count, tau, 2);
        const elem *iv = entry(h, 1, 0), re = *tau, im = *tau * slope_of(h);
        multiply_complex(v, iv, 0, -1, rows);
        for (int64_t i = 0; i < rows; i++)
            w[2 * i] = dot(entry(rest, i, 0), v, count), w[2 * i + 1] = -dot(entry(rest, i, 0), iv, count);
        const elem along = dot(w, v, count);
        multiply_complex(w, w, re, im, rows);
        add_scaled(w, -LIBM(fma)(re, re, im * im) / 2 * along, v, count);
        multiply_complex(iw, w, 0, 1, rows);
        for (int64_t i = 0; i < rows; i++) {
            subtract_two(entry(rest, i, 0), w[2 * i], v, -w[2 * i + 1], iv, count);
            subtract_two(entry(rest, i, 0), v[2 * i], w, -v[2 * i + 1], iw, count);
            *entry(rest, i, 2 * i + 1) = 0;
        }
        if (rows > PANEL)
            CT_TRY(ct_checkpoint());
    }
    return CT_OK;
}
