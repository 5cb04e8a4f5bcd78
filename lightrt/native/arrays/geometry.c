#include "arrays/geometry.h"

#include "arrays/borrowed_array.h"
#include "arrays/cupy.h"

static_assert(sizeof(npy_intp) == sizeof(int64_t), "numpy's extents are read in place");

bool read_geometry(PyObject *value, Geometry *found, Axes *storage) {
    if (Py_IS_TYPE(value, &BorrowedArrayType)) {
        *found = ((BorrowedArray *)value)->geometry;
        return true;
    }
    if (!PyArray_Check(value))
        return read_cupy_geometry(value, found, storage);
    PyArrayObject *array = (PyArrayObject *)value;
    *found = (Geometry){.data = PyArray_DATA(array), .ndim = PyArray_NDIM(array), .dtype = PyArray_DESCR(array),
                        .flags = flags_of_type_key(array_type_key(array)) & (FLAGS_CONTIGUOUS | NPY_ARRAY_WRITEABLE),
                        .extents = (int64_t *)PyArray_DIMS(array), .strides = (int64_t *)PyArray_STRIDES(array)};
    return true;
}

bool is_whole_of(const Geometry *array, const Slot *slots, int ndim, PyArray_Descr *dtype) {
    if (slots[ARRAY_DATA].p != array->data || ndim != array->ndim || !PyArray_EquivTypes(array->dtype, dtype))
        return false;
    const Slot *extents = slots + ARRAY_EXTENTS, *strides = extents + ndim;
    bool same_strides = true, empty = false;
    for (int axis = 0; axis < ndim; axis++) {
        if (extents[axis].i != array->extents[axis])
            return false;
        same_strides &= extents[axis].i == 1 || strides[axis].i == array->strides[axis];
        empty |= !extents[axis].i;
    }
    return same_strides || empty;
}

static ByteRange byte_range_of(const Geometry *array) {
    intptr_t data = (intptr_t)array->data;
    ByteRange range = {data, data + PyDataType_ELSIZE(array->dtype)};
    for (int axis = 0; axis < array->ndim; axis++) {
        if (!array->extents[axis])
            return (ByteRange){data, data};
        intptr_t reach = (array->extents[axis] - 1) * array->strides[axis];
        *(reach < 0 ? &range.first : &range.end) += reach;
    }
    return range;
}

bool read_byte_range(PyObject *array, ByteRange *found) {
    Geometry geometry;
    Axes storage;
    if (!read_geometry(array, &geometry, &storage))
        return false;
    *found = byte_range_of(&geometry);
    return true;
}

static PyObject *py_byte_range(PyObject *Py_UNUSED(module), PyObject *array) {
    ByteRange range;
    return read_byte_range(array, &range) ? Py_BuildValue("nn", range.first, range.end) : NULL;
}

int geometry_init(PyObject *module) {
    static PyMethodDef functions[] = {{"byte_range", py_byte_range, METH_O, NULL}, {0}};
    return PyModule_AddFunctions(module, functions);
}
