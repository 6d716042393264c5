// Optimizer steps, on any layout and any floating dtypes.
#pragma once

#include "core/view.h"
#include "kernels/descent.h"

// The `count` operands have one shape, and all but the gradient are written. `steps` includes this one.
ct_status ct_descend(ct_descent descent, int64_t steps, int count, const ct_view operands[]);
