#include "exec/allocation.h"

#include "arrays/geometry.h"
#include "exec/draws.h"
#include "exec/safepoints.h"
#include "exec/state.h"

#include <string.h>

enum { ALIGNMENT = 64 };

/* A loop may make arrays of several shapes in each turn, so this much garbage is kept in the hope of reusing it. */
enum { MOST_SPARES = 8, MOST_SPARE_BYTES = 1 << 20 };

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

/* Lets numpy allocate the bytes, so as to get its huge pages, and returns a view that starts at the first aligned byte.
 * The view's base owns the memory and frees it. */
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

static void swap(OwnedArray *a, OwnedArray *b) {
    OwnedArray held = *a;
    *a = *b;
    *b = held;
}

Owned *make_room_to_own(Frame *frame) {
    Owned *owned = frame->owned;
    if (owned && owned->count < owned->capacity)
        return owned;
    int64_t capacity = owned ? 2 * owned->capacity : 8;
    if (!(owned = PyMem_Realloc(owned, sizeof(Owned) + (size_t)capacity * sizeof(OwnedArray))))
        return PyErr_NoMemory(), NULL;
    if (!frame->owned)
        owned->live = owned->count = owned->source_count = 0;
    owned->capacity = capacity;
    return frame->owned = owned;
}

static int own(Frame *frame, OwnedArray item) {
    Owned *owned = make_room_to_own(frame);
    if (!owned)
        return -1;
    Py_INCREF(item.object);
    owned->items[owned->count] = item;
    swap(&owned->items[owned->live++], &owned->items[owned->count++]);
    return 0;
}

int own_object(Frame *frame, PyObject *object) { return own(frame, (OwnedArray){.object = object}); }

int own_array(Frame *frame, PyObject *array, bool is_ours) {
    ByteRange range;
    if (!read_byte_range(array, &range))
        return -1;
    intptr_t end = Py_MAX(range.end, range.first + 1); /* so that the pointer of an empty array keeps it too */
    return own(frame, (OwnedArray){array, (uintptr_t)range.first, (uintptr_t)end, is_ours, false});
}

PyObject *revive_array(Owned *owned, int64_t index) {
    swap(&owned->items[index], &owned->items[owned->live]);
    return owned->items[owned->live++].object;
}

void drop_garbage(Frame *frame) {
    while (has_garbage(frame))
        Py_DECREF(frame->owned->items[--frame->owned->count].object);
}

void drop_owned(Frame *frame) {
    close_sources(frame);
    if (frame->owned)
        frame->owned->live = 0;
    drop_garbage(frame);
    PyMem_Free(frame->owned);
}

/* Moves the array that `root` needs, if it is among items [kept, live), to position `kept`. For a pointer into memory
 * any one array that spans it will do, since a view keeps its base alive. */
static bool keep_for(Owned *owned, int64_t mark, int64_t kept, uintptr_t root) {
    for (int64_t i = mark; i < owned->live; i++) {
        OwnedArray *each = &owned->items[i];
        if (root == (uintptr_t)each->object || (each->first <= root && root < each->end)) {
            if (i >= kept)
                swap(each, &owned->items[kept]);
            return i >= kept;
        }
    }
    return false;
}

int64_t collect_garbage(Frame *frame, int64_t mark, const Slot *roots, int64_t root_count) {
    Owned *owned = frame->owned;
    if (!mark || !owned)
        return owned ? owned->live + 1 : 1;
    int64_t kept = mark - 1;
    for (int64_t i = 0; i < root_count; i++)
        kept += keep_for(owned, mark - 1, kept, (uintptr_t)roots[i].p);
    const StateLayout *state = frame->state ? frame->state[STATE_LAYOUT].p : NULL;
    for (Py_ssize_t variable = 0; state && variable < state->variable_count; variable++) {
        const StateAssignment *last = last_assignment(frame->state, variable);
        for (Py_ssize_t i = 0; last && i < last->count; i++)
            kept += keep_for(owned, mark - 1, kept, (uintptr_t)frame->state[last->first + i].p);
    }
    owned->live = kept;
    return mark;
}

/* A view that a library call has kept refers to the array or to its base, so then one of the counts is above 1. With
 * both at 1 no other thread can reach the array, and it is safe to read without the GIL. */
static bool can_reuse(const OwnedArray *spare, int type_number, int ndim, const Slot *extents, bool fortran) {
    PyArrayObject *array = (PyArrayObject *)spare->object;
    if (!spare->is_ours || Py_REFCNT(array) != 1 || Py_REFCNT(PyArray_BASE(array)) != 1)
        return false;
    return PyArray_TYPE(array) == type_number && PyArray_NDIM(array) == ndim &&
           PyArray_CHKFLAGS(array, fortran ? NPY_ARRAY_FARRAY : NPY_ARRAY_CARRAY) &&
           (!ndim || !memcmp(PyArray_DIMS(array), extents, (size_t)ndim * sizeof(Slot)));
}

static PyObject *reused_array(Frame *frame, int type_number, int ndim, const Slot *extents, bool zeroed, bool fortran) {
    Owned *owned = frame->owned;
    uintptr_t spare_bytes = 0;
    for (int64_t i = owned->live; i < owned->count; i++) {
        OwnedArray spare = owned->items[i];
        spare_bytes += spare.end - spare.first;
        if (can_reuse(&spare, type_number, ndim, extents, fortran)) {
            if (zeroed && PyArray_SIZE((PyArrayObject *)spare.object))
                memset((void *)spare.first, 0, spare.end - spare.first);
            return revive_array(owned, i);
        }
    }
    if (owned->count - owned->live > MOST_SPARES || spare_bytes > MOST_SPARE_BYTES) {
        hold_gil(frame);
        drop_garbage(frame);
    }
    return NULL;
}

int allocate_array(Frame *frame, int64_t type_number, int64_t ndim, int64_t zeroed, int64_t fortran) {
    const Slot *extents = frame->values + ARRAY_EXTENTS;
    PyObject *array = NULL;
    if (has_garbage(frame))
        array = reused_array(frame, (int)type_number, (int)ndim, extents, zeroed, fortran);
    if (!array) {
        hold_gil(frame);
        array = new_aligned_array((int)type_number, (int)ndim, extents, zeroed, fortran);
        bool failed = !array || own_array(frame, array, true);
        Py_XDECREF(array);
        if (failed)
            return STATUS_ABANDONED;
    }
    frame->values[ARRAY_OWNER].p = array;
    frame->values[ARRAY_DATA].p = PyArray_DATA((PyArrayObject *)array);
    return STATUS_OK;
}
