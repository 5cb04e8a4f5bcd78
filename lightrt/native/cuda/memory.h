/* The runtime calls with which a CUDA kernel's host code gets device memory. backends/cuda/memory.py plans its use. */
#pragma once

#include "exec/abi.h"

/* Allocates a cupy array. The arguments are its type number, whether it is in Fortran order, its rank and its extents.
 * The results are its owner and its data. */
enum { NEW_TYPE, NEW_FORTRAN, NEW_NDIM, NEW_EXTENTS };
int allocate_on_device(Slot *arguments, Slot *results, Frame *frame);

/* The result is the address of the workspace's SCRATCH_BYTES, which are this kernel's until it returns. */
int find_scratch(Slot *arguments, Slot *results, Frame *frame);

/* Comes before a library call, which will put work of its own on the stream, and may keep views of the launch's
 * arrays. */
int yield_stream(Slot *arguments, Slot *results, Frame *frame);
