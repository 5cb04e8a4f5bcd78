#include "profile/call_counter.h"

#include "base/threads.h"

typedef struct {
    PyObject_HEAD
    vectorcallfunc vectorcall;
    PyObject *method;
    PyObject *counts;   /* a dict, by instance */
    PyObject *on_first; /* gets the arguments of each instance's first call, before that runs */
} CallCounter;

static int count(CallCounter *self, PyObject *const *args, size_t nargsf, PyObject *keywords) {
    HOLD_RUNTIME_LOCK;
    PyObject *before = PyDict_GetItemWithError(self->counts, args[0]);
    PyObject *after = PyErr_Occurred() ? NULL : PyLong_FromLongLong(before ? PyLong_AsLongLong(before) + 1 : 1);
    int status = after ? PyDict_SetItem(self->counts, args[0], after) : -1;
    Py_XDECREF(after);
    if (before || status < 0)
        return status;
    PyObject *done = PyObject_Vectorcall(self->on_first, args, nargsf, keywords);
    Py_XDECREF(done);
    return done ? 0 : -1;
}

static PyObject *counter_call(PyObject *counter, PyObject *const *args, size_t nargsf, PyObject *keywords) {
    CallCounter *self = (CallCounter *)counter;
    PyThreadState *thread = PyThreadState_Get();
    PyThreadState_EnterTracing(thread); /* which hides all that follows from a profiler */
    bool failed = PyVectorcall_NARGS(nargsf) > 0 && count(self, args, nargsf, keywords) < 0;
    PyObject *result = failed ? NULL : PyObject_Vectorcall(self->method, args, nargsf, keywords);
    PyThreadState_LeaveTracing(thread);
    return result;
}

/* CallCounter(method, counts, on_first) */
static PyObject *counter_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    PyObject *method, *counts, *on_first;
    if (!PyArg_ParseTuple(args, "OO!O", &method, &PyDict_Type, &counts, &on_first))
        return NULL;
    CallCounter *self = (CallCounter *)type->tp_alloc(type, 0);
    if (self) {
        self->vectorcall = counter_call;
        self->method = Py_NewRef(method);
        self->counts = Py_NewRef(counts);
        self->on_first = Py_NewRef(on_first);
    }
    return (PyObject *)self;
}

static void counter_dealloc(CallCounter *self) {
    Py_DECREF(self->method);
    Py_DECREF(self->counts);
    Py_DECREF(self->on_first);
    Py_TYPE(self)->tp_free(self);
}

static PyTypeObject CallCounterType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "lightrt._native.CallCounter",
    .tp_basicsize = sizeof(CallCounter),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_METHOD_DESCRIPTOR,
    .tp_vectorcall_offset = offsetof(CallCounter, vectorcall),
    .tp_call = PyVectorcall_Call,
    .tp_descr_get = bind_as_method,
    .tp_new = counter_new,
    .tp_dealloc = (destructor)counter_dealloc,
};

int call_counter_init(PyObject *module) { return PyModule_AddType(module, &CallCounterType); }
