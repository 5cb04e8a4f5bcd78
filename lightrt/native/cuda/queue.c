#include "cuda/queue.h"

#include "arrays/cupy.h"
#include "cuda/graphs.h"
#include "cuda/grid.h"
#include "cuda/module.h"
#include "cuda/timing.h"
#include "cuda/workspace.h"
#include "exec/code.h"
#include "exec/safepoints.h"

/* The launch number of every batch that holds its stages back. */
#define BATCH_NUMBER UINT32_MAX

HOT const CudaModule *module_of(const Frame *frame) { return (CudaModule *)frame->code->loaded; }

/* A thread has no current context until it first uses CUDA, and until then cupy treats it as being on GPU 0. */
COLD static int adopt_context(const Gpu *gpu, CuHandle current) {
    if (!current && gpu->ordinal == 0)
        return CU(cuCtxSetCurrent, gpu->context);
    PyErr_Format(PyExc_ValueError, "the kernel's arrays are on GPU %d, which is not the current device; launch it "
                 "inside `with cupy.cuda.Device(%d):`", gpu->ordinal, gpu->ordinal);
    return -1;
}

/* The current stream is read afresh for every launch, because work sent to a remembered stream would escape a graph
 * capture that the user has begun. */
int open_queue(Frame *frame) {
    static uint32_t launches;
    const Gpu *gpu = module_of(frame)->gpu;
    CuHandle context;
    hold_gil(frame);
    if (unlikely(driver_is_lost))
        return raise_driver_lost();
    if (CU(cuCtxGetCurrent, &context) || (unlikely(context != gpu->context) && adopt_context(gpu, context)) ||
        (!frame->has_stream && current_cupy_stream(gpu->ordinal, &frame->stream)) ||
        !(frame->workspace = find_workspace(gpu, frame->stream)))
        return -1;
    if (!frame->holds_back)
        frame->origin = (Origin){0};
    /* Stages are not held back while the user is capturing a graph of their own, or while a profile times each
     * stage. */
    frame->holds_back &= !frame->workspace->capture && !timing_sinks;
    launches = launches % (BATCH_NUMBER - 1) + 1; /* never 0, because a turn of 0 means "none" */
    frame->turn = (uint64_t)(frame->holds_back ? BATCH_NUMBER : launches) << 32;
    frame->has_queue = true;
    frame->failed_earlier = false;
    return 0;
}

int fail_with_driver_error(Frame *frame, const char *function, CuResult result) {
    hold_gil(frame);
    raise_driver_error(function, result);
    return STATUS_ABANDONED;
}

HOT int launch_untimed(Frame *frame, const CuKernelNode *launch) {
    const unsigned *grid = launch->grid, *block = launch->block;
    CuResult result;
    WITHOUT_GIL(frame, result = driver.cuLaunchKernel(launch->function, grid[0], grid[1], grid[2], block[0], block[1],
                                                      block[2], launch->shared_bytes, frame->workspace->stream,
                                                      launch->parameters, NULL));
    note_launch(frame->workspace);
    return unlikely(result) ? fail_with_driver_error(frame, "cuLaunchKernel", result) : STATUS_OK;
}

NOINLINE static int launch_timed(Frame *frame, const CuKernelNode *launch, uint64_t turn) {
    const Workspace *workspace = frame->workspace;
    hold_gil(frame);
    if (!timing_sinks || workspace->capture)
        return launch_untimed(frame, launch);
    EventPair *timing = begin_timing(workspace->gpu, workspace->stream, frame->code->label, (uint32_t)turn == 0);
    if (!timing)
        return STATUS_ABANDONED;
    int status = launch_untimed(frame, launch);
    return end_timing(timing, workspace->stream) ? STATUS_ABANDONED : status;
}

HOT int launch_now(Frame *frame, const CuKernelNode *launch, uint64_t turn) {
    return unlikely(timing_sinks) ? launch_timed(frame, launch, turn) : launch_untimed(frame, launch);
}

int issue_stage(Slot *arguments, Slot *Py_UNUSED(results), Frame *frame) {
    const CudaModule *module = module_of(frame);
    if (!frame->has_queue && open_queue(frame))
        return STATUS_ABANDONED;
    if (unlikely(module->prints) && !frame->workspace->has_log) {
        hold_gil(frame);
        if (add_log(frame->workspace))
            return STATUS_ABANDONED;
    }
    const DeviceStage *stage = &module->stages[arguments[ISSUE_STAGE].i];
    Grid grid = grid_for(stage, arguments + ISSUE_LENGTHS);
    if (!grid.blocks[0])
        return STATUS_OK;
    Slot *by_value = arguments + ISSUE_STRUCT;
    by_value[HEADER_WORKSPACE].u = frame->workspace->memory;
    by_value[HEADER_CODE].p = frame->code;
    by_value[HEADER_TURN].u = frame->turn++;
    by_value[HEADER_CALLEE].p = frame->origin.callee;
    by_value[HEADER_NUMBER].i = frame->origin.number;
    if (frame->holds_back)
        return hold_back(frame, stage, &grid, by_value);
    void *parameters[] = {by_value};
    CuKernelNode launch = kernel_node(stage, &grid, parameters);
    return launch_now(frame, &launch, by_value[HEADER_TURN].u);
}

/* A raw kernel is never held back. In a batch that holds stages back it does not use up a turn, because hold_back
 * recognises the batch's first stage by its turn. */
int issue_raw(Slot *arguments, Slot *Py_UNUSED(results), Frame *frame) {
    if ((!frame->has_queue && open_queue(frame)) || launch_held_back(frame))
        return STATUS_ABANDONED;
    void *parameters[arguments[RAW_COUNT].i];
    for (int64_t i = 0; i < arguments[RAW_COUNT].i; i++)
        parameters[i] = &arguments[RAW_PARAMETERS + 2 * i];
    CuKernelNode launch = {.function = module_of(frame)->raw, .parameters = parameters,
                           .shared_bytes = (unsigned)arguments[RAW_SHARED_BYTES].u};
    for (int axis = 0; axis < 3; axis++) {
        launch.grid[axis] = (unsigned)arguments[RAW_GRID + axis].u;
        launch.block[axis] = (unsigned)arguments[RAW_BLOCK + axis].u;
    }
    return launch_now(frame, &launch, frame->holds_back ? frame->turn : frame->turn++);
}

static CuResult read_when_done(const Workspace *workspace, void *to, size_t bytes) {
    CuResult result = driver.cuMemcpyDtoHAsync_v2(to, workspace->memory, bytes, workspace->stream);
    return result ? result : driver.cuStreamSynchronize(workspace->stream);
}

COLD static int refuse(const char *message) {
    PyErr_SetString(PyExc_RuntimeError, message);
    return STATUS_ABANDONED;
}

int fetch_shared(Slot *arguments, Slot *results, Frame *frame) {
    int64_t count = arguments[0].i, reach = 0;
    const Slot *numbers = arguments + 1;
    if ((!frame->has_queue && open_queue(frame)) || launch_held_back(frame))
        return STATUS_ABANDONED;
    Workspace *workspace = frame->workspace;
    hold_gil(frame);
    if (workspace->capture)
        return count ? refuse("the kernel needs a value from the GPU, to return it, to size an array or to start or "
                              "end a loop, but nothing runs while a stream is being captured; store the value in an "
                              "array, or loop a number of times that the arguments give")
                     : STATUS_OK;

    for (int64_t i = 0; i < count; i++)
        reach = Py_MAX(reach, numbers[i].i + 1);
    enum { STATUS_SLOTS = sizeof(Status) / sizeof(Slot) };
    Slot copy[STATUS_SLOTS + reach];
    CuResult result;
    WITHOUT_GIL(frame, result = read_when_done(workspace, copy, sizeof copy));
    if (result)
        return fail_with_driver_error(frame, "waiting for the stream", result);
    Status status;
    memcpy(&status, copy, sizeof status);
    if (has_device_events(workspace, &status) && deliver_device_events(workspace)) {
        frame->failed_earlier = status.failed_code != NULL;
        return STATUS_ABANDONED;
    }
    /* Until a batch has issued a stage, `stopped_at` still belongs to the previous batch, so it is ignored. */
    if ((uint32_t)frame->turn && status.stopped_at >> 32 == frame->turn >> 32)
        return refuse("the kernel failed, and lightrt.sync() has raised its error in another thread");
    /* No stage has failed and none is pending, so a long loop can restart its count of them before that overflows. */
    if ((uint32_t)frame->turn > INT32_MAX)
        frame->turn = frame->turn >> 32 << 32 | 1;
    for (int64_t i = 0; i < count; i++)
        results[i] = copy[STATUS_SLOTS + numbers[i].i];
    return STATUS_OK;
}

int prefer_device_failure(Frame *frame, int status) {
    PyObject *type, *error, *traceback;
    hold_gil(frame);
    PyErr_Fetch(&type, &error, &traceback);
    bool is_interrupt = type && !PyErr_GivenExceptionMatches(type, PyExc_Exception);
    if (is_interrupt || !fetch_shared((Slot[]){{.i = 0}}, NULL, frame)) {
        PyErr_Restore(type, error, traceback);
        return status;
    }
    Py_XDECREF(type);
    Py_XDECREF(error);
    Py_XDECREF(traceback);
    return STATUS_ABANDONED;
}

static PyObject *py_sync(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored)) {
    HOLD_RUNTIME_LOCK;
    if (driver_is_lost)
        Py_RETURN_NONE; /* this process can have launched nothing */
    return sync_all() ? NULL : Py_NewRef(Py_None);
}

static PyMethodDef functions[] = {
    {"sync", py_sync, METH_NOARGS, NULL},
    {0},
};

int cuda_queue_init(PyObject *module) {
    return PyModule_AddFunctions(module, functions) || PyModule_AddIntMacro(module, HEADER_SLOTS);
}
