#include "exec/allocation.h"

#include "exec/safepoints.h"

enum { ALIGNMENT = 64 };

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

int allocate_array(Frame *frame, int64_t type_number, int64_t ndim, int64_t zeroed, int64_t fortran) {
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
