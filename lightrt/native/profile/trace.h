/* The timeline of a profile: its earliest launches and scopes, one by one, in a buffer that never grows. */
#pragma once

#include "profile/counters.h"

typedef struct {
    Py_ssize_t node;
    Stamps stamps; /* a scope has the first and, once it has closed, the last; the rest are 0 */
} TraceEvent;

typedef struct {
    TraceEvent *events, *next, *end;
    uint64_t dropped_launches, dropped_scopes;
} Trace;

int allocate_trace(Trace *trace, Py_ssize_t capacity);

HOT void trace_launch(Trace *trace, Py_ssize_t node, const Timing *timing) {
    if (trace->next == trace->end) {
        trace->dropped_launches++;
        return;
    }
    TraceEvent *event = trace->next++;
    event->node = node;
    Ticks *stamps = event->stamps;
    for (int step = 0; step <= STEPS; step++)
        stamps[step] = timing->stamps[step];
    for (int step = 0; step < STEP_CONTEXT; step++) /* a hurried launch has no stamps between its first steps */
        if (stamps[step + 1] <= stamps[step])
            stamps[step + 1] = Py_MIN(stamps[step] + (Ticks)timing->steps[step], stamps[STEP_KERNEL]);
}

/* A scope gets its event when it opens, so that a full buffer still has the scopes around the launches that it kept. */
HOT TraceEvent *trace_scope(Trace *trace, Py_ssize_t node, Ticks opened) {
    if (trace->next == trace->end) {
        trace->dropped_scopes++;
        return NULL;
    }
    *trace->next = (TraceEvent){.node = node, .stamps = {opened}};
    return trace->next++;
}

/* Returns a list of (node, ns...) tuples, with the six time stamps of a launch or the two of a scope. */
PyObject *describe_trace(const Trace *trace);
