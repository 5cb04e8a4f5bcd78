/* The contract between the launcher and generated code. backends/cpu/abi.py is its other half. */
#pragma once

#include "base/common.h"
#include "base/slot.h"

#include <stdatomic.h>

/* A status from 0 up says which result the entry left in Frame.values. */
enum {
    STATUS_OK = 0,
    STATUS_ABANDONED = -1,  /* a Python exception is set, or an earlier iteration has failed */
    STATUS_FIRST_SITE = -2, /* site n failed, with its details in Frame.values: STATUS_FIRST_SITE - n */
};

enum { FRAME_VALUES = 256 };

typedef struct Frame Frame;
typedef int (*Entry)(const Slot *context, Frame *frame);

/* Runs iterations [begin, end) of a stage, and leaves one partial result for each reduction. */
typedef int (*StageBody)(const void *captured, Frame *frame, int64_t begin, int64_t end, Slot *partials);

/* One execution of a loop whose iterations are independent. */
typedef struct {
    StageBody alone;  /* for one thread: no atomics */
    StageBody shared; /* for several; the same function if it needs no atomics; NULL if not safe this time */
    const void *captured;
    int64_t trips;
    double work;       /* operations in all, as estimated from the loop bounds */
    int64_t irregular; /* the estimate is a guess, since inner bounds depend on data */
    int64_t block;     /* iterations to a partial result, or 0 without reductions */
    int64_t reductions;
    Slot *partials; /* [block number][reduction] */
    int64_t index;  /* among the stages of this code */
} Stage;

/* What generated code may ask for. It reaches these through its frame, so it has no symbols to resolve. */
typedef struct {
    int (*run_stage)(Frame *frame, const Stage *stage);
    int (*poll)(Frame *frame);
    int (*print)(Frame *frame, int64_t site);
    /* Takes the extents from Frame.values, and leaves owner and data before them. */
    int (*allocate)(Frame *frame, int64_t type_number, int64_t ndim, int64_t zeroed, int64_t fortran);
    uint64_t (*next_seed)(void);

    /* For the host code of a CUDA kernel. See cuda/queue.h. */
    int (*issue_stage)(Slot *arguments, Slot *results, Frame *frame);
    int (*fetch_shared)(Slot *arguments, Slot *results, Frame *frame);
    int (*allocate_on_device)(Slot *arguments, Slot *results, Frame *frame);
    int (*issue_raw)(Slot *arguments, Slot *results, Frame *frame);
} RuntimeCalls;

/* Which launch of a batch. */
typedef struct {
    struct Callee *callee; /* which knows the batch and its line; NULL outside a batch */
    int64_t number;        /* from 1, or 0 if it is not known */
} Origin;

/* The state of one launch on one thread. A kernel knows the first two members, and a batch `code` and `origin`. */
struct Frame {
    Slot values[FRAME_VALUES];
    const RuntimeCalls *runtime_calls;

    struct Code *code;
    struct Job *job;         /* the parallel job that this thread is working on, if any */
    PyThreadState *released; /* the thread state while the GIL is released */
    PyObject *owned;         /* a list of the arrays allocated so far, or NULL */
    uint64_t long_since;     /* the clock at the first poll; 0 while the launch is short */
    uint64_t signals_due;    /* valid once long_since is set */
    int64_t chunk;           /* valid while job is set */
    bool on_worker;

    bool has_stream;             /* the lender of its arrays has chosen one: see arrays/exchange.h */
    bool holds_back;             /* it is a batch, which launches its stages in runs: see cuda/graphs.h */
    bool has_queue;              /* it has turned to a GPU, and the members below are valid */
    bool failed_earlier;         /* a wait has raised a stage's failure, which need not be this launch's */
    struct Workspace *workspace; /* which names the stream */
    Origin origin;               /* set by the outermost batch before each launch */
    uint64_t turn;               /* of the next stage: the launch's number, and below it 32 bits that count stages */
    void *stream;                /* also valid while has_stream is set */
};
