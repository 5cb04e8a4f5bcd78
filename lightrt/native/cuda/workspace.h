/* Workspace: the device memory through which stages communicate with each other and with the host.
 *
 * Only the order of work on a stream protects a workspace. So there is one for each pair of a stream and a thread that
 * launches on it, and one for each captured graph. The driver may give a destroyed stream's handle to a new stream
 * while the old one's work is still running, so a handle alone does not identify a stream. */
#pragma once

#include "cuda/driver.h"
#include "exec/abi.h"

#include <pthread.h>

enum { SHARED_SLOTS = 4096, PARTIAL_SLOTS = 8192, LOG_SLOTS = 1 << 17 };

/* These two structs live in device memory. backends/cuda/prelude.cuh declares them too, and explains their members. */

typedef struct {
    uint64_t stopped_at, failed_turn;
    struct Code *failed_code;
    uint64_t failed_site, failed_iteration;
    Origin failed_origin;
    uint32_t lock, blocks_done;
    CuAddress log;
    uint64_t logged, shown, dropped;
} Status;

typedef struct {
    Status status;
    Slot shared[SHARED_SLOTS];
    Slot failure[FRAME_VALUES];
    Slot partials[PARTIAL_SLOTS];
} DeviceMemory;

/* After it comes the memory for a kernel's small temporaries, which only host code addresses. */
enum { SCRATCH_OFFSET = (sizeof(DeviceMemory) + 255) / 256 * 256, SCRATCH_BYTES = 64 << 10 };

/* The runtime lock protects every field but the last three. A workspace is never freed, only reused. */
typedef struct Workspace {
    struct Workspace *next;
    const Gpu *gpu;
    CuHandle stream;
    pthread_t thread;
    uint64_t capture;    /* identifies the graph capture that it serves, or 0 */
    uint64_t stream_id;  /* the driver's id for the stream, outside a capture */
    uint64_t retirement; /* if its stream was destroyed but may still be running, a serial number; else 0 */
    CuAddress memory;    /* the address of a DeviceMemory */
    bool has_log;
    uint64_t dropped;      /* Status.dropped when it was last reported */
    PyObject *kept;        /* for a capture, a list of the arrays that its launches allocated */
    uint64_t read_in;      /* the number of the latest sync to read its device events */
    struct Graphs *graphs; /* the graphs of batches, once one has run; only `thread` uses them */
    _Atomic uint64_t used_after; /* the number of the latest sync to begin before its latest launch */
    atomic_bool spare;     /* its graph or its stream is gone, and nothing runs on it */
} Workspace;

/* Returns the workspace for what this thread launches on `stream` now. The answer changes when a capture begins or
 * ends. */
Workspace *find_workspace(const Gpu *gpu, CuHandle stream);

/* Waits for all of a GPU's work. */
int wait_for_gpu(const Gpu *gpu);

int add_log(Workspace *workspace);

/* Device events are what stages leave for the host to report: prints, lost prints and a failure. They are unrelated to
 * the CUDA events of cuda/timing.h. */
static inline bool has_device_events(const Workspace *workspace, const Status *status) {
    return status->failed_code || status->logged != status->shown || status->dropped != workspace->dropped;
}

/* Prints what finished stages have logged, and raises the first failure among them. */
int deliver_device_events(Workspace *workspace);

/* How many syncs have begun. The runtime lock protects its increments. */
extern _Atomic uint64_t syncs_begun;

/* Called after each launch. Whoever launches has taken the driver's own lock, and so has the wait of a sync. That orders
 * the two, so a sync whose number is higher has waited for the launch. */
static inline void note_launch(Workspace *workspace) {
    uint64_t number = atomic_load_explicit(&syncs_begun, memory_order_relaxed);
    atomic_store_explicit(&workspace->used_after, number, memory_order_relaxed);
}

/* Waits for every GPU, and delivers the device events of each workspace that may have new ones. */
int sync_all(void);
