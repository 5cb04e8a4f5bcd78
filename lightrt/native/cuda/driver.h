/* The CUDA driver, opened at run time, so that building lightrt needs no CUDA. */
#pragma once

#include "base/threads.h"

/* Stand-ins for the types of cuda.h, which match them as far as the calling convention is concerned. */
typedef int CuResult;
typedef void *CuHandle;
typedef unsigned long long CuAddress;

enum { CU_NOT_INITIALIZED = 3 };

enum { CU_CAPTURE_RELAXED = 2 };

typedef struct {
    CuHandle function;
    unsigned grid[3], block[3], shared_bytes;
    void **parameters, **extra;
    CuHandle kernel, context; /* another way to name the function */
} CuKernelNode;

typedef struct {
    CuAddress address;
    size_t pitch;
    unsigned value, element_bytes;
    size_t width, height;
} CuMemsetNode;

/* The functions are listed by their exported names. The driver keeps every version of a function, and these versions
 * are in every release of CUDA 12 and 13. */
#define DRIVER_FUNCTIONS(X)                                                                                       \
    X(cuInit, unsigned flags)                                                                                     \
    X(cuGetErrorName, CuResult, const char **)                                                                    \
    X(cuGetErrorString, CuResult, const char **)                                                                  \
    X(cuDeviceGet, int *device, int ordinal)                                                                      \
    X(cuDeviceGetName, char *name, int room, int device)                                                          \
    X(cuDeviceGetAttribute, int *value, int attribute, int device)                                                \
    X(cuDevicePrimaryCtxRetain, CuHandle *context, int device)                                                    \
    X(cuCtxGetCurrent, CuHandle *context)                                                                         \
    X(cuCtxSetCurrent, CuHandle context)                                                                          \
    X(cuCtxPushCurrent_v2, CuHandle context)                                                                      \
    X(cuCtxPopCurrent_v2, CuHandle *context)                                                                      \
    X(cuCtxSynchronize, void)                                                                                     \
    X(cuModuleLoadData, CuHandle *module, const void *image)                                                      \
    X(cuModuleGetFunction, CuHandle *function, CuHandle module, const char *name)                                 \
    X(cuOccupancyMaxActiveBlocksPerMultiprocessor, int *blocks, CuHandle function, int threads, size_t shared)    \
    X(cuLaunchKernel, CuHandle function, unsigned blocks, unsigned, unsigned, unsigned threads, unsigned,         \
      unsigned, unsigned shared, CuHandle stream, void **parameters, void **extra)                                \
    X(cuMemAlloc_v2, CuAddress *address, size_t bytes)                                                            \
    X(cuMemsetD8Async, CuAddress address, unsigned char value, size_t bytes, CuHandle stream)                     \
    X(cuMemcpyDtoHAsync_v2, void *to, CuAddress from, size_t bytes, CuHandle stream)                              \
    X(cuMemcpyHtoDAsync_v2, CuAddress to, const void *from, size_t bytes, CuHandle stream)                        \
    X(cuStreamCreate, CuHandle *stream, unsigned flags)                                                           \
    X(cuStreamGetId, CuHandle stream, uint64_t *id)                                                               \
    X(cuStreamSynchronize, CuHandle stream)                                                                       \
    X(cuStreamGetCaptureInfo_v2, CuHandle stream, int *status, uint64_t *id, CuHandle *graph, void *, size_t *)   \
    X(cuThreadExchangeStreamCaptureMode, int *mode)                                                               \
    X(cuUserObjectCreate, CuHandle *object, void *data, void (*destroy)(void *), unsigned count, unsigned flags)  \
    X(cuGraphRetainUserObject, CuHandle graph, CuHandle object, unsigned count, unsigned flags)                   \
    X(cuGraphCreate, CuHandle *graph, unsigned flags)                                                             \
    X(cuGraphAddKernelNode_v2, CuHandle *node, CuHandle graph, const CuHandle *, size_t, const CuKernelNode *)    \
    X(cuGraphAddMemsetNode, CuHandle *node, CuHandle graph, const CuHandle *, size_t, const CuMemsetNode *,       \
      CuHandle context)                                                                                           \
    X(cuGraphInstantiateWithFlags, CuHandle *runnable, CuHandle graph, unsigned long long flags)                  \
    X(cuGraphExecKernelNodeSetParams_v2, CuHandle runnable, CuHandle node, const CuKernelNode *)                  \
    X(cuGraphLaunch, CuHandle runnable, CuHandle stream)                                                          \
    X(cuGraphDestroy, CuHandle graph)                                                                             \
    X(cuGraphExecDestroy, CuHandle runnable)                                                                      \
    X(cuEventCreate, CuHandle *event, unsigned flags)                                                             \
    X(cuEventRecord, CuHandle event, CuHandle stream)                                                             \
    X(cuEventSynchronize, CuHandle event)                                                                         \
    X(cuEventElapsedTime, float *milliseconds, CuHandle start, CuHandle end)

#define DECLARE(name, ...) CuResult (*name)(__VA_ARGS__);
typedef struct {
    DRIVER_FUNCTIONS(DECLARE)
} Driver;
#undef DECLARE

/* The first call of open_gpu fills this in. */
extern Driver driver;

/* This is set in a child process that was forked after the driver was opened. Such a child must not call the driver. */
extern bool driver_is_lost;

/* Each sets an exception and returns -1. */
COLD int raise_driver_error(const char *function, CuResult result);
COLD int raise_driver_lost(void);

HOT int checked(const char *function, CuResult result) {
    return unlikely(result) ? raise_driver_error(function, result) : 0;
}

/* Calls the driver, with the GIL held. Nonzero means that an exception is set. */
#define CU(function, ...) checked(#function, driver.function(__VA_ARGS__))

/* One open GPU. It is never closed or freed. */
typedef struct Gpu {
    struct Gpu *next;
    int ordinal, handle;
    int processors, most_threads; /* the multiprocessors, and the most threads in a block */
    CuHandle context;             /* the primary context, which cupy uses too */
    CuHandle control_stream;      /* lightrt's own stream, which waits for no other and is never captured */
} Gpu;

extern Gpu *open_gpus;

Gpu *open_gpu(int ordinal);

/* Between these two calls the GPU's context is current, and the driver may be called even while this thread is
 * capturing a graph. leave_gpu takes the status of the work in between, and returns -1 if that is nonzero. */
int enter_gpu(const Gpu *gpu, int *capture_mode);
int leave_gpu(int capture_mode, int status);

int cuda_driver_init(PyObject *module);
