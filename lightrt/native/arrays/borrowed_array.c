#include "arrays/borrowed_array.h"

/* A free list, so that a warm launch allocates no BorrowedArray. The GIL protects it, and without one it stays empty. */
static BorrowedArray *spare[64];
static size_t spare_count;

static BorrowedArray *new_borrowed(PyObject *original, PyArray_Descr *dtype) {
    BorrowedArray *self = spare_count ? spare[--spare_count] : PyObject_Malloc(sizeof(BorrowedArray));
    if (!self)
        return (BorrowedArray *)PyErr_NoMemory();
    PyObject_Init((PyObject *)self, &BorrowedArrayType);
    self->original = Py_NewRef(original);
    self->keeper = self->keep = NULL;
    self->managed = NULL;
    self->geometry.dtype = (PyArray_Descr *)Py_NewRef(dtype);
    self->geometry.extents = self->axes.extents;
    self->geometry.strides = self->axes.strides;
    return self;
}

void release_managed(DlManaged *managed) {
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback); /* the producer may run Python */
    if (managed->release)
        managed->release(managed);
    PyErr_Restore(type, error, traceback);
}

static void borrowed_dealloc(BorrowedArray *self) {
    if (self->managed)
        release_managed(self->managed);
    Py_XDECREF(self->keeper);
    Py_XDECREF(self->keep);
    Py_DECREF(self->original);
    Py_DECREF(self->geometry.dtype);
    if (HAS_GIL && spare_count < Py_ARRAY_LENGTH(spare))
        spare[spare_count++] = self;
    else
        PyObject_Free(self);
}

int ensure_keeper(BorrowedArray *self) {
    return self->keep && !self->keeper && !(self->keeper = PyObject_CallOneArg(self->keep, self->original)) ? -1 : 0;
}

/* Indexed by DLPack's type code and by log2 of the item size in bytes. An entry is NULL if numpy has no such dtype. */
static PyArray_Descr *dtypes[DL_BOOL + 1][5];

static PyArray_Descr *dtype_of(const DlTensor *tensor) {
    unsigned size = (unsigned)__builtin_ctz(tensor->bits | 256u) - 3;
    bool is_known = tensor->lanes == 1 && tensor->type_code <= DL_BOOL && size < 5 && tensor->bits == 8u << size;
    return is_known ? dtypes[tensor->type_code][size] : NULL;
}

COLD static BorrowedArray *refuse(const char *reason) {
    return (BorrowedArray *)PyErr_Format(PyExc_BufferError, "%s", reason);
}

BorrowedArray *borrow_tensor(PyObject *original, const DlTensor *tensor, bool is_writable) {
    PyArray_Descr *dtype = dtype_of(tensor);
    bool on_gpu = tensor->device_type == DL_CUDA || tensor->device_type == DL_CUDA_MANAGED;
    if (unlikely(!dtype))
        return refuse("numpy has no dtype for its elements");
    if (unlikely(!on_gpu && tensor->device_type != DL_CPU && tensor->device_type != DL_CUDA_HOST))
        return refuse("it is neither on the CPU nor on a CUDA device");
    if (unlikely((unsigned)tensor->ndim > NPY_MAXDIMS))
        return refuse("it has more axes than a numpy array can");
    BorrowedArray *self = new_borrowed(original, dtype);
    if (!self)
        return NULL;

    /* These products are unsigned because they must wrap around: cupy divides a negative stride by the item size as if
     * the stride were unsigned. */
    uint64_t bytes = (uint64_t)PyDataType_ELSIZE(dtype), elements = 1;
    for (int axis = tensor->ndim - 1; axis >= 0; axis--) {
        self->axes.extents[axis] = tensor->extents[axis];
        self->axes.strides[axis] = (int64_t)(bytes * (tensor->strides ? (uint64_t)tensor->strides[axis] : elements));
        elements *= (uint64_t)tensor->extents[axis];
    }
    if (unlikely(!tensor->data && elements)) {
        Py_DECREF(self);
        return refuse("it has no memory");
    }
    Geometry *geometry = &self->geometry;
    geometry->data = (char *)((uintptr_t)tensor->data + tensor->byte_offset);
    geometry->ndim = tensor->ndim;
    geometry->device = on_gpu ? tensor->device : 0;
    geometry->flags =
        FLAG_BORROWED | contiguity_of(geometry) | (on_gpu ? FLAG_CUDA : 0) | (is_writable ? NPY_ARRAY_WRITEABLE : 0);
    self->type_key = type_key_of_geometry(geometry);
    return self;
}

BorrowedArray *borrow_managed(PyObject *original, const DlManaged *managed, bool is_writable) {
    if (managed->major != DL_MAJOR_VERSION)
        return refuse("it speaks a later major version of DLPack");
    if (managed->flags & DL_IS_COPIED)
        return refuse("it gives a copy in place of its memory");
    return borrow_tensor(original, &managed->tensor, is_writable && !(managed->flags & DL_READ_ONLY));
}

/* The caller keeps the capsule and never renames it, so the capsule's own destructor releases the tensor. An
 * unversioned capsule cannot say whether its memory may be written, so it is borrowed read-only. */
static BorrowedArray *borrow_capsule(PyObject *original, PyObject *capsule, bool is_writable) {
    if (PyCapsule_IsValid(capsule, "dltensor_versioned"))
        return borrow_managed(original, PyCapsule_GetPointer(capsule, "dltensor_versioned"), is_writable);
    if (PyCapsule_IsValid(capsule, "dltensor"))
        return borrow_tensor(original, PyCapsule_GetPointer(capsule, "dltensor"), false);
    return refuse("it gave neither an array nor an unused DLPack capsule");
}

static BorrowedArray *borrow_view(PyObject *original, PyObject *view, bool is_writable) {
    Geometry found;
    Axes storage;
    BorrowedArray *self = read_geometry(view, &found, &storage) ? new_borrowed(original, found.dtype) : NULL;
    if (!self)
        return NULL;
    for (int axis = 0; axis < found.ndim; axis++) {
        self->axes.extents[axis] = found.extents[axis];
        self->axes.strides[axis] = found.strides[axis];
    }
    found.extents = self->axes.extents;
    found.strides = self->axes.strides;
    found.flags = (found.flags | FLAG_BORROWED) & ~(uint32_t)(is_writable ? 0 : NPY_ARRAY_WRITEABLE);
    self->geometry = found;
    self->type_key = type_key_of_geometry(&found);
    return self;
}

/* BorrowedArray(original, keeper, is_writable). `keeper` is a DLPack capsule, or a numpy or cupy view of the original.
 * The result is writable only if both `is_writable` and the keeper allow it. */
static PyObject *borrowed_new(PyTypeObject *Py_UNUSED(type), PyObject *args, PyObject *Py_UNUSED(keywords)) {
    PyObject *original, *keeper;
    int is_writable;
    TypeKey type_key;
    if (!PyArg_ParseTuple(args, "OOp", &original, &keeper, &is_writable) ||
        (type_key = type_key_of(keeper)) == TYPE_KEY_ERROR)
        return NULL;
    BorrowedArray *self = (type_key & TYPE_KEY_IS_ARRAY ? borrow_view : borrow_capsule)(original, keeper, is_writable);
    if (self)
        self->keeper = Py_NewRef(keeper);
    return (PyObject *)self;
}

static PyObject *get_original(BorrowedArray *self, void *Py_UNUSED(unused)) { return Py_NewRef(self->original); }
static PyObject *get_dtype(BorrowedArray *self, void *Py_UNUSED(unused)) { return Py_NewRef(self->geometry.dtype); }
static PyObject *get_ndim(BorrowedArray *self, void *Py_UNUSED(unused)) { return PyLong_FromLong(self->geometry.ndim); }

static PyObject *get_gpu(BorrowedArray *self, void *Py_UNUSED(unused)) {
    return self->geometry.flags & FLAG_CUDA ? PyLong_FromLong(self->geometry.device) : Py_NewRef(Py_None);
}

PyTypeObject BorrowedArrayType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "lightrt._native.BorrowedArray",
    .tp_basicsize = sizeof(BorrowedArray),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = borrowed_new,
    .tp_dealloc = (destructor)borrowed_dealloc,
    .tp_getset = (PyGetSetDef[]){
        {.name = "original", .get = (getter)get_original},
        {.name = "dtype", .get = (getter)get_dtype},
        {.name = "ndim", .get = (getter)get_ndim},
        {.name = "gpu", .get = (getter)get_gpu},
        {0},
    },
};

static PyObject *py_has_buffer(PyObject *Py_UNUSED(module), PyObject *value) {
    return PyBool_FromLong(PyObject_CheckBuffer(value));
}

static PyMethodDef functions[] = {
    {"has_buffer", py_has_buffer, METH_O, NULL},
    {0},
};

int borrowed_array_init(PyObject *module) {
    static const struct {
        int code, size, type_number;
    } known[] = {
        {DL_INT, 0, NPY_INT8},      {DL_INT, 1, NPY_INT16},     {DL_INT, 2, NPY_INT32},     {DL_INT, 3, NPY_INT64},
        {DL_UINT, 0, NPY_UINT8},    {DL_UINT, 1, NPY_UINT16},   {DL_UINT, 2, NPY_UINT32},   {DL_UINT, 3, NPY_UINT64},
        {DL_FLOAT, 1, NPY_FLOAT16}, {DL_FLOAT, 2, NPY_FLOAT32}, {DL_FLOAT, 3, NPY_FLOAT64}, {DL_BOOL, 0, NPY_BOOL},
        {DL_COMPLEX, 3, NPY_COMPLEX64}, {DL_COMPLEX, 4, NPY_COMPLEX128},
    };
    for (size_t i = 0; i < Py_ARRAY_LENGTH(known); i++)
        if (!(dtypes[known[i].code][known[i].size] = PyArray_DescrFromType(known[i].type_number)))
            return -1;
    return PyModule_AddType(module, &BorrowedArrayType) || PyModule_AddFunctions(module, functions);
}
