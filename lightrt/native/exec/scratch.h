/* Scratch memory: temporaries that are too large for the stack, and that Python never sees.
 *
 * A generated function links the blocks that it reserves into a list of its own, and releases the list as it returns,
 * by any path. Released blocks wait in a cache that belongs to the thread, so a launch that is repeated asks the
 * system for nothing. None of this needs the GIL or a lock. */
#pragma once

#include "exec/abi.h"

/* Replaces one block of the list `*blocks` with one that holds an array. `request` has the address of the old block,
 * which may be no block at all, its size, the size of an element, and the extents. The first two are updated.
 * Returns nonzero, with no exception set, if there is no such memory. */
int reserve_scratch(void **blocks, Slot *request, int64_t ndim);

void release_scratch(void *blocks);

int scratch_init(PyObject *module);
