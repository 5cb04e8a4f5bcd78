/* The process-wide seed from which kernels draw their random numbers. */
#pragma once

#include "base/common.h"

/* The `next_seed` runtime call. Any thread may call it, with or without the GIL. */
uint64_t next_seed(void);

int seed_init(PyObject *module);
