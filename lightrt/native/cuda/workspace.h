/* Workspace: the device memory through which stages talk to each other and to the host.
 *
 * Nothing guards it but the order of a stream, so each stream has its own for each thread that launches on it,
 * and so has each graph that is captured from it. The driver gives a destroyed stream's handle to a new one while
 * the old one's work still runs, so a handle alone does not name a stream. */
#pragma once

#include "cuda/driver.h"
#include "exec/abi.h"

#include <pthread.h>

enum { SHARED_SLOTS = 4096, PARTIAL_SLOTS = 8192, LOG_SLOTS = 1 << 17 };

/* These two are in device memory. backends/cuda/prelude.cuh is their other half, and explains them. */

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

/* The GIL protects every field but the last two. A workspace is never freed, but used again. */
typedef struct Workspace {
    struct Workspace *next;
    const Gpu *gpu;
    CuHandle stream;
    pthread_t thread;
    uint64_t capture;    /* the driver's number for it, or 0 */
    uint64_t stream_id;  /* the driver's, outside a capture */
    uint64_t retirement; /* 0, or its place among those whose streams were destroyed and may still be running */
    CuAddress memory;    /* a DeviceMemory */
    bool has_log;
    uint64_t dropped;      /* as last reported */
    PyObject *kept;        /* of a capture: a list of the arrays that its launches allocated */
    struct Graphs *graphs; /* its thread's alone: those of batches, once one has run */
    atomic_bool spare;     /* its graph or its stream is gone, and nothing runs on it */
} Workspace;

/* For this thread's launches on `stream`, now. */
Workspace *find_workspace(const Gpu *gpu, CuHandle stream);

/* Waits for all of a GPU's work. */
int wait_for_gpu(const Gpu *gpu);

int add_log(Workspace *workspace);

static inline bool has_device_events(const Workspace *workspace, const Status *status) {
    return status->failed_code || status->logged != status->shown || status->dropped != workspace->dropped;
}

/* Prints what finished stages have logged, and raises the first failure among them. */
int deliver_device_events(Workspace *workspace);
int deliver_all_device_events(void);
