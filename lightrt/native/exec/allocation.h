/* The arrays that a launch owns: those that it allocates as Python objects, and those that library calls give it.
 * Temporaries are not among them: see scratch.h.
 *
 * A loop that makes such arrays is never run in parallel, so all of this runs on the launching thread. */
#pragma once

#include "exec/abi.h"

typedef struct {
    PyObject *object;     /* a reference of the launch's own */
    uintptr_t first, end; /* the bytes that its elements span */
    bool is_ours;         /* allocate_array made it, so it may serve again */
    bool is_unseen;       /* allocate_on_device made it and no library has had it, so it may serve again there */
} OwnedArray;

/* A generator of random numbers whose lock the launch holds. It has a reference to each object. See draws.h. */
typedef struct {
    PyObject *object, *bit_generator, *lock;
    void *state;
} OpenSource;

enum { MOST_OPEN_SOURCES = 4 };

/* The first `live` items may still be in use. The rest are garbage, and wait to be reused or dropped. */
typedef struct Owned {
    int64_t live, count, capacity;
    int source_count;
    OpenSource sources[MOST_OPEN_SOURCES];
    OwnedArray items[];
} Owned;

/* The `allocate` runtime call. It reuses a garbage array of the same kind, which needs no GIL, or makes a new one. */
int allocate_array(Frame *frame, int64_t type_number, int64_t ndim, int64_t zeroed, int64_t fortran);

/* The `collect` runtime call, which needs no GIL. An array stays live if one of `roots` is the array or points into it,
 * or if it is still to be written back as state. `mark` keeps a kernel from collecting its batch's arrays: it is 0 at
 * the first call, and then what that returned. */
int64_t collect_garbage(Frame *frame, int64_t mark, const Slot *roots, int64_t root_count);

/* Takes item `index` back from the garbage, and returns its array. */
PyObject *revive_array(Owned *owned, int64_t index);

/* These need the GIL. own_array and own_object take a new reference, and return -1 with an exception set. */
Owned *make_room_to_own(Frame *frame);
int own_object(Frame *frame, PyObject *object);
int own_array(Frame *frame, PyObject *array, bool is_ours);
void drop_garbage(Frame *frame);
void drop_owned(Frame *frame);

static inline bool has_garbage(const Frame *frame) { return frame->owned && frame->owned->live < frame->owned->count; }

/* Returns the size of such an array, or -1 with numpy's ValueError set if no array can have these extents. */
npy_intp bytes_of_new_array(int type_number, int ndim, const Slot *extents);
