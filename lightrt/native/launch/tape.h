/* Tape: while one is open, each launch of its thread goes to a *twin* of the kernel, which Python supplies.
 *
 * A twin that records has two programs: see compiler/frontend/derivatives/taping.py. Its forward sweep pushes onto the
 * tape's stacks, and the tape notes its context and which memory it used. `reverse` runs the other program of each
 * record, from the last to the first. That reads no array of the user's, so an owner is held only to keep its
 * addresses from being used again. */
#pragma once

#include "launch/launcher.h"

/* Returns the twin to launch in place of this kernel, the kernel itself if the thread has no tape to follow, or NULL
 * with an exception set. Call end_twin after a launch of any other. */
Launcher *begin_twin(Launcher *kernel);
void end_twin(void);

int tape_init(PyObject *module);
