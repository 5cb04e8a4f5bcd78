/* Specialization: the calls that one piece of code serves, and how to pack them for it. */
#pragma once

#include "exec/code.h"
#include "launch/captures.h"
#include "launch/context.h"
#include "launch/guard_stubs.h"
#include "profile/counters.h"

/* The GIL protects the captures' inline caches and the guard stubs, and a build without it has neither. Everything else
 * is immutable. */
typedef struct Specialization {
    PyObject_VAR_HEAD /* the size is the number of arguments */
    Code *code;
    Counters *counters;
    GuardStubs stubs;
    Py_ssize_t capture_count, leaf_count, kept_count, slot_count;
    Capture *captures;
    Leaf *leaves;
    Py_ssize_t *kept;            /* the numbers of the captures that a launch holds a reference to */
    struct Specialization *next; /* owned: the next in its bucket of the launcher's table */
    PyObject *types;             /* keeps the arguments' types alive, since type keys hold their addresses */
    PyObject *on_out_of_range;   /* called with (position, value, arguments) in place of the code */
    TypeKey type_keys[];
} Specialization;

extern PyTypeObject SpecializationType;

/* The values of a launch are numbered as one list: the arguments, then one for each capture. */
HOT PyObject *value_of(const Specialization *self, PyObject *const *args, PyObject *const *captured,
                       Py_ssize_t position) {
    return position < Py_SIZE(self) ? args[position] : captured[position - Py_SIZE(self)];
}

/* Runs a step's guard stubs from `item` on, and returns the index of the first item that they did not handle. */
HOT Py_ssize_t run_stubs(const GuardStub *step, Py_ssize_t item, PyObject *const *args, PyObject **captured,
                         Slot *context) {
    return likely(step[item]) ? step[item](args, captured, context, ndarray_type) : item;
}

/* Each of the three steps has two parts. An inline function runs the guard stubs, which usually do everything. If they
 * stop at an item, it calls a `_from` function, which is the C loop that carries on from that item. */

bool check_from(Py_ssize_t item, const Specialization *self, PyObject *const *args);

HOT bool type_keys_match(const Specialization *self, PyObject *const *args) {
    Py_ssize_t item = run_stubs(self->stubs.checks, 0, args, NULL, NULL);
    return likely(item == Py_SIZE(self)) || check_from(item, self, args);
}

/* This grows whenever a lookup may have run Python. One that leaves it unchanged has had no side effect. */
extern PER_THREAD uint64_t lookups_that_called_out;

Match verify_from(Py_ssize_t item, Specialization *self, PyObject *const *args, PyObject **captured);

/* On a match, `captured` holds each value that is needed. The launch has a reference to each kept value, so a captured
 * array stays alive even if another thread rebinds its name during the launch. */
HOT Match verify_captures(Specialization *self, PyObject *const *args, PyObject **captured) {
    Py_ssize_t item = run_stubs(self->stubs.lookup, 0, args, captured, NULL);
    return likely(item == self->capture_count) ? MATCH_YES : verify_from(item, self, args, captured);
}

HOT void release_captures(const Specialization *self, PyObject *const *captured) {
    for (const Py_ssize_t *kept = self->kept, *end = kept + self->kept_count; kept != end; kept++)
        Py_DECREF(captured[*kept]);
}

const Leaf *pack_from(Py_ssize_t item, const Specialization *self, PyObject *const *args, PyObject **captured,
                      Slot *context);

/* Returns NULL on success. Otherwise it returns the leaf whose value is out of range or, if an exception is set, could
 * not be read. */
HOT const Leaf *pack_context(const Specialization *self, PyObject *const *args, PyObject **captured, Slot *context) {
    Py_ssize_t item = run_stubs(self->stubs.context, 0, args, captured, context);
    return likely(item == self->leaf_count) ? NULL : pack_from(item, self, args, captured, context);
}
