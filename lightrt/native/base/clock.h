/* The one clock of the runtime: the cycle counter where it is invariant, the monotonic clock elsewhere. */
#pragma once

#include "base/threads.h"

typedef uint64_t Ticks;

extern bool clock_counts_cycles;

Ticks monotonic_ns(void);

static inline Ticks clock_now(void) {
    return __builtin_expect(clock_counts_cycles, 1) ? read_cycle_counter() : monotonic_ns();
}

/* A processor runs ahead of unfinished work, so a plain reading can miss over a hundred nanoseconds of it. This one
 * waits for the work. */
static inline Ticks clock_after_work(void) {
    drain_pipeline();
    return clock_now();
}

void clock_start(void);

/* Sets ticks_per_ns. The measurement needs some time to have passed since clock_start, so it is put off until the first
 * code is loaded. */
void clock_calibrate(void);

/* It is set before any code can run, and never again. */
extern double ticks_per_ns;

static inline Ticks ticks_from_us(double us) { return (Ticks)(int64_t)(us * 1000 * ticks_per_ns); }

/* Rounds down, so that the parts of a duration never add up to more than the whole. */
static inline long long whole_ns(Ticks ticks) { return (long long)((double)ticks / ticks_per_ns); }

long long ns_since_start(Ticks instant);

/* The result is never negative, although a thread that moves between processors can see the counter step back. */
static inline Ticks ticks_between(Ticks earlier, Ticks later) { return later > earlier ? later - earlier : 0; }

/* The cost of reading the clock: the ticks between two consecutive readings. The runtime lock protects both costs. */
extern double clock_cost;

/* The ticks from clock_now to clock_after_work, with no work between them. */
extern double bracket_cost;

void clock_measure_cost(void);

/* Adds one measurement to the running mean in bracket_cost, which follows the speed of the processor. */
void clock_track_cost(void);
