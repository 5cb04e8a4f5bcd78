/* The sampling profiler that is always on: it keeps the times of the launches that sampler.h chooses. The runtime lock
 * protects all that is not SHARED. */
#pragma once

#include "profile/callers.h"
#include "profile/intervals.h"

enum { STEP_CHECKS, STEP_LOOKUP, STEP_CONTEXT, STEP_KERNEL, STEP_OUTPUT, STEPS };

/* The clock at the start of each step, and at the end of the last. */
typedef Ticks Stamps[STEPS + 1];

/* The ways in which the first steps of a launch can go. Each combination has its own cost. */
enum { PATH_BINDS = 1, PATH_SEARCHES = 2, PATHS = 4 };

/* A launch that has been timed. */
typedef struct {
    Stamps stamps;
    Ticks polled;        /* the clock at its first poll, or 0 */
    unsigned path;       /* PATH_ flags */
    unsigned busy;       /* a bit for each step that had something to do */
    double steps[STEPS]; /* in ticks; one reading can be negative, and only their mean is of use */
} Timing;

/* The histogram of durations is logarithmic, with sixteen buckets for each doubling. */
enum { BUCKETS_PER_OCTAVE = 16, BUCKETS = 48 * BUCKETS_PER_OCTAVE };

/* The totals of one class of timed launches. */
typedef struct {
    uint64_t timed;
    uint64_t weight;     /* the number of launches that the timed ones represent */
    double ticks[STEPS]; /* weighted sums */
} Stratum;

/* The steps around the kernel are too short for one reading of the clock, so launch/replay.h repeats them. */
typedef struct {
    double ticks[STEPS];      /* for one run of each step, or 0 if that is not known */
    SHARED uint64_t stale_at; /* the count of launches at which it is to be measured again */
} Replayed;

/* Each specialization has one of these. A launch in `sampled` represents all the launches since the previous sample. A
 * launch in `lengthy` represents only itself: see `stands_alone`. */
typedef struct {
    PyObject_HEAD
    PyObject *label;  /* names the kernel in a profile */
    Ticks until_poll; /* from the start of the kernel to its first poll, when that was last timed */
    Callers callers;
    struct {
        SHARD_PADDING
        SHARED uint64_t launches;
    } shards[SHARDS];
    SHARD_PADDING
    Replayed replayed[PATHS];
    unsigned busy; /* as in Timing, for all the timed launches */
    Stratum sampled, lengthy;
    Intervals intervals;
    uint64_t histogram[BUCKETS]; /* of whole launches, weighted */
} Counters;

extern PyTypeObject CountersType;

HOT uint64_t launches_of(const Counters *counters) {
    uint64_t launches = 0;
    for (int i = 0; i < SHARDS; i++)
        launches += counters->shards[i].launches;
    return launches;
}

/* Whether the clock's own error would spoil a reading of this length. */
HOT bool is_brief(Ticks earlier, Ticks later) { return (double)ticks_between(earlier, later) < 6 * clock_cost; }

/* Fills in the steps of a timed launch, records it and schedules the next. Returns the number of launches that it
 * represents, and sets `is_long`. */
uint64_t record_launch(Sampler *sampler, Counters *counters, Timing *timing, bool *is_long);

/* Records a launch that was not being timed, but ran long enough to poll. `since` is the clock at its first poll. */
void record_untimed_long_launch(Sampler *sampler, Counters *counters, Ticks since);

int counters_init(PyObject *module);
