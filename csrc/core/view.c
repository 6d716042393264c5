#include "core/view.h"

#include "core/memory.h"

bool ct_shape_fits(const ct_shape *shape, int64_t unit) {
    for (int d = 0; d < shape->ndim; d++)
        if (__builtin_mul_overflow(unit, ct_max(shape->size[d], 1), &unit))
            return false;
    return true;
}

bool ct_broadcast_shape(ct_shape *shape, const ct_shape *other) {
    int ndim = (int)ct_max(shape->ndim, other->ndim);
    for (int back = 1; back <= ndim; back++) {
        int64_t a = back <= shape->ndim ? shape->size[shape->ndim - back] : 1;
        int64_t b = back <= other->ndim ? other->size[other->ndim - back] : 1;
        if (a != b && a != 1 && b != 1)
            return false;
        shape->size[ndim - back] = a == 1 ? b : a;
    }
    shape->ndim = ndim;
    return true;
}

bool ct_broadcasts_to(const ct_shape *from, const ct_shape *to) {
    int added = to->ndim - from->ndim;
    if (added < 0)
        return false;
    for (int d = 0; d < from->ndim; d++)
        if (from->size[d] != 1 && from->size[d] != to->size[d + added])
            return false;
    return true;
}

int64_t ct_reduced_count(const ct_shape *shape, ct_dims dims) {
    int64_t count = 1;
    for (int d = 0; d < shape->ndim; d++)
        count *= ct_has_dim(dims, d) ? shape->size[d] : 1;
    return count;
}

ct_dims ct_broadcast_dims(const ct_shape *full, const ct_shape *shape) {
    int added = full->ndim - shape->ndim;
    ct_dims dims = ct_all_dims(added);
    for (int d = 0; d < shape->ndim; d++)
        if (shape->size[d] != full->size[d + added])
            dims |= ct_dim_bit(d + added);
    return dims;
}

void ct_collapse_dims(ct_shape *shape, ct_dims dims) {
    for (int d = 0; d < shape->ndim; d++)
        if (ct_has_dim(dims, d))
            shape->size[d] = 1;
}

bool ct_is_contiguous(const ct_view *view) {
    int64_t expected = 1;
    bool matches = true;
    for (int d = view->shape.ndim - 1; d >= 0; d--) {
        matches &= view->shape.size[d] == 1 || view->stride[d] == expected;
        expected *= view->shape.size[d];
    }
    return matches || expected == 0;
}

bool ct_is_dense(const ct_view *view) {
    int64_t count = ct_numel(&view->shape);
    for (int64_t expected = 1; expected < count;) {
        int d = view->shape.ndim - 1;
        while (d >= 0 && (view->shape.size[d] == 1 || view->stride[d] != expected))
            d--;
        if (d < 0)
            return false;
        expected *= view->shape.size[d];
    }
    return true;
}

void ct_byte_extent(const ct_view *view, int64_t *low, int64_t *high) {
    *low = *high = 0;
    if (ct_numel(&view->shape) == 0)
        return;
    *high = ct_itemsize(view->dtype);
    for (int d = 0; d < view->shape.ndim; d++) {
        int64_t reach = (view->shape.size[d] - 1) * view->stride[d] * ct_itemsize(view->dtype);
        *(reach < 0 ? low : high) += reach;
    }
}

void ct_set_contiguous_strides(ct_view *view) {
    int64_t stride = 1;
    for (int d = view->shape.ndim - 1; d >= 0; d--) {
        view->stride[d] = stride;
        stride *= ct_max(view->shape.size[d], 1);
    }
}

// Positive if dim `a` is the slower one in the first model that moves along both, zero if there is no such model.
static int64_t compare_dims(int count, const ct_view *const models[], int ndim, int a, int b) {
    for (int m = 0; m < count; m++) {
        int64_t along_a = ct_abs(ct_broadcast_stride(models[m], ndim, a));
        int64_t along_b = ct_abs(ct_broadcast_stride(models[m], ndim, b));
        if (along_a && along_b && along_a != along_b)
            return along_a - along_b;
    }
    return 0;
}

static bool is_broadcast(const ct_view *model, const ct_shape *shape) {
    for (int d = 0; d < shape->ndim; d++)
        if (shape->size[d] > 1 && ct_broadcast_stride(model, shape->ndim, d) == 0)
            return true;
    return false;
}

void ct_set_strides_like(ct_view *view, int count, const ct_view *const models[]) {
    for (int m = 0; m < count && count > 1; m++) {
        if (!is_broadcast(models[m], &view->shape)) {
            models += m;
            count = 1;
        }
    }
    int ndim = view->shape.ndim;
    int fastest_first[CT_MAX_DIMS];
    for (int placed = 0; placed < ndim; placed++) {
        int at = placed;
        fastest_first[at] = ndim - 1 - placed;
        for (int before = at - 1; before >= 0; before--) {
            int dim = fastest_first[at];
            int64_t order = compare_dims(count, models, ndim, fastest_first[before], dim);
            if (order < 0)
                break;
            if (order > 0) {
                fastest_first[at] = fastest_first[before];
                fastest_first[at = before] = dim;
            }
        }
    }
    int64_t stride = 1;
    for (int i = 0; i < ndim; i++) {
        view->stride[fastest_first[i]] = stride;
        stride *= ct_max(view->shape.size[fastest_first[i]], 1);
    }
}

void ct_view_arrange(ct_view *view, const int order[], int ndim) {
    ct_view old;
    ct_view_copy(&old, view);
    view->shape.ndim = ndim;
    int64_t span = 1; // a new dim steps over all of the next
    for (int d = ndim - 1; d >= 0; d--) {
        view->shape.size[d] = order[d] == CT_NEW_DIM ? 1 : old.shape.size[order[d]];
        view->stride[d] = order[d] == CT_NEW_DIM ? span : old.stride[order[d]];
        span = view->shape.size[d] * view->stride[d];
    }
}

void ct_view_transpose(ct_view *view, int a, int b) {
    int64_t size = view->shape.size[a], stride = view->stride[a];
    view->shape.size[a] = view->shape.size[b];
    view->stride[a] = view->stride[b];
    view->shape.size[b] = size;
    view->stride[b] = stride;
}

void ct_view_slice(ct_view *view, const ct_shape *lengths, const int64_t start[], const int64_t step[]) {
    int64_t offset = 0;
    bool is_empty = false;
    for (int d = 0; d < lengths->ndim; d++) {
        offset += start[d] * view->stride[d];
        is_empty |= lengths->size[d] == 0;
        view->shape.size[d] = lengths->size[d];
        if (lengths->size[d] > 1) // else the step may be large enough to overflow
            view->stride[d] *= step[d];
    }
    if (!is_empty) // an empty view keeps a pointer that is inside its storage
        view->data += offset * ct_itemsize(view->dtype);
}

void ct_view_squeeze(ct_view *view, ct_dims dims) {
    int kept = 0;
    for (int d = 0; d < view->shape.ndim; d++) {
        if (!ct_has_dim(dims, d)) {
            view->shape.size[kept] = view->shape.size[d];
            view->stride[kept++] = view->stride[d];
        }
    }
    view->shape.ndim = kept;
}

void ct_view_unsqueeze(ct_view *view, int dim) {
    int64_t stride = dim < view->shape.ndim ? view->shape.size[dim] * view->stride[dim] : 1;
    for (int d = view->shape.ndim++; d > dim; d--) {
        view->shape.size[d] = view->shape.size[d - 1];
        view->stride[d] = view->stride[d - 1];
    }
    view->shape.size[dim] = 1;
    view->stride[dim] = stride;
}

void ct_view_expand(ct_view *view, const ct_shape *shape) {
    int added = shape->ndim - view->shape.ndim;
    for (int d = shape->ndim - 1; d >= 0; d--)
        view->stride[d] = d >= added && view->shape.size[d - added] == shape->size[d] ? view->stride[d - added] : 0;
    ct_shape_copy(&view->shape, shape);
}

bool ct_view_reshape(ct_view *view, const ct_shape *shape) {
    if (ct_is_contiguous(view)) {
        ct_shape_copy(&view->shape, shape);
        ct_set_contiguous_strides(view);
        return true;
    }
    // From the back, each new dim takes its share of a run of old dims that are evenly spaced as a whole.
    int64_t strides[CT_MAX_DIMS], run = 1, stride = 1;
    int old = view->shape.ndim - 1;
    for (int d = shape->ndim - 1; d >= 0; d--) {
        for (; run % shape->size[d] != 0; old--) {
            if (view->shape.size[old] == 1)
                continue;
            if (run == 1)
                stride = view->stride[old];
            else if (view->stride[old] != stride * run)
                return false;
            run *= view->shape.size[old];
        }
        strides[d] = stride;
        stride *= shape->size[d];
        run /= shape->size[d];
    }
    ct_shape_copy(&view->shape, shape);
    for (int d = 0; d < shape->ndim; d++)
        view->stride[d] = strides[d];
    return true;
}

static void append_dim(ct_view *view, int64_t size, int64_t stride) {
    view->shape.size[view->shape.ndim] = size;
    view->stride[view->shape.ndim++] = stride;
}

void ct_view_diagonal(ct_view *view, int64_t offset, int rows, int columns) {
    int64_t height = view->shape.size[rows], width = view->shape.size[columns];
    offset = ct_max(-height, ct_min(offset, width));
    int64_t top = ct_max(-offset, 0), left = ct_max(offset, 0), length = ct_min(height - top, width - left);
    int64_t stride = view->stride[rows] + view->stride[columns];
    if (length && ct_numel(&view->shape))
        view->data += (top * view->stride[rows] + left * view->stride[columns]) * ct_itemsize(view->dtype);
    ct_view_squeeze(view, ct_dim_bit(rows) | ct_dim_bit(columns));
    append_dim(view, length, stride);
}

void ct_view_windows(ct_view *view, int dim, int64_t size, int64_t step) {
    if (view->shape.ndim == 0) {
        append_dim(view, size, 1);
        return;
    }
    append_dim(view, size, view->stride[dim]);
    view->shape.size[dim] = (view->shape.size[dim] - size) / step + 1;
    if (view->shape.size[dim] > 1) // else the step may be large enough to overflow
        view->stride[dim] *= step;
}

void ct_view_drop_repeats(ct_view *view) {
    for (int d = 0; d < view->shape.ndim; d++)
        if (view->stride[d] == 0 && view->shape.size[d] > 1)
            view->shape.size[d] = 1;
}

bool ct_view_reinterpret(ct_view *view, ct_dtype dtype, const char *storage) {
    int64_t old = ct_itemsize(view->dtype), new = ct_itemsize(dtype);
    int last = view->shape.ndim - 1;
    view->dtype = dtype;
    if (old == new)
        return true;
    if (last < 0 || view->stride[last] != 1 || !ct_shape_fits(&view->shape, old))
        return false;
    bool fits = (uintptr_t)view->data % new == 0 && (view->data - storage) % new == 0;
    for (int d = 0; d <= last; d++) {
        int64_t *elements = d == last ? &view->shape.size[d] : &view->stride[d];
        fits &= *elements * old % new == 0;
        *elements = *elements * old / new;
    }
    return fits;
}

bool ct_view_place(ct_view *view, char *storage, int64_t bytes, int64_t offset) {
    int64_t capacity = bytes / ct_itemsize(view->dtype), first = offset, last = offset;
    bool is_within = true;
    for (int d = 0; d < view->shape.ndim; d++) {
        int64_t reach, *end = view->stride[d] < 0 ? &first : &last;
        is_within &= !__builtin_mul_overflow(view->shape.size[d] - 1, view->stride[d], &reach) &&
                     !__builtin_add_overflow(*end, reach, end);
        // A longer stride is never followed, but could overflow.
        view->stride[d] = ct_max(ct_min(view->stride[d], capacity), -capacity);
    }
    view->data = storage + ct_max(ct_min(offset, capacity), 0) * ct_itemsize(view->dtype);
    return offset >= 0 && (ct_numel(&view->shape) == 0 || (is_within && first >= 0 && last < capacity));
}

ct_status ct_temporary_new(ct_view *view, ct_dtype dtype, const ct_shape *shape, const ct_view *model) {
    view->data = NULL;
    view->dtype = dtype;
    ct_shape_copy(&view->shape, shape);
    if (!ct_shape_fits(shape, ct_itemsize(dtype)))
        return CT_OVERFLOW;
    ct_set_strides_like(view, model != NULL, &model);
    view->data = ct_alloc(ct_numel(shape) * ct_itemsize(dtype));
    return view->data ? CT_OK : CT_NO_MEMORY;
}

void ct_temporary_free(ct_view *view) {
    if (view->data)
        ct_free(view->data, ct_numel(&view->shape) * ct_itemsize(view->dtype));
}
