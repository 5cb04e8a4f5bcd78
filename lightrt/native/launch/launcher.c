#include "launch/launcher.h"

#include "launch/lookup.h"

PyObject *miss_handler_name, *unbound_handler_name;

static PyObject *launcher_new(PyTypeObject *type, PyObject *Py_UNUSED(args), PyObject *Py_UNUSED(keywords)) {
    /* A class statement does not inherit these two flags (vectorcall: before 3.12). Without them each call
     * would build a tuple, and each method call a bound method. So a subclass's own __get__ must bind as ours does. */
    if (type->tp_call == LauncherType.tp_call)
        type->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_METHOD_DESCRIPTOR;
    Launcher *self = (Launcher *)type->tp_alloc(type, 0);
    if (self) {
        self->vectorcall = launch;
        self->direct_count = self->parameters.positional = -1; /* no call binds before __init__ */
#if defined(Py_GIL_DISABLED) && PY_VERSION_HEX >= 0x030E0000
        PyUnstable_Object_EnableDeferredRefcount((PyObject *)self); /* or every call would write to its count */
#endif
    }
    return (PyObject *)self;
}

/* Launcher(names, positional_only, positional, defaults by name) */
static int launcher_setup(Launcher *self, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    Parameters parameters;
    Py_ssize_t positional;
    PyObject *defaults;
    if (self->parameters.names) {
        PyErr_SetString(PyExc_TypeError, "a kernel cannot be initialised twice");
        return -1;
    }
    if (!PyArg_ParseTuple(args, "O!nnO!", &PyTuple_Type, &parameters.names, &parameters.positional_only,
                          &positional, &PyDict_Type, &defaults))
        return -1;
    parameters.positional = positional;
    parameters.count = PyTuple_GET_SIZE(parameters.names);
    if (!(parameters.defaults = allocate_zeroed(parameters.count, sizeof(PyObject *))))
        return -1;
    for (Py_ssize_t i = 0; i < parameters.count; i++)
        parameters.defaults[i] = Py_XNewRef(PyDict_GetItem(defaults, PyTuple_GET_ITEM(parameters.names, i)));
    Py_INCREF(parameters.names);
    self->parameters = parameters;
    self->direct_count = parameters.positional == parameters.count ? parameters.count : -1;
    return 0;
}

static PyObject *launcher_install(Launcher *self, PyObject *object) {
    Specialization *added = (Specialization *)object;
    if (!Py_IS_TYPE(object, &SpecializationType) || Py_SIZE(added) != self->parameters.count || added->next) {
        PyErr_SetString(PyExc_TypeError, "expected a new specialization with one type key for each parameter");
        return NULL;
    }
    Specialization *SHARED *chain = &self->table[table_index(added->type_keys, Py_SIZE(added))];
    added->next = *chain;
    self->stack_slots = Py_MAX(self->stack_slots, added->capture_count + added->slot_count);
    *chain = self->shards[own_shard()].last = (Specialization *)Py_NewRef(object);
    Py_RETURN_NONE;
}

static PyObject *launcher_serves(Launcher *self, PyObject *args) {
    if (!PyTuple_Check(args) || PyTuple_GET_SIZE(args) != self->parameters.count) {
        PyErr_SetString(PyExc_TypeError, "expected a tuple with one argument for each parameter");
        return NULL;
    }
    Match served = is_served(self, PySequence_Fast_ITEMS(args));
    return served == MATCH_ERROR ? NULL : PyBool_FromLong(served);
}

/* From now on no call binds, so each goes to Python. */
static PyObject *launcher_retire(Launcher *self, PyObject *Py_UNUSED(unused)) {
    self->direct_count = self->parameters.positional = -1;
    Py_RETURN_NONE;
}

static int launcher_traverse(Launcher *self, visitproc visit, void *arg) {
    for (Py_ssize_t i = 0; i < self->parameters.count; i++)
        Py_VISIT(self->parameters.defaults[i]);
    for (size_t i = 0; i < Py_ARRAY_LENGTH(self->table); i++)
        Py_VISIT(self->table[i]);
    return 0;
}

static int launcher_clear(Launcher *self) {
    for (int i = 0; i < SHARDS; i++)
        self->shards[i].last = NULL;
    for (Py_ssize_t i = 0; i < self->parameters.count; i++)
        Py_CLEAR(self->parameters.defaults[i]);
    for (size_t i = 0; i < Py_ARRAY_LENGTH(self->table); i++) {
        Specialization *chain = self->table[i];
        self->table[i] = NULL;
        Py_XDECREF(chain);
    }
    return 0;
}

static void launcher_dealloc(Launcher *self) {
    PyObject_GC_UnTrack(self);
    launcher_clear(self);
    PyMem_Free(self->parameters.defaults);
    Py_XDECREF(self->parameters.names);
    Py_TYPE(self)->tp_free(self);
}

PyTypeObject LauncherType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "lightrt._native.Launcher",
    .tp_basicsize = sizeof(Launcher),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL |
                Py_TPFLAGS_METHOD_DESCRIPTOR,
    .tp_vectorcall_offset = offsetof(Launcher, vectorcall),
    .tp_call = PyVectorcall_Call,
    .tp_descr_get = bind_as_method,
    .tp_new = launcher_new,
    .tp_init = (initproc)launcher_setup,
    .tp_traverse = (traverseproc)launcher_traverse,
    .tp_clear = (inquiry)launcher_clear,
    .tp_dealloc = (destructor)launcher_dealloc,
    .tp_methods = (PyMethodDef[]){
        {"_retire", AS_METHOD(launcher_retire), METH_NOARGS, NULL},
        {"_install", AS_METHOD(launcher_install), METH_O, NULL},
        {"_serves", AS_METHOD(launcher_serves), METH_O, NULL},
        {0},
    },
};

int launcher_init(PyObject *module) {
    return !(miss_handler_name = PyUnicode_InternFromString("_specialize")) ||
           !(unbound_handler_name = PyUnicode_InternFromString("_call_unbound")) ||
           PyModule_AddType(module, &LauncherType) || PyModule_AddType(module, &SpecializationType);
}
