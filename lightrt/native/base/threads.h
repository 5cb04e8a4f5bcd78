/* What protects shared memory. With a GIL, that does, and nothing here costs anything.
 *
 * In a free-threaded Python each mutable member has one of these in its place:
 *
 *   the runtime lock   for the profile and for CUDA. An untimed launch on the CPU never takes it.
 *   SHARED             an atomic, for what a launch reads or counts without that lock
 *   a shard            for what every launch writes, so that threads do not write to one cache line
 *   PER_THREAD         a thread's own copy
 *
 * Where a comment says that a thread holds or releases the GIL, read there that it is attached to the interpreter or
 * detaches from it. */
#pragma once

#include "base/common.h"
#include "base/platform.h"

#ifdef Py_GIL_DISABLED

enum { HAS_GIL = false, SHARDS = 16 };

#define SHARED _Atomic
#define PER_THREAD _Thread_local
#define SHARD_PADDING char padding[FALSE_SHARING_BYTES];

extern PyObject *runtime_lock;

/* Holds the lock to the end of the block. It is one of CPython's critical sections, and so behaves as the GIL does: it
 * may be taken twice, and it is released whenever the thread waits or detaches. So it cannot deadlock. */
#define HOLD_RUNTIME_LOCK                                                        \
    PyCriticalSection held_lock __attribute__((cleanup(PyCriticalSection_End))); \
    PyCriticalSection_Begin(&held_lock, runtime_lock)

/* Threads take the shards in turn. Two that get the same one are slower, and still right. */
unsigned own_shard(void);

#else

enum { HAS_GIL = true, SHARDS = 1 };

#define SHARED
#define PER_THREAD
#define SHARD_PADDING
#define HOLD_RUNTIME_LOCK (void)0

HOT unsigned own_shard(void) { return 0; }

#endif

int threads_init(PyObject *module);
