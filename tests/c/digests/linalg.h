// The calls of factorisations.
#pragma once

#include "ops/linalg/linalg.h"
#include "problem.h"

// A vector, or with `length` -1 a scalar.
static ct_view blank_line(ct_dtype dtype, int64_t length) {
    ct_view view = blank(dtype, length < 0 ? 1 : length, 1);
    view.shape.ndim = length >= 0;
    return view;
}

// The kernels work in place, so each gets a new first operand. It is recorded, and so is `result` if there is one.
static void factorise(const char *name, int options, problem p, const ct_view *result, int count, ct_view others[]) {
    const ct_view first = sample(p.dtype, p.rows, p.width, CONTIGUOUS, p.kind);
    ct_linalg_call call = {name, options, count + 1, {&first}};
    for (int i = 0; i < count; i++)
        call.operands[i + 1] = &others[i];
    RUN(ct_linalg(&call));
    record(result ? result : &first);
}

static void factorisations(problem p) {
    const int64_t n = ct_min(p.rows, p.width), m = ct_max(p.rows, p.width);
    if (m > 130 || p.how != CONTIGUOUS)
        return;
    const problem wide = {p.dtype, n, m, p.how, p.kind}, square = {p.dtype, n, n, p.how, p.kind};
    const ct_view info = blank_line(CT_I32, -1), values = blank_line(p.dtype, n), longer = blank(p.dtype, n, m);
    const ct_view shorter = blank(p.dtype, n, n), triangle = operand(square), points = operand(wide);
    factorise("cholesky", 0, square, NULL, 1, (ct_view[]){info});
    factorise("lu", 1, p, NULL, 2, (ct_view[]){blank_line(CT_I32, n), info});
    factorise("solve_triangular", CT_UPPER, wide, NULL, 1, (ct_view[]){triangle});
    const ct_view pivots = blank_line(CT_I32, n), product = blank_line(p.dtype, -1);
    factorise("lu", 1, square, NULL, 2, (ct_view[]){pivots, info});
    factorise("lu_solve", 0, wide, NULL, 2, (ct_view[]){triangle, pivots});
    factorise("cofactors", 0, square, NULL, 2, (ct_view[]){triangle, pivots});
    RUN(ct_linalg(&(ct_linalg_call){"determinant", 0, 3, {&product, &triangle, &pivots}}));
    record(&product);
    factorise("qr", 0, wide, &longer, 1, (ct_view[]){longer});
    factorise("eigh", 0, square, &shorter, 3, (ct_view[]){values, shorter, info});
    factorise("svd", 0, wide, &longer, 4, (ct_view[]){values, longer, shorter, info});
    factorise("exponential", 0, square, NULL, 0, NULL);
    factorise("distances", CT_EUCLIDEAN, wide, NULL, 2, (ct_view[]){triangle, points});
}
