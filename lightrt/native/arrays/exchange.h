/* Exchange: the lender for a type that has DLPack's C exchange table. It runs no Python. */
#pragma once

#include "exec/abi.h"

extern PyTypeObject ExchangeType;

/* The array must be of the table's type. */
PyObject *lend_by_exchange(PyObject *exchange, PyObject *array);

/* The entry of code whose arrays such types have lent on a GPU. It launches on their current stream, not cupy's. */
int run_on_lent_stream(const Slot *context, Frame *frame);

int exchange_init(PyObject *module);
