#include "exec/code.h"

#include "base/clock.h"

int call_site_handler(const Code *code, int64_t site, const Slot *values) {
    PyObject *boxed = box_result(&code->sites[site].values, &values);
    PyObject *result = boxed ? PyObject_CallOneArg(code->sites[site].handler, boxed) : NULL;
    Py_XDECREF(boxed);
    Py_XDECREF(result);
    return result ? 0 : -1;
}

/* The entry of a Code that wraps a Python callable. Its context holds nothing but the arguments' references. */
static int call_python(const Slot *context, Frame *frame) {
    Py_ssize_t arity = frame->code->arity;
    PyObject *args[arity + 1];
    for (Py_ssize_t i = 0; i < arity; i++)
        args[i] = context[i].p;
    frame->values[0].p = PyObject_Vectorcall(frame->code->callable, args, (size_t)arity, NULL);
    return frame->values[0].p ? STATUS_OK : STATUS_ABANDONED;
}

static int parse_entry(Code *self, PyObject *entry) {
    if (PyLong_Check(entry)) {
        self->entry = (Entry)(uintptr_t)PyLong_AsSize_t(entry);
        return PyErr_Occurred() ? -1 : 0;
    }
    self->entry = call_python;
    return PyArg_ParseTuple(entry, "On", &self->callable, &self->arity) ? 0 : -1;
}

static int parse_code(Code *self) {
    PyObject *entry, *results, *sites, *keep_alive;
    if (!PyArg_ParseTuple(self->description, "OO!O!nO|OO", &entry, &PyTuple_Type, &results, &PyTuple_Type, &sites,
                          &self->stage_count, &keep_alive, &self->loaded, &self->label) ||
        parse_entry(self, entry) < 0 ||
        !(self->results = allocate_zeroed(PyTuple_GET_SIZE(results), sizeof(Box))) ||
        !(self->sites = allocate_zeroed(PyTuple_GET_SIZE(sites), sizeof(Site))) ||
        !(self->stages = allocate_zeroed(self->stage_count, sizeof(StageCosts))))
        return -1;
    self->result_count = PyTuple_GET_SIZE(results);
    self->site_count = PyTuple_GET_SIZE(sites);
    for (Py_ssize_t i = 0; i < self->result_count; i++)
        if (parse_box(PyTuple_GET_ITEM(results, i), &self->results[i]) < 0)
            return -1;
    for (Py_ssize_t i = 0; i < self->site_count; i++) {
        PyObject *values;
        if (!PyArg_ParseTuple(PyTuple_GET_ITEM(sites, i), "OO", &values, &self->sites[i].handler) ||
            parse_box(values, &self->sites[i].values) < 0)
            return -1;
    }
    return 0;
}

static PyObject *code_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    clock_calibrate();
    Code *self = (Code *)type->tp_alloc(type, 0);
    if (!self)
        return NULL;
    self->description = Py_NewRef(args);
    if (parse_code(self) < 0)
        Py_CLEAR(self);
    return (PyObject *)self;
}

/* There is no tp_clear. The object is immutable, so every cycle through it also has a mutable object to break it. */
static int code_traverse(Code *self, visitproc visit, void *arg) {
    Py_VISIT(self->description);
    Py_VISIT(self->state.description);
    Py_VISIT(self->recording.reverse);
    return 0;
}

static void code_dealloc(Code *self) {
    PyObject_GC_UnTrack(self);
    for (Py_ssize_t i = 0; i < self->result_count; i++)
        free_box(&self->results[i]);
    for (Py_ssize_t i = 0; i < self->site_count; i++)
        free_box(&self->sites[i].values);
    PyMem_Free(self->results);
    PyMem_Free(self->sites);
    PyMem_Free(self->stages);
    free_state_layout(&self->state);
    PyMem_Free(self->recording.arrays);
    Py_XDECREF(self->recording.reverse);
    Py_XDECREF(self->importer_streams.owners);
    Py_XDECREF(self->description);
    Py_TYPE(self)->tp_free(self);
}

PyTypeObject CodeType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "lightrt._native.Code",
    .tp_basicsize = sizeof(Code),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_new = code_new,
    .tp_traverse = (traverseproc)code_traverse,
    .tp_dealloc = (destructor)code_dealloc,
};

static const Constant constants[] = {
    CONSTANT(FRAME_VALUES), CONSTANT(STATUS_ABANDONED), CONSTANT(STATUS_FIRST_SITE),
    {0},
};

int code_init(PyObject *module, PyMethodDef *methods) {
    CodeType.tp_methods = methods;
    return PyModule_AddType(module, &CodeType) || add_constants(module, constants);
}
