# What we use of CPython beyond Cython's own declarations.

from cpython.object cimport PyObject

cdef extern from "Python.h":
    ctypedef int PyGILState_STATE
    PyGILState_STATE PyGILState_Ensure()
    void PyGILState_Release(PyGILState_STATE state)
    Py_ssize_t reference_count "Py_REFCNT"(PyObject *value)
    PyObject *raw_vectorcall "PyObject_Vectorcall"(PyObject *f, PyObject **args, size_t count, PyObject *keywords)
    Py_ssize_t PyVectorcall_NARGS(size_t count)
    object PyMethod_New(object function, object instance)
    void raise_pending "PyErr_Occurred"() except *
    int check_signals "PyErr_CheckSignals"()
    unsigned long PyThread_get_thread_ident()

cdef extern from *:
    """
    #define TYPE_DICT(type) (((PyTypeObject *)(type))->tp_dict)
    // Fills an empty slot of a new tuple.
    #define set_tuple_item(tuple, i, item) PyTuple_SET_ITEM(tuple, i, Py_NewRef(item))
    #define clear_lender(buffer) Py_CLEAR((buffer)->obj)
    // A call then builds no tuple of arguments. For a method, `x.f(a)` makes no bound method either.
    static void enable_vectorcall(PyObject *specimen, void *field, int is_method) {
        Py_TYPE(specimen)->tp_vectorcall_offset = (char *)field - (char *)specimen;
        Py_TYPE(specimen)->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL | (is_method ? Py_TPFLAGS_METHOD_DESCRIPTOR : 0);
    }
    """
    PyObject *type_dict "TYPE_DICT"(object cls)
    void set_tuple_item(object tuple, Py_ssize_t i, object item)
    void clear_lender(Py_buffer *buffer)
    void enable_vectorcall(object specimen, void *field, bint is_method)
