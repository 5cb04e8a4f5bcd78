/* Random numbers from numpy's Generator and RandomState, made by numpy's own C functions from the object's own bit
 * generator. They are therefore the numbers that Python would get, and leave the state that it would leave.
 *
 * A launch takes a bit generator's lock at its first draw, and keeps it until the launch ends or runs any Python. A loop
 * that draws is never run in parallel, so all of this runs on the launching thread. */
#pragma once

#include "exec/abi.h"

/* The operands of a draw, in Frame.values. With no DRAW_OUT it gives one number, at the start of Frame.values.
 * Integers run from DRAW_LOW to DRAW_LOW + DRAW_SPAN. DRAW_LEGACY is 0 for a Generator. For a RandomState it is nonzero,
 * and for normal numbers it is the offset in the object of the one that is kept from the last pair. */
enum { DRAW_SOURCE, DRAW_OUT, DRAW_COUNT, DRAW_LEGACY, DRAW_LOW, DRAW_SPAN };

/* The `draw` runtime call. */
int draw_numbers(Frame *frame, int64_t routine);

/* Releases the locks. It needs the GIL, and keeps any exception that is set. */
void close_sources(Frame *frame);

/* Exports load_draws(path), which finds the routines in numpy's library and returns their numbers, by name. */
int draws_init(PyObject *module);
