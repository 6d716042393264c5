// The memory that tensors share. The caller serialises all calls, even for different storages, since they share a list
// of spare blocks (Python does, by the GIL).
#pragma once

#include "core/base.h"

typedef struct {
    char *data;
    int64_t bytes;
    int64_t references;
    uint64_t version; // counts writes, so that autograd can tell a stale saved tensor
    bool read_only;
    void *owner; // keeps foreign memory alive
    void (*release_owner)(void *owner);
} ct_storage;

// These return one reference, or NULL when memory has run out.
ct_storage *ct_storage_new(int64_t bytes);
ct_storage *ct_storage_wrap(char *data, int64_t bytes, bool read_only, void *owner, void (*release_owner)(void *));
// The same memory under a version counter of its own.
ct_storage *ct_storage_twin(ct_storage *storage);

CT_INLINE ct_storage *ct_storage_retain(ct_storage *storage) {
    storage->references++;
    return storage;
}

// `storage` may be NULL.
void ct_storage_release(ct_storage *storage);
