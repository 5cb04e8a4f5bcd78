#include "launch/captures.h"

#include "arrays/exchange.h"
#include "cpython/references.h"

#include <string.h>

HOT PyObject *call_importer(PyObject *importer, PyObject *array) {
    return Py_IS_TYPE(importer, &ExchangeType) ? import_by_exchange(importer, array)
                                               : PyObject_CallOneArg(importer, array);
}

/* Returns a new reference, or NULL if there is no such value. The guard on the parent makes each cast safe. */
static PyObject *fetch(Capture *capture, PyObject *parent, bool *called_out) {
    Py_ssize_t index = capture->cache.index;
    switch (capture->fetch) {
    case FETCH_GLOBAL:
        return read_entry(&capture->cache, capture->holder, capture->key);
    case FETCH_CELL:
        return read_cell(capture->holder);
    case FETCH_ATTRIBUTE: {
        PyObject *value = read_attribute(&capture->cache, parent, capture->key);
        if (value)
            return value;
        *called_out = true;
        return PyObject_GetAttr(parent, capture->key);
    }
    case FETCH_ITEM:
        *called_out = true;
        return PyObject_GetItem(parent, capture->key);
    case FETCH_DICT_ITEM:
        *called_out |= !PyUnicode_CheckExact(capture->key);
        return read_entry(&capture->cache, parent, capture->key);
    case FETCH_OWN:
        return read_own(&capture->cache, parent, capture->key);
    case FETCH_INHERITED:
        return read_inherited(&capture->cache, parent, capture->key);
    case FETCH_LIST_ITEM: /* a property fetched since the length was guarded may have shortened it */
        return read_list_item(parent, index);
    case FETCH_CLOSURE:
        return read_cell(PyTuple_GET_ITEM(PyFunction_GET_CLOSURE(parent), index));
    case FETCH_BORROWED:
        *called_out = true;
        return call_importer(capture->holder, parent);
    case FETCH_SELF:
        return Py_NewRef(parent);
    case FETCH_STORED:
        return Py_XNewRef(read_slot(parent, index));
    case FETCH_TUPLE_ITEM:
        return Py_NewRef(PyTuple_GET_ITEM(parent, index));
    }
    Py_UNREACHABLE();
}

/* Python's ranges are equal when their items are. That is too weak here, because a kernel can read `stop` itself. */
static bool same_range(PyObject *value, PyObject *expected) {
    bool same = true;
    for (const PyMemberDef *bound = PyRange_Type.tp_members; same && bound->name; bound++) {
        PyObject *found = read_slot(value, bound->offset), *wanted = read_slot(expected, bound->offset);
        same = PyObject_RichCompareBool(found, wanted, Py_EQ) == 1;
    }
    return same;
}

static bool same_constant(PyObject *value, PyObject *expected) {
    if (Py_TYPE(value) != Py_TYPE(expected))
        return false;
    if (PyTuple_CheckExact(value)) {
        bool same = Py_SIZE(value) == Py_SIZE(expected);
        for (Py_ssize_t i = 0; same && i < Py_SIZE(value); i++)
            same = PyTuple_GET_ITEM(value, i) == PyTuple_GET_ITEM(expected, i) ||
                   same_constant(PyTuple_GET_ITEM(value, i), PyTuple_GET_ITEM(expected, i));
        return same;
    }
    if (PyFloat_Check(value))
        return !memcmp(&((PyFloatObject *)value)->ob_fval, &((PyFloatObject *)expected)->ob_fval, sizeof(double));
    if (PyComplex_Check(value))
        return !memcmp(&((PyComplexObject *)value)->cval, &((PyComplexObject *)expected)->cval, sizeof(Py_complex));
    if (PyArray_IsScalar(value, Float))
        return !memcmp(&PyArrayScalar_VAL(value, Float), &PyArrayScalar_VAL(expected, Float), sizeof(npy_float));
    if (PyArray_IsScalar(value, CFloat))
        return !memcmp(&PyArrayScalar_VAL(value, CFloat), &PyArrayScalar_VAL(expected, CFloat), sizeof(npy_cfloat));
    return PyRange_Check(value) ? same_range(value, expected) : PyObject_RichCompareBool(value, expected, Py_EQ) == 1;
}

static bool passes(const Capture *capture, PyObject *value) {
    PyObject *expected = capture->expected;
    switch (capture->guard) {
    case GUARD_TYPE_KEY:
        return type_key_of(value) == capture->type_key;
    case GUARD_LENGTH:
        return (PyObject *)Py_TYPE(value) == expected && (TypeKey)Py_SIZE(value) == capture->type_key;
    case GUARD_REFERENT: {
        PyObject *referent = read_referent(expected);
        Py_XDECREF(referent);
        return referent == value;
    }
    case GUARD_FUNCTION:
        return PyFunction_Check(value) && PyFunction_GET_CODE(value) == PyTuple_GET_ITEM(expected, 0) &&
               PyFunction_GET_GLOBALS(value) == PyTuple_GET_ITEM(expected, 1);
    default:
        return value == expected || (capture->guard == GUARD_CONSTANT && same_constant(value, expected));
    }
}

/* A path that no longer exists, or an array that cannot be imported, counts as a miss and not as an error. Python's
 * miss handler then reports it by name. */
COLD static Match judge_failure(const Capture *capture) {
    PyObject *excused = capture->fetch == FETCH_BORROWED ? PyExc_Exception : PyExc_LookupError;
    if (PyErr_Occurred() && (PyErr_ExceptionMatches(PyExc_AttributeError) || PyErr_ExceptionMatches(excused)))
        PyErr_Clear();
    return PyErr_Occurred() ? MATCH_ERROR : MATCH_NO;
}

Match verify_capture(Capture *capture, PyObject *parent, PyObject **value, bool *called_out) {
    if (capture->guard == GUARD_ABSENT && capture->fetch == FETCH_GLOBAL)
        return lacks_entry(&capture->cache, capture->holder, capture->key) ? MATCH_YES : MATCH_NO;
    PyObject *found = *value = fetch(capture, parent, called_out);
    if (capture->guard == GUARD_ABSENT) {
        Py_XDECREF(found);
        return found ? MATCH_NO : judge_failure(capture) == MATCH_NO ? MATCH_YES : MATCH_ERROR;
    }
    bool is_match = found && passes(capture, found);
    if (!is_match || !is_kept(capture))
        Py_XDECREF(found);
    return is_match ? MATCH_YES : judge_failure(capture);
}

static int parse_others(Capture *capture) {
    Py_ssize_t count = PyTuple_Size(capture->expected);
    if (count < 0 || !(capture->others = allocate_zeroed(count, sizeof(Py_ssize_t))))
        return -1;
    capture->other_count = count;
    for (Py_ssize_t i = 0; i < count; i++)
        capture->others[i] = PyLong_AsSsize_t(PyTuple_GET_ITEM(capture->expected, i));
    return 0;
}

int parse_capture(PyObject *description, Py_ssize_t position, Capture *capture) {
    int fetch_kind, guard_kind;
    PyObject *holder, *key, *expected;
    unsigned long long type_key;
    if (!PyArg_ParseTuple(description, "inOOiOK", &fetch_kind, &capture->parent, &holder, &key, &guard_kind,
                          &expected, &type_key))
        return -1;
    capture->fetch = (Fetch)fetch_kind;
    capture->guard = (Guard)guard_kind;
    capture->holder = Py_NewRef(holder);
    capture->key = Py_NewRef(key);
    capture->expected = Py_NewRef(expected);
    capture->type_key = type_key;
    if (PyUnicode_CheckExact(key))
        PyUnicode_InternInPlace(&capture->key);

    bool well_formed = capture->fetch == FETCH_GLOBAL ? PyDict_Check(holder)
                       : capture->fetch == FETCH_CELL ? PyCell_Check(holder)
                                                      : 0 <= capture->parent && capture->parent < position;
    if (!well_formed) {
        PyErr_SetString(PyExc_ValueError, "a capture must read a dict, a cell or an earlier value");
        return -1;
    }
    if (capture->guard >= GUARD_ALIAS && parse_others(capture) < 0)
        return -1;
    if (capture->fetch == FETCH_STORED)
        capture->cache.index = offset_of_slot(holder);
    else if (capture->fetch == FETCH_CLOSURE || capture->fetch == FETCH_LIST_ITEM || capture->fetch == FETCH_TUPLE_ITEM)
        capture->cache.index = PyLong_AsSsize_t(key);
    return PyErr_Occurred() ? -1 : 0;
}

static const Constant constants[] = {
    CONSTANT(FETCH_GLOBAL), CONSTANT(FETCH_CELL),
    CONSTANT(FETCH_ATTRIBUTE), CONSTANT(FETCH_ITEM), CONSTANT(FETCH_LIST_ITEM), CONSTANT(FETCH_CLOSURE),
    CONSTANT(FETCH_DICT_ITEM), CONSTANT(FETCH_OWN), CONSTANT(FETCH_INHERITED), CONSTANT(FETCH_BORROWED),
    CONSTANT(FETCH_SELF), CONSTANT(FETCH_STORED), CONSTANT(FETCH_TUPLE_ITEM),
    CONSTANT(GUARD_TYPE_KEY), CONSTANT(GUARD_IDENTITY), CONSTANT(GUARD_CONSTANT),
    CONSTANT(GUARD_LENGTH), CONSTANT(GUARD_FUNCTION), CONSTANT(GUARD_ABSENT), CONSTANT(GUARD_ALIAS),
    CONSTANT(GUARD_REFERENT), CONSTANT(GUARD_APART),
    {0},
};

/* own_attribute(object, name, default). Python's own ways to ask give the instance a dict, which slows it for good. */
static PyObject *py_own_attribute(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *object, *name, *otherwise;
    if (!PyArg_ParseTuple(args, "OUO", &object, &name, &otherwise))
        return NULL;
    Py_INCREF(name);
    PyUnicode_InternInPlace(&name);
    PyObject *found = read_own(&(InlineCache){0}, object, name);
    Py_DECREF(name);
    return found ? found : Py_NewRef(otherwise);
}

static PyMethodDef functions[] = {
    {"own_attribute", py_own_attribute, METH_VARARGS, NULL},
    {0},
};

int captures_init(PyObject *module) {
    return PyModule_AddFunctions(module, functions) || add_constants(module, constants);
}
