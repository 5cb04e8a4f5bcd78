/* BorrowedArray: the memory of another library's array, lent for one launch.
 *
 * A launch reaches a foreign array through a capture that calls its lender (runtime/lenders.py). From there on the
 * loan is an array like any other: it has a word, it is packed, and it owns the views that a kernel returns. */
#pragma once

#include "arrays/dlpack.h"
#include "arrays/geometry.h"

typedef struct {
    PyObject_HEAD
    TypeKey type_key;
    Geometry geometry;  /* which owns its dtype */
    PyObject *original; /* the foreign array */
    PyObject *keeper;   /* whatever else keeps the memory where it is, or NULL */
    PyObject *keep;     /* or NULL: makes a keeper from the original, should the loan outlive its launch */
    DlManaged *managed; /* or NULL: released with the loan */
    Axes axes;
} BorrowedArray;

extern PyTypeObject BorrowedArrayType;

/* Each raises BufferError if a kernel cannot use the tensor. Neither takes it over. */
BorrowedArray *borrow_tensor(PyObject *original, const DlTensor *tensor, bool is_writable);
BorrowedArray *borrow_managed(PyObject *original, const DlManaged *managed, bool is_writable);
void release_managed(DlManaged *managed);

/* Before anything that outlives the launch comes to own the loan. */
int ensure_keeper(BorrowedArray *borrowed);

int borrowed_array_init(PyObject *module);
