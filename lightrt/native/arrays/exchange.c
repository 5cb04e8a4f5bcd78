#include "arrays/exchange.h"

#include "arrays/borrowed_array.h"

HOT uint64_t word_at(uint64_t address, Py_ssize_t offset) {
    return *(const uint64_t *)(uintptr_t)(address + (uint64_t)offset);
}

static int call_back(PyObject *callback, PyObject *tensor) {
    PyObject *passed = PyObject_CallOneArg(callback, tensor);
    Py_XDECREF(passed);
    return passed ? 0 : -1;
}

static int vet_tensor(Exchange *self, PyObject *tensor) {
    TorchLayout *torch = &self->torch;
    uint64_t inner = torch->inner_at ? word_at((uintptr_t)tensor, torch->inner_at) : 0;
    uint64_t keys = inner ? word_at(inner, torch->keys_at) : 0;
    bool is_vetted = false;
    for (size_t i = 0; keys && !is_vetted && i < Py_ARRAY_LENGTH(torch->vetted); i++)
        is_vetted = keys == torch->vetted[i];
    if (unlikely(!is_vetted)) {
        if (call_back(self->vet, tensor))
            return -1;
        torch->vetted[torch->vetted_count++ % Py_ARRAY_LENGTH(torch->vetted)] = keys;
    }
    if (unlikely(!inner || torch->requires_grad((void *)(uintptr_t)inner)) && call_back(self->on_gradient, tensor))
        return -1;
    uint64_t counter = self->is_written && inner ? word_at(inner, torch->counter_at) : 0; /* 0 in inference mode */
    if (counter)
        __atomic_fetch_add((uint32_t *)(uintptr_t)(counter + (uint64_t)torch->version_at), 1, __ATOMIC_RELAXED);
    return 0;
}

static BorrowedArray *borrow_vetted(Exchange *self, PyObject *tensor) {
    DlTensor described;
    if (vet_tensor(self, tensor) || self->table->describe(tensor, &described))
        return NULL;
    BorrowedArray *borrowed = borrow_tensor(tensor, &described, true);
    if (borrowed)
        borrowed->keep = Py_NewRef(self->keep);
    return borrowed;
}

/* This uses `export` and not `describe`, because only an export says whether the memory may be written. */
static BorrowedArray *borrow_exported(Exchange *self, PyObject *array) {
    DlManaged *managed;
    if (self->table->export(array, &managed))
        return NULL;
    BorrowedArray *borrowed = borrow_managed(array, managed, true);
    if (borrowed)
        borrowed->managed = managed;
    else
        release_managed(managed);
    return borrowed;
}

PyObject *import_by_exchange(PyObject *exchange, PyObject *array) {
    Exchange *self = (Exchange *)exchange;
    return (PyObject *)(self->vet ? borrow_vetted(self, array) : borrow_exported(self, array));
}

static PyObject *exchange_call(PyObject *self, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    PyObject *array;
    return PyArg_ParseTuple(args, "O", &array) ? import_by_exchange(self, array) : NULL;
}

/* Exchange(capsule), or for torch
 * Exchange(capsule, vet, keep, the offsets and the method of TorchLayout, on_gradient, is_written) */
static PyObject *exchange_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    PyObject *capsule, *vet = NULL, *keep = NULL, *on_gradient = NULL;
    TorchLayout torch = {0};
    unsigned long long method = 0;
    int is_written = 0;
    if (!PyArg_ParseTuple(args, "O|OO(nnnnK)Op", &capsule, &vet, &keep, &torch.inner_at, &torch.keys_at,
                          &torch.counter_at, &torch.version_at, &method, &on_gradient, &is_written))
        return NULL;
    torch.requires_grad = (bool (*)(void *))(uintptr_t)method;
    const DlExchange *table = PyCapsule_GetPointer(capsule, "dlpack_exchange_api");
    while (table && table->major != DL_MAJOR_VERSION)
        table = table->older;
    if (!table || (vet && !(table->describe && on_gradient)))
        return PyErr_Format(PyExc_ValueError, "this is no exchange table that lightrt knows");
    Exchange *self = (Exchange *)type->tp_alloc(type, 0);
    if (self) {
        self->table = table;
        self->vet = Py_XNewRef(vet);
        self->keep = Py_XNewRef(keep);
        self->on_gradient = Py_XNewRef(on_gradient);
        self->is_written = is_written;
        self->torch = torch;
    }
    return (PyObject *)self;
}

static void exchange_dealloc(Exchange *self) {
    Py_XDECREF(self->vet);
    Py_XDECREF(self->keep);
    Py_XDECREF(self->on_gradient);
    Py_TYPE(self)->tp_free(self);
}

PyTypeObject ExchangeType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "lightrt._native.Exchange",
    .tp_basicsize = sizeof(Exchange),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_call = exchange_call,
    .tp_new = exchange_new,
    .tp_dealloc = (destructor)exchange_dealloc,
};

int exchange_init(PyObject *module) { return PyModule_AddType(module, &ExchangeType); }
