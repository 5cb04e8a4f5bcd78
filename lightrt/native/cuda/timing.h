/* Device time: while a Profiler runs, each stage is launched between two events, which are read later. */
#pragma once

#include "cuda/driver.h"

/* A tuple of the dicts that collect device times, or NULL if there are none. Each dict maps a kernel's label to
 * (launches, nanoseconds). */
extern PyObject *timing_sinks;

typedef struct EventPair EventPair;

/* Both need the GIL, and the GPU's context to be current. end_timing takes ownership of the pair even if it fails. */
EventPair *begin_timing(const Gpu *gpu, CuHandle stream, PyObject *label, bool starts_launch);
int end_timing(EventPair *timing, CuHandle stream);

int cuda_timing_init(PyObject *module);
