/* Device time: while a Profiler runs, each stage is launched between two events, which are read later. */
#pragma once

#include "cuda/driver.h"

/* NULL, or a tuple of the dicts that want device times. Each maps a kernel's label to (launches, nanoseconds). */
extern PyObject *timing_sinks;

typedef struct EventPair EventPair;

/* Both need the GIL, and the GPU's context. end_timing takes the EventPair over, whatever it returns. */
EventPair *begin_timing(const Gpu *gpu, CuHandle stream, PyObject *label, bool starts_launch);
int end_timing(EventPair *timing, CuHandle stream);

int cuda_timing_init(PyObject *module);
