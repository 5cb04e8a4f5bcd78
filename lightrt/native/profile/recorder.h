/* Recorder: the native half of a Profiler. While one is running, every launch is timed and added to its tree.
 *
 * The runtime lock protects everything here, and nothing between reading and updating a tree can run Python. */
#pragma once

#include "profile/counters.h"
#include "profile/trace.h"

/* One label at one place in the tree of one thread: a scope, a compile or the launches of a kernel. */
typedef struct Node {
    PyObject *label;     /* owned; compared by address; NULL at the root of a thread */
    struct Node *parent; /* NULL at the root of a thread */
    struct Node *recent; /* a cache of the child that was found last */
    uint64_t count;
    Ticks ticks;         /* includes the children's time */
    double steps[STEPS]; /* for launches, the ticks in each step, less the clock's cost */
    Py_ssize_t number;   /* in the order of creation, so a parent's is lower */
    struct Node *next_in_bucket;

    /* These are valid while a scope is open. A node appears at most once on the path from its thread's root, so open
     * scopes need no separate stack. */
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
    uint64_t serial;       /* scopes hold this number and not a reference, which would make a cycle */
    struct Recorder *SHARED next; /* the next in running_recorders */
    Ticks started;         /* 0 unless running */
    Ticks elapsed;         /* the total time of earlier runs */
    Timeline *timelines;   /* the thread that recorded last comes first */
    Trace trace;
    PyObject *scopes; /* a dict of scopes by name, so that `timeit` allocates nothing */
    Py_ssize_t node_count;
    Node *buckets[1 << NODE_BUCKET_BITS]; /* owned chains, by the hash of parent and label */
} Recorder;

extern PyTypeObject RecorderType;

/* A linked list, which holds a reference to each recorder in it. */
extern Recorder *SHARED running_recorders;

/* The ticks of this thread that have already been attributed to some node. Launches can nest, because a launch can run
 * Python, in a property or a print, and that Python can launch. The growth of this count tells the outer launch how
 * much of its time is not its own. */
extern _Thread_local Ticks claimed_ticks;

/* Adds a launch to every running recorder. `claimed_before` is `claimed_ticks` as the launch began. */
void profile_launch(PyObject *label, Timing *timing, Ticks claimed_before);

/* Opens a scope on this thread. On failure it returns -1 with MemoryError set. */
int open_scope(Recorder *recorder, PyObject *label);

/* Closes the innermost scope of that label and any left open within it. If there is none, does nothing. */
void close_scope(Recorder *recorder, PyObject *label, Ticks now);

int recorder_init(PyObject *module);
