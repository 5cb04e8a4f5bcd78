/* The sampling profiler that is always on: it chooses which launches are timed, and keeps their times. The GIL protects
 * everything here. */
#pragma once

#include "base/clock.h"

enum { STEP_CHECKS, STEP_LOOKUP, STEP_CONTEXT, STEP_KERNEL, STEP_OUTPUT, STEPS };

/* The clock at the start of each step, and at the end of the last. */
typedef Ticks Stamps[STEPS + 1];

/* A launch that has been timed. */
typedef struct {
    Stamps stamps;
    Ticks polled;       /* the clock at its first poll, or 0 */
    Ticks steps[STEPS]; /* the length of each step, less the cost of the clock reading that ended it */
} Timing;

HOT void measure_steps(Timing *timing) {
#pragma GCC unroll STEPS
    for (int step = 0; step < STEPS; step++)
        timing->steps[step] = ticks_between(timing->stamps[step] + clock_cost, timing->stamps[step + 1]);
}

/* The histogram of durations is logarithmic, with sixteen buckets for each doubling. */
enum { BUCKETS_PER_OCTAVE = 16, BUCKETS = 48 * BUCKETS_PER_OCTAVE };

/* The totals of one class of timed launches. */
typedef struct {
    uint64_t timed;
    uint64_t weight;       /* the number of launches that the timed ones represent */
    uint64_t ticks[STEPS]; /* weighted sums */
} Stratum;

/* Each specialization has one of these. A launch in `sampled` represents all the launches since the previous sample. A
 * launch in `lengthy` represents only itself: see `stands_alone`. */
typedef struct {
    PyObject_HEAD
    PyObject *label;  /* names the kernel in a profile */
    Ticks until_poll; /* from the start of the kernel to its first poll, when that was last timed */
    uint64_t launches;
    Stratum sampled, lengthy;
    uint64_t histogram[BUCKETS]; /* of whole launches, weighted */
} Counters;

extern PyTypeObject CountersType;

/* Each kernel has one of these, to schedule its timed launches. */
typedef struct {
    int32_t countdown; /* the launches until the next timed one */
    int32_t gap;       /* the value that the countdown started from */
    int32_t in_a_row;  /* launches still to be timed without a gap */
    uint32_t epoch;
} Sampler;

/* Changing this makes every kernel time its next launches. */
extern uint32_t sampling_epoch;

HOT bool sample_is_due(Sampler *sampler) { return --sampler->countdown <= 0 || sampler->epoch != sampling_epoch; }

/* Has the kernel's next launches all timed, with no gaps between them. */
void restart_sampling(Sampler *sampler);

/* Switches between timing every launch and timing only a sample. */
void time_every_launch(bool every);

/* Records a timed launch and schedules the next. Returns whether it was a long one. */
bool record_launch(Sampler *sampler, Counters *counters, const Timing *timing);

/* Records a launch that was not being timed, but ran long enough to poll. `since` is the clock at its first poll. */
void record_untimed_long_launch(Sampler *sampler, Counters *counters, Ticks since);

/* Appends `item` to a list that is being built for Python, and steals the reference. If `item` is NULL or the append
 * fails, it clears the list. */
void append_or_clear(PyObject **list, PyObject *item);

int counters_init(PyObject *module);
