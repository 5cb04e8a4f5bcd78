/* What generated code may ask of the runtime while it runs, and the GIL's part in that. */
#pragma once

#include "exec/abi.h"

extern const RuntimeCalls runtime_calls;

HOT void open_frame(Frame *frame, struct Code *code) {
    frame->runtime_calls = &runtime_calls;
    frame->code = code;
    frame->job = NULL;
    frame->released = NULL;
    frame->owned = NULL;
    frame->long_since = 0;
    frame->on_worker = frame->has_stream = frame->holds_back = frame->has_queue = false;
}
