/* The methods of Code that prepare it for a GPU. Each replaces Code.entry with a function that calls the old entry, so
 * a launch on the CPU pays nothing for them. */
#pragma once

#include "base/common.h"

extern PyMethodDef cuda_code_methods[];
