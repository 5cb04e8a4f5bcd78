/* Step 4, kernel, on CUDA: the services with which host code drives a GPU. See backends/cuda/services.py.
 *
 * All work reaches the device through issue_stage or issue_raw. Only fetch_shared and lightrt.sync() wait for it. */
#pragma once

#include "cuda/driver.h"
#include "exec/abi.h"

/* Launches a stage of the frame's code on cupy's current stream. The arguments are its number, its iterations
 * (negative if only the device knows), and its by-value struct, whose header is filled in here. */
enum { ISSUE_STAGE, ISSUE_TRIPS, ISSUE_STRUCT };
enum { HEADER_WORKSPACE, HEADER_CODE, HEADER_TURN, HEADER_CALLEE, HEADER_NUMBER, HEADER_SLOTS };
int issue_stage(Slot *arguments, Slot *results, Frame *frame);

/* Launches the module's raw function. Each of its parameters has two slots, and starts at the first. */
enum { RAW_GRID, RAW_BLOCK = 3, RAW_SHARED_BYTES = 6, RAW_COUNT, RAW_PARAMETERS };
int issue_raw(Slot *arguments, Slot *results, Frame *frame);

/* Waits for the stream, delivers its prints and its failure, and reads shared slots. The arguments are how many,
 * then their numbers. */
int fetch_shared(Slot *arguments, Slot *results, Frame *frame);

/* From the type number, whether in Fortran order, the rank and the extents, to owner and data. */
enum { NEW_TYPE, NEW_FORTRAN, NEW_NDIM, NEW_EXTENTS };
int allocate_on_device(Slot *arguments, Slot *results, Frame *frame);

/* The driver may block, even in a launch, until a callback that needs the GIL has run. */
#define WITHOUT_GIL(frame, statement)                                          \
    do {                                                                       \
        PyThreadState *saved = (frame)->released ? NULL : PyEval_SaveThread(); \
        statement;                                                             \
        if (saved)                                                             \
            PyEval_RestoreThread(saved);                                       \
    } while (0)

/* Raises the driver's error from wherever the GIL is. */
COLD int fail_with_driver_error(Frame *frame, const char *function, CuResult result);

int cuda_queue_init(PyObject *module);
