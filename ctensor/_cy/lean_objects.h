// Makes Tensor objects and their commonest arguments cheap: they are a large part of a small op.
#pragma once

#include <Python.h>

// Cython would make a `__dict__` for every instance. So Tensor has a plain field, which starts as NULL, and CPython is
// told that it is the dict: then it is made on first use.
static inline void unset_field(PyObject **field) { Py_CLEAR(*field); }

// Freed tensors are kept for reuse, and only the fields from the dict on are zeroed: the view is long, and always set.
static struct {
    PyObject *objects[64];
    int count;
} spare;

static PyObject *reuse_or_allocate(PyTypeObject *type, Py_ssize_t items) {
    if (spare.count == 0)
        return PyType_GenericAlloc(type, items);
    PyObject *object = spare.objects[--spare.count];
    for (Py_ssize_t at = type->tp_dictoffset; at < type->tp_basicsize; at += sizeof(void *))
        *(void *volatile *)((char *)object + at) = NULL; // volatile: a call to memset costs more than these few stores
    PyObject_GC_Track(PyObject_Init(object, type));
    return object;
}

static void keep_or_free(void *object) {
    if (spare.count < (int)Py_ARRAY_LENGTH(spare.objects))
        spare.objects[spare.count++] = object;
    else
        PyObject_GC_Del(object);
}

static inline int has_weak_references(PyObject *object) {
    return *(PyObject **)((char *)object + Py_TYPE(object)->tp_weaklistoffset) != NULL;
}

// Most tensors own little but their storage. `drop_quickly` lets go of that, or tells that the general way is needed.
static destructor general_dealloc;
static int (*drop_quickly)(PyObject *);

static void lean_dealloc(PyObject *object) {
    PyTypeObject *type = Py_TYPE(object);
    PyObject_GC_UnTrack(object);
    if (type->tp_free != keep_or_free || !drop_quickly(object)) {
        general_dealloc(object);
        return;
    }
    keep_or_free(object);
    if (type->tp_flags & Py_TPFLAGS_HEAPTYPE)
        Py_DECREF(type);
}

// Subclasses inherit the dict, but get CPython's own allocator.
static inline void make_lean(PyObject *specimen, PyObject **dict_field, int (*drop)(PyObject *)) {
    PyTypeObject *type = Py_TYPE(specimen);
    type->tp_dictoffset = (char *)dict_field - (char *)specimen;
    type->tp_alloc = reuse_or_allocate;
    type->tp_free = keep_or_free;
    general_dealloc = type->tp_dealloc;
    drop_quickly = drop;
    type->tp_dealloc = lean_dealloc;
}

// Returns an int from 0 to below 2^30 without a call, and -1 for anything else.
static inline Py_ssize_t small_natural(PyObject *value) {
#if PY_VERSION_HEX >= 0x030c0000
    if (PyLong_CheckExact(value) && PyUnstable_Long_IsCompact((PyLongObject *)value))
        return Py_MAX(PyUnstable_Long_CompactValue((PyLongObject *)value), -1);
#else
    if (PyLong_CheckExact(value) && (size_t)Py_SIZE(value) <= 1)
        return Py_SIZE(value) ? (Py_ssize_t)((PyLongObject *)value)->ob_digit[0] : 0;
#endif
    return -1;
}

// Reads a slice whose numbers are in order, within `size`, and not negative.
static inline int is_plain_slice(PyObject *item, int64_t size, Py_ssize_t *start, Py_ssize_t *stop, Py_ssize_t *step) {
    const PySliceObject *slice = (PySliceObject *)item;
    *start = slice->start == Py_None ? 0 : small_natural(slice->start);
    *stop = slice->stop == Py_None ? size : small_natural(slice->stop);
    *step = slice->step == Py_None ? 1 : small_natural(slice->step);
    return 0 <= *start && *start <= *stop && *stop <= size && *step > 0;
}
