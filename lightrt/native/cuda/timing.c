#include "cuda/timing.h"

/* This is more launches than the driver will queue, so the oldest has long finished when its events are needed
 * again. */
enum { MOST_PENDING = 4096 };

struct EventPair {
    EventPair *next;
    const Gpu *gpu;
    CuHandle start, end;
    PyObject *sinks, *label; /* owned while it is pending */
    bool starts_launch;
};

/* The GIL protects these. */
PyObject *timing_sinks;
static EventPair *oldest, *newest, *spare;
static int pending;

static void retire(EventPair *timing) {
    Py_CLEAR(timing->sinks);
    Py_CLEAR(timing->label);
    timing->next = spare;
    spare = timing;
}

static int add_to(PyObject *totals, const EventPair *timing, double more_ns) {
    long long launches = 0;
    double ns = 0;
    PyObject *so_far = PyDict_GetItemWithError(totals, timing->label);
    if (so_far ? !PyArg_ParseTuple(so_far, "Ld", &launches, &ns) : PyErr_Occurred() != NULL)
        return -1;
    PyObject *sum = Py_BuildValue("Ld", launches + timing->starts_launch, ns + more_ns);
    int failed = !sum || PyDict_SetItem(totals, timing->label, sum);
    Py_XDECREF(sum);
    return failed;
}

static int read_events(const EventPair *timing, float *milliseconds) {
    CuResult result;
    Py_BEGIN_ALLOW_THREADS
    result = driver.cuEventSynchronize(timing->end);
    Py_END_ALLOW_THREADS
    return checked("cuEventSynchronize", result) || CU(cuEventElapsedTime, milliseconds, timing->start, timing->end);
}

static int read_oldest(void) {
    EventPair *timing = oldest;
    oldest = timing->next;
    pending--;
    float milliseconds = 0;
    int mode, failed = enter_gpu(timing->gpu, &mode) || leave_gpu(mode, read_events(timing, &milliseconds));
    for (Py_ssize_t i = 0; !failed && i < PyTuple_GET_SIZE(timing->sinks); i++)
        failed = add_to(PyTuple_GET_ITEM(timing->sinks, i), timing, 1e6 * milliseconds);
    retire(timing);
    return failed;
}

static EventPair *spare_or_new(const Gpu *gpu) {
    for (EventPair **link = &spare, *found; (found = *link); link = &found->next)
        if (found->gpu == gpu) {
            *link = found->next;
            return found;
        }
    EventPair made = {.gpu = gpu}, *kept;
    if (CU(cuEventCreate, &made.start, 0) || CU(cuEventCreate, &made.end, 0) ||
        !(kept = allocate_zeroed(0, sizeof made)))
        return NULL;
    *kept = made;
    return kept;
}

EventPair *begin_timing(const Gpu *gpu, CuHandle stream, PyObject *label, bool starts_launch) {
    EventPair *timing = spare_or_new(gpu);
    if (!timing)
        return NULL;
    timing->sinks = Py_NewRef(timing_sinks);
    timing->label = Py_NewRef(label);
    timing->starts_launch = starts_launch;
    if (!CU(cuEventRecord, timing->start, stream))
        return timing;
    retire(timing);
    return NULL;
}

int end_timing(EventPair *timing, CuHandle stream) {
    if (PyErr_Occurred() || CU(cuEventRecord, timing->end, stream)) {
        retire(timing);
        return -1;
    }
    timing->next = NULL;
    *(oldest ? &newest->next : &oldest) = timing;
    newest = timing;
    return ++pending > MOST_PENDING ? read_oldest() : 0;
}

static PyObject *py_time_devices_for(PyObject *Py_UNUSED(module), PyObject *args) {
    HOLD_RUNTIME_LOCK;
    Py_XSETREF(timing_sinks, PyTuple_GET_SIZE(args) ? Py_NewRef(args) : NULL);
    Py_RETURN_NONE;
}

static PyObject *py_read_device_times(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(ignored)) {
    HOLD_RUNTIME_LOCK;
    for (int due = pending; due && oldest && !driver_is_lost; due--)
        if (read_oldest())
            return NULL;
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"time_devices_for", py_time_devices_for, METH_VARARGS, NULL},
    {"read_device_times", py_read_device_times, METH_NOARGS, NULL},
    {0},
};

int cuda_timing_init(PyObject *module) { return PyModule_AddFunctions(module, functions); }
