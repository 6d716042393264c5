# State that each thread has its own copy of.

from cpython.object cimport PyObject

cdef extern from *:
    """
    #include <stdbool.h>
    static _Thread_local struct { bool disabled, inference; } grad_mode;
    static _Thread_local int own_kernels;
    static _Thread_local struct { int stage; PyObject *tracer; } tracing;
    """
    bint grad_disabled "grad_mode.disabled"
    bint in_inference "grad_mode.inference"
    int own_kernels  # this thread's share of `running_kernels`, which only a signal handler sees above 0
    int trace_stage "tracing.stage"
    PyObject *thread_tracer "tracing.tracer"  # its caller keeps it alive
