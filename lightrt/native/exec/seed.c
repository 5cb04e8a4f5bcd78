#include "exec/seed.h"

#include <stdatomic.h>

/* Each launch that draws random numbers advances the seed by one. Generated code scrambles the value that it gets. */
static _Atomic uint64_t seed;

uint64_t next_seed(void) { return atomic_fetch_add_explicit(&seed, 1, memory_order_relaxed); }

static PyObject *py_set_seed(PyObject *Py_UNUSED(module), PyObject *value) {
    uint64_t bits = PyLong_AsUnsignedLongLongMask(value);
    if (PyErr_Occurred())
        return NULL;
    atomic_store_explicit(&seed, bits, memory_order_relaxed);
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"set_seed", py_set_seed, METH_O, NULL},
    {0},
};

int seed_init(PyObject *module) { return PyModule_AddFunctions(module, functions); }
