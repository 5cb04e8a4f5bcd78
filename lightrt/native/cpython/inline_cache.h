/* Where CPython keeps a global or an attribute, so that reading it again takes a few loads and runs no Python.
 *
 * This is all that lightrt knows of the interpreter's insides. Each `read` returns a borrowed reference, or NULL when
 * it is not sure; the caller then asks through the public API. */
#pragma once

#include "cpython/internals.h"

typedef enum { CACHE_UNKNOWN, CACHE_SLOT, CACHE_INSTANCE } CacheKind;

typedef struct {
    /* In a dict. If its table has this shape, and the entry this far into it has the key, that has the value. */
    uint32_t shape;
    Py_ssize_t entry_at;
    bool is_uncacheable; /* the dict holds an equal string, not this one, so stop searching for it */

    /* Of the dict when it was last seen to lack the key, or of the type that the members below are true of. A type's
     * version changes with anything in it or in its bases, and no two types share one. */
    uint64_t version;
    CacheKind kind;
    Py_ssize_t index; /* a slot's offset, or a place among an instance's own values; -1 if there is none */
} InlineCache;

/* This one is always sure: NULL means that the key is not there. */
PyObject *read_entry(InlineCache *cache, PyObject *dict, PyObject *name);
bool lacks_entry(InlineCache *cache, PyObject *dict, PyObject *name);

PyObject *read_attribute(InlineCache *cache, PyObject *object, PyObject *name);

HOT PyObject *read_slot(PyObject *object, Py_ssize_t offset) { return *(PyObject **)((char *)object + offset); }

/* Of the slot that this descriptor reads, or -1 if it is no such descriptor. */
Py_ssize_t offset_of_slot(PyObject *descriptor);
