#include "launch/replay.h"

#include "exec/runtime_calls.h"
#include "launch/lookup.h"

/* The fastest round counts, since an interrupt may fall in any one. */
enum { ROUNDS = 3, REPEATS = 64 };

/* A replay takes a few microseconds, so the next waits for this many launches. */
enum { LAUNCHES_BETWEEN = 20000 };

/* Keeps the compiler from merging or dropping the repeats of a step. */
#define CONSUME(value) __asm__ volatile("" : : "r"(value) : "memory")

/* Repeats the steps that have a bit in `steps`. Each lookup takes references, which the caller releases. */
HOT void repeat(const Prepared *launch, unsigned steps) {
    const Prepared it = *launch;
    const Parameters *parameters = &it.launcher->parameters;
    PyObject *bound[parameters->count + 1];
    Frame frame;
    for (int i = 0; i < REPEATS; i++) {
        if (steps & 1 << STEP_CHECKS) {
            if (it.call)
                bind_arguments(parameters, it.call->args, it.call->nargs, it.call->keywords, bound);
            CONSUME(it.latest && type_keys_match(it.latest, it.args));
        }
        if (steps & 1 << STEP_LOOKUP)
            CONSUME(hits_again(it.latest, it.same_keys, it.args, it.captured) ||
                    search_table(it.launcher, it.same_keys ? it.latest : NULL, it.args, it.captured, it.stack_slots));
        if (steps & 1 << STEP_CONTEXT) {
            CONSUME(pack_context(it.found, it.args, it.captured, (Slot *)(it.captured + it.found->capture_count)));
            open_frame(&frame, it.found->code);
            CONSUME(&frame);
        }
    }
}

static Ticks shorter(Ticks least, Ticks start) {
    Ticks length = ticks_between(start, clock_after_work());
    return Py_MIN(least, length);
}

static double per_repeat(Ticks round) { return ((double)round - bracket_cost) / REPEATS; }

/* The replay began at the stamp of `step`, which is to start now. */
static void leave_out_replay(Timing *timing, int step) {
    Ticks taken = clock_now() - timing->stamps[step];
    for (int earlier = 0; earlier <= step; earlier++)
        timing->stamps[earlier] += taken;
}

static double time_steps(const Prepared *launch, unsigned steps) {
    Ticks least = UINT64_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        Ticks start = clock_now();
        repeat(launch, steps);
        least = shorter(least, start);
        for (int i = 0; steps & 1 << STEP_LOOKUP && i < REPEATS; i++)
            release_captures(launch->found, launch->captured);
    }
    return per_repeat(least);
}

void replay_preparation(const Prepared *launch, Timing *timing) {
    HOLD_RUNTIME_LOCK;
    Counters *counters = launch->found->counters;
    Replayed *replayed = &counters->replayed[timing->path];
    Ticks *stamps = timing->stamps;
    stamps[STEP_KERNEL] = clock_now();
    bool is_complete = true;
    unsigned steps = 0;
    double sum = 0;
    for (int step = 0; step < STEP_KERNEL; step++) {
        if (!(timing->busy >> step & 1) || (step == STEP_LOOKUP && (launch->called_out || !HAS_GIL)))
            continue;
        if (is_brief(stamps[step], stamps[step + 1])) {
            sum += replayed->ticks[step] = time_steps(launch, 1u << step);
            steps |= 1u << step;
        } else {
            is_complete = false;
        }
    }
    /* The processor overlaps the steps, so together they take less than their sum. Each gives up an equal share. */
    double scale = steps & (steps - 1) ? time_steps(launch, steps) / sum : 1;
    for (int step = 0; step < STEP_KERNEL; step++)
        replayed->ticks[step] *= steps >> step & 1 ? scale : 1;

    /* A step that was slow may only have been cold, as in the first launch, so it is tried again sooner. */
    uint64_t launches = launches_of(counters);
    replayed->stale_at = launches + (is_complete ? LAUNCHES_BETWEEN : Py_MIN(3 * launches, LAUNCHES_BETWEEN));
    leave_out_replay(timing, STEP_KERNEL);
}

void replay_output(const Specialization *found, const Box *box, const Slot *values, PyObject *const *captured,
                   Timing *timing) {
    if (box->boxing > BOX_COMPLEX) /* making anything but a number can start a garbage collection */
        return;
    HOLD_RUNTIME_LOCK;
    Ticks least = UINT64_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        for (Py_ssize_t i = 0; i < REPEATS * found->kept_count; i++)
            Py_INCREF(captured[found->kept[i / REPEATS]]);
        Ticks start = clock_now();
        for (int i = 0; i < REPEATS; i++) {
            const Slot *slots = values;
            Py_XDECREF(box_result(box, &slots));
            release_captures(found, captured);
        }
        least = shorter(least, start);
    }
    PyErr_Clear(); /* if memory has run out, the real step will say so */
    found->counters->replayed[timing->path].ticks[STEP_OUTPUT] = per_repeat(least);
    leave_out_replay(timing, STEP_OUTPUT);
}
