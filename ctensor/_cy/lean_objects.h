// Makes Tensor objects cheap: creating one is a large part of a small op.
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

// Subclasses inherit the dict, but get CPython's own allocator.
static inline void make_lean(PyObject *specimen, PyObject **dict_field) {
    PyTypeObject *type = Py_TYPE(specimen);
    type->tp_dictoffset = (char *)dict_field - (char *)specimen;
    type->tp_alloc = reuse_or_allocate;
    type->tp_free = keep_or_free;
}
