// Views of complex elements as real ones, and back.
//
// Note [Complex numbers]: no kernel is compiled for a complex dtype. An element is a real part followed by an imaginary
// one, so the drivers that only move or add elements view them as real, and `launch` keeps them from every other
// driver. Their arithmetic is written in real ops, in ctensor/_complex, but for the few kernels that take such pairs.
#pragma once

#include "core/view.h"

// Keeps the real parts, or the imaginary ones.
CT_INLINE void ct_view_part(ct_view *view, bool imaginary) {
    view->dtype = ct_part_dtype(view->dtype);
    view->data += imaginary * ct_itemsize(view->dtype);
    for (int d = 0; d < view->shape.ndim; d++)
        view->stride[d] *= 2;
}

// Adds a last dim that runs over the two parts. There must be room for it.
CT_INLINE void ct_view_as_real(ct_view *view) {
    ct_view_part(view, false);
    view->shape.size[view->shape.ndim] = 2;
    view->stride[view->shape.ndim++] = 1;
}

// Whether the last dim of a float32 or float64 view holds pairs that lie as complex elements of `storage` would.
CT_INLINE bool ct_has_pairs(const ct_view *view, const char *storage) {
    const int last = view->shape.ndim - 1;
    bool fits = view->stride[last] == 1 && (uintptr_t)view->data % 8 == 0 &&
                (view->data - storage) % (2 * ct_itemsize(view->dtype)) == 0;
    for (int d = 0; d < last; d++)
        fits &= view->stride[d] % 2 == 0 || view->shape.size[d] <= 1;
    return fits;
}

CT_INLINE void ct_view_as_complex(ct_view *view) {
    view->dtype = ct_complex_dtype(view->dtype);
    view->shape.ndim--;
    for (int d = 0; d < view->shape.ndim; d++)
        view->stride[d] /= 2;
}
