from cpython.object cimport PyObject
from libc.stdint cimport int64_t

cdef extern from "lean_objects.h":
    Py_ssize_t small_natural(PyObject *value)
    bint is_plain_slice(PyObject *item, int64_t size, Py_ssize_t *start, Py_ssize_t *stop, Py_ssize_t *step)
    void unset_field(PyObject **field)
    void make_lean(object specimen, PyObject **dict_field, bint (*drop)(PyObject *) noexcept)
    bint has_weak_references(PyObject *x)
    object PyObject_GenericGetDict(object instance, void *context)
