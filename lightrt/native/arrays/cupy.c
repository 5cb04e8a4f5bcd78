#include "arrays/cupy.h"

/* cupy's objects, as Cython lays them out. */

typedef struct {
    int64_t *begin, *end, *capacity;
} Vector;

typedef struct {
    PyObject_HEAD
    void *methods;
    char *address;
    int device;
    PyObject *memory;
} CupyPointer;

typedef struct {
    PyObject_HEAD
    void *methods;
    PyObject *weak_references;
    Py_ssize_t size;
    Vector extents, strides;
    int is_c_contiguous, is_f_contiguous, has_short_indices;
    PyObject *dtype;
    CupyPointer *data;
    PyObject *base;
} CupyArray;

PyTypeObject *SHARED cupy_type; /* set last, so a thread that sees it sees the callbacks too */

/* Python callbacks that use cupy's public API. Each is NULL as long as the private equivalent is trusted. */
static PyObject *describe_publicly, *stream_publicly;

static intptr_t (*stream_privately)(int device);

static bool read_integers(PyObject *tuple, int64_t *integers) {
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(tuple) && i < NPY_MAXDIMS; i++)
        integers[i] = PyLong_AsLongLong(PyTuple_GET_ITEM(tuple, i));
    return !PyErr_Occurred();
}

static PyObject *tuple_of_integers(const Slot *slots, int count) {
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) {
        PyObject *item = PyLong_FromLongLong(slots[i].i);
        if (item)
            PyTuple_SET_ITEM(tuple, i, item);
        else
            Py_CLEAR(tuple);
    }
    return tuple;
}

enum { FLAGS_OF_CUPY = FLAG_CUDA | NPY_ARRAY_WRITEABLE };

COLD static bool ask_for_geometry(PyObject *describer, PyObject *array, Geometry *found, Axes *storage) {
    PyObject *answer = PyObject_CallOneArg(describer, array), *extents, *strides;
    unsigned long long address;
    bool is_read =
        answer &&
        PyArg_ParseTuple(answer, "KiIO!O!O!", &address, &found->device, &found->flags, &PyArrayDescr_Type,
                         &found->dtype, &PyTuple_Type, &extents, &PyTuple_Type, &strides) &&
        read_integers(extents, storage->extents) && read_integers(strides, storage->strides);
    if (is_read) {
        found->data = (char *)(uintptr_t)address;
        found->ndim = (int)Py_MIN(PyTuple_GET_SIZE(extents), NPY_MAXDIMS);
        found->flags |= FLAGS_OF_CUPY;
        found->extents = storage->extents;
        found->strides = storage->strides;
    }
    Py_XDECREF(answer);
    return is_read;
}

HOT Geometry private_geometry(const CupyArray *array) {
    return (Geometry){
        .data = array->data->address,
        .device = array->data->device,
        .ndim = (int)(array->extents.end - array->extents.begin),
        .flags = FLAGS_OF_CUPY | (array->is_c_contiguous ? NPY_ARRAY_C_CONTIGUOUS : 0u) |
                 (array->is_f_contiguous ? NPY_ARRAY_F_CONTIGUOUS : 0u),
        .dtype = (PyArray_Descr *)array->dtype,
        .extents = array->extents.begin,
        .strides = array->strides.begin,
    };
}

bool read_cupy_geometry(PyObject *array, Geometry *found, Axes *storage) {
    if (describe_publicly)
        return ask_for_geometry(describe_publicly, array, found, storage);
    *found = private_geometry((CupyArray *)array);
    return true;
}

/* The slow paths through the public API are separate functions, so that the fast paths can keep the geometry in
 * registers. */

COLD static TypeKey type_key_publicly(PyObject *array) {
    Geometry found;
    Axes storage;
    return read_cupy_geometry(array, &found, &storage) ? type_key_of_geometry(&found) : TYPE_KEY_ERROR;
}

COLD static Slot *pack_publicly(PyObject *array, bool with_strides, Slot *slot) {
    Geometry found;
    Axes storage;
    return read_cupy_geometry(array, &found, &storage) ? pack_geometry(&found, array, with_strides, slot) : NULL;
}

TypeKey cupy_type_key(PyObject *array) {
    if (unlikely(describe_publicly))
        return type_key_publicly(array);
    Geometry found = private_geometry((CupyArray *)array);
    return type_key_of_geometry(&found);
}

Slot *pack_cupy(PyObject *array, bool with_strides, Slot *slot) {
    if (unlikely(describe_publicly))
        return pack_publicly(array, with_strides, slot);
    Geometry found = private_geometry((CupyArray *)array);
    return pack_geometry(&found, array, with_strides, slot);
}

static PyObject *view_of;

PyObject *new_cupy_view(const Slot *slots, int ndim, PyArray_Descr *dtype) {
    return PyObject_CallFunction(view_of, "OOKNN", slots[ARRAY_OWNER].p, dtype, (unsigned long long)slots[ARRAY_DATA].u,
                                 tuple_of_integers(slots + ARRAY_EXTENTS, ndim),
                                 tuple_of_integers(slots + ARRAY_EXTENTS + ndim, ndim));
}

PyObject *new_cupy_array(int type_number, int ndim, const Slot *extents, bool fortran) {
    return PyObject_CallFunction((PyObject *)cupy_type, "NNOOs", tuple_of_integers(extents, ndim),
                                 PyArray_DescrFromType(type_number), Py_None, Py_None, fortran ? "F" : "C");
}

int current_cupy_stream(int device, void **stream) {
    if (likely(!stream_publicly)) {
        intptr_t handle = stream_privately(device);
        *stream = (void *)handle;
        return handle == -1 && PyErr_Occurred() ? -1 : 0;
    }
    PyObject *handle = PyObject_CallFunction(stream_publicly, "i", device);
    *stream = handle ? PyLong_AsVoidPtr(handle) : NULL;
    Py_XDECREF(handle);
    return PyErr_Occurred() ? -1 : 0;
}

static bool has_length(const Vector *vector, int length) {
    return (uintptr_t)vector->end - (uintptr_t)vector->begin == (size_t)length * sizeof(int64_t);
}

/* Checks that CupyArray matches this version of cupy. The layout may be wrong, so this follows no pointer in the object
 * until the fields around it have been recognised. */
static bool layout_holds(PyObject *value, PyObject *pointer, const Geometry *expected) {
    const CupyArray *array = (CupyArray *)value;
    if ((size_t)Py_TYPE(value)->tp_basicsize < sizeof(CupyArray) ||
        (size_t)Py_TYPE(pointer)->tp_basicsize < sizeof(CupyPointer) || (PyObject *)array->data != pointer ||
        array->dtype != (PyObject *)expected->dtype || !has_length(&array->extents, expected->ndim) ||
        !has_length(&array->strides, expected->ndim))
        return false;
    Geometry found = private_geometry(array);
    size_t bytes = (size_t)found.ndim * sizeof(int64_t);
    return found.data == expected->data && found.device == expected->device &&
           found.flags == expected->flags && !memcmp(found.extents, expected->extents, bytes) &&
           !memcmp(found.strides, expected->strides, bytes);
}

static PyObject *py_cupy_layout_holds(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *array, *pointer, *describer;
    Geometry expected;
    Axes storage;
    if (!PyArg_ParseTuple(args, "OOO", &array, &pointer, &describer) ||
        !ask_for_geometry(describer, array, &expected, &storage))
        return NULL;
    return PyBool_FromLong(layout_holds(array, pointer, &expected));
}

static PyObject *py_read_cupy_arrays_with(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *type, *describer, *viewer;
    if (!PyArg_ParseTuple(args, "O!OO", &PyType_Type, &type, &describer, &viewer))
        return NULL;
    Py_XSETREF(describe_publicly, describer == Py_None ? NULL : Py_NewRef(describer));
    Py_XSETREF(view_of, Py_NewRef(viewer));
    PyTypeObject *old = cupy_type;
    cupy_type = (PyTypeObject *)Py_NewRef(type);
    Py_XDECREF(old);
    Py_RETURN_NONE;
}

/* Takes either the capsule of cupy's private function or a Python callable. Cython names a capsule after its function's
 * C type, so opening the capsule also checks the signature. */
static PyObject *py_read_cupy_stream_with(PyObject *Py_UNUSED(module), PyObject *reader) {
    bool is_private = PyCapsule_CheckExact(reader);
    if (is_private) {
        void *function = PyCapsule_GetPointer(reader, "intptr_t (int)");
        if (!function)
            return NULL;
        memcpy(&stream_privately, &function, sizeof function);
    }
    Py_XSETREF(stream_publicly, is_private ? NULL : Py_NewRef(reader));
    Py_RETURN_NONE;
}

static PyObject *py_current_cupy_stream(PyObject *Py_UNUSED(module), PyObject *args) {
    int device;
    void *stream;
    return !PyArg_ParseTuple(args, "i", &device) || current_cupy_stream(device, &stream) ? NULL
                                                                                         : PyLong_FromVoidPtr(stream);
}

static PyMethodDef functions[] = {
    {"cupy_layout_holds", py_cupy_layout_holds, METH_VARARGS, NULL},
    {"read_cupy_arrays_with", py_read_cupy_arrays_with, METH_VARARGS, NULL},
    {"read_cupy_stream_with", py_read_cupy_stream_with, METH_O, NULL},
    {"current_cupy_stream", py_current_cupy_stream, METH_VARARGS, NULL},
    {0},
};

int cupy_init(PyObject *module) { return PyModule_AddFunctions(module, functions); }
