/* Callee: the record of a kernel that a batch launches. launch/batch.c has its Python type, and does its timing. */
#pragma once

#include "exec/code.h"

typedef struct Callee {
    PyObject_HEAD
    _Atomic int64_t countdown;     /* generated code counts it down, and comes here at zero */
    _Atomic int64_t gap;           /* what it started from */
    _Atomic uint64_t launches;     /* before this gap */
    _Atomic uint64_t timed, ticks; /* each time is weighted by its gap */
    Code *code;
    PyObject *on_failure; /* called with (exception, the number of the launch) */
    bool frees_scratch;   /* it allocates, and returns no array */
} Callee;

/* Adds a note to the exception that is set. */
void add_launch_note(Origin origin);
