#include "profile/sampler.h"

enum { IN_A_ROW = 64, MOST_IN_A_ROW = 16384, LONGEST_MEAN_GAP = 200 };

/* Long launches may be rare among short ones and still take most of the time. So each long launch adds to the run of
 * launches that are timed without a gap: one more for each interval of this length that it lasted. A kernel whose long
 * launches matter therefore stays timed throughout. */
static const double PRICE_OF_TIMING_US = 1;

/* Gaps shrink to keep samples this close in time. In a slow loop every launch is then timed, at no visible cost. */
static const double SAMPLE_EVERY_US = 500;

SHARED uint32_t sampling_epoch = EPOCH_STEP;
#ifdef Py_GIL_DISABLED
_Thread_local uint32_t start_request;
#endif
static bool timing_every_launch;

void time_every_launch(bool every) {
    timing_every_launch = every;
    begin_epoch();
}

void count_open_tapes(int change) {
    static int open_tapes;
    HOLD_RUNTIME_LOCK;
    if ((open_tapes += change))
        sampling_epoch |= A_TAPE_IS_OPEN;
    else
        sampling_epoch &= ~(uint32_t)A_TAPE_IS_OPEN;
}

void restart_sampling(Sampler *sampler) {
    HOLD_RUNTIME_LOCK;
    sampler->countdown = sampler->gap = 1;
    sampler->in_a_row = IN_A_ROW;
    sampler->epoch = current_epoch();
    sampler->is_hurried = false;
    sampler->latest = sampler->period = 0;
}

void extend_run(Sampler *sampler, Ticks length) {
    Ticks paid_for = (Ticks)sampler->in_a_row + length / ticks_from_us(PRICE_OF_TIMING_US);
    sampler->in_a_row = (int32_t)Py_MIN(Py_MAX(paid_for, IN_A_ROW), MOST_IN_A_ROW);
}

/* Gaps are random, so that a periodic pattern in the calls cannot stay in step with the samples. */
static int32_t random_gap(Ticks period) {
    static uint32_t state = 1;
    state = state * 1664525 + 1013904223;
    uint32_t mean = (uint32_t)Py_MIN(1 + ticks_from_us(SAMPLE_EVERY_US) / (period + 1), LONGEST_MEAN_GAP);
    return 1 + (int32_t)((state >> 16) * (2 * mean - 1) >> 16);
}

void schedule_sample(Sampler *sampler, Ticks now, bool went_as_replayed) {
    if (timing_every_launch) {
        sampler->is_hurried = went_as_replayed;
        sampler->countdown = sampler->gap = 1;
        return;
    }
    if (sampler->latest)
        sampler->period = (7 * sampler->period + ticks_between(sampler->latest, now) / (Ticks)sampler->gap) / 8;
    sampler->latest = now;
    if (sampler->in_a_row > 0)
        sampler->in_a_row--;
    sampler->countdown = sampler->gap = sampler->in_a_row > 0 ? 1 : random_gap(sampler->period);
}
