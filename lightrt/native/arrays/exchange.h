/* Exchange: the lender for a type that has DLPack's C exchange table. It runs no Python. */
#pragma once

#include "arrays/dlpack.h"
#include "base/common.h"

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

extern PyTypeObject ExchangeType;

/* The array must be of the table's type. */
PyObject *import_by_exchange(PyObject *exchange, PyObject *array);

int exchange_init(PyObject *module);
