/* inline_cache.h and interpreter.h on CPython's public API alone. Nothing is cached. */
#include "cpython/inline_cache.h"
#include "cpython/interpreter.h"

#if !USES_INTERNALS

#include <pthread.h>

PyObject *read_entry(InlineCache *Py_UNUSED(cache), PyObject *dict, PyObject *name) {
    PyObject *found;
#if PY_VERSION_HEX >= 0x030D0000
    PyDict_GetItemRef(dict, name, &found);
#else
    found = Py_XNewRef(PyDict_GetItemWithError(dict, name));
#endif
    if (!found)
        PyErr_Clear(); /* the dict may hold a key that raises when it is compared with a string */
    return found;
}

bool lacks_entry(InlineCache *cache, PyObject *dict, PyObject *name) {
    PyObject *found = read_entry(cache, dict, name);
    Py_XDECREF(found);
    return !found;
}

PyObject *read_attribute(InlineCache *Py_UNUSED(cache), PyObject *Py_UNUSED(object), PyObject *Py_UNUSED(name)) {
    return NULL;
}

bool replace_attribute(InlineCache *Py_UNUSED(cache), PyObject *Py_UNUSED(object), PyObject *Py_UNUSED(name),
                       PyObject *Py_UNUSED(value)) {
    return false;
}

PyObject *read_own(InlineCache *cache, PyObject *object, PyObject *name) {
    if (!Py_TYPE(object)->tp_dictoffset && !PyType_HasFeature(Py_TYPE(object), Py_TPFLAGS_MANAGED_DICT))
        return NULL;
    PyObject *dict = PyObject_GenericGetDict(object, NULL), *found = dict ? read_entry(cache, dict, name) : NULL;
    if (!dict)
        PyErr_Clear();
    Py_XDECREF(dict);
    return found;
}

static PyObject *dict_of_type(PyObject *type) {
#if PY_VERSION_HEX >= 0x030C0000
    return PyType_GetDict((PyTypeObject *)type);
#else
    return Py_NewRef(((PyTypeObject *)type)->tp_dict);
#endif
}

PyObject *read_inherited(InlineCache *cache, PyObject *object, PyObject *name) {
    PyObject *bases = Py_NewRef(Py_TYPE(object)->tp_mro), *found = NULL;
    for (Py_ssize_t i = 0; !found && i < PyTuple_GET_SIZE(bases); i++) {
        PyObject *dict = dict_of_type(PyTuple_GET_ITEM(bases, i));
        found = read_entry(cache, dict, name);
        Py_DECREF(dict);
    }
    Py_DECREF(bases);
    PyObject *own = found && !Py_TYPE(found)->tp_descr_set ? read_own(cache, object, name) : NULL;
    if (own)
        Py_CLEAR(found);
    Py_XDECREF(own);
    return found;
}

int inline_cache_init(void) { return 0; }

void read_call_stack(CallSite *sites, int most) {
    if (PyErr_Occurred())
        return;
    PyFrameObject *frame = PyThreadState_GetFrame(PyThreadState_Get());
    for (int depth = 0; frame && depth < most; depth++) {
        sites[depth] = (CallSite){PyFrame_GetCode(frame), PyFrame_GetLasti(frame)};
        Py_DECREF(sites[depth].code);
        Py_SETREF(frame, PyFrame_GetBack(frame));
    }
    Py_XDECREF(frame);
    PyErr_Clear(); /* with no memory for a frame object, the stack is just shorter */
}

/* It changes only in the child of a fork, which has one thread. */
static unsigned long main_thread;

static void become_main_thread(void) { main_thread = PyThread_get_thread_ident(); }

bool is_main_thread(void) { return PyThread_get_thread_ident() == main_thread; }

int interpreter_init(void) {
    PyObject *threading = PyImport_ImportModule("threading");
    PyObject *thread = threading ? PyObject_CallMethod(threading, "main_thread", NULL) : NULL;
    PyObject *number = thread ? PyObject_GetAttrString(thread, "ident") : NULL;
    if (number)
        main_thread = PyLong_AsUnsignedLong(number);
    Py_XDECREF(threading);
    Py_XDECREF(thread);
    Py_XDECREF(number);
    if (!PyErr_Occurred() && pthread_atfork(NULL, NULL, become_main_thread))
        PyErr_NoMemory();
    return PyErr_Occurred() ? -1 : 0;
}

#endif
