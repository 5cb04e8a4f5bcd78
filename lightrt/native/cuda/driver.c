#include "cuda/driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

enum { MOST_BLOCK_THREADS = 1, PROCESSOR_COUNT = 16, CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76 };
enum { STREAM_NON_BLOCKING = 1 };

Driver driver;
bool driver_is_lost;
Gpu *open_gpus;

int raise_driver_lost(void) {
    PyErr_SetString(PyExc_RuntimeError, "CUDA cannot be used in a process that was forked after its parent had used "
                                        "it; start the process with multiprocessing's 'spawn' method");
    return -1;
}

int raise_driver_error(const char *function, CuResult result) {
    const char *name = NULL, *meaning = NULL;
    driver.cuGetErrorName(result, &name);
    driver.cuGetErrorString(result, &meaning);
    const char *remedy = result == CU_NOT_INITIALIZED ? "; if this process was forked, use 'spawn' to start it" : "";
    PyErr_Format(PyExc_RuntimeError, "%s failed with %s (%d): %s%s", function, name ? name : "an unknown error", result,
                 meaning ? meaning : "the driver does not describe it", remedy);
    return -1;
}

static void lose_driver(void) { driver_is_lost = true; }

static int find_function(void *library, const char *name, void *pointer) {
    void *found = dlsym(library, name);
    if (!found) {
        PyErr_Format(PyExc_RuntimeError, "the NVIDIA driver has no %s; install one for CUDA 12 or later", name);
        return -1;
    }
    memcpy(pointer, &found, sizeof found);
    return 0;
}

static int open_driver(void) {
    static bool is_open;
    if (is_open)
        return driver_is_lost ? raise_driver_lost() : 0;
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library) {
        PyErr_Format(PyExc_RuntimeError, "there is no NVIDIA driver (%s); install one, or use numpy arrays", dlerror());
        return -1;
    }
#define FIND(name, ...) find_function(library, #name, &driver.name) ||
    if (DRIVER_FUNCTIONS(FIND) CU(cuInit, 0))
        return -1;
#undef FIND
    pthread_atfork(NULL, NULL, lose_driver);
    is_open = true;
    return 0;
}

int enter_gpu(const Gpu *gpu, int *capture_mode) {
    if (driver_is_lost)
        return raise_driver_lost();
    if (CU(cuCtxPushCurrent_v2, gpu->context))
        return -1;
    *capture_mode = CU_CAPTURE_RELAXED;
    driver.cuThreadExchangeStreamCaptureMode(capture_mode);
    return 0;
}

int leave_gpu(int capture_mode, int status) {
    CuHandle context;
    driver.cuThreadExchangeStreamCaptureMode(&capture_mode);
    driver.cuCtxPopCurrent_v2(&context);
    return status ? -1 : 0;
}

Gpu *open_gpu(int ordinal) {
    if (open_driver())
        return NULL;
    for (Gpu *known = open_gpus; known; known = known->next)
        if (known->ordinal == ordinal)
            return known;
    Gpu gpu = {.next = open_gpus, .ordinal = ordinal}, *kept;
    int mode;
    if (CU(cuDeviceGet, &gpu.handle, ordinal) ||
        CU(cuDeviceGetAttribute, &gpu.processors, PROCESSOR_COUNT, gpu.handle) ||
        CU(cuDeviceGetAttribute, &gpu.most_threads, MOST_BLOCK_THREADS, gpu.handle) ||
        CU(cuDevicePrimaryCtxRetain, &gpu.context, gpu.handle) || enter_gpu(&gpu, &mode) ||
        leave_gpu(mode, CU(cuStreamCreate, &gpu.control_stream, STREAM_NON_BLOCKING)) ||
        !(kept = allocate_zeroed(0, sizeof gpu)))
        return NULL;
    *kept = gpu;
    return open_gpus = kept;
}

static PyObject *py_describe_gpu(PyObject *Py_UNUSED(module), PyObject *args) {
    HOLD_RUNTIME_LOCK;
    int ordinal, major, minor;
    char name[256];
    Gpu *gpu = PyArg_ParseTuple(args, "i", &ordinal) ? open_gpu(ordinal) : NULL;
    if (!gpu || CU(cuDeviceGetName, name, sizeof name, gpu->handle) ||
        CU(cuDeviceGetAttribute, &major, CAPABILITY_MAJOR, gpu->handle) ||
        CU(cuDeviceGetAttribute, &minor, CAPABILITY_MINOR, gpu->handle))
        return NULL;
    return Py_BuildValue("si", name, 10 * major + minor);
}

static PyMethodDef functions[] = {
    {"describe_gpu", py_describe_gpu, METH_VARARGS, NULL},
    {0},
};

int cuda_driver_init(PyObject *module) { return PyModule_AddFunctions(module, functions); }
