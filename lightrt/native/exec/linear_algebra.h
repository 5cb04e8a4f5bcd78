/* Large products and factorisations, through the inner loops of numpy's own generalised ufuncs. Those call the BLAS and
 * LAPACK that numpy was built with, take any strides and need no Python objects, so any thread may run them. */
#pragma once

#include "exec/abi.h"

/* The `linear_algebra` runtime call. `operands` has an address for each array, then the loop's core dimensions, then
 * its core strides. It leaves in operands[0] whether the matrix was singular, or not positive definite. */
int run_linear_algebra(Frame *frame, int64_t routine, int64_t type_number, Slot *operands);

/* Exports LINEAR_ALGEBRA, which gives the number of each routine that this numpy has, by name. */
int linear_algebra_init(PyObject *module);
