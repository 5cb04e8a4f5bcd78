/* The table of functions that generated code may call, and the setting up of the frame through which it finds them. */
#pragma once

#include "exec/abi.h"

extern const RuntimeCalls runtime_calls;

/* Every launch runs this, so it sets only the members that may be read before they are written. */
HOT void open_frame(Frame *frame, struct Code *code) {
    frame->runtime_calls = &runtime_calls;
    frame->code = code;
    frame->job = NULL;
    frame->released = NULL;
    frame->owned = NULL;
    frame->state = NULL;
    frame->long_since = 0;
    frame->on_worker = frame->has_stream = frame->holds_back = frame->has_queue = false;
}
