/* What every file of the extension starts from: CPython, numpy and a few compiler hints. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL lightrt_numpy_api
#ifndef LIGHTRT_IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>
#include <numpy/arrayscalars.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define HOT static inline __attribute__((always_inline))
#define COLD __attribute__((cold, noinline))
#define NOINLINE __attribute__((noinline))

/* PyMethodDef holds every kind of C function as one type. */
#define AS_METHOD(function) ((PyCFunction)(void (*)(void))(function))

/* An integer constant that is exported to Python, so that both sides agree on it. A table of them ends with {0}. */
typedef struct {
    const char *name;
    long value;
} Constant;

#define CONSTANT(name) {#name, name}

static inline int add_constants(PyObject *module, const Constant *table) {
    for (; table->name; table++)
        if (PyModule_AddIntConstant(module, table->name, table->value) < 0)
            return -1;
    return 0;
}

/* Allocates a zeroed array with one extra element. It is never empty, so NULL always means that MemoryError is set. */
static inline void *allocate_zeroed(Py_ssize_t count, size_t size) {
    void *memory = PyMem_Calloc((size_t)count + 1, size);
    return memory ? memory : PyErr_NoMemory();
}

/* Appends `item` to a list that is being built for Python, and steals the reference. If `item` is NULL or the append
 * fails, it clears the list. */
static inline void append_or_clear(PyObject **list, PyObject *item) {
    if (!item || PyList_Append(*list, item) < 0)
        Py_CLEAR(*list);
    Py_XDECREF(item);
}

/* The tp_descr_get of a callable that binds to an instance as a function does, when it is an attribute of a class. */
static inline PyObject *bind_as_method(PyObject *self, PyObject *instance, PyObject *Py_UNUSED(owner)) {
    return instance && instance != Py_None ? PyMethod_New(self, instance) : Py_NewRef(self);
}
