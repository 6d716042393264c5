// The calls of the optimizers' steps.
#pragma once

#include "ops/optim/optim.h"
#include "problem.h"

static void optim_steps(problem p) {
    ct_view state[CT_OPTIM_OPERANDS];
    for (int i = 0; i < CT_OPTIM_OPERANDS; i++)
        state[i] = i == CT_GRADIENT ? operand(p) : sample(p.dtype, p.rows, p.width, CONTIGUOUS, NEAR_ONE);
    for (int count = 2; count <= CT_OPTIM_OPERANDS; count++) {
        const ct_optim_options options = {
            count < 4 ? CT_SGD : CT_ADAM, p.rows % 2, count == 3, count == 5, 0.01, 0.1, 0.9, 0.125, 0.999, 1e-8};
        RUN(ct_optim_step(&(ct_optim_call){options, 3, count, state}));
        record(&state[CT_PARAMETER]);
    }
}
