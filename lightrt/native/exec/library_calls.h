/* A library call: generated code has Python call one of numpy's or scipy's functions, and takes its results. */
#pragma once

#include "exec/abi.h"

/* The `call_python` runtime call. It hands the site's values to its handler, which has checked the kinds of the results
 * and returns a flat tuple of arrays and Python numbers. Their slots replace the site's in Frame.values. */
int call_library(Frame *frame, int64_t site);
