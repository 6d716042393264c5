# Every mutable global of the extension. The GIL guards those of the process.

import os
import threading

cdef extern from *:
    """
    #include <stdbool.h>
    typedef struct {
        bool grad_disabled, in_inference, in_primitive, overrides_disabled, defaults_to_meta;
        int running_kernels;
        PyObject *op, *mode;
    } ThreadState;
    static _Thread_local ThreadState thread_state;
    """
    ctypedef struct ThreadState:
        bint grad_disabled, in_inference
        bint in_primitive        # the ops in a primitive's `forward` are neither recorded nor observed
        bint overrides_disabled  # `__torch_function__` is passed over
        bint defaults_to_meta
        int running_kernels      # only a signal handler sees this above 0
        PyObject *op             # the Op that the user has called, or NULL; kept only if anyone watches
        PyObject *mode           # a Mode that its setter keeps alive, or NULL
    ThreadState thread "thread_state"

ctypedef struct ProcessState:
    # Modes that are set, storages without memory, and tensors that override ops. While there are none, no op looks.
    int64_t watchers
    int64_t quiet_watchers  # those of them that the door can ignore: the modes that observe, and their stand-ins
    uint64_t nodes_made
    uint64_t rebindings    # how often a tensor object has been given another shape or other memory
    ct_dtype default_dtype
    unsigned long main_thread
    int running_kernels    # without the GIL, on all threads
    int waiting_threads    # for those kernels to end
    int64_t kept_bytes     # in `kept_for_kernels`
    int free_depth         # how deep the freeing of a chain of objects has recursed
    bint checks_nan        # in anomaly mode

cdef ProcessState process
process.default_dtype = CT_F32
process.main_thread = threading.main_thread().ident

cdef list kept_for_kernels = []  # tensors whose old memory a running kernel may still use
cdef list awaiting_free = []     # the deep links of a chain that is being freed
cdef object complex_package = None  # see `complex_forms`
cdef object find_origin = None   # in anomaly mode, a function that describes the calling line


def _reset_after_fork():
    """The forking thread is the child's only one, and so its main one."""
    process.main_thread = threading.get_ident()
    process.running_kernels, process.waiting_threads = thread.running_kernels, 0


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)
