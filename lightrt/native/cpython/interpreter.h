/* Questions about the running thread. */
#pragma once

#include "cpython/internals.h"

typedef struct {
    PyCodeObject *code;
    Py_ssize_t offset; /* of the call in its bytecode */
} CallSite;

/* Fills in up to `most` sites of this thread, the innermost first. Their code is borrowed from the running frames. On
 * the public API this makes an object of each frame, and so may start a garbage collection. */
void read_call_stack(CallSite *sites, int most);

/* Whether this thread runs Python's signal handlers. It must hold the GIL. */
bool is_main_thread(void);

int interpreter_init(void);
