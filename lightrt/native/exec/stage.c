#include "base/relaxed.h"
#include "exec/code.h"
#include "exec/pool.h"
#include "exec/safepoints.h"

/* These thresholds are all in nanoseconds of work for one thread. */
static const double SHARE_NS = 7000;    /* the least that is worth a fork and join, and moving data between caches */
static const double LANE_NS = 1000;     /* the least that is worth giving to one more thread */
static const double CHUNK_NS = 8000;    /* the least that is worth claiming as a separate chunk */
static const double RELEASE_NS = 50000; /* long enough to release the GIL for other Python threads */
static const double TRIAL_NS = 1000000; /* long enough to time a slice both with and without atomics */

/* The cost that is assumed before the first measurement. If it is too low, the only harm is one launch run inline. */
static const double GUESSED_NS_PER_WORK = 0.05;

enum { MOST_CHUNKS_PER_LANE = 32, TRIAL_SLICES = 16, RUNS_BETWEEN_TRIALS = 64, CHUNK_ALIGNMENT = 64 };

static int64_t divide_up(int64_t dividend, int64_t divisor) { return dividend / divisor + (dividend % divisor != 0); }

/* Rounds `trips` up to the nearest length at which the loop may be split. */
static int64_t whole_blocks(const Stage *stage, int64_t trips) {
    int64_t unit = stage->block ? stage->block : trips > 8 * CHUNK_ALIGNMENT ? CHUNK_ALIGNMENT : 1;
    return divide_up(trips, unit) * unit;
}

static void update_costs(StageCosts *costs, const Stage *stage, CostSample sample) {
    if (sample.trips <= 0 || (int64_t)sample.ticks <= 0)
        return;
    double work = stage->work * ((double)sample.trips / (double)stage->trips);
    double measured = (double)sample.ticks / ticks_per_ns / work;
    /* A higher cost may come from one preemption or from cold caches, so the estimate rises only gradually, unless the
     * run was long or the stage's cost depends on its data. */
    double known = READ(costs->ns_per_work);
    if (known > 0 && measured > known && !stage->irregular && (double)sample.ticks / ticks_per_ns < RELEASE_NS)
        measured = Py_MIN(measured, 1.25 * known);
    WRITE(costs->ns_per_work, measured);
    WRITE(costs->quick_work, stage->irregular ? 0 : SHARE_NS / measured);
}

static int run_alone(Frame *frame, const Stage *stage, int64_t begin, int64_t end, CostSample *sample) {
    Ticks start = clock_now();
    int status = run_span(stage, stage->alone, frame, begin, end);
    *sample = (CostSample){end - begin, clock_now() - start};
    return status;
}

/* Runs [begin, end) on the pool if it is free and worth waking, and otherwise on this thread. */
static int run_shared(Frame *frame, const Stage *stage, int64_t begin, int64_t end, double ns, CostSample *sample) {
    int64_t pieces = divide_up(end - begin, stage->block ? stage->block : 1);
    int lanes = reserve_pool((int)Py_MIN(Py_MIN(ns / LANE_NS, (double)pieces), MOST_THREADS), ns);
    if (lanes < 2)
        return run_alone(frame, stage, begin, end, sample);
    int64_t chunks_per_lane = (int64_t)Py_MIN(1 + ns / lanes / CHUNK_NS, MOST_CHUNKS_PER_LANE);
    int64_t chunk = whole_blocks(stage, divide_up(end - begin, lanes * chunks_per_lane));
    return run_on_pool(frame, stage, begin, end, chunk, lanes, sample);
}

/* An atomic update costs anything from no more than a plain one to fifty times as much. That depends on how often
 * threads contend, and so on the data. From time to time this therefore runs a trial: one slice of the loop runs on the
 * pool, between two slices that run on this thread. The pool must beat both, because the first may have found the
 * caches cold. */
static int run_with_atomics(Frame *frame, const Stage *stage, StageCosts *costs, double ns) {
    int64_t slice = whole_blocks(stage, divide_up(stage->trips, TRIAL_SLICES)), done = 0;
    int runs_until_trial = READ(costs->runs_until_trial);
    WRITE(costs->runs_until_trial, runs_until_trial > 0 ? runs_until_trial - 1 : RUNS_BETWEEN_TRIALS);

    CostSample alone, again, shared;
    int status;
    if (runs_until_trial <= 0 && slice <= stage->trips / 4) {
        if ((status = run_alone(frame, stage, 0, slice, &alone)))
            return status;
        update_costs(costs, stage, alone);
        Ticks start = clock_now();
        if ((status = run_shared(frame, stage, slice, 2 * slice, ns / TRIAL_SLICES, &shared)))
            return status;
        Ticks together = clock_now() - start;
        if ((status = run_alone(frame, stage, 2 * slice, 3 * slice, &again)))
            return status;
        WRITE(costs->atomics_pay, together < Py_MIN(alone.ticks, again.ticks));
        done = 3 * slice;
    }
    if (READ(costs->atomics_pay))
        return run_shared(frame, stage, done, stage->trips, ns, &shared);
    if ((status = run_alone(frame, stage, done, stage->trips, &alone)) == STATUS_OK)
        update_costs(costs, stage, alone);
    return status;
}

NOINLINE static int run_measured(Frame *frame, const Stage *stage, StageCosts *costs) {
    double ns_per_work = READ(costs->ns_per_work);
    double ns = stage->work * (ns_per_work > 0 ? ns_per_work : GUESSED_NS_PER_WORK);
    if (ns > RELEASE_NS && poll_launch(frame))
        return STATUS_ABANDONED;

    bool needs_atomics = stage->shared && stage->shared != stage->alone;
    if (needs_atomics && ns > TRIAL_NS)
        return run_with_atomics(frame, stage, costs, ns);

    CostSample sample;
    int status = stage->shared == stage->alone && ns > SHARE_NS
                     ? run_shared(frame, stage, 0, stage->trips, ns, &sample)
                     : run_alone(frame, stage, 0, stage->trips, &sample);
    if (status == STATUS_OK)
        update_costs(costs, stage, sample);
    return status;
}

int run_stage(Frame *frame, const Stage *stage) {
    StageCosts *costs = &frame->code->stages[stage->index];
    if (likely(stage->work <= READ(costs->quick_work)))
        return run_span(stage, stage->alone, frame, 0, stage->trips);
    return run_measured(frame, stage, costs);
}
