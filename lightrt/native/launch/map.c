/* kernel.map: one launch for each row of an iterable, with no Python between them. */
#include "launch/map.h"

#include "base/clock.h"
#include "launch/launcher.h"

/* A launch checks for signals only once it has run for 50 ms, so a loop of short launches must check for itself. */
enum { ROWS_BETWEEN_SIGNAL_CHECKS = 4, ROWS_BETWEEN_CLOCK_READS = 256 };

/* This must be longer than Python's switch interval, because a waiting thread asks for the GIL only after it has waited
 * that long without the GIL being released. */
static const double GIL_SLICE_US = 10000;

/* Does between rows what the interpreter does between the iterations of a loop: it lets other threads run, and it runs
 * signal handlers. */
HOT int yield_to_interpreter(Py_ssize_t rows_done, Ticks *slice_began) {
    if (unlikely(rows_done % ROWS_BETWEEN_CLOCK_READS == 0) &&
        clock_now() - *slice_began > ticks_from_us(GIL_SLICE_US)) {
        PyEval_RestoreThread(PyEval_SaveThread());
        *slice_began = clock_now();
    }
    return rows_done % ROWS_BETWEEN_SIGNAL_CHECKS == 0 ? PyErr_CheckSignals() : 0;
}

COLD static void add_row_note(PyObject *kernel, Py_ssize_t index) {
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    PyErr_NormalizeException(&type, &error, &traceback);
    Py_XDECREF(PyObject_CallMethod(kernel, "_name_the_row", "On", error, index));
    PyErr_Restore(type, error, traceback);
}

HOT PyObject *launch_row(PyObject *kernel, PyObject *row) {
    if (likely(PyTuple_Check(row)))
        return launch(kernel, &PyTuple_GET_ITEM(row, 0), (size_t)PyTuple_GET_SIZE(row), NULL);
    if (!PyList_Check(row))
        return PyErr_Format(PyExc_TypeError, "each row must be a tuple of arguments, but this is a %s",
                            Py_TYPE(row)->tp_name);
    /* Another thread could change a list while the launch borrows its items. */
    PyObject *snapshot = PyList_AsTuple(row);
    PyObject *result = snapshot ? PyObject_Call(kernel, snapshot, NULL) : NULL;
    Py_XDECREF(snapshot);
    return result;
}

/* launch_each(kernel, rows, results): appends each result to the list `results`, unless that is None. */
static PyObject *launch_each(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *kernel, *rows, *results;
    if (!PyArg_ParseTuple(args, "O!OO", &LauncherType, &kernel, &rows, &results) || !(rows = PyObject_GetIter(rows)))
        return NULL;
    PyObject *row;
    Ticks slice_began = clock_now();
    for (Py_ssize_t index = 0; (row = PyIter_Next(rows)); index++) {
        PyObject *result = launch_row(kernel, row);
        Py_DECREF(row);
        if (unlikely(!result)) {
            add_row_note(kernel, index);
            break;
        }
        bool failed = results != Py_None && PyList_Append(results, result) < 0;
        Py_DECREF(result);
        if (unlikely(failed || yield_to_interpreter(index + 1, &slice_began) < 0))
            break;
    }
    Py_DECREF(rows);
    return PyErr_Occurred() ? NULL : Py_NewRef(results);
}

static PyMethodDef functions[] = {
    {"launch_each", launch_each, METH_VARARGS, NULL},
    {0},
};

int map_init(PyObject *module) { return PyModule_AddFunctions(module, functions); }
