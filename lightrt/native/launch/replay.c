#include "launch/replay.h"

#include "exec/runtime_calls.h"
#include "launch/lookup.h"

/* The fastest round counts, since an interrupt may fall in any one. */
enum { ROUNDS = 3, REPEATS = 64 };

/* A replay takes a few microseconds, so the next waits for this many launches. */
enum { LAUNCHES_BETWEEN = 20000 };

/* Keeps the compiler from merging or dropping the repeats of a step. */
#define CONSUME(value) __asm__ volatile("" : : "r"(value) : "memory")

static void repeat_checks(const Prepared *launch) {
    const Parameters *parameters = &launch->launcher->parameters;
    const Call *call = launch->call;
    PyObject *bound[parameters->count + 1];
    for (int i = 0; i < REPEATS; i++) {
        if (call)
            bind_arguments(parameters, call->args, call->nargs, call->keywords, bound);
        CONSUME(type_keys_match(launch->latest, launch->args));
    }
}

/* Each repeat takes references to the captured values, which the caller releases. */
static void repeat_lookup(const Prepared *launch) {
    Specialization *latest = launch->latest, *tried = launch->same_keys ? latest : NULL;
    for (int i = 0; i < REPEATS; i++)
        CONSUME(hits_again(latest, launch->same_keys, launch->args, launch->captured) ||
                search_table(launch->launcher, tried, launch->args, launch->captured, launch->stack_slots));
}

static void repeat_context(const Prepared *launch) {
    const Specialization *found = launch->found;
    Frame frame;
    for (int i = 0; i < REPEATS; i++) {
        CONSUME(pack_context(found, launch->args, launch->captured, (Slot *)(launch->captured + found->capture_count)));
        open_frame(&frame, found->code);
        CONSUME(&frame);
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

static double time_step(const Prepared *launch, int step) {
    static void (*const repeat[])(const Prepared *) = {repeat_checks, repeat_lookup, repeat_context};
    Ticks least = UINT64_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        Ticks start = clock_now();
        repeat[step](launch);
        least = shorter(least, start);
        for (int i = 0; step == STEP_LOOKUP && i < REPEATS; i++)
            release_captures(launch->found, launch->captured);
    }
    return per_repeat(least);
}

void replay_preparation(const Prepared *launch, Timing *timing) {
    Counters *counters = launch->found->counters;
    Replayed *replayed = &counters->replayed[timing->path];
    Ticks *stamps = timing->stamps;
    stamps[STEP_KERNEL] = clock_now();
    bool is_complete = true;
    for (int step = 0; step < STEP_KERNEL; step++) {
        if (!(timing->busy >> step & 1) || (step == STEP_LOOKUP && launch->called_out))
            continue;
        if (is_brief(stamps[step], stamps[step + 1]))
            replayed->ticks[step] = time_step(launch, step);
        else
            is_complete = false;
    }
    /* A step that was slow may only have been cold, as in the first launch, so it is tried again sooner. */
    uint64_t launches = counters->launches;
    replayed->stale_at = launches + (is_complete ? LAUNCHES_BETWEEN : Py_MIN(3 * launches, LAUNCHES_BETWEEN));
    leave_out_replay(timing, STEP_KERNEL);
}

void replay_output(const Specialization *found, const Box *box, const Slot *values, PyObject *const *captured,
                   Timing *timing) {
    if (box->boxing > BOX_COMPLEX) /* making anything but a number can start a garbage collection */
        return;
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
