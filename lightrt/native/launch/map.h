#pragma once

#include "base/common.h"

int map_init(PyObject *module);
