#include "profile/trace.h"

int allocate_trace(Trace *trace, Py_ssize_t capacity) {
    /* Pages that no event reaches are never touched, and so cost nothing. */
    if (!(trace->next = trace->events = PyMem_New(TraceEvent, (size_t)capacity))) {
        PyErr_NoMemory();
        return -1;
    }
    trace->end = trace->events + capacity;
    return 0;
}

static PyObject *describe_event(const TraceEvent *event, Ticks now) {
    long long ns[STEPS + 1];
    for (int step = 0; step <= STEPS; step++)
        ns[step] = ns_since_start(event->stamps[step] ? event->stamps[step] : now);
    if (!event->stamps[STEP_KERNEL])
        return Py_BuildValue("nLL", event->node, ns[0], ns[STEPS]);
    return Py_BuildValue("nLLLLLL", event->node, ns[0], ns[1], ns[2], ns[3], ns[4], ns[5]);
}

PyObject *describe_trace(const Trace *trace) {
    const TraceEvent *end = trace->next;
    Ticks now = clock_now();
    PyObject *events = PyList_New(0);
    for (const TraceEvent *event = trace->events; events && event < end; event++)
        append_or_clear(&events, describe_event(event, now));
    return events;
}
