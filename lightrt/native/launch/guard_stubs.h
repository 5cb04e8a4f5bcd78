/* Guard stubs: a specialization's checks, lookup and context steps as straight-line machine code, with the expected
 * types, flags and offsets built in.
 *
 * Each of those steps is a loop in specialization.c, whose items are the arguments, the captures or the leaves. That
 * loop defines the behaviour. A stub handles the usual case of one item and falls through to the next item's stub. In
 * any other case it takes a side exit, which returns the item's index before the stub has had any effect. The C loop
 * handles that item, and re-enters the stubs at the next one.
 *
 * So a stub never rejects a call, calls nothing and needs no stack. Where there are no stubs, the loops do all the
 * work. */
#pragma once

#include "exec/abi.h"

typedef Py_ssize_t (*GuardStub)(PyObject *const *args, PyObject **captured, Slot *context, PyTypeObject *ndarray);

typedef struct {
    GuardStub *checks, *lookup, *context; /* an entry for each item and one for the end; NULL if it has no stub */
    void *memory;
    size_t bytes;
} GuardStubs;

struct Specialization;

/* Writes the stubs, once. Call it after the specialization's first lookup, which fills the inline caches of its
 * attributes. It reports no errors: if anything goes wrong, there are simply no stubs. */
void make_guard_stubs(struct Specialization *specialization);
void free_guard_stubs(GuardStubs *stubs);

int guard_stubs_init(PyObject *module);
