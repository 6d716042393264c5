from libc.stdint cimport int64_t, uint64_t

cdef extern from "core/storage.h":
    ctypedef struct ct_storage:
        char *data
        int64_t bytes, references
        uint64_t version
        bint read_only
        void *owner
    ct_storage *ct_storage_new(int64_t bytes)
    ct_storage *ct_storage_wrap(char *data, int64_t bytes, bint read_only, void *owner, void (*release)(void *))
    ct_storage *ct_storage_twin(ct_storage *storage)
    ct_storage *ct_storage_retain(ct_storage *storage)
    void ct_storage_release(ct_storage *storage)
