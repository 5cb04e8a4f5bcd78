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
