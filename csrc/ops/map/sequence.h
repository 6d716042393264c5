// Evenly spaced values. `out` has one dim, with stride 1.
#pragma once

#include "core/view.h"

typedef enum {
    CT_ARANGE_INT,   // from `int_a`, in steps of `int_b`
    CT_ARANGE_FLOAT, // from `a`, in steps of `b`
    CT_LINSPACE,     // from `a` to `b`. It hits both exactly: each half counts from its own end
    CT_LINSPACE_INT, // from `int_a` to `int_b`. Each value is the exact one, truncated towards zero
} ct_sequence_kind;

typedef struct {
    ct_sequence_kind kind;
    const ct_view *out;
    int64_t int_a, int_b;
    double a, b;
} ct_sequence_call;

ct_status ct_sequence(const ct_sequence_call *call);
