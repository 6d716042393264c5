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
    #define clear_lender(buffer) Py_CLEAR((buffer)->obj)
    // With these flags `x.f(a)` calls the op on (x, a) directly, and makes no bound method.
    static void enable_vectorcall(PyObject *specimen, void *field) {
        Py_TYPE(specimen)->tp_vectorcall_offset = (char *)field - (char *)specimen;
        Py_TYPE(specimen)->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_METHOD_DESCRIPTOR;
    }
    """
    PyObject *type_dict "TYPE_DICT"(object cls)
    void clear_lender(Py_buffer *buffer)
    void enable_vectorcall(object specimen, void *field)
