// Optimizer steps, on any layout and any floating dtypes.
#pragma once

#include "core/view.h"
#include "ops/optim/kernels.h"

typedef struct {
    ct_optim_options options;
    int64_t steps;
    int count;
    const ct_view *operands;
} ct_optim_call;

// The `count` operands have one shape, and all but the gradient are written. `steps` includes this one.
ct_status ct_optim_step(const ct_optim_call *call);
