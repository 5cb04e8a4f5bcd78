/* Reads what another thread may replace at any moment. Each function gives a new reference, or NULL if there is no such
 * value. The functions that do this safely came with Python 3.13, the first that can run without a GIL. */
#pragma once

#include "base/common.h"

HOT PyObject *read_cell(PyObject *cell) {
#ifdef Py_GIL_DISABLED
    return PyCell_Get(cell);
#else
    return Py_XNewRef(PyCell_GET(cell));
#endif
}

/* This may set IndexError. */
HOT PyObject *read_list_item(PyObject *list, Py_ssize_t index) {
#ifdef Py_GIL_DISABLED
    return PyList_GetItemRef(list, index);
#else
    return index < Py_SIZE(list) ? Py_NewRef(PyList_GET_ITEM(list, index)) : NULL;
#endif
}

HOT PyObject *read_referent(PyObject *weak_reference) {
    PyObject *referent;
#if PY_VERSION_HEX >= 0x030D0000
    PyWeakref_GetRef(weak_reference, &referent);
#else
    referent = PyWeakref_GET_OBJECT(weak_reference);
    referent = referent == Py_None ? NULL : Py_NewRef(referent);
#endif
    return referent;
}
