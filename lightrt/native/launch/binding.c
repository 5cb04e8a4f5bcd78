#include "launch/binding.h"

/* Compares by text, for names that were built at run time and so are not interned, such as the keys of parsed JSON. */
COLD static Py_ssize_t find_by_text(const Parameters *parameters, PyObject *name) {
    for (Py_ssize_t i = parameters->positional_only; i < parameters->count; i++)
        if (PyUnicode_Check(name) && PyUnicode_Compare(PyTuple_GET_ITEM(parameters->names, i), name) == 0)
            return i;
    return -1;
}

HOT Py_ssize_t find(const Parameters *parameters, PyObject *name) {
    for (Py_ssize_t i = parameters->positional_only; i < parameters->count; i++)
        if (PyTuple_GET_ITEM(parameters->names, i) == name)
            return i;
    return find_by_text(parameters, name);
}

bool bind_arguments(const Parameters *parameters, PyObject *const *args, Py_ssize_t nargs, PyObject *keywords,
                    PyObject **bound) {
    if (unlikely(nargs > parameters->positional))
        return false;
    for (Py_ssize_t i = 0; i < parameters->count; i++)
        bound[i] = i < nargs ? args[i] : parameters->defaults[i];

    /* Python refuses a keyword given twice before the call gets here. */
    Py_ssize_t named = keywords ? PyTuple_GET_SIZE(keywords) : 0;
    for (Py_ssize_t k = 0; k < named; k++) {
        Py_ssize_t i = find(parameters, PyTuple_GET_ITEM(keywords, k));
        if (unlikely(i < nargs))
            return false;
        bound[i] = args[nargs + k];
    }
    for (Py_ssize_t i = nargs; i < parameters->count; i++)
        if (unlikely(!bound[i]))
            return false;
    return true;
}
