/* What generated code may ask of the runtime while it runs, and the GIL's part in that. */
#pragma once

#include "exec/abi.h"

extern const Services services;

HOT void open_frame(Frame *frame, struct Code *code) {
    frame->services = &services;
    frame->code = code;
    frame->job = NULL;
    frame->released = NULL;
    frame->owned = NULL;
    frame->long_since = 0;
    frame->on_worker = frame->has_stream = frame->holds_back = frame->has_queue = false;
}

/* A launch starts with the GIL, and gives it up only once it has shown itself to be long: generated code
 * polls after a fixed amount of work. Later polls answer Ctrl-C. Nonzero means stop. */
int poll_launch(Frame *frame);

static inline void hold_gil(Frame *frame) {
    if (frame->released) {
        PyEval_RestoreThread(frame->released);
        frame->released = NULL;
    }
}

/* -1, with numpy's ValueError, if no array can have these extents. */
npy_intp bytes_of_new_array(int type_number, int ndim, const Slot *extents);

int services_init(PyObject *module);
