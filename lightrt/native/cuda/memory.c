#include "cuda/memory.h"

#include "arrays/cupy.h"
#include "cuda/graphs.h"
#include "cuda/queue.h"
#include "exec/allocation.h"
#include "exec/safepoints.h"

#include <string.h>

/* This much garbage is kept in the hope of reusing it. To drop any, a batch must first launch what it has held back. */
enum { MOST_SPARES = 32, MOST_SPARE_BYTES = 64 << 20 };

static int append(PyObject **list, PyObject *item) {
    return (!*list && !(*list = PyList_New(0))) || PyList_Append(*list, item);
}

static bool is_as_asked(const Geometry *array, const Slot *arguments) {
    unsigned layout = arguments[NEW_FORTRAN].i ? NPY_ARRAY_F_CONTIGUOUS : NPY_ARRAY_C_CONTIGUOUS;
    return array->dtype->type_num == arguments[NEW_TYPE].i && array->ndim == arguments[NEW_NDIM].i &&
           array->flags & layout &&
           (!array->ndim || !memcmp(array->extents, arguments + NEW_EXTENTS, (size_t)array->ndim * sizeof(Slot)));
}

/* The stages that used a garbage array come before any that will use it next, whether they have run, are held back or
 * are being captured. So reusing one is always safe, and gives the turns of a loop the same addresses. Leaves NULL in
 * `found` if there is none. */
static int reuse_garbage(Frame *frame, const Slot *arguments, PyObject **found) {
    Owned *owned = frame->owned;
    uintptr_t spare_bytes = 0;
    for (int64_t i = owned->live; i < owned->count; i++) {
        const OwnedArray *spare = &owned->items[i];
        Geometry geometry;
        Axes storage;
        if (spare->is_unseen && !read_cupy_geometry(spare->object, &geometry, &storage))
            return -1;
        if (spare->is_unseen && is_as_asked(&geometry, arguments)) {
            *found = revive_array(owned, i);
            return 0;
        }
        spare_bytes += spare->end - spare->first;
    }
    if (owned->count - owned->live <= MOST_SPARES && spare_bytes <= MOST_SPARE_BYTES)
        return 0;
    if (launch_held_back(frame)) /* memory must outlive the launch of the stages that use it */
        return -1;
    drop_garbage(frame);
    return 0;
}

/* Returns a reference that the frame owns. */
static PyObject *new_owned_array(Frame *frame, const Slot *arguments) {
    int type_number = (int)arguments[NEW_TYPE].i, ndim = (int)arguments[NEW_NDIM].i;
    if (bytes_of_new_array(type_number, ndim, arguments + NEW_EXTENTS) < 0)
        return NULL;
    PyObject *array = new_cupy_array(type_number, ndim, arguments + NEW_EXTENTS, arguments[NEW_FORTRAN].i);
    /* cupy's pool reuses freed memory in stream order, which a replayed graph does not follow. So an array that is
     * allocated during a capture is kept for as long as the graph exists. */
    bool failed = !array || own_array(frame, array, false) ||
                  (frame->workspace->capture && append(&frame->workspace->kept, array));
    Py_XDECREF(array);
    if (failed)
        return NULL;
    frame->owned->items[frame->owned->live - 1].is_unseen = true;
    return array;
}

int allocate_on_device(Slot *arguments, Slot *results, Frame *frame) {
    if (!frame->has_queue && open_queue(frame))
        return STATUS_ABANDONED;
    hold_gil(frame);
    PyObject *array = NULL;
    if (has_garbage(frame) && reuse_garbage(frame, arguments, &array))
        return STATUS_ABANDONED;
    /* The size may be absurd because a check of it, which was left to the device, has failed. */
    if (!array && !(array = new_owned_array(frame, arguments)))
        return prefer_device_failure(frame, STATUS_ABANDONED);
    if (!pack_cupy(array, false, frame->values))
        return STATUS_ABANDONED;
    results[ARRAY_OWNER] = frame->values[ARRAY_OWNER];
    results[ARRAY_DATA] = frame->values[ARRAY_DATA];
    return STATUS_OK;
}

int find_scratch(Slot *Py_UNUSED(arguments), Slot *results, Frame *frame) {
    if (!frame->has_queue && open_queue(frame))
        return STATUS_ABANDONED;
    results[0].u = frame->workspace->memory + SCRATCH_OFFSET;
    return STATUS_OK;
}

int yield_stream(Slot *Py_UNUSED(arguments), Slot *Py_UNUSED(results), Frame *frame) {
    if ((!frame->has_queue && open_queue(frame)) || launch_held_back(frame))
        return STATUS_ABANDONED;
    hold_gil(frame);
    /* Nothing could keep the memory that cupy takes and frees inside the call for as long as the graph exists. */
    if (frame->workspace->capture) {
        PyErr_SetString(PyExc_RuntimeError, "the kernel makes a library call, which cannot be captured in a graph");
        return STATUS_ABANDONED;
    }
    drop_garbage(frame);
    for (int64_t i = 0; frame->owned && i < frame->owned->count; i++)
        frame->owned->items[i].is_unseen = false;
    return STATUS_OK;
}
