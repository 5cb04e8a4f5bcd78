/* Step 1 of a launch, checks: reduce a value to its type key, 64 bits that hold everything that compiled code assumes
 * about the value. */
#pragma once

#include "base/threads.h"

#include <assert.h>
#include <stddef.h>
#include <string.h>

typedef uint64_t TypeKey;

/* The type key of anything but an array is the address of its type, which is even. An array's key is odd. It starts
 * from the eight bytes of the dtype that hold its kind, byte order and type number, and has the array's flags and rank
 * in the high bits. A cupy array has its device number in the byte that numpy leaves unused. */
enum { TYPE_KEY_IS_ARRAY = 1, TYPE_KEY_DEVICE_SHIFT = 24, TYPE_KEY_FLAGS_SHIFT = 46, TYPE_KEY_FLAG_BITS = 11 };

static_assert(offsetof(PyArray_Descr, type_num) == offsetof(PyArray_Descr, kind) + 4 && PY_LITTLE_ENDIAN,
              "the type number must be the high half of the type key, where its own high bits are zero");

/* No value has this type key. It means that an exception is set. */
#define TYPE_KEY_ERROR ((TypeKey)0)

enum {
    /* The last axis is dense though the whole is not, as in a[1:-1, 1:-1]. numpy leaves this bit unused. */
    FLAG_DENSE_ROWS = 1 << 3,
    FLAG_CUDA = 1 << 4,     /* never in the key of a numpy array, since FLAGS_KEPT leaves it out */
    FLAG_BORROWED = 1 << 5, /* nor is this one: see arrays/borrowed_array.h */
    FLAGS_CONTIGUOUS = NPY_ARRAY_C_CONTIGUOUS | NPY_ARRAY_F_CONTIGUOUS,
    FLAGS_KEPT = FLAGS_CONTIGUOUS | NPY_ARRAY_ALIGNED | NPY_ARRAY_WRITEABLE,
};

/* numpy sets this private flag on the results of broadcast_arrays. */
#define FLAG_WARNS_ON_WRITE (UINT32_C(1) << 31)

HOT uint32_t noncontiguous_flags(PyArrayObject *array) {
    uint32_t all = (uint32_t)PyArray_FLAGS(array);
    int ndim = PyArray_NDIM(array);
    bool has_dense_rows = ndim > 1 && PyArray_STRIDE(array, ndim - 1) == PyArray_ITEMSIZE(array);
    uint32_t kept = all & FLAG_WARNS_ON_WRITE ? FLAGS_KEPT & ~NPY_ARRAY_WRITEABLE : FLAGS_KEPT;
    return (all & kept) | (has_dense_rows ? FLAG_DENSE_ROWS : 0);
}

HOT uint64_t dtype_bytes(const PyArray_Descr *dtype) {
    uint64_t bytes;
    memcpy(&bytes, (const char *)dtype + offsetof(PyArray_Descr, kind), sizeof bytes);
    return bytes;
}

HOT TypeKey compose_type_key(const PyArray_Descr *dtype, int ndim, uint32_t flags) {
    return (dtype_bytes(dtype) | TYPE_KEY_IS_ARRAY) ^
           (TypeKey)((uint32_t)ndim << TYPE_KEY_FLAG_BITS | flags) << TYPE_KEY_FLAGS_SHIFT;
}

HOT uint32_t flags_of_type_key(TypeKey type_key) {
    return type_key >> TYPE_KEY_FLAGS_SHIFT & ((1 << TYPE_KEY_FLAG_BITS) - 1);
}

HOT TypeKey array_type_key(PyArrayObject *array) {
    uint32_t flags = (uint32_t)PyArray_FLAGS(array);
    flags = likely(flags & FLAGS_CONTIGUOUS) ? flags & FLAGS_KEPT : noncontiguous_flags(array);
    return compose_type_key(PyArray_DESCR(array), PyArray_NDIM(array), flags);
}

/* A copy of &PyArray_Type, which takes two loads to reach through numpy's API table. */
extern PyTypeObject *ndarray_type;

/* Every scalar object is smaller than this and no array object is, since an array holds at least its data, rank,
 * extents, strides, dtype and base. */
enum { LEAST_ARRAY_BYTES = sizeof(PyObject) + 6 * sizeof(void *) };

TypeKey large_object_type_key(PyObject *value);

/* cupy.ndarray, or NULL until the first cupy array has been seen. See arrays/cupy.h. */
extern PyTypeObject *SHARED cupy_type;

TypeKey cupy_type_key(PyObject *array);

HOT TypeKey type_key_of(PyObject *value) {
    PyTypeObject *type = Py_TYPE(value);
    if (likely(type == ndarray_type))
        return array_type_key((PyArrayObject *)value);
    if (likely(type->tp_basicsize < LEAST_ARRAY_BYTES))
        return (TypeKey)(uintptr_t)type;
    return type == cupy_type ? cupy_type_key(value) : large_object_type_key(value);
}

int type_keys_init(PyObject *module);
