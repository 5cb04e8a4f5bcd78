/* The time between launches, which is the user's Python and the interpreter's own work for the call.
 *
 *     timed launch | interval | launch | interval | launch | interval | timed launch
 *                  |- sample -|
 *                  |---------------------- span ----------------------|
 *
 * A sample says which kernel the time follows. But it is a few nanoseconds off, and may miss a rare long pause. The
 * spans miss nothing, since they and the timed launches make up the thread's whole time. profiling/estimates.py
 * combines the two.
 *
 * The runtime lock protects everything here. */
#pragma once

#include "profile/sampler.h"

/* What has followed the timed launches of one specialization. */
typedef struct {
    uint64_t followed; /* the timed launches that another has come after */
    uint64_t weight;   /* the launches that the samples represent */
    double ticks;      /* the weighted sum of the samples */
    uint64_t spans;    /* of those that hold untimed launches */
    Ticks span_ticks;
    uint64_t pauses; /* intervals so long that each stands for itself, in no sample or span */
    Ticks pause_ticks;
} Intervals;

/* A timed launch, which represents `weight` launches, has been recorded. Its last step `ended` before that. `intervals`
 * must last until the epoch changes. */
void open_span(Intervals *intervals, uint64_t weight, Ticks ended);

/* A launch of this thread starts at `now`. If it is timed, that closes the span. */
void note_start(Ticks now, bool is_timed);

/* Returns the members in order, with times in ns. */
PyObject *describe_intervals(const Intervals *intervals);
