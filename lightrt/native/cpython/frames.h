/* Reads Python's call stack. The public way makes an object of each frame, and a warm launch must allocate nothing. */
#pragma once

#include "base/common.h"

typedef struct {
    PyCodeObject *code;
    Py_ssize_t offset; /* of the call in its bytecode */
} CallSite;

/* Fills in up to `most` sites of this thread, the innermost first. Their code is borrowed from the running frames. */
void read_call_stack(CallSite *sites, int most);
