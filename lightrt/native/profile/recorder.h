/* Recorder: the native half of a Profiler. While one is running, every launch is timed and added to its tree.
 *
 * The GIL protects everything here, and nothing between reading and updating a tree can run Python. */
#pragma once

#include "profile/counters.h"
#include "profile/trace.h"

/* One label at one place in the tree of one thread: a scope, a compile or the launches of a kernel. */
typedef struct Node {
    PyObject *label;     /* owned; compared by address; NULL at the root of a thread */
    struct Node *parent; /* NULL at the root of a thread */
    struct Node *recent; /* the child found last */
    uint64_t count;
    Ticks ticks;        /* inclusive */
    Ticks steps[STEPS]; /* of launches, less the clock's cost */
    Py_ssize_t number;  /* in the order of creation, so a parent's is lower */
    struct Node *next_in_bucket;

    /* While a scope is open. A node is on its thread's path at most once, so scopes need no stack. */
    Ticks opened, claimed_before;
    TraceEvent *event;
} Node;

/* One thread, as one recorder sees it. */
typedef struct Timeline {
    const void *thread;
    Node *current; /* the innermost open scope, or the root */
    struct Timeline *next;
} Timeline;

enum { NODE_BUCKET_BITS = 12 };

typedef struct Recorder {
    PyObject_HEAD
    uint64_t serial;       /* names it to its scopes, which hold no reference and so make no cycle */
    struct Recorder *next; /* among those running */
    Ticks started;         /* 0 unless running */
    Ticks elapsed;         /* in earlier runs */
    Timeline *timelines;   /* the latest to record comes first */
    Trace trace;
    PyObject *scopes; /* by name, so that `timeit` allocates nothing */
    Py_ssize_t node_count;
    Node *buckets[1 << NODE_BUCKET_BITS]; /* owned chains, by the hash of parent and label */
} Recorder;

extern PyTypeObject RecorderType;

/* An owned list. */
extern Recorder *running_recorders;

/* The ticks of this thread that some node has taken. A launch can run Python, by way of a property or a print,
 * and Python can launch. The growth of this count tells the outer launch how much is not its own. */
extern _Thread_local Ticks claimed_ticks;

/* Adds a launch to every running recorder. `claimed_before` is `claimed_ticks` as the launch began. */
void profile_launch(PyObject *label, Timing *timing, Ticks claimed_before);

/* Returns -1 with MemoryError set. */
int open_scope(Recorder *recorder, PyObject *label);

/* Closes the innermost scope of that label and any left open within it. If there is none, does nothing. */
void close_scope(Recorder *recorder, PyObject *label, Ticks now);

int recorder_init(PyObject *module);
