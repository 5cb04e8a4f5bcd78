#include "base/clock.h"

#include <time.h>

enum { CALIBRATION_NS = 2000000, COST_ROUNDS = 15, READS_PER_ROUND = 64 };

bool clock_counts_cycles;
double ticks_per_ns = 1;
double clock_cost, bracket_cost;

typedef struct {
    Ticks ticks, ns;
} Instant;

static Instant started;

Ticks monotonic_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (Ticks)now.tv_sec * 1000000000 + (Ticks)now.tv_nsec;
}

/* Reads both clocks at the same moment. The thread may be preempted during any one attempt, so this keeps the attempt
 * that took the least time. */
static Instant read_both_clocks(void) {
    Instant best = {0};
    Ticks tightest = UINT64_MAX;
    for (int attempt = 0; attempt < 5; attempt++) {
        Ticks before = clock_now(), ns = monotonic_ns(), width = clock_now() - before;
        if (width < tightest) {
            tightest = width;
            best = (Instant){before + width / 2, ns};
        }
    }
    return best;
}

void clock_start(void) {
    clock_counts_cycles = has_invariant_cycle_counter();
    started = read_both_clocks();
    clock_measure_cost();
}

void clock_calibrate(void) {
    static bool calibrated;
    HOLD_RUNTIME_LOCK;
    if (calibrated || !clock_counts_cycles)
        return;
    Instant now;
    do
        now = read_both_clocks();
    while (now.ns - started.ns < CALIBRATION_NS);
    ticks_per_ns = (double)(now.ticks - started.ticks) / (double)(now.ns - started.ns);
    calibrated = true;
}

long long ns_since_start(Ticks instant) { return whole_ns(ticks_between(started.ticks, instant)); }

void clock_measure_cost(void) {
    Ticks least = UINT64_MAX;
    for (int round = 0; round < COST_ROUNDS; round++) {
        Ticks first = clock_now();
        volatile Ticks last = first;
        for (int read = 0; read < READS_PER_ROUND; read++)
            last = clock_now();
        least = Py_MIN(least, last - first);
    }
    clock_cost = (double)least / READS_PER_ROUND;
    bracket_cost = 2 * clock_cost;
    for (int read = 0; read < 4 * READS_PER_ROUND; read++)
        clock_track_cost();
}

void clock_track_cost(void) {
    Ticks before = clock_now();
    double cost = (double)ticks_between(before, clock_after_work());
    if (cost < 3 * bracket_cost) /* or else it was interrupted */
        bracket_cost += (cost - bracket_cost) / READS_PER_ROUND;
}
