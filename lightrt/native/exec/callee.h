/* Callee: the record of a kernel that a batch launches. launch/batch.c has its Python type, and does its timing. */
#pragma once

#include "exec/code.h"

typedef struct Callee {
    PyObject_HEAD
    _Atomic int64_t countdown;     /* generated code decrements it, and calls run_timed at zero */
    _Atomic int64_t gap;           /* the value that the countdown started from */
    _Atomic uint64_t launches;     /* the launches before the current gap */
    _Atomic uint64_t timed, ticks; /* the samples taken, and their sum, each weighted by its gap */
    Code *code;
    PyObject *on_failure; /* called with (exception, the number of the launch) */
} Callee;

/* Adds a note to the current exception that says which launch of the batch raised it. */
void add_launch_note(Origin origin);
