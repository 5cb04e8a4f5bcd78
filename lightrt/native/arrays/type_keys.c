#include "arrays/type_keys.h"

#include "arrays/borrowed_array.h"

PyTypeObject *ndarray_type;

/* A Python callback that says whether a type is a numpy or cupy array whose memory alone defines its values. That is
 * true of a memmap, but not of a masked array. Before it accepts a cupy type, it registers cupy with arrays/cupy.c. */
static PyObject *is_plain_array; /* set as lightrt is imported */

/* Caches the callback's answers by type. The dict keeps each type alive, so no other type can reuse its address. Its
 * values are immortal, so they may be borrowed with no lock. */
static PyObject *plain_arrays;

TypeKey large_object_type_key(PyObject *value) {
    PyTypeObject *type = Py_TYPE(value);
    if (type == &BorrowedArrayType)
        return ((BorrowedArray *)value)->type_key;
    /* Every array type defines `@` and hardly any other type does, so functions and classes skip the look-up. */
    if (!type->tp_as_number || !type->tp_as_number->nb_matrix_multiply || !is_plain_array)
        return (TypeKey)(uintptr_t)type;
    PyObject *plain = PyDict_GetItemWithError(plain_arrays, (PyObject *)type);
    if (!plain) {
        if (PyErr_Occurred() || !(plain = PyObject_CallOneArg(is_plain_array, (PyObject *)type)))
            return TYPE_KEY_ERROR;
        int failed = PyDict_SetItem(plain_arrays, (PyObject *)type, plain);
        Py_DECREF(plain);
        if (failed)
            return TYPE_KEY_ERROR;
    }
    if (plain != Py_True)
        return (TypeKey)(uintptr_t)type;
    return PyArray_Check(value) ? array_type_key((PyArrayObject *)value) : cupy_type_key(value);
}

static PyObject *py_type_key_of(PyObject *Py_UNUSED(module), PyObject *value) {
    TypeKey type_key = type_key_of(value);
    return type_key == TYPE_KEY_ERROR ? NULL : PyLong_FromUnsignedLongLong(type_key);
}

static PyObject *py_array_flags(PyObject *Py_UNUSED(module), PyObject *value) {
    TypeKey type_key = type_key_of(value);
    if (type_key == TYPE_KEY_ERROR)
        return NULL;
    return type_key & TYPE_KEY_IS_ARRAY ? PyLong_FromUnsignedLong(flags_of_type_key(type_key)) : Py_NewRef(Py_None);
}

static PyObject *py_classify_arrays_with(PyObject *Py_UNUSED(module), PyObject *callback) {
    Py_XSETREF(is_plain_array, Py_NewRef(callback));
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"type_key_of", py_type_key_of, METH_O, NULL},
    {"array_flags", py_array_flags, METH_O, NULL},
    {"classify_arrays_with", py_classify_arrays_with, METH_O, NULL},
    {0},
};

static const Constant constants[] = {
    {"FLAG_C_CONTIGUOUS", NPY_ARRAY_C_CONTIGUOUS},
    {"FLAG_F_CONTIGUOUS", NPY_ARRAY_F_CONTIGUOUS},
    {"FLAG_ALIGNED", NPY_ARRAY_ALIGNED},
    {"FLAG_WRITEABLE", NPY_ARRAY_WRITEABLE},
    CONSTANT(FLAG_DENSE_ROWS), CONSTANT(FLAG_CUDA), CONSTANT(FLAG_BORROWED),
    {0},
};

int type_keys_init(PyObject *module) {
    ndarray_type = &PyArray_Type;
    return !(plain_arrays = PyDict_New()) || PyModule_AddFunctions(module, functions) ||
           add_constants(module, constants);
}
