/* TimedScope: a context manager that opens a node of a profile. Its state is in the recorder's tree, so threads may
 * share one. */
#pragma once

#include "base/common.h"

int scope_init(PyObject *module);
