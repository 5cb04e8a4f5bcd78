#include "exec/output.h"

#include "arrays/borrowed_array.h"
#include "arrays/cupy.h"

static PyObject *new_numpy_view(PyObject *owner, const Geometry *part) {
    /* numpy would allocate if it were given NULL. Only an empty array has no address, so any other address will do. */
    void *data = part->data ? part->data : (char *)owner;
    PyObject *view = PyArray_NewFromDescr(&PyArray_Type, (PyArray_Descr *)Py_NewRef(part->dtype), part->ndim,
                                          (const npy_intp *)part->extents, (const npy_intp *)part->strides, data,
                                          (int)(part->flags & NPY_ARRAY_WRITEABLE), NULL);
    if (view && PyArray_SetBaseObject((PyArrayObject *)view, Py_NewRef(owner)) < 0)
        Py_CLEAR(view);
    return view;
}

static PyObject *box_array(const Slot *slots, int ndim, PyArray_Descr *dtype) {
    PyObject *owner = slots[ARRAY_OWNER].p;
    Geometry whole;
    Axes storage;
    if (!read_geometry(owner, &whole, &storage))
        return NULL;
    BorrowedArray *borrowed = whole.flags & FLAG_BORROWED ? (BorrowedArray *)owner : NULL;
    if (is_whole_of(&whole, slots, ndim, dtype))
        return Py_NewRef(borrowed ? borrowed->original : owner);
    if (borrowed && ensure_keeper(borrowed))
        return NULL;
    if (whole.flags & FLAG_CUDA)
        return new_cupy_view(slots, ndim, dtype);
    Geometry part = {.data = slots[ARRAY_DATA].p, .ndim = ndim, .flags = whole.flags, .dtype = dtype,
                     .extents = &slots[ARRAY_EXTENTS].i, .strides = &slots[ARRAY_EXTENTS + ndim].i};
    return new_numpy_view(owner, &part);
}

/* numba accepts only a numpy array as the owner of an array, so a BorrowedArray is wrapped in a numpy view. */
static PyObject *owner_for_numba(PyObject *owner) {
    if (!Py_IS_TYPE(owner, &BorrowedArrayType))
        return Py_NewRef(owner);
    return ensure_keeper((BorrowedArray *)owner) ? NULL : new_numpy_view(owner, &((BorrowedArray *)owner)->geometry);
}

static PyObject *box_tuple(const Box *box, const Slot **slots) {
    PyObject *tuple = PyTuple_New(box->size);
    for (Py_ssize_t i = 0; tuple && i < box->size; i++) {
        PyObject *item = box_result(&box->items[i], slots);
        if (item)
            PyTuple_SET_ITEM(tuple, i, item);
        else
            Py_CLEAR(tuple);
    }
    if (tuple && box->maker)
        Py_SETREF(tuple, PyObject_CallOneArg(box->maker, tuple));
    return tuple;
}

static PyObject *box_dict(const Box *box, const Slot **slots) {
    PyObject *dict = PyDict_New();
    for (Py_ssize_t i = 0; dict && i < box->size; i += 2) {
        PyObject *value = box_result(&box->items[i + 1], slots);
        if (!value || PyDict_SetItem(dict, box->items[i].object, value) < 0)
            Py_CLEAR(dict);
        Py_XDECREF(value);
    }
    return dict;
}

/* The slot of an integer starts with the bytes of any narrower one, but that of a float32 holds a double. */
static PyObject *box_scalar(PyArray_Descr *dtype, const Slot **slots) {
    const Slot *first = *slots;
    bool is_complex = dtype->kind == 'c';
    *slots += 1 + is_complex;
    if (dtype->type_num != NPY_FLOAT && dtype->type_num != NPY_CFLOAT)
        return PyArray_Scalar((void *)first, dtype, NULL);
    return PyArray_Scalar((float[]){(float)first[0].f, (float)first[is_complex].f}, dtype, NULL);
}

PyObject *box_result(const Box *box, const Slot **slots) {
    const Slot *first = *slots;
    switch (box->boxing) {
    case BOX_CONSTANT:
        return Py_NewRef(box->object);
    case BOX_BOOL:
        return PyBool_FromLong((*slots)++->i != 0);
    case BOX_INT:
        return PyLong_FromLongLong((*slots)++->i);
    case BOX_UINT:
        return PyLong_FromUnsignedLongLong((*slots)++->u);
    case BOX_FLOAT:
        return PyFloat_FromDouble((*slots)++->f);
    case BOX_COMPLEX:
        *slots += 2;
        return PyComplex_FromDoubles(first[0].f, first[1].f);
    case BOX_TUPLE:
        return box_tuple(box, slots);
    case BOX_DICT:
        return box_dict(box, slots);
    case BOX_ARRAY:
        *slots += ARRAY_EXTENTS + 2 * box->size;
        return box_array(first, (int)box->size, (PyArray_Descr *)box->object);
    case BOX_OBJECT:
        return (*slots)++->p;
    case BOX_SCALAR:
        return box_scalar((PyArray_Descr *)box->object, slots);
    case BOX_REFERENCE:
        return Py_NewRef((*slots)++->p);
    }
    Py_UNREACHABLE();
}

int parse_box(PyObject *description, Box *box) {
    int boxing;
    if (!PyArg_ParseTuple(description, "inO|O", &boxing, &box->size, &box->object, &box->maker))
        return -1;
    box->boxing = (Boxing)boxing;
    if (box->boxing != BOX_TUPLE && box->boxing != BOX_DICT)
        return 0;
    if (!(box->items = allocate_zeroed(box->size, sizeof(Box))))
        return -1;
    for (Py_ssize_t i = 0; i < box->size; i++) {
        PyObject *item = PyTuple_GetItem(box->object, i);
        if (!item || parse_box(item, &box->items[i]) < 0)
            return -1;
    }
    return 0;
}

void free_box(Box *box) {
    for (Py_ssize_t i = 0; box->items && i < box->size; i++)
        free_box(&box->items[i]);
    PyMem_Free(box->items);
}

static const Constant constants[] = {
    CONSTANT(BOX_BOOL), CONSTANT(BOX_INT), CONSTANT(BOX_UINT), CONSTANT(BOX_FLOAT), CONSTANT(BOX_COMPLEX),
    CONSTANT(BOX_CONSTANT), CONSTANT(BOX_TUPLE), CONSTANT(BOX_ARRAY), CONSTANT(BOX_OBJECT), CONSTANT(BOX_SCALAR),
    CONSTANT(BOX_REFERENCE), CONSTANT(BOX_DICT),
    {0},
};

int output_init(PyObject *module) {
    return add_constants(module, constants) ||
           PyModule_AddIntConstant(module, "OWNER_FOR_NUMBA", (long)(uintptr_t)owner_for_numba);
}
