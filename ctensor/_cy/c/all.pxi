# Brings in the declarations in this folder. The C headers hold their documentation.

cimport cython
from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from cpython.exc cimport PyErr_CheckSignals
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.number cimport PyIndex_Check, PyNumber_Index
from cpython.object cimport Py_EQ, Py_GE, Py_GT, Py_LE, Py_LT, Py_NE, PyObject, PyTypeObject
from cpython.ref cimport Py_DECREF, Py_INCREF, Py_XDECREF
from cpython.slice cimport PySlice_AdjustIndices, PySlice_Unpack
from cpython.tuple cimport PyTuple_GET_ITEM, PyTuple_New
from cpython.type cimport PyType_Modified
from libc.float cimport DBL_EPSILON, FLT_EPSILON
from libc.stdint cimport INT64_MAX, UINT64_MAX, int64_t, uint32_t, uint64_t, uintptr_t
from libc.string cimport memcpy

from ctensor._cy.c.attention cimport *
from ctensor._cy.c.base cimport *
from ctensor._cy.c.complex cimport *
from ctensor._cy.c.conv cimport *
from ctensor._cy.c.convert cimport *
from ctensor._cy.c.dlpack cimport *
from ctensor._cy.c.dtype cimport *
from ctensor._cy.c.fft cimport *
from ctensor._cy.c.fused cimport *
from ctensor._cy.c.join cimport *
from ctensor._cy.c.lean_objects cimport *
from ctensor._cy.c.layers cimport *
from ctensor._cy.c.linalg cimport *
from ctensor._cy.c.lines cimport *
from ctensor._cy.c.map cimport *
from ctensor._cy.c.matmul cimport *
from ctensor._cy.c.memory cimport *
from ctensor._cy.c.optim cimport *
from ctensor._cy.c.overlap cimport *
from ctensor._cy.c.pool cimport *
from ctensor._cy.c.positions cimport *
from ctensor._cy.c.python cimport *
from ctensor._cy.c.random cimport *
from ctensor._cy.c.reduce cimport *
from ctensor._cy.c.scan cimport *
from ctensor._cy.c.search cimport *
from ctensor._cy.c.sequence cimport *
from ctensor._cy.c.sort cimport *
from ctensor._cy.c.storage cimport *
from ctensor._cy.c.target cimport *
from ctensor._cy.c.tile cimport *
from ctensor._cy.c.transfer cimport *
from ctensor._cy.c.view cimport *
