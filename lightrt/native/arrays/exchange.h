/* Exchange: the importer for an array type that has DLPack's C exchange table. Its usual path runs no Python. */
#pragma once

#include "arrays/dlpack.h"
#include "base/threads.h"

/* The table exports a torch tensor's memory even when that memory is not the tensor's value, as with a lazy negation,
 * and asking torch about this costs more than a launch. But everything that torch does lazily shows in a tensor's
 * dispatch keys, so Python vets each set of keys once. runtime/interop/torch_access.py finds the first three members.
 * If they are 0, Python vets every tensor. */
typedef struct {
    Py_ssize_t inner_at;                /* the offset in the Python object of the pointer to the C++ tensor */
    Py_ssize_t keys_at;                 /* the offset of the dispatch keys in the C++ tensor */
    Py_ssize_t counter_at, version_at;  /* of its pointer to a counter of versions, and of the version in that */
    bool (*requires_grad)(void *inner); /* the C++ tensor's method */
    SHARED uint64_t vetted[4];          /* sets of keys that passed */
    SHARED unsigned vetted_count;
} TorchLayout;

typedef struct {
    PyObject_HEAD
    const DlExchange *table; /* DLPack requires the table to live for ever */
    PyObject *vet, *keep;    /* Python callbacks for torch; NULL for other libraries */
    PyObject *on_gradient;   /* another, for each tensor that may need gradients */
    int is_written;          /* the launch writes the tensor, so its version must go up */
    TorchLayout torch;
} Exchange;

extern PyTypeObject ExchangeType;

/* Returns a BorrowedArray. The array must be of the type that the exchange table came from. */
PyObject *import_by_exchange(PyObject *exchange, PyObject *array);

int exchange_init(PyObject *module);
