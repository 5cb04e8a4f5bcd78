/* Chooses which launches read the clock. The runtime lock protects all that is not SHARED. */
#pragma once

#include "base/clock.h"

/* Each kernel has one of these, to schedule its timed launches. */
typedef struct {
    SHARED int32_t countdown; /* the launches until the next timed one */
    int32_t gap;              /* the value that the countdown started from */
    int32_t in_a_row;         /* launches still to be timed without a gap */
    SHARED uint32_t epoch;
    SHARED bool is_hurried; /* every launch is timed, and the replayed steps of the last one went as usual */
    Ticks latest; /* when its latest timed launch ended, or 0 */
    Ticks period; /* a running mean of the wall time from one of its launches to the next */
} Sampler;

/* A launch reads the clock if its sampler's epoch is not this one. So one comparison serves three purposes. A new epoch
 * has every kernel time its next launches. The lowest bit asks the very next launch, of whichever kernel, to say when
 * it starts: see intervals.h. And the next bit sends every launch to look for a tape: see launch/tape.h. */
extern SHARED uint32_t sampling_epoch;

/* Threads that run at once each need a bit of their own. */
#ifdef Py_GIL_DISABLED
extern _Thread_local uint32_t start_request;
#else
#define start_request sampling_epoch
#endif

enum { NEXT_START_IS_WANTED = 1, A_TAPE_IS_OPEN = 2, EPOCH_STEP = 4 };

HOT uint32_t current_epoch(void) { return sampling_epoch & -(uint32_t)EPOCH_STEP; }

HOT void begin_epoch(void) { sampling_epoch = (sampling_epoch & ~(uint32_t)NEXT_START_IS_WANTED) + EPOCH_STEP; }

void count_open_tapes(int change);

/* Counts a launch, and says whether it must read the clock as it starts. */
HOT bool clock_is_due(Sampler *sampler) {
    return --sampler->countdown <= 0 || sampler->epoch != (sampling_epoch | start_request);
}

HOT bool clock_is_due_beside_tape(Sampler *sampler) {
    return --sampler->countdown <= 0 || (sampler->epoch | A_TAPE_IS_OPEN) != (sampling_epoch | start_request);
}

/* Whether such a launch is to be timed throughout. */
HOT bool sample_is_due(const Sampler *sampler) { return sampler->countdown <= 0 || sampler->epoch != current_epoch(); }

/* Has the kernel's next launches all timed, with no gaps between them. */
void restart_sampling(Sampler *sampler);

/* Switches between timing every launch and timing only a sample. */
void time_every_launch(bool every);

/* Has more launches timed without a gap, after a long one of this length. */
void extend_run(Sampler *sampler, Ticks length);

/* Chooses the next timed launch, after one that ended at `now`. */
void schedule_sample(Sampler *sampler, Ticks now, bool went_as_replayed);
