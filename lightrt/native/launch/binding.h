/* Step 1 of a launch, checks: put keyword arguments and defaults in the order of the parameters. */
#pragma once

#include "base/threads.h"

typedef struct {
    Py_ssize_t count;
    Py_ssize_t positional_only; /* how many parameters cannot be passed by keyword */
    SHARED Py_ssize_t positional; /* how many can be passed by position; -1 once the kernel has been replaced */
    PyObject *names;            /* a tuple of interned strings */
    PyObject **defaults;        /* owned; NULL where there is none */
} Parameters;

/* Fills `bound` with borrowed references. Returns false, with no exception set, if the call does not fit. */
bool bind_arguments(const Parameters *parameters, PyObject *const *args, Py_ssize_t nargs, PyObject *keywords,
                    PyObject **bound);
