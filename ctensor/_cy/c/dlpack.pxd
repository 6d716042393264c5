from libc.stdint cimport int64_t, uint32_t, uint64_t

from ctensor._cy.c.storage cimport ct_storage

cdef extern from "dlpack.h":
    const char *DL_LEGACY
    const char *DL_VERSIONED
    enum:
        DL_MAJOR, DL_CPU, DL_READ_ONLY, DL_IS_COPY, DL_INT, DL_UINT, DL_FLOAT, DL_BFLOAT, DL_COMPLEX, DL_BOOL
    ctypedef struct dl_tensor:
        char *data
        int device_type, device_id, ndim, code, bits, lanes
        int64_t *shape
        int64_t *strides
        uint64_t byte_offset
    ctypedef struct dl_legacy:
        dl_tensor tensor
    ctypedef struct dl_versioned:
        uint32_t major
        uint64_t flags
        dl_tensor tensor
    object dl_new_capsule(dl_tensor tensor, ct_storage *storage, bint versioned, uint64_t flags)
    object dl_take_over(capsule, bint versioned)
