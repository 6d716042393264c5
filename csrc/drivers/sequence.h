// Evenly spaced values. `out` has one dim, with stride 1.
#pragma once

#include "core/view.h"

ct_status ct_arange_int(const ct_view *out, int64_t start, int64_t step);
ct_status ct_arange_float(const ct_view *out, double start, double step);
// Hits both ends exactly: each half counts from its own.
ct_status ct_linspace(const ct_view *out, double first, double last);
// Each value is the exact one, truncated towards zero.
ct_status ct_linspace_int(const ct_view *out, int64_t first, int64_t last);
