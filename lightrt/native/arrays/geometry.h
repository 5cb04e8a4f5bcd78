/* Geometry: where an array's elements are in memory, whichever library the array belongs to. */
#pragma once

#include "arrays/type_keys.h"
#include "base/slot.h"

/* Every pointer here is borrowed from the array. */
typedef struct {
    char *data;
    int ndim;
    int device;     /* with FLAG_CUDA, which GPU; otherwise 0 */
    uint32_t flags; /* contiguity, NPY_ARRAY_WRITEABLE, FLAG_CUDA and FLAG_BORROWED */
    PyArray_Descr *dtype;
    const int64_t *extents, *strides;
} Geometry;

/* Storage for the extents and strides of an array that does not hold them as int64_t itself. */
typedef struct {
    int64_t extents[NPY_MAXDIMS], strides[NPY_MAXDIMS];
} Axes;

/* Reads the geometry of a numpy array, a cupy array or a BorrowedArray. Returns false with an exception set. */
bool read_geometry(PyObject *array, Geometry *found, Axes *storage);

/* The addresses that an array's elements span. They are equal for an empty one. */
typedef struct {
    intptr_t first, end;
} ByteRange;

/* Takes what read_geometry does. */
bool read_byte_range(PyObject *array, ByteRange *found);

/* Whether the data, extents and strides in `slots` describe the whole array unchanged, and not some other view of
 * it. */
bool is_whole_of(const Geometry *array, const Slot *slots, int ndim, PyArray_Descr *dtype);

/* Computes the contiguity flags that numpy would give an array of this geometry. */
HOT uint32_t contiguity_of(const Geometry *array) {
    uint32_t flags = FLAGS_CONTIGUOUS;
    uint64_t c_stride = (uint64_t)PyDataType_ELSIZE(array->dtype), fortran_stride = c_stride;
    for (int first = 0, last = array->ndim - 1; last >= 0; first++, last--) {
        if (!array->extents[first])
            return FLAGS_CONTIGUOUS;
        if (array->extents[last] != 1 && (uint64_t)array->strides[last] != c_stride)
            flags &= ~(uint32_t)NPY_ARRAY_C_CONTIGUOUS;
        if (array->extents[first] != 1 && (uint64_t)array->strides[first] != fortran_stride)
            flags &= ~(uint32_t)NPY_ARRAY_F_CONTIGUOUS;
        c_stride *= (uint64_t)array->extents[last];
        fortran_stride *= (uint64_t)array->extents[first];
    }
    return flags;
}

HOT TypeKey type_key_of_geometry(const Geometry *array) {
    uint32_t flags = array->flags;
    uint64_t offsets = (uintptr_t)array->data;
    if (unlikely(!(flags & FLAGS_CONTIGUOUS))) {
        for (int axis = 0; axis < array->ndim; axis++)
            offsets |= (uint64_t)array->strides[axis];
        if (array->ndim > 1 && array->strides[array->ndim - 1] == PyDataType_ELSIZE(array->dtype))
            flags |= FLAG_DENSE_ROWS;
    }
    if (!(offsets & (uint64_t)(PyDataType_ALIGNMENT(array->dtype) - 1)))
        flags |= NPY_ARRAY_ALIGNED;
    TypeKey type_key = compose_type_key(array->dtype, array->ndim, flags);
    return (type_key & ~((TypeKey)UINT8_MAX << TYPE_KEY_DEVICE_SHIFT)) |
           (TypeKey)(uint8_t)array->device << TYPE_KEY_DEVICE_SHIFT;
}

/* Writes owner, data, extents and, if asked, strides. Returns the slot after them. */
HOT Slot *pack_geometry(const Geometry *array, PyObject *owner, bool with_strides, Slot *slot) {
    slot[ARRAY_OWNER].p = owner;
    slot[ARRAY_DATA].p = array->data;
    slot += ARRAY_EXTENTS;
    for (int axis = 0; axis < array->ndim; axis++)
        slot++->i = array->extents[axis];
    for (int axis = 0; with_strides && axis < array->ndim; axis++)
        slot++->i = array->strides[axis];
    return slot;
}

int geometry_init(PyObject *module);
