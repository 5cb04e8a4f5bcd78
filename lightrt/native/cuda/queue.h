/* Step 4 of a launch, kernel, on CUDA: the runtime calls with which host code drives a GPU.
 * backends/cuda/runtime_calls.py is their other half.
 *
 * All work reaches the device through issue_stage or issue_raw. Only fetch_shared and lightrt.sync() wait for it.
 *
 * Each stage that is issued gets a sequence number, called its "turn". The high 32 bits are the number of the launch,
 * and the low 32 bits count the launch's stages. A stage that fails records its turn on the device, and the later
 * stages of the same launch see that and do nothing. */
#pragma once

#include "cuda/driver.h"
#include "exec/abi.h"

/* Launches a stage of the frame's code on the current stream. The arguments are the stage's number, the three
 * lengths that cuda/grid.h takes, and the struct that it takes by value. This call fills in that struct's header. */
enum { ISSUE_STAGE, ISSUE_LENGTHS, ISSUE_STRUCT = ISSUE_LENGTHS + 3 };
enum { HEADER_WORKSPACE, HEADER_CODE, HEADER_TURN, HEADER_CALLEE, HEADER_NUMBER, HEADER_SLOTS };
int issue_stage(Slot *arguments, Slot *results, Frame *frame);

/* Launches the module's raw function. Each parameter has two slots, and its value starts in the first. */
enum { RAW_GRID, RAW_BLOCK = 3, RAW_SHARED_BYTES = 6, RAW_COUNT, RAW_PARAMETERS };
int issue_raw(Slot *arguments, Slot *results, Frame *frame);

/* Waits for the stream, delivers its prints and its failure, and reads slots from DeviceMemory.shared. The arguments
 * are the number of slots to read, followed by their indices. */
int fetch_shared(Slot *arguments, Slot *results, Frame *frame);

/* Prepares the frame for a launch's first use of the GPU. Returns nonzero with an exception set. */
int open_queue(Frame *frame);

/* Called when a launch fails on the host, with `status`. The host may have run ahead of a stage that had already
 * failed, so this waits for the GPU, and raises that earlier failure if there is one. An interrupt such as Ctrl-C does
 * not wait. Returns the status to pass on. */
COLD int prefer_device_failure(Frame *frame, int status);

/* Any driver call, even a kernel launch, may block until a callback that needs the GIL has run. Holding the GIL across
 * the call could therefore deadlock. */
#define WITHOUT_GIL(frame, statement)                                          \
    do {                                                                       \
        PyThreadState *saved = (frame)->released ? NULL : PyEval_SaveThread(); \
        statement;                                                             \
        if (saved)                                                             \
            PyEval_RestoreThread(saved);                                       \
    } while (0)

/* Takes the GIL if the launch has released it, raises the driver's error, and returns STATUS_ABANDONED. */
COLD int fail_with_driver_error(Frame *frame, const char *function, CuResult result);

int cuda_queue_init(PyObject *module);
