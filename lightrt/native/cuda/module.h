/* CudaModule: the stages of one Code, loaded on one GPU. Immutable. */
#pragma once

#include "cuda/driver.h"

enum { BLOCK_THREADS = 256 };

typedef struct {
    CuHandle function;
    unsigned threads;     /* the most threads in a block */
    unsigned most_blocks; /* if a loop needs more blocks, each thread takes several iterations */
    unsigned slots;       /* the size of the struct that the stage takes by value */
    bool reduces;         /* a stage with reductions must run even if it has no iterations */
} DeviceStage;

typedef struct {
    PyObject_VAR_HEAD /* the size is the number of stages */
    const Gpu *gpu;
    bool prints;
    CuHandle raw; /* used instead of stages: the function of a cupy.RawKernel, which cupy has loaded */
    DeviceStage stages[];
} CudaModule;

int cuda_module_init(PyObject *module);
