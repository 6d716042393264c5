// The memory layout of DLPack 1.0 (https://dmlc.github.io/dlpack), and the lifetime of its capsules.
#pragma once

#include <Python.h>

#include "core/memory.h"
#include "core/storage.h"

#define DL_LEGACY "dltensor"
#define DL_VERSIONED "dltensor_versioned"
#define DL_USED_LEGACY "used_" DL_LEGACY
#define DL_USED_VERSIONED "used_" DL_VERSIONED

enum { DL_MAJOR = 1, DL_CPU = 1 };
enum { DL_READ_ONLY = 1, DL_IS_COPY = 2 };
enum { DL_INT = 0, DL_UINT = 1, DL_FLOAT = 2, DL_BFLOAT = 4, DL_COMPLEX = 5, DL_BOOL = 6 };

typedef struct {
    char *data;
    int32_t device_type, device_id, ndim;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape, *strides; // in elements; no strides means row-major
    uint64_t byte_offset;
} dl_tensor;

typedef struct dl_legacy {
    dl_tensor tensor;
    void *context;
    void (*deleter)(struct dl_legacy *);
} dl_legacy;

typedef struct dl_versioned {
    uint32_t major, minor;
    void *context;
    void (*deleter)(struct dl_versioned *);
    uint64_t flags;
    dl_tensor tensor;
} dl_versioned;

// What we hand out. The consumer sees one of the two headers.
typedef struct {
    dl_legacy legacy;
    dl_versioned versioned;
    ct_storage *storage;
    int64_t shape[CT_MAX_DIMS], strides[CT_MAX_DIMS];
} dl_export;

// A consumer may let go on any thread, or after Python has ended, when the storage is left to the system.
static void dl_free_export(dl_export *export) {
    if (Py_IsInitialized()) {
        PyGILState_STATE state = PyGILState_Ensure();
        ct_storage_release(export->storage);
        PyGILState_Release(state);
    }
    ct_free(export, sizeof *export);
}

static void dl_delete_legacy(dl_legacy *header) { dl_free_export(header->context); }
static void dl_delete_versioned(dl_versioned *header) { dl_free_export(header->context); }

// A capsule owns its tensor until a consumer renames it. A deleter may run Python code, so no error may be pending.
static void dl_destroy_capsule(PyObject *capsule) {
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    if (PyCapsule_IsValid(capsule, DL_VERSIONED)) {
        dl_versioned *header = PyCapsule_GetPointer(capsule, DL_VERSIONED);
        if (header->deleter)
            header->deleter(header);
    } else if (PyCapsule_IsValid(capsule, DL_LEGACY)) {
        dl_legacy *header = PyCapsule_GetPointer(capsule, DL_LEGACY);
        if (header->deleter)
            header->deleter(header);
    }
    PyErr_Restore(type, error, traceback);
}

// Returns a capsule that holds a reference to `storage`, or NULL with an error set.
static PyObject *dl_new_capsule(dl_tensor tensor, ct_storage *storage, bool versioned, uint64_t flags) {
    dl_export *export = ct_alloc(sizeof *export);
    if (!export)
        return PyErr_NoMemory();
    tensor.shape = memcpy(export->shape, tensor.shape, tensor.ndim * sizeof(int64_t));
    tensor.strides = memcpy(export->strides, tensor.strides, tensor.ndim * sizeof(int64_t));
    export->legacy = (dl_legacy){tensor, export, dl_delete_legacy};
    export->versioned = (dl_versioned){DL_MAJOR, 0, export, dl_delete_versioned, flags, tensor};
    export->storage = ct_storage_retain(storage);
    PyObject *capsule = versioned ? PyCapsule_New(&export->versioned, DL_VERSIONED, dl_destroy_capsule)
                                  : PyCapsule_New(&export->legacy, DL_LEGACY, dl_destroy_capsule);
    if (!capsule)
        dl_free_export(export);
    return capsule;
}

// Marks a valid capsule as used, and returns a private one that owns its tensor instead.
static PyObject *dl_take_over(PyObject *capsule, bool versioned) {
    const char *name = versioned ? DL_VERSIONED : DL_LEGACY;
    PyObject *owner = PyCapsule_New(PyCapsule_GetPointer(capsule, name), name, dl_destroy_capsule);
    if (owner)
        PyCapsule_SetName(capsule, versioned ? DL_USED_VERSIONED : DL_USED_LEGACY);
    return owner;
}
