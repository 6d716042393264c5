#include "core/overlap.h"

#include <string.h>

#include "core/memory.h"

bool ct_may_overlap(const ct_view *a, const ct_view *b) {
    int64_t a_low, a_high, b_low, b_high;
    ct_byte_extent(a, &a_low, &a_high);
    ct_byte_extent(b, &b_low, &b_high);
    int64_t gap = (intptr_t)b->data - (intptr_t)a->data;
    return a_low < a_high && b_low < b_high && a_low < gap + b_high && gap + b_low < a_high;
}

bool ct_same_elements(const ct_view *out, const ct_view *input) {
    bool same = out->data == input->data && out->dtype == input->dtype;
    for (int d = 0; same && d < out->shape.ndim; d++)
        same = out->shape.size[d] == 1 || out->stride[d] == ct_broadcast_stride(input, out->shape.ndim, d);
    return same;
}

// Each dim must step over all that the dims with smaller strides reach.
bool ct_plainly_distinct(const ct_view *view) {
    for (int d = 0; d < view->shape.ndim; d++) {
        int64_t step = ct_abs(view->stride[d]), reach = 0;
        for (int other = 0; other < view->shape.ndim; other++)
            if (other != d && ct_abs(view->stride[other]) <= step)
                reach += ct_abs(view->stride[other]) * (view->shape.size[other] - 1);
        if (view->shape.size[d] > 1 && reach >= step)
            return ct_numel(&view->shape) == 0;
    }
    return true;
}

// Marks the elements from `dim` inwards, and stops at the first that is marked already.
static bool meets_a_mark(const ct_view *view, int dim, int64_t offset, uint8_t *marks) {
    if (dim == view->shape.ndim) {
        bool marked = marks[offset / 8] >> offset % 8 & 1;
        marks[offset / 8] |= 1 << offset % 8;
        return marked;
    }
    for (int64_t i = 0; i < view->shape.size[dim]; i++)
        if (meets_a_mark(view, dim + 1, offset + i * ct_abs(view->stride[dim]), marks))
            return true;
    return false;
}

ct_status ct_overlaps_itself(const ct_view *view, bool *overlaps) {
    *overlaps = !ct_plainly_distinct(view);
    if (!*overlaps)
        return CT_OK;
    int64_t low, high;
    ct_byte_extent(view, &low, &high);
    int64_t places = (high - low) / ct_itemsize(view->dtype);
    if (ct_numel(&view->shape) > places)
        return CT_OK;
    uint8_t *marks = ct_alloc(places / 8 + 1);
    if (!marks)
        return CT_NO_MEMORY;
    *overlaps = meets_a_mark(view, 0, 0, memset(marks, 0, places / 8 + 1));
    ct_free(marks, places / 8 + 1);
    return CT_OK;
}
