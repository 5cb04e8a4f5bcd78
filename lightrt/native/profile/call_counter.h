/* CallCounter: stands in for a class's `__call__`, and counts the calls of each instance. `lightrt advise` gives one to
 * numba's dispatchers, whose calls Python's profilers either cannot see or make three times as slow. */
#pragma once

#include "base/common.h"

int call_counter_init(PyObject *module);
