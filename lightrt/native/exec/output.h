/* Step 5 of a launch, output: turn the slots that an entry left into Python objects, without copying any array. */
#pragma once

#include "exec/abi.h"

typedef enum {
    BOX_CONSTANT,
    BOX_BOOL,
    BOX_INT,
    BOX_UINT,
    BOX_FLOAT,
    BOX_COMPLEX,
    BOX_TUPLE,
    BOX_DICT,   /* its items are its keys and its values, by turns */
    BOX_ARRAY,  /* owner, data, extents and strides */
    BOX_OBJECT, /* a new reference that the entry made itself */
    BOX_SCALAR, /* a numpy scalar, of the dtype in `object` */
    BOX_REFERENCE, /* one of the launch's values */
} Boxing;

/* The shape of one result, as a tree. */
typedef struct Box {
    Boxing boxing;
    Py_ssize_t size;   /* the items of a tuple, or the rank of an array */
    struct Box *items; /* of a tuple */
    PyObject *object;  /* the constant, or the array's dtype; borrowed from the description */
    PyObject *maker;   /* if set, turns the tuple into a vector or a struct; borrowed too */
} Box;

/* Boxes the value at *slots, and moves *slots past it. */
PyObject *box_result(const Box *box, const Slot **slots);

/* Reads (boxing, size, object[, maker]), where a tuple's object is the tuple of its items' descriptions. */
int parse_box(PyObject *description, Box *box);
void free_box(Box *box);

int output_init(PyObject *module);
