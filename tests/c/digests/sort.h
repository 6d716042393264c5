// The calls of sorting and searching.
#pragma once

#include "ops/sort/search.h"
#include "ops/sort/sort.h"
#include "problem.h"

static void sorts(problem p) {
    const ct_view x = operand(p);
    for (int dim = 0; dim < 2; dim++) {
        const int64_t length = length_along(p, dim), counts[] = {length, ct_min(3, length), (length + 3) / 4, 1, 1};
        for (int i = 0; i < COUNT(counts); i++) {
            const ct_view out = resized(p, p.dtype, dim, counts[i]), positions = resized(p, CT_I64, dim, counts[i]);
            const ct_sort_op op = i < 3 ? CT_RANKS : i == 3 ? CT_MEDIAN : CT_NANMEDIAN;
            RUN(ct_sort(&(ct_sort_call){op, dim, op == CT_RANKS && random_bits() % 2, 0, &x, &out, &positions}));
            record(&out), record(&positions);
            if (i == 0 && dim == 1 && p.dtype != CT_U8) {
                const ct_view wanted = sample(p.dtype, p.rows, p.width, CONTIGUOUS, p.kind);
                RUN(ct_sort(&(ct_sort_call){op, dim, false, 0, &x, &out, &positions}));
                RUN(ct_search(&(ct_search_call){&positions, &out, &wanted, p.rows % 2}));
                record(&positions);
            }
        }
    }
}
