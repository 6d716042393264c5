# Calling into C (the GIL, Ctrl-C, status codes), and the process-wide controls.

import os
import sys
import threading
import time
from warnings import warn

cdef enum:
    UNLOCK_FROM = 1 << 15  # elements; below this, handing the GIL over costs more than the op
    GIL_KEPT = 2
    KEPT_LIMIT = 16 << 20  # bytes held for running kernels, beyond which it is better to wait for them

# 0 for a small op. Else the thread's state or GIL_KEPT, with the low bit set if an outer kernel polled for signals.
# It is an integer because only then can `unlock` report an error without the GIL.
ctypedef Py_ssize_t Unlocked


cdef c_bool signal_raised() noexcept:
    cdef PyGILState_STATE state = PyGILState_Ensure()
    cdef bint raised = check_signals() != 0  # the exception stays set until `relock` passes it on
    PyGILState_Release(state)
    return raised


cdef object interruptibly(value):
    """Return `value`. A loop in C, such as that of `list`, never looks for Ctrl-C by itself."""
    PyErr_CheckSignals()
    return value


# Only the main thread handles signals. Another that polled would wait for the GIL in vain, and at exit Python would
# end it there, while workers still use the job on its stack.
cdef unsigned long main_thread = threading.main_thread().ident


def _become_main_thread():
    global main_thread, running_kernels, waiting_threads
    main_thread, running_kernels, waiting_threads = PyThread_get_thread_ident(), own_kernels, 0


os.register_at_fork(after_in_child=_become_main_thread)


cdef int running_kernels = 0, waiting_threads = 0
cdef list kept_for_kernels = []
cdef int64_t kept_bytes = 0


cdef int keep_until_idle(Tensor x) except -1:
    """Hold memory that a kernel on another thread, or one under a signal handler, may still be using."""
    global kept_bytes
    if running_kernels:
        kept_for_kernels.append(x)
        kept_bytes = min(kept_bytes + x.storage.bytes + 1024, KEPT_LIMIT)  # the object itself takes about 1 KiB
    return 0


cdef bint wait_for_other_threads() except -1:
    """Wait until no other thread is inside a kernel, which may be reading any tensor's view. Tell whether one was.

    Meanwhile new kernels keep the GIL, so the wait ends even if threads take turns at computing.
    """
    global waiting_threads
    if running_kernels == own_kernels or sys.is_finalizing():  # at exit, daemon threads never come back
        return False
    waiting_threads += 1
    try:
        while running_kernels > own_kernels:
            time.sleep(5e-5)
    finally:
        waiting_threads = max(waiting_threads - 1, 0)  # a fork in a signal handler has reset it
    return True


cdef inline Unlocked unlock(int64_t elements, bint interruptible=True) except -1:
    """Release the GIL for a large op. Only C calls may follow, up to `relock`. A write must not be interruptible."""
    global running_kernels, own_kernels
    if tracing_threads:
        keep_whole()
    if elements < UNLOCK_FROM:
        return 0
    running_kernels += 1
    own_kernels += 1
    interruptible = interruptible and PyThread_get_thread_ident() == main_thread
    cdef bint was_polling = ct_set_poll(&signal_raised if interruptible else <ct_poll>NULL) != NULL
    return (<Unlocked>GIL_KEPT if waiting_threads else <Unlocked>PyEval_SaveThread()) | was_polling


cdef inline int relock(Unlocked state, ct_status status, str op) except -1:
    """Take the GIL back, and raise if the op failed."""
    global running_kernels, own_kernels, kept_bytes
    if state:
        if state & ~1 != GIL_KEPT:
            PyEval_RestoreThread(<PyThreadState *>(state & ~1))
        ct_set_poll(&signal_raised if state & 1 else <ct_poll>NULL)
        running_kernels -= 1
        own_kernels -= 1
        if not running_kernels and status != CT_CANCELLED:
            kept_bytes = 0
            del kept_for_kernels[:]
    if status == CT_CANCELLED:
        return -1
    return 0 if status == CT_OK else raise_status(status, op)


cdef int raise_status(ct_status status, str op) except -1:
    if status == CT_NO_MEMORY:
        raise MemoryError(f"{op}: out of memory")
    if status == CT_OVERFLOW:
        raise RuntimeError(f"{op}: a size overflows 64 bits")
    if status == CT_OUT_OF_RANGE:
        raise IndexError(f"{op}: an index is out of range")
    raise NotImplementedError(f"{op}: not defined for this dtype")


_MAX_THREADS = CT_MAX_THREADS


@_function
def get_num_threads():
    """Return the number of threads that a large op may use."""
    return ct_num_threads()


@_function
def set_num_threads(count, /):
    """Set the number of threads that a large op may use. Results do not depend on it."""
    cdef int64_t wanted = parse_int(count, "set_num_threads")
    if not 1 <= wanted <= CT_MAX_THREADS:
        raise RuntimeError(f"set_num_threads: expected 1 to {CT_MAX_THREADS} threads, not {wanted}")
    ct_set_num_threads(wanted)


@_function
def empty_cache():
    """Return the freed blocks that are kept for reuse, at most 512 MiB, to the operating system."""
    ct_empty_cache()


def memory_stats():
    """Return the bytes in use, their peak, and the bytes cached."""
    return ct_get_memory_stats()


def reset_memory_peak():
    """Start measuring the peak from the bytes now in use."""
    ct_reset_memory_peak()


def _fail_allocation(int64_t nth):
    return ct_fail_allocation(nth)


def _target_names():
    return tuple([ct_target_name(target).decode() for target in range(ct_target_count())])


def _current_target():
    return ct_current_target()


def _set_default_target(int target):
    assert 0 <= target < ct_target_count()
    ct_set_default_target(target)


def _swap_thread_target(int target):
    assert -1 <= target < ct_target_count()
    previous = ct_thread_target()
    ct_set_thread_target(target)
    return previous
