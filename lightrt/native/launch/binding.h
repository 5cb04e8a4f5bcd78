/* Step 1, checks: put keywords and defaults in the order of the parameters. */
#pragma once

#include "base/common.h"

typedef struct {
    Py_ssize_t count;
    Py_ssize_t positional_only; /* how many cannot be named */
    Py_ssize_t positional;      /* how many can go unnamed */
    PyObject *names;            /* a tuple of interned strings */
    PyObject **defaults;        /* owned; NULL where there is none */
} Parameters;

/* Fills `bound` with borrowed references. False, with no exception, if the call does not fit. */
bool bind_arguments(const Parameters *parameters, PyObject *const *args, Py_ssize_t nargs, PyObject *keywords,
                    PyObject **bound);
