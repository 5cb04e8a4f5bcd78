#include "launch/context.h"

#include "arrays/borrowed_array.h"
#include "arrays/cupy.h"

#include <numpy/npy_math.h>

/* Any Python or numpy number, read without allocating. */
typedef struct {
    enum { SIGNED, UNSIGNED, INEXACT, BEYOND_64_BITS } kind;
    int64_t i;
    uint64_t u;
    double real, imag;
} Number;

static Number signed_number(int64_t i) { return (Number){.kind = SIGNED, .i = i, .real = (double)i}; }
static Number unsigned_number(uint64_t u) { return (Number){.kind = UNSIGNED, .u = u, .real = (double)u}; }
static Number real_number(double real) { return (Number){.kind = INEXACT, .real = real}; }

static Number read_python_int(PyObject *value) {
    int overflow;
    int64_t i = PyLong_AsLongLongAndOverflow(value, &overflow);
    if (!overflow)
        return signed_number(i);
    uint64_t u = PyLong_AsUnsignedLongLong(value);
    if (!PyErr_Occurred())
        return unsigned_number(u);
    PyErr_Clear();
    return (Number){.kind = BEYOND_64_BITS, .real = PyLong_AsDouble(value)};
}

static Number read_number(PyObject *value) {
    if (PyLong_Check(value))
        return read_python_int(value);

    /* Testing exact types is enough, because Python refuses subclasses of numpy's scalars before it makes a leaf. */
#define READ_NUMPY(Name, convert)             \
    if (Py_IS_TYPE(value, &Py##Name##ArrType_Type)) \
    return convert(PyArrayScalar_VAL(value, Name))
    READ_NUMPY(Float, real_number);
    READ_NUMPY(Long, signed_number);
    READ_NUMPY(Int, signed_number);
    READ_NUMPY(Bool, signed_number);
    READ_NUMPY(Byte, signed_number);
    READ_NUMPY(Short, signed_number);
    READ_NUMPY(LongLong, signed_number);
    READ_NUMPY(UByte, unsigned_number);
    READ_NUMPY(UShort, unsigned_number);
    READ_NUMPY(UInt, unsigned_number);
    READ_NUMPY(ULong, unsigned_number);
    READ_NUMPY(ULongLong, unsigned_number);
#undef READ_NUMPY

    if (PyFloat_Check(value))
        return real_number(PyFloat_AS_DOUBLE(value));
    if (PyComplex_Check(value)) {
        Py_complex z = ((PyComplexObject *)value)->cval;
        return (Number){.kind = INEXACT, .real = z.real, .imag = z.imag};
    }
    npy_cfloat z = PyArrayScalar_VAL(value, CFloat);
    return (Number){.kind = INEXACT, .real = npy_crealf(z), .imag = npy_cimagf(z)};
}

static bool pack_number(const Leaf *leaf, PyObject *value, Slot *slots) {
    Number number = read_number(value);
    if (number.kind == BEYOND_64_BITS && PyErr_Occurred()) {
        PyErr_Clear(); /* the int does not fit in a double either */
        return false;
    }
    if (leaf->packing == PACK_REAL || leaf->packing == PACK_COMPLEX) {
        slots[0].f = number.real;
        if (leaf->packing == PACK_COMPLEX)
            slots[1].f = number.imag;
        return true;
    }
    if (number.kind == SIGNED) {
        slots[0].i = number.i;
        return number.i < 0 ? number.i >= leaf->least : (uint64_t)number.i <= leaf->most;
    }
    slots[0].u = number.u;
    return number.kind == UNSIGNED && number.u <= leaf->most;
}

bool pack_leaf(const Leaf *leaf, PyObject *value, Slot *context) {
    Slot *slots = context + leaf->slot;
    switch (leaf->packing) {
    case PACK_DENSE:
    case PACK_STRIDED: {
        PyArrayObject *array = (PyArrayObject *)value;
        Geometry geometry = {.data = PyArray_DATA(array), .ndim = leaf->ndim, .extents = (int64_t *)PyArray_DIMS(array),
                             .strides = (int64_t *)PyArray_STRIDES(array)};
        pack_geometry(&geometry, value, leaf->packing == PACK_STRIDED, slots);
        return true;
    }
    case PACK_BORROWED_DENSE:
    case PACK_BORROWED_STRIDED:
        pack_geometry(&((BorrowedArray *)value)->geometry, value, leaf->packing == PACK_BORROWED_STRIDED, slots);
        return true;
    case PACK_CUPY_DENSE:
    case PACK_CUPY_STRIDED:
        return pack_cupy(value, leaf->packing == PACK_CUPY_STRIDED, slots) != NULL;
    case PACK_PY_FLOAT:
        slots->f = PyFloat_AS_DOUBLE(value);
        return true;
    case PACK_REFERENCE:
        slots->p = value;
        return true;
    default:
        return pack_number(leaf, value, slots);
    }
}

Py_ssize_t parse_leaf(PyObject *description, Py_ssize_t values, Leaf *leaf) {
    int packing;
    long long least;
    unsigned long long most;
    if (!PyArg_ParseTuple(description, "iniLK", &packing, &leaf->value, &leaf->ndim, &least, &most))
        return -1;
    if (leaf->value < 0 || leaf->value >= values) {
        PyErr_SetString(PyExc_ValueError, "a leaf must be one of the launch's values");
        return -1;
    }
    leaf->packing = (Packing)packing;
    leaf->least = least;
    leaf->most = most;
    switch (packing) {
    case PACK_DENSE:
    case PACK_BORROWED_DENSE:
    case PACK_CUPY_DENSE:
        return ARRAY_EXTENTS + leaf->ndim;
    case PACK_STRIDED:
    case PACK_BORROWED_STRIDED:
    case PACK_CUPY_STRIDED:
        return ARRAY_EXTENTS + 2 * leaf->ndim;
    case PACK_COMPLEX:
        return 2;
    default:
        return 1;
    }
}

static const Constant constants[] = {
    CONSTANT(PACK_DENSE), CONSTANT(PACK_BORROWED_DENSE), CONSTANT(PACK_CUPY_DENSE),
    CONSTANT(PACK_STRIDED), CONSTANT(PACK_BORROWED_STRIDED), CONSTANT(PACK_CUPY_STRIDED),
    CONSTANT(PACK_PY_FLOAT), CONSTANT(PACK_PY_INT), CONSTANT(PACK_INTEGER), CONSTANT(PACK_REAL), CONSTANT(PACK_COMPLEX),
    CONSTANT(PACK_REFERENCE),
    {0},
};

int context_init(PyObject *module) { return add_constants(module, constants); }
