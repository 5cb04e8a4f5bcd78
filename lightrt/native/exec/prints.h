/* The `print` runtime call. Only the launching thread may run Python, so the threads of a parallel job hold their
 * prints back, and that thread shows them in the order of the loop when the job ends. */
#pragma once

#include "exec/abi.h"

/* The prints of one job that have not been shown. Any of its threads adds to them, and only the launching one takes. */
typedef struct {
    _Atomic(struct HeldPrint *) newest;
    _Atomic int count;
    _Atomic bool out_of_memory;
    int32_t chunks; /* of the job; constant */
} HeldPrints;

/* The site's `count` values are in Frame.values. A nonzero result means that the launch must stop. */
int print_site(Frame *frame, int64_t site, int64_t count);

/* For the launching thread. Shows what chunks up to `last_chunk` have printed, and drops the rest. An exception that is
 * already set is kept. A nonzero result means that one is set now. */
int show_held_prints(Frame *frame, HeldPrints *held, int32_t last_chunk);

/* Whether there is anything for show_held_prints to do. */
static inline bool has_held_prints(HeldPrints *held) {
    return atomic_load_explicit(&held->newest, memory_order_relaxed) ||
           atomic_load_explicit(&held->out_of_memory, memory_order_relaxed);
}

/* A loop that prints without end must not fill the memory. From this many on, workers wait until the launching thread
 * has shown what is held, so the order holds only within each such batch. */
enum { MOST_HELD_PRINTS = 1 << 16 };

static inline bool holds_too_many_prints(HeldPrints *held) {
    return atomic_load_explicit(&held->count, memory_order_relaxed) >= MOST_HELD_PRINTS;
}
