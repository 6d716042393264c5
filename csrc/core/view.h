// A strided view, and the arithmetic on shapes and strides. Nothing here touches an element or allocates,
// except the two functions for temporaries. Dims are in range and non-negative: callers check.
#pragma once

#include "core/dtype.h"

typedef struct {
    int ndim;
    int64_t size[CT_MAX_DIMS];
} ct_shape;

typedef struct {
    char *data; // the element at index zero
    ct_dtype dtype;
    ct_shape shape;
    int64_t stride[CT_MAX_DIMS]; // in elements; zero broadcasts, and negative reverses
} ct_view;

// These two copy only the dims in use, where `=` would copy all 32.
CT_INLINE void ct_shape_copy(ct_shape *to, const ct_shape *from) {
    to->ndim = from->ndim;
    for (int d = 0; d < from->ndim; d++)
        to->size[d] = from->size[d];
}

CT_INLINE void ct_view_copy(ct_view *to, const ct_view *from) {
    to->data = from->data;
    to->dtype = from->dtype;
    to->shape.ndim = from->shape.ndim;
    for (int d = 0; d < from->shape.ndim; d++) {
        to->shape.size[d] = from->shape.size[d];
        to->stride[d] = from->stride[d];
    }
}

CT_INLINE int64_t ct_numel(const ct_shape *shape) {
    int64_t count = 1;
    for (int d = 0; d < shape->ndim; d++)
        count *= shape->size[d];
    return count;
}

CT_INLINE bool ct_same_shape(const ct_shape *a, const ct_shape *b) {
    if (a->ndim != b->ndim)
        return false;
    for (int d = 0; d < a->ndim; d++)
        if (a->size[d] != b->size[d])
            return false;
    return true;
}

// The stride of `view` along dim `dim` of the `ndim` dims that it is broadcast to.
CT_INLINE int64_t ct_broadcast_stride(const ct_view *view, int ndim, int dim) {
    int own = dim - (ndim - view->shape.ndim);
    return own < 0 || view->shape.size[own] == 1 ? 0 : view->stride[own];
}

// Shapes

// Whether the product of the non-zero sizes and `unit` fits in an int64. It must, before ct_numel is used.
bool ct_shape_fits(const ct_shape *shape, int64_t unit);
// Widens `shape` to its broadcast with `other`. Returns false, with `shape` spoiled, if they do not match.
bool ct_broadcast_shape(ct_shape *shape, const ct_shape *other);
bool ct_broadcasts_to(const ct_shape *from, const ct_shape *to);
// The number of elements that go into each result of a reduction over `dims`.
int64_t ct_reduced_count(const ct_shape *shape, ct_dims dims);
// The dims of `full` along which `shape` is broadcast to it.
ct_dims ct_broadcast_dims(const ct_shape *full, const ct_shape *shape);
// Sets the sizes of `dims` to 1.
void ct_collapse_dims(ct_shape *shape, ct_dims dims);

// Layouts

bool ct_is_contiguous(const ct_view *view);
// Whether some permutation of the view is contiguous.
bool ct_is_dense(const ct_view *view);

// The number of elements if the view is dense, or else 0.
CT_INLINE int64_t ct_dense_count(const ct_view *view) {
    int64_t count = 1;
    for (int d = view->shape.ndim - 1; d >= 0; count *= view->shape.size[d--])
        if (view->stride[d] != count)
            return ct_is_dense(view) ? ct_numel(&view->shape) : 0;
    return count;
}

// Whether the shapes are the same, and the strides too.
CT_INLINE bool ct_same_strides(const ct_view *a, const ct_view *b) {
    if (a->shape.ndim != b->shape.ndim)
        return false;
    for (int d = 0; d < a->shape.ndim; d++)
        if (a->shape.size[d] != b->shape.size[d] || a->stride[d] != b->stride[d])
            return false;
    return true;
}

// The byte range [low, high) of the elements, relative to `data`. Empty for an empty view.
void ct_byte_extent(const ct_view *view, int64_t *low, int64_t *high);
void ct_set_contiguous_strides(ct_view *view);
// Gives `view` dense strides in the order of `models`, which broadcast to it. The first model of full size
// decides, since following it moves the least memory; failing one, earlier models go first.
void ct_set_strides_like(ct_view *view, int count, const ct_view *const models[]);

// Views, in place

// Dim d becomes the old dim `order[d]`, or a new one of size 1. The dims that are left out have size 1.
enum { CT_NEW_DIM = -1 };
void ct_view_arrange(ct_view *view, const int order[], int ndim);
void ct_view_transpose(ct_view *view, int a, int b);
void ct_view_slice(ct_view *view, const ct_shape *lengths, const int64_t start[], const int64_t step[]);
// Removes `dims`, keeping index 0 of each.
void ct_view_squeeze(ct_view *view, ct_dims dims);
void ct_view_unsqueeze(ct_view *view, int dim);
// The view must broadcast to `shape`.
void ct_view_expand(ct_view *view, const ct_shape *shape);
// `shape` has the view's number of elements. Returns false, with the view unchanged, if no strides can express it.
bool ct_view_reshape(ct_view *view, const ct_shape *shape);
// Replaces two dims by their diagonal, as the last dim. A positive `offset` lies above the main one.
void ct_view_diagonal(ct_view *view, int64_t offset, int rows, int columns);
// Makes `dim` run over windows of `size`, `step` apart, and a new last dim over one window.
void ct_view_windows(ct_view *view, int dim, int64_t size, int64_t step);
// Shrinks the dims that repeat one element to size 1.
void ct_view_drop_repeats(ct_view *view);
// Reads the same bytes as `dtype`, by resizing the last dim. Returns false, with the view spoiled, if they do not fit.
bool ct_view_reinterpret(ct_view *view, ct_dtype dtype, const char *storage);
// Starts a view, whose strides may be anything, `offset` elements into a storage. Tells whether it lies within that.
bool ct_view_place(ct_view *view, char *storage, int64_t bytes, int64_t offset);

// Temporaries: a dense view of `shape` with its own memory, laid out like `model` (contiguous if that is NULL).

ct_status ct_temporary_new(ct_view *view, ct_dtype dtype, const ct_shape *shape, const ct_view *model);
// Also safe after ct_temporary_new has failed.
void ct_temporary_free(ct_view *view);
