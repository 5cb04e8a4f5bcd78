/* Safepoints: the places where a running kernel releases the GIL, runs signal handlers, or learns that it must stop. */
#pragma once

#include "exec/abi.h"

/* A launch starts with the GIL, and gives it up only once it has shown itself to be long: generated code
 * polls after a fixed amount of work. Later polls answer Ctrl-C. Nonzero means stop. */
int poll_launch(Frame *frame);

static inline void hold_gil(Frame *frame) {
    if (frame->released) {
        PyEval_RestoreThread(frame->released);
        frame->released = NULL;
    }
}
