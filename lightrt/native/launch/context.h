/* Step 3 of a launch, context: one pass writes every pointer, extent, stride and range-checked scalar into a flat block
 * of slots, which is the entry's argument. */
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

/* A leaf is one input of the compiled code: an argument or a captured value that is packed into the context. The
 * earlier steps have already checked its type. */
typedef struct {
    Packing packing;
    int ndim;
    Py_ssize_t value; /* its index among the values of the launch */
    Py_ssize_t slot;  /* its first slot in the context */
    int64_t least;
    uint64_t most;
} Leaf;

/* Returns false if the value is out of range. It also does, with an exception set, if the value cannot be read. */
bool pack_leaf(const Leaf *leaf, PyObject *value, Slot *context);

/* Reads (packing, value, ndim, least, most), and returns how many slots the leaf takes, or -1. */
Py_ssize_t parse_leaf(PyObject *description, Py_ssize_t values, Leaf *leaf);

int context_init(PyObject *module);
