/* Safepoints: the places where a running kernel releases the GIL, runs signal handlers, or learns that it must stop. */
#pragma once

#include "exec/abi.h"

/* The `poll` runtime call, which generated code makes after each fixed amount of work. A launch starts with the GIL,
 * and releases it at its first poll, when it has proved to be long. Later polls answer Ctrl-C. A nonzero result means
 * that the launch must stop. */
int poll_launch(Frame *frame);

/* Takes the GIL back if a poll has released it. */
static inline void hold_gil(Frame *frame) {
    if (frame->released) {
        PyEval_RestoreThread(frame->released);
        frame->released = NULL;
    }
}
