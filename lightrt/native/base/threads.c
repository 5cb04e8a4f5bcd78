#include "base/threads.h"

#ifdef Py_GIL_DISABLED

PyObject *runtime_lock;

unsigned own_shard(void) {
    static _Atomic unsigned threads;
    static _Thread_local unsigned number; /* from 1 */
    if (unlikely(!number))
        number = ++threads;
    return number % SHARDS;
}

int threads_init(PyObject *module) {
    return !(runtime_lock = PyObject_CallNoArgs((PyObject *)&PyBaseObject_Type)) ||
           PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED);
}

#else

int threads_init(PyObject *Py_UNUSED(module)) { return 0; }

#endif
