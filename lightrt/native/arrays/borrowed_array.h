/* BorrowedArray: the memory of another library's array, borrowed for one launch.
 *
 * A launch reaches a foreign array through a capture that calls the array's importer (runtime/interop/array_import.py),
 * which returns a BorrowedArray. From then on it is an array like any other: it has a type key, it is packed into the
 * context, and it owns the views that a kernel returns. */
#pragma once

#include "arrays/dlpack.h"
#include "arrays/geometry.h"

typedef struct {
    PyObject_HEAD
    TypeKey type_key;
    Geometry geometry;  /* holds a reference to its dtype */
    PyObject *original; /* the foreign array */
    PyObject *keeper;   /* another object that keeps the memory in place, or NULL */
    PyObject *keep;     /* called on `original` to make a keeper if this outlives its launch; or NULL */
    DlManaged *managed; /* a DLPack export that is released with this object, or NULL */
    Axes axes;
} BorrowedArray;

extern PyTypeObject BorrowedArrayType;

/* Both borrow functions raise BufferError if a kernel cannot use the tensor. Neither takes ownership of it. */
BorrowedArray *borrow_tensor(PyObject *original, const DlTensor *tensor, bool is_writable);
BorrowedArray *borrow_managed(PyObject *original, const DlManaged *managed, bool is_writable);
void release_managed(DlManaged *managed);

/* Keeps the memory in place beyond the launch. Call it before anything that outlives the launch, such as a returned
 * view, takes a reference to the borrowed array. */
int ensure_keeper(BorrowedArray *borrowed);

int borrowed_array_init(PyObject *module);
