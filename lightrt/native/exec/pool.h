/* The thread pool. It runs one job at a time, and the thread that brings the job works on it too. */
#pragma once

#include "base/clock.h"
#include "exec/abi.h"

enum { MOST_THREADS = 256 };

/* What the calling thread did, from which the cost of an iteration follows. */
typedef struct {
    int64_t trips;
    Ticks ticks;
} CostSample;

/* Returns how many threads, the caller included, will take a job of `ns` that could use `wanted`.
 * From 2 up the pool is reserved, and run_on_pool must follow. A busy pool answers 1: nobody waits for it. */
int reserve_pool(int wanted, double ns);

/* Runs [begin, end) in chunks and frees the pool. A failure is that of the earliest chunk that failed. */
int run_on_pool(Frame *frame, const Stage *stage, int64_t begin, int64_t end, int64_t chunk_trips, int lanes,
                CostSample *sample);

/* Whether an earlier chunk than this thread's has failed, so that its work no longer matters. */
bool job_is_abandoned(const Frame *frame);

int pool_init(PyObject *module);
