/* Which launches are timed, and where their times are kept. The GIL protects everything here. */
#pragma once

#include "base/clock.h"

enum { STEP_CHECKS, STEP_LOOKUP, STEP_CONTEXT, STEP_KERNEL, STEP_OUTPUT, STEPS };

/* The clock at the start of each step, and at the end of the last. */
typedef Ticks Stamps[STEPS + 1];

/* A launch that has been timed. */
typedef struct {
    Stamps stamps;
    Ticks polled;       /* the clock at its first poll, or 0 */
    Ticks steps[STEPS]; /* each less the reading of the clock that ended it */
} Timing;

HOT void measure_steps(Timing *timing) {
#pragma GCC unroll STEPS
    for (int step = 0; step < STEPS; step++)
        timing->steps[step] = ticks_between(timing->stamps[step] + clock_cost, timing->stamps[step + 1]);
}

/* Durations fall in buckets a sixteenth of an octave wide. */
enum { BUCKETS_PER_OCTAVE = 16, BUCKETS = 48 * BUCKETS_PER_OCTAVE };

typedef struct {
    uint64_t timed;
    uint64_t weight;       /* the launches that those stand for */
    uint64_t ticks[STEPS]; /* weighted sums */
} Stratum;

/* One to a specialization. A sampled launch stands for all those since the sample before. A lengthy one stands
 * for itself alone: see `stands_alone`. */
typedef struct {
    PyObject_HEAD
    PyObject *label;  /* names the kernel in a profile */
    Ticks until_poll; /* from the start of the kernel to its first poll, when that was last timed */
    uint64_t launches;
    Stratum sampled, lengthy;
    uint64_t histogram[BUCKETS]; /* of whole launches, weighted */
} Counters;

extern PyTypeObject CountersType;

/* One to a kernel. */
typedef struct {
    int32_t countdown; /* to the next timed launch */
    int32_t gap;       /* what it started from */
    int32_t in_a_row;  /* launches still to be timed without a gap */
    uint32_t epoch;
} Sampler;

/* Changing this has every kernel time its next launches. */
extern uint32_t sampling_epoch;

HOT bool sample_is_due(Sampler *sampler) { return --sampler->countdown <= 0 || sampler->epoch != sampling_epoch; }

/* Times the next launches in a row. */
void restart_sampling(Sampler *sampler);

/* Suspends sampling, or resumes it. */
void time_every_launch(bool every);

/* Records a timed launch and schedules the next. Returns whether it was a long one. */
bool record_launch(Sampler *sampler, Counters *counters, const Timing *timing);

/* Records a launch that was not being timed, but ran long enough to be noticed at `since`. */
void record_untimed_long_launch(Sampler *sampler, Counters *counters, Ticks since);

/* For building the lists that Python reads. Steals `item`, which may be NULL. */
void append_or_clear(PyObject **list, PyObject *item);

int counters_init(PyObject *module);
