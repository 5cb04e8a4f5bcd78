#include "exec/library_calls.h"

#include "arrays/geometry.h"
#include "exec/allocation.h"
#include "exec/code.h"
#include "exec/draws.h"
#include "exec/safepoints.h"

/* Returns the slot after the value's, or NULL with an exception set. */
static Slot *pack_result(Frame *frame, PyObject *value, Slot *slot) {
    if (PyFloat_CheckExact(value)) {
        slot++->f = PyFloat_AS_DOUBLE(value);
    } else if (PyComplex_CheckExact(value)) {
        slot++->f = PyComplex_RealAsDouble(value);
        slot++->f = PyComplex_ImagAsDouble(value);
    } else if (PyLong_Check(value)) {
        slot++->u = PyLong_AsUnsignedLongLongMask(value);
    } else if (PyList_CheckExact(value)) { /* it holds an object that the code only hands on */
        if (own_object(frame, slot++->p = PyList_GET_ITEM(value, 0)))
            return NULL;
    } else {
        Geometry geometry;
        Axes storage;
        if (own_array(frame, value, false) || !read_geometry(value, &geometry, &storage))
            return NULL;
        slot = pack_geometry(&geometry, value, true, slot);
    }
    return slot;
}

int call_library(Frame *frame, int64_t site) {
    hold_gil(frame);
    close_sources(frame);
    const Slot *values = frame->values;
    PyObject *arguments = box_result(&frame->code->sites[site].values, &values);
    PyObject *results = arguments ? PyObject_CallOneArg(frame->code->sites[site].handler, arguments) : NULL;
    Py_XDECREF(arguments);
    if (!results)
        return STATUS_ABANDONED;
    /* On a GPU, stages that are held back may still use the garbage, so there only an allocation drops it. */
    if (!frame->holds_back)
        drop_garbage(frame);
    Slot *slot = frame->values;
    for (Py_ssize_t i = 0; slot && i < PyTuple_GET_SIZE(results); i++)
        slot = pack_result(frame, PyTuple_GET_ITEM(results, i), slot);
    Py_DECREF(results);
    return slot ? STATUS_OK : STATUS_ABANDONED;
}
