from libc.stdint cimport int64_t

from ctensor._cy.c.base cimport CT_MAX_DIMS, ct_dims
from ctensor._cy.c.dtype cimport ct_dtype

cdef extern from "core/view.h":
    ctypedef struct ct_shape:
        int ndim
        int64_t size[CT_MAX_DIMS]
    ctypedef struct ct_view:
        char *data
        ct_dtype dtype
        ct_shape shape
        int64_t stride[CT_MAX_DIMS]
    void ct_shape_copy(ct_shape *to, const ct_shape *source)
    void ct_view_copy(ct_view *to, const ct_view *source)
    int64_t ct_numel(const ct_shape *shape)
    bint ct_same_shape(const ct_shape *a, const ct_shape *b)
    bint ct_shape_fits(const ct_shape *shape, int64_t unit)
    bint ct_broadcast_shape(ct_shape *shape, const ct_shape *other)
    bint ct_broadcasts_to(const ct_shape *source, const ct_shape *to)
    int64_t ct_reduced_count(const ct_shape *shape, ct_dims dims)
    void ct_collapse_dims(ct_shape *shape, ct_dims dims)
    bint ct_is_contiguous(const ct_view *view)
    bint ct_is_dense(const ct_view *view)
    int64_t ct_dense_count(const ct_view *view)
    bint ct_same_strides(const ct_view *a, const ct_view *b)
    void ct_byte_extent(const ct_view *view, int64_t *low, int64_t *high)
    void ct_set_contiguous_strides(ct_view *view)
    void ct_set_strides_like(ct_view *view, int count, const ct_view **models)
    void ct_view_transpose(ct_view *view, int a, int b)
    void ct_view_slice(ct_view *view, const ct_shape *lengths, const int64_t *start, const int64_t *step)
    void ct_view_squeeze(ct_view *view, ct_dims dims)
    void ct_view_unsqueeze(ct_view *view, int dim)
    void ct_view_expand(ct_view *view, const ct_shape *shape)
    bint ct_view_reshape(ct_view *view, const ct_shape *shape)
    enum:
        CT_NEW_DIM
    ct_dims ct_broadcast_dims(const ct_shape *full, const ct_shape *shape)
    void ct_view_arrange(ct_view *view, const int *order, int ndim)
    void ct_view_diagonal(ct_view *view, int64_t offset, int rows, int columns)
    void ct_view_windows(ct_view *view, int dim, int64_t size, int64_t step)
    void ct_view_drop_repeats(ct_view *view)
    bint ct_view_reinterpret(ct_view *view, ct_dtype dtype, const char *storage)
    bint ct_view_place(ct_view *view, char *storage, int64_t bytes, int64_t offset)
