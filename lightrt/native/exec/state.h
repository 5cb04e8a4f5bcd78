/* State: the attributes, globals, cells and items that a launch assigns to.
 *
 * Generated code cannot touch Python's objects, since it may not hold the GIL. So each assignment leaves its value in a
 * block of slots, and the last value of each variable is written back when the launch ends, by an error too.
 * compiler/frontend/guards/state.py lays the block out. */
#pragma once

#include "cpython/inline_cache.h"
#include "exec/output.h"

/* The block starts with the address of its layout. Then comes one slot for each variable, with the number of the
 * assignment to it that ran last, counted from 1, or 0 if none has. The assignments' values follow. */
enum { STATE_LAYOUT, STATE_VARIABLES };

typedef struct {
    Py_ssize_t holder; /* the slot of the context that has the object which holds it */
    int is_item;       /* it is holder[key], and not an attribute */
    PyObject *key;     /* borrowed from the description */
    InlineCache cache;
} StateVariable;

typedef struct {
    Py_ssize_t first, count; /* its slots in the block */
    Box value;
} StateAssignment;

/* Everything but the inline caches is immutable. */
typedef struct {
    Entry entry; /* of the code itself */
    Py_ssize_t slot_count, variable_count, assignment_count;
    StateVariable *variables;
    StateAssignment *assignments;
    PyObject *description; /* owned */
} StateLayout;

/* Returns the assignment to a variable that ran last, or NULL. */
static inline const StateAssignment *last_assignment(const Slot *block, Py_ssize_t variable) {
    const StateLayout *layout = block[STATE_LAYOUT].p;
    int64_t number = block[STATE_VARIABLES + variable].i;
    return number ? &layout->assignments[number - 1] : NULL;
}

/* Code.keep_state(slots, variables, assignments) puts an entry that writes back in front of the code's own. */
PyObject *code_keep_state(PyObject *code, PyObject *description);
void free_state_layout(StateLayout *layout);

int state_init(PyObject *module);
