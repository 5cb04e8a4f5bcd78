/* Step 3, context: one pass writes every pointer, extent, stride and range-checked scalar into a flat block. */
#pragma once

#include "exec/abi.h"

typedef enum {
    PACK_DENSE,     /* owner, data, extents */
    PACK_STRIDED,   /* owner, data, extents, strides */
    PACK_PY_FLOAT,  /* a Python float as a double */
    PACK_PY_INT,    /* a Python int within [least, most] */
    PACK_INTEGER,   /* any integer within [least, most] */
    PACK_REAL,      /* any real number as a double */
    PACK_COMPLEX,   /* any number as two doubles */
    PACK_REFERENCE, /* the object itself, borrowed */
    PACK_BORROWED_DENSE,
    PACK_BORROWED_STRIDED,
    PACK_CUPY_DENSE,
    PACK_CUPY_STRIDED,
} Packing;

/* One input of the compiled code. The lookup has already established the type of its value. */
typedef struct {
    Packing packing;
    int ndim;
    Py_ssize_t value; /* its place among the values of the launch */
    Py_ssize_t slot;  /* the first of its own in the context */
    int64_t least;
    uint64_t most;
} Leaf;

/* False if the value is out of range or, with an exception set, unreadable. */
bool pack_leaf(const Leaf *leaf, PyObject *value, Slot *context);

/* Reads (packing, value, ndim, least, most), and returns how many slots the leaf takes, or -1. */
Py_ssize_t parse_leaf(PyObject *description, Py_ssize_t values, Leaf *leaf);

int context_init(PyObject *module);
