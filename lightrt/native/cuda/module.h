/* CudaModule: the stages of one Code, loaded on one GPU. Immutable. */
#pragma once

#include "cuda/driver.h"

enum { BLOCK_THREADS = 256 };

typedef struct {
    CuHandle function;
    unsigned threads;     /* of a block: a power of two */
    unsigned most_blocks; /* beyond these, each thread takes several iterations */
    unsigned slots;       /* of its by-value struct */
    bool reduces;         /* so it must run even with no iterations */
} DeviceStage;

typedef struct {
    PyObject_VAR_HEAD /* the size is the number of stages */
    const Gpu *gpu;
    bool prints;
    CuHandle raw; /* in place of stages: the function of a cupy.RawKernel, which cupy has loaded */
    DeviceStage stages[];
} CudaModule;

int cuda_module_init(PyObject *module);
