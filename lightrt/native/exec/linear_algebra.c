#include "exec/linear_algebra.h"

#include "exec/safepoints.h"

#define NO_IMPORT_UFUNC
#define PY_UFUNC_UNIQUE_SYMBOL lightrt_ufunc_api /* never used: only the struct is needed */
#include <numpy/ufuncobject.h>

#include <fenv.h>

enum { MOST_ARRAYS = 3, MOST_DIMENSIONS = 3, MOST_STRIDES = 6 };

/* With more elements than this in its result, a call is long enough to release the GIL for. */
enum { LONG_CALL_ELEMENTS = 2048 };

static struct {
    const char *module, *name;
    int dimensions, strides;
    PyUFuncObject *ufunc; /* NULL if this numpy lacks it; never released */
} routines[] = {
    {"numpy", "matmul", 3, 6, NULL},
    {"numpy.linalg._umath_linalg", "solve", 2, 6, NULL},
    {"numpy.linalg._umath_linalg", "inv", 1, 4, NULL},
    {"numpy.linalg._umath_linalg", "cholesky_lo", 1, 4, NULL},
};

static int loop_for(const PyUFuncObject *ufunc, int64_t type_number) {
    for (int loop = 0; loop < ufunc->ntypes; loop++)
        if (ufunc->types[loop * ufunc->nargs] == type_number)
            return loop;
    return -1;
}

int run_linear_algebra(Frame *frame, int64_t routine, int64_t type_number, Slot *operands) {
    const PyUFuncObject *ufunc = routines[routine].ufunc;
    const Slot *next = operands;
    char *arrays[MOST_ARRAYS];
    /* Each starts with the entries for an outer loop, which runs once. */
    npy_intp dimensions[1 + MOST_DIMENSIONS] = {1}, strides[MOST_ARRAYS + MOST_STRIDES] = {0};
    for (int i = 0; i < ufunc->nargs; i++)
        arrays[i] = next++->p;
    for (int i = 0; i < routines[routine].dimensions; i++)
        dimensions[1 + i] = next++->i;
    for (int i = 0; i < routines[routine].strides; i++)
        strides[ufunc->nargs + i] = next++->i;
    bool is_long = dimensions[1] * dimensions[Py_MIN(routines[routine].dimensions, 2)] > LONG_CALL_ELEMENTS;
    if (is_long && poll_launch(frame))
        return STATUS_ABANDONED;

    /* The factorisations report a failure as they do to numpy, by raising the invalid flag. They clear it otherwise,
     * unless it was raised already. */
    bool can_fail = routine > 0;
    if (can_fail && fetestexcept(FE_INVALID))
        feclearexcept(FE_INVALID);
    int loop = loop_for(ufunc, type_number);
    ufunc->functions[loop](arrays, dimensions, strides, ufunc->data ? ufunc->data[loop] : NULL);
    operands[0].i = can_fail && fetestexcept(FE_INVALID);
    return STATUS_OK;
}

static bool has_loops(PyObject *found) {
    if (!found || strcmp(Py_TYPE(found)->tp_name, "numpy.ufunc"))
        return false;
    const PyUFuncObject *ufunc = (PyUFuncObject *)found;
    static const int needed[] = {NPY_FLOAT, NPY_DOUBLE, NPY_CFLOAT, NPY_CDOUBLE};
    for (size_t i = 0; i < Py_ARRAY_LENGTH(needed); i++)
        if (loop_for(ufunc, needed[i]) < 0 || !ufunc->functions[loop_for(ufunc, needed[i])])
            return false;
    return true;
}

int linear_algebra_init(PyObject *module) {
    PyObject *numbers = PyDict_New();
    int failed = !numbers;
    for (size_t i = 0; !failed && i < Py_ARRAY_LENGTH(routines); i++) {
        PyObject *home = PyImport_ImportModule(routines[i].module);
        PyObject *found = home ? PyObject_GetAttrString(home, routines[i].name) : NULL;
        Py_XDECREF(home);
        PyErr_Clear(); /* a routine that is missing becomes a library call */
        if (!has_loops(found))
            continue;
        routines[i].ufunc = (PyUFuncObject *)found;
        PyObject *number = PyLong_FromSize_t(i);
        failed = !number || PyDict_SetItemString(numbers, routines[i].name, number);
        Py_XDECREF(number);
    }
    failed = failed || PyModule_AddObjectRef(module, "LINEAR_ALGEBRA", numbers);
    Py_XDECREF(numbers);
    return -failed;
}
