#include "arrays/exchange.h"

#include "arrays/borrowed_array.h"
#include "arrays/cupy.h"
#include "exec/code.h"

/* The table exports a torch tensor's memory whatever the tensor means by it, and asking torch about that costs more
 * than a launch. But all that torch does lazily shows in a tensor's dispatch keys, so Python vets each set of them
 * once. runtime/torch_access.py finds the first three members; while they are 0, Python vets every tensor. */
typedef struct {
    Py_ssize_t inner_at;                /* in the Python object: a pointer to the tensor proper */
    Py_ssize_t keys_at;                 /* in that */
    bool (*requires_grad)(void *inner); /* its C++ method */
    uint64_t vetted[4];                 /* the GIL protects these two */
    unsigned vetted_count;
} TorchLayout;

typedef struct {
    PyObject_HEAD
    const DlExchange *table; /* which DLPack has live for ever */
    PyObject *vet, *keep;    /* for torch; otherwise NULL */
    TorchLayout torch;
} Exchange;

HOT uint64_t word_at(uint64_t address, Py_ssize_t offset) {
    return *(const uint64_t *)(uintptr_t)(address + (uint64_t)offset);
}

static int vet_tensor(Exchange *self, PyObject *tensor) {
    TorchLayout *torch = &self->torch;
    uint64_t inner = torch->inner_at ? word_at((uintptr_t)tensor, torch->inner_at) : 0;
    uint64_t keys = inner ? word_at(inner, torch->keys_at) : 0;
    for (size_t i = 0; keys && i < Py_ARRAY_LENGTH(torch->vetted); i++)
        if (keys == torch->vetted[i] && !torch->requires_grad((void *)(uintptr_t)inner))
            return 0;

    PyObject *passed = PyObject_CallOneArg(self->vet, tensor);
    if (!passed)
        return -1;
    Py_DECREF(passed);
    torch->vetted[torch->vetted_count++ % Py_ARRAY_LENGTH(torch->vetted)] = keys;
    return 0;
}

static BorrowedArray *lend_vetted(Exchange *self, PyObject *tensor) {
    DlTensor described;
    if (vet_tensor(self, tensor) || self->table->describe(tensor, &described))
        return NULL;
    BorrowedArray *loan = lend_tensor(tensor, &described, true);
    if (loan)
        loan->keep = Py_NewRef(self->keep);
    return loan;
}

/* Only an export says whether the memory may be written. */
static BorrowedArray *lend_exported(Exchange *self, PyObject *array) {
    DlManaged *managed;
    if (self->table->export(array, &managed))
        return NULL;
    BorrowedArray *loan = lend_managed(array, managed, true);
    if (loan)
        loan->managed = managed;
    else
        release_managed(managed);
    return loan;
}

PyObject *lend_by_exchange(PyObject *exchange, PyObject *array) {
    Exchange *self = (Exchange *)exchange;
    return (PyObject *)(self->vet ? lend_vetted(self, array) : lend_exported(self, array));
}

static PyObject *exchange_call(PyObject *self, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    PyObject *array;
    return PyArg_ParseTuple(args, "O", &array) ? lend_by_exchange(self, array) : NULL;
}

COLD static int refuse_streams(void) {
    PyErr_SetString(PyExc_ValueError,
                    "the kernel uses the memory of several libraries, whose current streams differ. Make them the "
                    "same, as `with cupy.cuda.ExternalStream(torch.cuda.current_stream().cuda_stream):` does");
    return STATUS_ABANDONED;
}

/* CUDA has two names for the legacy stream. */
static CuHandle plain_stream(CuHandle stream) { return (uintptr_t)stream == 1 ? NULL : stream; }

int run_on_lent_stream(const Slot *context, Frame *frame) {
    const LentStream *lent = &frame->code->lent_stream;
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(lent->owners); i++) {
        PyObject *owner = PyTuple_GET_ITEM(lent->owners, i);
        CuHandle stream;
        if (owner == Py_None ? current_cupy_stream(lent->gpu, &stream)
                             : ((Exchange *)owner)->table->current_stream(DL_CUDA, lent->gpu, &stream))
            return STATUS_ABANDONED;
        if (i && plain_stream(stream) != frame->stream)
            return refuse_streams();
        frame->stream = plain_stream(stream);
    }
    frame->has_stream = true;
    return lent->entry(context, frame);
}

/* Exchange(capsule), or for torch Exchange(capsule, vet, keep, (inner_at, keys_at, the address of requires_grad)) */
static PyObject *exchange_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    PyObject *capsule, *vet = NULL, *keep = NULL;
    TorchLayout torch = {0};
    unsigned long long method = 0;
    if (!PyArg_ParseTuple(args, "O|OO(nnK)", &capsule, &vet, &keep, &torch.inner_at, &torch.keys_at, &method))
        return NULL;
    torch.requires_grad = (bool (*)(void *))(uintptr_t)method;
    const DlExchange *table = PyCapsule_GetPointer(capsule, "dlpack_exchange_api");
    while (table && table->major != DL_MAJOR_VERSION)
        table = table->older;
    if (!table || (vet && !table->describe))
        return PyErr_Format(PyExc_ValueError, "this is no exchange table that lightrt knows");
    Exchange *self = (Exchange *)type->tp_alloc(type, 0);
    if (self) {
        self->table = table;
        self->vet = Py_XNewRef(vet);
        self->keep = Py_XNewRef(keep);
        self->torch = torch;
    }
    return (PyObject *)self;
}

static void exchange_dealloc(Exchange *self) {
    Py_XDECREF(self->vet);
    Py_XDECREF(self->keep);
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
