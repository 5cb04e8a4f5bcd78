/* The thread pool. It runs one job at a time, and the thread that submits the job works on it too. */
#pragma once

#include "base/clock.h"
#include "exec/abi.h"
#include "exec/prints.h"

enum { MOST_THREADS = 256 };

/* How many iterations the calling thread ran and how long they took, which gives the cost of one iteration. */
typedef struct {
    int64_t trips;
    Ticks ticks;
} CostSample;

/* Returns how many threads, the caller included, will run a job that has `ns` nanoseconds of work and could use
 * `wanted` threads. A result of 2 or more reserves the pool, and the caller must then call run_on_pool. A busy pool
 * answers 1, so nobody ever waits for it. */
int reserve_pool(int wanted, double ns);

/* Runs [begin, end) in chunks and releases the pool. If several chunks fail, it reports the earliest one's failure. */
int run_on_pool(Frame *frame, const Stage *stage, int64_t begin, int64_t end, int64_t chunk_trips, int lanes,
                CostSample *sample);

/* Whether an earlier chunk than this thread's has failed, so that its work no longer matters. */
bool job_is_abandoned(const Frame *frame);

HeldPrints *prints_of(struct Job *job);

int pool_init(PyObject *module);
