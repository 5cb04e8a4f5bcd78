/* Allocates the arrays that a kernel creates while it runs. */
#pragma once

#include "exec/abi.h"

/* The `allocate` runtime call. It takes the GIL, and adds the array to Frame.owned, which keeps it alive. A loop that
 * allocates is never run in parallel, so this always runs on the launching thread. */
int allocate_array(Frame *frame, int64_t type_number, int64_t ndim, int64_t zeroed, int64_t fortran);

/* Returns the size of such an array, or -1 with numpy's ValueError set if no array can have these extents. */
npy_intp bytes_of_new_array(int type_number, int ndim, const Slot *extents);
