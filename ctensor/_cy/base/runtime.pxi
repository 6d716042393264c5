# The process-wide controls, and what keeps threads and deep chains of objects safe.

import sys
import time
from warnings import warn

cdef enum:
    KEPT_LIMIT = 16 << 20  # bytes held for running kernels, beyond which it is better to wait for them
    MAX_FREE_DEPTH = 64

MAX_THREADS = CT_MAX_THREADS


cdef int raise_status(ct_status status, str op) except -1:
    if status == CT_NO_MEMORY:
        raise MemoryError(f"{op}: out of memory")
    if status == CT_OVERFLOW:
        raise RuntimeError(f"{op}: a size overflows 64 bits")
    if status == CT_OUT_OF_RANGE:
        raise IndexError(f"{op}: an index is out of range")
    raise NotImplementedError(f"{op}: not defined for this dtype")


cdef int keep_until_idle(value, int64_t size) except -1:
    """Hold memory that a kernel on another thread, or one under a signal handler, may still be using."""
    if process.running_kernels:
        kept_for_kernels.append(value)
        process.kept_bytes = min(process.kept_bytes + size + 1024, KEPT_LIMIT)  # a tensor object takes about 1 KiB
    return 0


cdef bint wait_for_other_threads() except -1:
    """Wait until no other thread is inside a kernel, which may be reading any tensor's view. Tell whether one was.

    Meanwhile new kernels keep the GIL, so the wait ends even if threads take turns at computing.
    """
    if process.running_kernels == thread.running_kernels or sys.is_finalizing():  # daemon threads never come back
        return False
    process.waiting_threads += 1
    try:
        while process.running_kernels > thread.running_kernels:
            time.sleep(5e-5)
    finally:
        process.waiting_threads = max(process.waiting_threads - 1, 0)  # a fork in a signal handler has reset it
    return True


cdef void release_link(void *link) noexcept:
    """Drop a reference that may head a long chain, such as a `.grad` or the array that owns a tensor's memory.

    Freeing a long chain by recursion would overflow the C stack, so deep links wait in a list.
    """
    if process.free_depth >= MAX_FREE_DEPTH:
        awaiting_free.append(<object>link)
    process.free_depth += 1
    Py_DECREF(<object>link)
    finish_freeing()


cdef inline void finish_freeing() noexcept:
    while process.free_depth == 1 and awaiting_free:
        awaiting_free.pop()
    process.free_depth -= 1


def thread_count():
    return ct_num_threads()


def set_thread_count(int count):
    assert 1 <= count <= CT_MAX_THREADS
    ct_set_num_threads(count)


@public
def empty_cache() -> None:
    """Return the freed blocks that are kept for reuse, at most 512 MiB, to the operating system."""
    ct_forget_fft_plans()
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
