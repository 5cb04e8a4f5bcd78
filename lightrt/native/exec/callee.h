#pragma once

#include "exec/abi.h"

/* Adds a note to the exception that is set. */
void name_the_launch(Origin origin);

int callee_init(PyObject *module);
