#include "profile/scope.h"

#include "profile/recorder.h"

enum { EVERY_RECORDER = 0 };

typedef struct {
    PyObject_HEAD
    PyObject *label;
    uint64_t recorder; /* its serial number, or EVERY_RECORDER */
} TimedScope;

static bool reports_to(const TimedScope *self, const Recorder *recorder) {
    return self->recorder == recorder->serial || self->recorder == EVERY_RECORDER;
}

static PyObject *scope_enter(TimedScope *self, PyObject *Py_UNUSED(unused)) {
    HOLD_RUNTIME_LOCK;
    for (Recorder *each = running_recorders; each; each = each->next)
        if (reports_to(self, each) && open_scope(each, self->label) < 0)
            return NULL;
    Py_RETURN_NONE;
}

static PyObject *scope_exit(TimedScope *self, PyObject *const *Py_UNUSED(args), Py_ssize_t Py_UNUSED(nargs)) {
    Ticks now = clock_now();
    HOLD_RUNTIME_LOCK;
    for (Recorder *each = running_recorders; each; each = each->next)
        if (reports_to(self, each))
            close_scope(each, self->label, now);
    Py_RETURN_NONE;
}

/* TimedScope(label[, recorder]) */
static PyObject *scope_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    PyObject *label;
    Recorder *recorder = NULL;
    if (!PyArg_ParseTuple(args, "O|O!", &label, &RecorderType, &recorder))
        return NULL;
    TimedScope *self = (TimedScope *)type->tp_alloc(type, 0);
    if (self) {
        self->label = Py_NewRef(label);
        self->recorder = recorder ? recorder->serial : EVERY_RECORDER;
    }
    return (PyObject *)self;
}

static void scope_dealloc(TimedScope *self) {
    Py_XDECREF(self->label);
    Py_TYPE(self)->tp_free(self);
}

static PyTypeObject ScopeType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "lightrt._native.TimedScope",
    .tp_basicsize = sizeof(TimedScope),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .tp_new = scope_new,
    .tp_dealloc = (destructor)scope_dealloc,
    .tp_methods = (PyMethodDef[]){
        {"__enter__", AS_METHOD(scope_enter), METH_NOARGS, NULL},
        {"__exit__", AS_METHOD(scope_exit), METH_FASTCALL, NULL},
        {0},
    },
};

int scope_init(PyObject *module) { return PyModule_AddType(module, &ScopeType); }
