/* Times the steps around the kernel by repeating them. Each takes about a nanosecond, where a reading of the clock
 * takes ten and overlaps the work around it. Between two readings, 64 runs of a step divide that error by 64.
 *
 * A step is repeated within the launch, with the GIL held throughout, so it goes exactly as the real one does. One that
 * may run Python is never repeated, nor is a lookup where there is no GIL to keep the captured values still. */
#pragma once

#include "launch/launcher.h"

/* A call as the interpreter made it. */
typedef struct {
    PyObject *const *args;
    Py_ssize_t nargs;
    PyObject *keywords;
} Call;

/* A launch whose context is packed, and whose kernel has not started. */
typedef struct {
    Launcher *launcher;
    const Call *call;      /* NULL unless it needed binding */
    PyObject *const *args; /* bound */
    Specialization *latest, *found;
    bool same_keys;  /* as `latest` */
    bool called_out; /* its lookup ran Python, so that cannot be repeated */
    PyObject **captured;
    Py_ssize_t stack_slots;
} Prepared;

HOT bool replay_is_due(const Counters *counters, const Timing *timing) {
    return launches_of(counters) >= counters->replayed[timing->path].stale_at;
}

/* These measure the first three steps, and the last. Each moves the launch's stamps on by the time that it takes. */
void replay_preparation(const Prepared *launch, Timing *timing);
void replay_output(const Specialization *found, const Box *box, const Slot *values, PyObject *const *captured,
                   Timing *timing);
