/* What the launcher needs of cupy: its arrays and its current stream.
 *
 * The quick way to each is private to cupy. backends/cuda/cupy_access.py tests both against the public API, which
 * is used in place of one that fails. */
#pragma once

#include "arrays/geometry.h"

bool read_cupy_geometry(PyObject *array, Geometry *found, Axes *storage);

/* As pack_geometry, but NULL with an exception set. */
Slot *pack_cupy(PyObject *array, bool with_strides, Slot *slot);

/* The array that `slots` describe, which keeps its owner's memory alive. */
PyObject *new_cupy_view(const Slot *slots, int ndim, PyArray_Descr *dtype);

/* An uninitialised array on the current device. */
PyObject *new_cupy_array(int type_number, int ndim, const Slot *extents, bool fortran);

int current_cupy_stream(int device, void **stream);

int cupy_init(PyObject *module);
