/* Shortcuts: a specialization's checks, lookup and context as straight machine code, with what they expect built in.
 *
 * Each of those steps is a loop in C, over the arguments, the captures or the leaves, and that loop is the definition.
 * A shortcut does the usual case of one turn and falls into the next. At anything else it returns the number of that
 * turn, of which it has done nothing; the loop does that turn, and takes the shortcut from the next. So a shortcut
 * never decides against a call, calls nothing and needs no stack. Where there are none, the loops do it all. */
#pragma once

#include "exec/abi.h"

typedef Py_ssize_t (*GuardStub)(PyObject *const *args, PyObject **captured, Slot *context, PyTypeObject *ndarray);

typedef struct {
    GuardStub *checks, *lookup, *context; /* one for each turn and one for the end; NULL where there is none */
    void *memory;
    size_t bytes;
} GuardStubs;

struct Specialization;

/* Once, after its first lookup, which has located its attributes. It cannot fail, only make none. */
void make_guard_stubs(struct Specialization *specialization);
void free_guard_stubs(GuardStubs *stubs);

int guard_stubs_init(PyObject *module);
