// Stands in for the functions of cupy_backends.cuda.api.runtime, over the fake driver. cupy links NVIDIA's runtime
// statically, and that accepts no driver but NVIDIA's. Each has the signature that Cython gives it, less the
// trailing arguments that it ignores.

#include <Python.h>
#include <cuda.h>

#include <cstdlib>

extern "C" CUresult cuStreamGetCaptureInfo_v2(CUstream, CUstreamCaptureStatus *, cuuint64_t *, CUgraph *,
                                              const CUgraphNode **, size_t *);

namespace {

enum { HOST_TO_DEVICE = 1, DEVICE_TO_HOST = 2 };

PyObject *outcome(CUresult result) {
    const char *name;
    cuGetErrorName(result, &name);
    return result ? PyErr_Format(PyExc_RuntimeError, "the fake runtime met %s", name) : Py_NewRef(Py_None);
}

template <class T> intptr_t handle(CUresult result, const T &made) {
    return result ? (outcome(result), 0) : intptr_t(made);
}

CUresult use(int device) {
    CUcontext context;
    CUresult result = cuInit(0);
    result = result ? result : cuDevicePrimaryCtxRetain(&context, device);
    return result ? result : cuCtxSetCurrent(context);
}

// As in the real runtime, a thread gets its context from the first call that needs one.
void ensure() {
    CUcontext context;
    if (cuCtxGetCurrent(&context), !context)
        use(0);
}

} // namespace

#define HOOK(result, name) extern "C" result runtime_##name
#define DO(call) ensure(); return outcome(call)
#define MAKE(Type, call) Type made{}; ensure(); return handle(call, made)

HOOK(int, getDeviceCount)() { return 2; }
HOOK(int, getDevice)() { CUdevice device = 0; return cuCtxGetDevice(&device), device; }
HOOK(int, driverGetVersion)() { return CUDA_VERSION; }
HOOK(PyObject *, setDevice)(int device) { return outcome(use(device)); }
HOOK(PyObject *, _ensure_context)() { DO(CUDA_SUCCESS); }
HOOK(PyObject *, deviceSynchronize)() { DO(cuCtxSynchronize()); }

HOOK(int, deviceGetAttribute)(int attribute, int device) {
    int value = 0;
    return ensure(), cuDeviceGetAttribute(&value, CUdevice_attribute(attribute), device), value;
}

HOOK(intptr_t, malloc)(size_t bytes) {
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED; // cupy captures in this mode
    CUdeviceptr made = 0;
    ensure(), cuThreadExchangeStreamCaptureMode(&mode);
    CUresult result = cuMemAlloc(&made, bytes);
    return cuThreadExchangeStreamCaptureMode(&mode), handle(result, made);
}

HOOK(PyObject *, free)(intptr_t address) { DO(cuMemFree(address)); }
HOOK(int, pointerGetMemoryType)() { return 0; } // asked only of host memory, which is never pinned here

HOOK(PyObject *, pointerGetAttributes)(intptr_t address) {
    enum { ON_A_DEVICE = 2 };
    PyObject *runtime = PyImport_AddModule("cupy_backends.cuda.api.runtime");
    return PyObject_CallMethod(runtime, "PointerAttributes", "inii", runtime_getDevice(), address, 0, ON_A_DEVICE);
}

HOOK(intptr_t, hostAlloc)(size_t bytes) { return intptr_t(std::malloc(bytes)); }
HOOK(PyObject *, freeHost)(void *address) { std::free(address); Py_RETURN_NONE; }

HOOK(PyObject *, memsetAsync)(intptr_t to, int value, size_t bytes, CUstream stream) {
    DO(cuMemsetD8Async(to, value, bytes, stream));
}

HOOK(PyObject *, memcpyAsync)(intptr_t to, intptr_t from, size_t bytes, int kind, CUstream stream) {
    DO(kind == HOST_TO_DEVICE   ? cuMemcpyHtoDAsync(to, (void *)from, bytes, stream)
       : kind == DEVICE_TO_HOST ? cuMemcpyDtoHAsync((void *)to, from, bytes, stream)
                                : cuMemcpyDtoDAsync(to, from, bytes, stream));
}

HOOK(PyObject *, streamSynchronize)(CUstream stream) { DO(cuStreamSynchronize(stream)); }

HOOK(PyObject *, memcpy)(intptr_t to, intptr_t from, size_t bytes, int kind) {
    PyObject *done = runtime_memcpyAsync(to, from, bytes, kind, nullptr);
    Py_XDECREF(done);
    return done ? runtime_streamSynchronize(nullptr) : nullptr;
}

HOOK(intptr_t, streamCreate)() { MAKE(CUstream, cuStreamCreate(&made, 0)); }
HOOK(intptr_t, streamCreateWithFlags)(unsigned flags) { MAKE(CUstream, cuStreamCreate(&made, flags)); }
HOOK(intptr_t, streamCreateWithPriority)(unsigned flags) { return runtime_streamCreateWithFlags(flags); }
HOOK(PyObject *, streamDestroy)(CUstream stream) { DO(cuStreamDestroy(stream)); }
HOOK(PyObject *, streamBeginCapture)(CUstream stream) { DO(cuStreamBeginCapture(stream, {})); }
HOOK(intptr_t, streamEndCapture)(CUstream stream) { MAKE(CUgraph, cuStreamEndCapture(stream, &made)); }

HOOK(int, streamIsCapturing)(CUstream stream) {
    CUstreamCaptureStatus status;
    cuuint64_t id;
    CUgraph graph;
    return ensure(), cuStreamGetCaptureInfo_v2(stream, &status, &id, &graph, nullptr, nullptr), status != 0;
}

HOOK(intptr_t, graphInstantiate)(CUgraph graph) { MAKE(CUgraphExec, cuGraphInstantiate(&made, graph, 0)); }
HOOK(PyObject *, graphLaunch)(CUgraphExec graph, CUstream stream) { DO(cuGraphLaunch(graph, stream)); }
HOOK(PyObject *, graphDestroy)(CUgraph graph) { DO(cuGraphDestroy(graph)); }
HOOK(PyObject *, graphExecDestroy)(CUgraphExec graph) { DO(cuGraphExecDestroy(graph)); }

HOOK(intptr_t, eventCreateWithFlags)(unsigned flags) { MAKE(CUevent, cuEventCreate(&made, flags)); }
HOOK(PyObject *, eventRecord)(CUevent event, CUstream stream) { DO(cuEventRecord(event, stream)); }
HOOK(PyObject *, eventQuery)(CUevent event) { return PyLong_FromLong(cuEventQuery(event)); }
HOOK(PyObject *, eventSynchronize)(CUevent event) { DO(cuEventSynchronize(event)); }
HOOK(PyObject *, eventDestroy)(CUevent event) { DO(cuEventDestroy(event)); }
