// The calls of gathers, scatters and masks.
#pragma once

#include "ops/index/positions.h"
#include "ops/index/transfer.h"
#include "problem.h"

// Whole rows, and then single elements within their rows.
static void transfers(problem p) {
    const ct_view x = operand(p), picked = result(p, p.dtype);
    for (int dim = 0; dim < 2; dim++) {
        const ct_view drawn = indices(p.rows, dim ? p.width : 1, length_along(p, dim));
        const ct_view index = blank(p.how % 2 ? CT_I32 : CT_I64, p.rows, drawn.shape.size[1]);
        RUN(ct_copy(&index, &drawn));
        const ct_selection selection = {x.shape,
                                        {dim ? 0 : CT_NO_DIM, dim ? CT_NO_DIM : 1},
                                        ct_dim_bit(dim),
                                        blank(CT_I64, p.rows, index.shape.size[1])};
        RUN(ct_locate(&(ct_locate_call){&selection.positions, &index, length_along(p, dim), true, true}));
        RUN(ct_transfer_elements(&(ct_transfer_call){CT_GATHER, &x, &selection, &picked}));
        record(&picked);
        for (ct_transfer how = CT_ASSIGN; how < CT_TRANSFER_COUNT; how++) {
            const ct_view table = sample(p.dtype, p.rows, p.width, CONTIGUOUS, ORDINARY);
            RUN(ct_transfer_elements(&(ct_transfer_call){how, &table, &selection, &x}));
            record(&table);
        }
    }
}

// From a mask to its positions, their coordinates, and the elements there.
static void masks(problem p) {
    const ct_view x = operand(p), mask = sample(CT_BOOL, p.rows, p.width, CONTIGUOUS, ORDINARY);
    ct_census census;
    RUN(ct_count_true(&(ct_count_call){&census, &mask}));
    const ct_view positions = blank(CT_I64, 1, census.count), coordinates = blank(CT_I64, 2, census.count);
    const ct_view picked = blank(p.dtype, 1, census.count);
    RUN(ct_find_true(&(ct_find_call){&census, (int64_t *)positions.data}));
    RUN(ct_coordinates(
        &(ct_coordinates_call){(int64_t *)coordinates.data, (int64_t *)positions.data, census.count, &x.shape}));
    const ct_selection selection = {picked.shape, {CT_NO_DIM, CT_NO_DIM}, ct_all_dims(2), positions};
    RUN(ct_transfer_elements(&(ct_transfer_call){CT_GATHER, &x, &selection, &picked}));
    record(&positions), record(&coordinates), record(&picked);
}
