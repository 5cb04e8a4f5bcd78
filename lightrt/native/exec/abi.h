/* The contract between the launcher and generated code. backends/cpu/abi.py is its other half. */
#pragma once

#include "base/common.h"
#include "base/slot.h"

#include <stdatomic.h>

/* An entry returns a status. A status of 0 or more says which result the entry left in Frame.values. */
enum {
    STATUS_OK = 0,
    STATUS_ABANDONED = -1,  /* a Python exception is set, or an earlier iteration has failed */
    STATUS_FIRST_SITE = -2, /* site n returns STATUS_FIRST_SITE - n, with its details in Frame.values */
};

enum { FRAME_VALUES = 256 };

typedef struct Frame Frame;
typedef int (*Entry)(const Slot *context, Frame *frame);

/* Runs iterations [begin, end) of a stage, and leaves one partial result for each reduction. */
typedef int (*StageBody)(const void *captured, Frame *frame, int64_t begin, int64_t end, Slot *partials);

/* One execution of a loop whose iterations are independent. */
typedef struct {
    StageBody alone;  /* the body for a single thread, which has no atomics */
    StageBody shared; /* the body for several: `alone` if it needs no atomics, NULL if unsafe this time */
    const void *captured;
    int64_t trips;
    double work;       /* the total number of operations, estimated from the loop bounds */
    int64_t irregular; /* nonzero if `work` is only a guess, because inner bounds depend on data */
    int64_t block;     /* the iterations for each partial result, or 0 without reductions */
    int64_t reductions;
    Slot *partials; /* indexed by [block number][reduction] */
    int64_t index;  /* this stage's index in Code.stages */
} Stage;

/* The functions that generated code may call. It reaches them through its frame, so it has no symbols to resolve. */
typedef struct {
    int (*run_stage)(Frame *frame, const Stage *stage);
    int (*poll)(Frame *frame);
    int (*print)(Frame *frame, int64_t site, int64_t count); /* see prints.h */
    /* Reads the extents from Frame.values, and writes the array's owner and data into the slots before them. */
    int (*allocate)(Frame *frame, int64_t type_number, int64_t ndim, int64_t zeroed, int64_t fortran);
    uint64_t (*next_seed)(void);

    /* The host code of a CUDA kernel calls these. See cuda/queue.h and cuda/memory.h. */
    int (*issue_stage)(Slot *arguments, Slot *results, Frame *frame);
    int (*fetch_shared)(Slot *arguments, Slot *results, Frame *frame);
    int (*allocate_on_device)(Slot *arguments, Slot *results, Frame *frame);
    int (*issue_raw)(Slot *arguments, Slot *results, Frame *frame);
    int (*find_scratch)(Slot *arguments, Slot *results, Frame *frame);
    int (*yield_stream)(Slot *arguments, Slot *results, Frame *frame);

    /* Array code calls these. See allocation.h, scratch.h, library_calls.h and linear_algebra.h. */
    int64_t (*collect)(Frame *frame, int64_t mark, const Slot *roots, int64_t root_count);
    int (*reserve)(void **blocks, Slot *request, int64_t ndim);
    void (*release)(void *blocks);
    int (*call_python)(Frame *frame, int64_t site);
    int (*linear_algebra)(Frame *frame, int64_t routine, int64_t type_number, Slot *operands);

    int (*draw)(Frame *frame, int64_t routine); /* see draws.h */
} RuntimeCalls;

/* Identifies one launch within a batch, so that an error can say where it came from. */
typedef struct {
    struct Callee *callee; /* knows the batch and the line of the call; NULL outside a batch */
    int64_t number;        /* counts from 1; 0 if it is not known */
} Origin;

/* The state of one launch on one thread. A kernel's generated code uses only `values`, `runtime_calls` and `state`, and
 * a batch's also uses `code` and `origin`. */
struct Frame {
    Slot values[FRAME_VALUES];
    const RuntimeCalls *runtime_calls;

    struct Code *code;
    struct Job *job;         /* the parallel job that this thread is working on, if any */
    PyThreadState *released; /* the thread state while the GIL is released */
    struct Owned *owned;     /* the arrays that the launch has made, or NULL: see allocation.h */
    Slot *state;             /* what it has assigned to Python's objects, or NULL: see state.h */
    uint64_t long_since;     /* the clock at the first poll; 0 while the launch is short */
    uint64_t signals_due;    /* valid once long_since is set */
    int64_t chunk;           /* valid while job is set */
    bool on_worker;

    bool has_stream;             /* the importer of the launch's arrays has chosen the stream: see cuda/entries.c */
    bool holds_back;             /* this is a batch that launches its stages in runs: see cuda/graphs.h */
    bool has_queue;              /* the launch has begun to use a GPU, so the members below are valid */
    bool failed_earlier;         /* a wait has raised a stage's failure, which may be from an earlier launch */
    struct Workspace *workspace; /* also says which stream the launch uses */
    Origin origin;               /* set by the outermost batch before each launch */
    uint64_t turn;               /* the next stage's sequence number: see "turn" in cuda/queue.h */
    void *stream;                /* also valid while has_stream is set */
};
