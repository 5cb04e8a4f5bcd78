/* CUDA graphs for batches. A batch on a GPU holds its stages back until it needs a value from the GPU or ends. It then
 * launches the held stages, which are called a run, all at once. If it has seen the same sequence of stages before, the
 * run is launched as a CUDA graph, with any changed arguments patched in. */
#pragma once

#include "cuda/grid.h"
#include "cuda/workspace.h"

/* If either function returns nonzero, an exception is set and the GIL is held. */
int hold_back(Frame *frame, const DeviceStage *stage, const Grid *grid, const Slot *by_value);
int launch_held_back(Frame *frame);

/* The entry of such a batch. It calls the batch's machine code, and then launches whatever is still held back. */
int run_gpu_batch(const Slot *context, Frame *frame);
