/* Registers the type Callee, through which a batch launches its kernels. */
#pragma once

#include "base/common.h"

int batch_init(PyObject *module);
