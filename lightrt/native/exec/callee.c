#include "exec/callee.h"

void add_launch_note(Origin origin) {
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    PyErr_NormalizeException(&type, &error, &traceback);
    Py_XDECREF(PyObject_CallFunction(origin.callee->on_failure, "OL", error, (long long)origin.number));
    PyErr_Restore(type, error, traceback);
}
