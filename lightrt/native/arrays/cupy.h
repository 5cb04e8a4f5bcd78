/* Reads what the launcher needs from cupy: its arrays and its current stream.
 *
 * The fast way to read each of them is private to cupy. backends/cuda/cupy_access.py tests both against the public API,
 * and the launcher uses the public API in place of one that fails its test. */
#pragma once

#include "arrays/geometry.h"

bool read_cupy_geometry(PyObject *array, Geometry *found, Axes *storage);

/* Works like pack_geometry, but may fail, and then returns NULL with an exception set. */
Slot *pack_cupy(PyObject *array, bool with_strides, Slot *slot);

/* Returns the cupy array that `slots` describe. It keeps its owner's memory alive. */
PyObject *new_cupy_view(const Slot *slots, int ndim, PyArray_Descr *dtype);

/* Returns an uninitialised array on the current device. */
PyObject *new_cupy_array(int type_number, int ndim, const Slot *extents, bool fortran);

int current_cupy_stream(int device, void **stream);

int cupy_init(PyObject *module);
