/* A batch on a GPU holds its stages back until it needs an answer or ends, and then launches that straight run of
 * them at once. A run whose stages it has met before goes as a CUDA graph, with changed arguments patched in. */
#pragma once

#include "cuda/module.h"
#include "cuda/workspace.h"

/* Nonzero from either means that an exception is set, and the GIL held. */
int hold_back(Frame *frame, const DeviceStage *stage, unsigned blocks, const Slot *by_value);
int launch_held_back(Frame *frame);

/* The entry of such a batch, around its machine code. */
int run_gpu_batch(const Slot *context, Frame *frame);
