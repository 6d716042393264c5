# Declarations of the C library, whose headers hold the documentation, and of what we use of CPython.

cimport cython
from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from cpython.exc cimport PyErr_CheckSignals
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.number cimport PyIndex_Check, PyNumber_Index
from cpython.object cimport Py_EQ, Py_GE, Py_GT, Py_LE, Py_LT, Py_NE, PyObject, PyTypeObject
from cpython.ref cimport Py_DECREF, Py_INCREF, Py_XDECREF
from cpython.slice cimport PySlice_AdjustIndices, PySlice_Unpack
from cpython.tuple cimport PyTuple_GET_ITEM
from cpython.type cimport PyType_Modified
from libc.float cimport DBL_EPSILON, DBL_MAX, FLT_EPSILON, FLT_MAX
from libc.math cimport INFINITY, NAN
from libc.math cimport ceil as c_ceil
from libc.math cimport isfinite as c_isfinite
from libc.stdint cimport INT64_MAX, UINT64_MAX, int64_t, uint32_t, uint64_t, uintptr_t

cdef extern from "Python.h":
    ctypedef struct PyThreadState
    ctypedef int PyGILState_STATE
    PyThreadState *PyEval_SaveThread()
    void PyEval_RestoreThread(PyThreadState *state)
    PyGILState_STATE PyGILState_Ensure()
    void PyGILState_Release(PyGILState_STATE state)
    Py_ssize_t reference_count "Py_REFCNT"(PyObject *value)

cdef extern from "core/base.h":
    enum:
        CT_MAX_DIMS
    ctypedef enum ct_status:
        CT_OK, CT_NO_MEMORY, CT_OVERFLOW, CT_UNSUPPORTED, CT_CANCELLED, CT_OUT_OF_RANGE
    ctypedef uint32_t ct_dims
    bint ct_has_dim(ct_dims dims, int dim)
    ct_dims ct_dim_bit(int dim)
    ct_dims ct_all_dims(int ndim)

cdef extern from "core/convert.h":
    ctypedef enum ct_dtype:
        CT_BOOL, CT_U8, CT_I8, CT_I16, CT_I32, CT_I64, CT_F16, CT_BF16, CT_F32, CT_F64, CT_DTYPE_COUNT
    ctypedef enum ct_kind:
        CT_KIND_BOOL, CT_KIND_INT, CT_KIND_FLOAT
    int64_t ct_itemsize(ct_dtype dtype)
    ct_kind ct_kind_of(ct_dtype dtype)
    ct_dtype ct_compute_dtype(ct_dtype dtype)
    ct_dtype ct_promote(ct_dtype a, ct_dtype b)
    int64_t ct_load_int(const void *p, ct_dtype dtype)
    double ct_load_float(const void *p, ct_dtype dtype)
    void ct_store_int(void *p, ct_dtype dtype, int64_t x)
    void ct_store_float(void *p, ct_dtype dtype, double x)

cdef extern from "core/memory.h":
    ctypedef struct ct_memory_stats:
        int64_t in_use, peak, cached
    void ct_empty_cache()
    int64_t ct_fail_allocation(int64_t nth)
    bint ct_outgrows_cache(int64_t elements, int64_t bytes)
    ct_memory_stats ct_get_memory_stats()
    void ct_reset_memory_peak()

cdef extern from "core/storage.h":
    ctypedef struct ct_storage:
        char *data
        int64_t bytes, references
        uint64_t version
        bint read_only
        void *owner
    ct_storage *ct_storage_new(int64_t bytes)
    ct_storage *ct_storage_wrap(char *data, int64_t bytes, bint read_only, void *owner, void (*release)(void *))
    ct_storage *ct_storage_reserve(int64_t bytes)
    ct_storage *ct_storage_twin(ct_storage *storage)
    ct_storage *ct_storage_retain(ct_storage *storage)
    void ct_storage_release(ct_storage *storage)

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
    void ct_view_permute(ct_view *view, const int *order)
    void ct_view_transpose(ct_view *view, int a, int b)
    void ct_view_slice(ct_view *view, const ct_shape *lengths, const int64_t *start, const int64_t *step)
    void ct_view_squeeze(ct_view *view, ct_dims dims)
    void ct_view_unsqueeze(ct_view *view, int dim)
    void ct_view_expand(ct_view *view, const ct_shape *shape)
    bint ct_view_reshape(ct_view *view, const ct_shape *shape)

cdef extern from "core/target.h":
    int ct_target_count()
    const char *ct_target_name(int target)
    void ct_set_default_target(int target)
    int ct_thread_target()
    void ct_set_thread_target(int target)
    int ct_current_target()

cdef extern from "core/pool.h":
    enum:
        CT_MAX_THREADS
    ctypedef bint c_bool "bool"
    ctypedef c_bool (*ct_poll)() noexcept
    int ct_num_threads()
    void ct_set_num_threads(int count)
    ct_poll ct_set_poll(ct_poll poll)

cdef extern from "core/overlap.h":
    bint ct_may_overlap(const ct_view *a, const ct_view *b)
    bint ct_same_elements(const ct_view *out, const ct_view *source)
    bint ct_plainly_distinct(const ct_view *view)
    ct_status ct_overlaps_itself(const ct_view *view, c_bool *overlaps)

cdef extern from "drivers/map.h":
    enum:
        CT_MAX_INPUTS
    ctypedef enum ct_op:
        CT_OP_COUNT
    ctypedef enum ct_op_kind:
        CT_VALUE, CT_PREDICATE, CT_SELECT
    ctypedef struct ct_op_info:
        const char *name
        int inputs, cost
        ct_op_kind kind
    ctypedef struct ct_tile:
        char *data
        bint splat
    ctypedef struct ct_map_args:
        int64_t width
        ct_tile out
        ct_tile inputs "in"[CT_MAX_INPUTS]
    const ct_op_info *ct_ops
    void ct_map_flat(ct_op op, ct_dtype dtype, ct_map_args *args)
    ct_status ct_map(ct_op op, ct_dtype dtype, const ct_view *out, const ct_view **inputs)
    ct_status ct_copy(const ct_view *out, const ct_view *source)

cdef extern from "drivers/reduce.h":
    ctypedef enum ct_reduction_op:
        CT_SUM, CT_MEAN, CT_PROD, CT_MIN, CT_MAX
    ctypedef struct ct_reduction:
        ct_reduction_op op
        ct_dtype dtype
        ct_dims dims
        const ct_view *x
        const ct_view *factor
        const ct_view *out
        const ct_view *positions
        bint squares
    ct_status ct_reduce(const ct_reduction *reduction)

cdef extern from "drivers/sequence.h":
    ct_status ct_arange_int(const ct_view *out, int64_t start, int64_t step)
    ct_status ct_arange_float(const ct_view *out, double start, double step)
    ct_status ct_linspace(const ct_view *out, double first, double last)
    ct_status ct_linspace_int(const ct_view *out, int64_t first, int64_t last)
