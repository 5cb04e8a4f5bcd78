#include "exec/runtime_calls.h"

#include "base/clock.h"
#include "cpython/inline_cache.h"
#include "cuda/queue.h"
#include "exec/code.h"
#include "exec/pool.h"

#include <unistd.h>

/* Looking for a signal takes the GIL, which a busy Python thread yields only after 5 ms. */
static const double SIGNAL_INTERVAL_US = 50000;

enum { ALIGNMENT = 64 };

static int run_signal_handlers(void) {
    pid_t process = getpid();
    if (PyErr_CheckSignals() < 0)
        return -1;
    if (getpid() == process)
        return 0;
    /* The child has no workers, and cannot tell how far they had come. */
    PyErr_SetString(PyExc_RuntimeError, "a signal handler forked during a launch, which the child cannot finish");
    return -1;
}

int poll_launch(Frame *frame) {
    if (frame->job && job_is_abandoned(frame))
        return STATUS_ABANDONED;
    if (frame->on_worker)
        return STATUS_OK;

    Ticks now = clock_now();
    if (!frame->long_since) { /* so it still has the GIL */
        frame->long_since = now;
        /* No other thread would find a signal. And at exit a daemon thread ends where it asks for the GIL, which
         * must not be while workers use the job on its stack. */
        frame->signals_due = _PyOS_IsMainThread() ? now + ticks_from_us(SIGNAL_INTERVAL_US) : UINT64_MAX;
    } else if (now > frame->signals_due) {
        hold_gil(frame);
        if (run_signal_handlers() < 0)
            return STATUS_ABANDONED;
        frame->signals_due = clock_now() + ticks_from_us(SIGNAL_INTERVAL_US);
    }
    if (!frame->released)
        frame->released = PyEval_SaveThread();
    return STATUS_OK;
}

/* A loop that prints or allocates is never shared out, so these two run on the launching thread. */

static int print(Frame *frame, int64_t site) {
    hold_gil(frame);
    return visit_site(frame->code, site, frame->values) < 0 || PyErr_CheckSignals() < 0 ? STATUS_ABANDONED : STATUS_OK;
}

npy_intp bytes_of_new_array(int type_number, int ndim, const Slot *extents) {
    PyArray_Descr *dtype = PyArray_DescrFromType(type_number);
    npy_intp bytes = PyDataType_ELSIZE(dtype);
    Py_DECREF(dtype);
    bool too_big = false, negative = false;
    for (int axis = 0; axis < ndim; axis++) {
        negative |= extents[axis].i < 0;
        too_big |= __builtin_mul_overflow(bytes, extents[axis].i, &bytes);
    }
    if (!negative && !too_big && bytes <= NPY_MAX_INTP - ALIGNMENT)
        return bytes;
    PyErr_SetString(PyExc_ValueError, negative ? "negative dimensions are not allowed" : "array is too big");
    return -1;
}

/* numpy's own allocation, with its huge pages, viewed from its first aligned byte. The view's base frees it. */
static PyObject *new_aligned_array(int type_number, int ndim, const Slot *sizes, bool zeroed, bool fortran) {
    npy_intp bytes = bytes_of_new_array(type_number, ndim, sizes), extents[NPY_MAXDIMS];
    if (bytes < 0)
        return NULL;
    bytes += ALIGNMENT;
    PyObject *memory = zeroed ? PyArray_ZEROS(1, &bytes, NPY_UINT8, 0) : PyArray_EMPTY(1, &bytes, NPY_UINT8, 0);
    if (!memory)
        return NULL;
    for (int axis = 0; axis < ndim; axis++)
        extents[axis] = sizes[axis].i;
    PyArray_Descr *dtype = PyArray_DescrFromType(type_number);
    char *data = PyArray_BYTES((PyArrayObject *)memory);
    data += -(uintptr_t)data % ALIGNMENT;
    PyObject *array = PyArray_NewFromDescr(&PyArray_Type, dtype, ndim, extents, NULL, data,
                                           fortran ? NPY_ARRAY_FARRAY : NPY_ARRAY_CARRAY, NULL);
    if (!array)
        Py_DECREF(memory);
    else if (PyArray_SetBaseObject((PyArrayObject *)array, memory) < 0)
        Py_CLEAR(array);
    return array;
}

static int allocate(Frame *frame, int64_t type_number, int64_t ndim, int64_t zeroed, int64_t fortran) {
    hold_gil(frame);
    if (!frame->owned && !(frame->owned = PyList_New(0)))
        return STATUS_ABANDONED;
    PyObject *array = new_aligned_array((int)type_number, (int)ndim, frame->values + ARRAY_EXTENTS, zeroed, fortran);
    if (!array)
        return STATUS_ABANDONED;
    frame->values[ARRAY_OWNER].p = array;
    frame->values[ARRAY_DATA].p = PyArray_DATA((PyArrayObject *)array);
    int failed = PyList_Append(frame->owned, array);
    Py_DECREF(array);
    return failed ? STATUS_ABANDONED : STATUS_OK;
}

/* The seed, advanced once for each launch that draws. Generated code scrambles it. */
static _Atomic uint64_t seed;

static uint64_t next_seed(void) { return atomic_fetch_add_explicit(&seed, 1, memory_order_relaxed); }

const Services services = {
    run_stage, poll_launch, print, allocate, next_seed, issue_stage, fetch_shared, allocate_on_device, issue_raw,
};

static PyObject *py_set_seed(PyObject *Py_UNUSED(module), PyObject *value) {
    uint64_t bits = PyLong_AsUnsignedLongLongMask(value);
    if (PyErr_Occurred())
        return NULL;
    atomic_store_explicit(&seed, bits, memory_order_relaxed);
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"set_seed", py_set_seed, METH_O, NULL},
    {0},
};

int services_init(PyObject *module) { return PyModule_AddFunctions(module, functions); }
