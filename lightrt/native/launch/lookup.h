/* Step 2 of a launch, lookup: find the specialization for the arguments' type keys and the captured values. */
#pragma once

#include "launch/launcher.h"

/* Returns NULL on a miss, or with an exception set. While a property runs, another thread can install a specialization
 * that needs more stack slots than this launch has reserved. That counts as a miss too, and the launch starts again. */
Specialization *search_table(Launcher *self, const Specialization *tried, PyObject *const *args, PyObject **captured,
                             Py_ssize_t stack_slots);

/* Whether the latest hit serves this launch too. `same_keys` says that its type keys match. */
HOT bool hits_again(Specialization *latest, bool same_keys, PyObject *const *args, PyObject **captured) {
    return likely(same_keys) && (!latest->capture_count || likely(verify_captures(latest, args, captured) == MATCH_YES));
}

/* Whether a launch with these bound arguments would find code. */
Match is_served(Launcher *self, PyObject *const *args);
