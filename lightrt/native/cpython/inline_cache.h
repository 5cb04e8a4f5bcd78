/* Inline caches for globals and attributes. A cache remembers where CPython keeps a value, so that reading it again
 * takes a few loads and runs no Python.
 *
 * Each `read` function returns a new reference, or NULL when it cannot be sure of the answer. The caller then asks
 * through the public API. The GIL protects the caches: a build without one has public_api.c, which leaves them alone. */
#pragma once

#include "cpython/internals.h"

#include <structmember.h>

typedef enum { CACHE_UNKNOWN, CACHE_SLOT, CACHE_INSTANCE } CacheKind;

typedef struct {
    /* These locate a dict entry. If the dict's table has this shape, and the entry at this byte offset in the table
     * holds the key, then that entry holds the value. */
    uint32_t shape;
    Py_ssize_t entry_at;
    bool is_uncacheable; /* the dict's key is an equal string but another object, so stop searching for it */

    /* For a key that must be absent, this is the version of the dict when it was last seen to lack the key. For an
     * attribute, it is the version of the type that `kind` and `index` describe. A type's version changes when anything
     * in it or in its bases changes, and no two types share a version. */
    uint64_t version;
    CacheKind kind;
    Py_ssize_t index; /* a slot's offset, or an index into the instance's values; -1 if there is none */
    Py_ssize_t names_seen; /* how many names the instances' values had when `index` was looked for */
} InlineCache;

/* Unlike read_attribute, read_entry is always sure: NULL means that the key is not in the dict. */
PyObject *read_entry(InlineCache *cache, PyObject *dict, PyObject *name);
bool lacks_entry(InlineCache *cache, PyObject *dict, PyObject *name);

PyObject *read_attribute(InlineCache *cache, PyObject *object, PyObject *name);

/* These two are always sure. The first gives the object's own attribute, whatever its class has. The second gives what
 * its class has, unless the object's own attribute wins. */
PyObject *read_own(InlineCache *cache, PyObject *object, PyObject *name);
PyObject *read_inherited(InlineCache *cache, PyObject *object, PyObject *name);

/* Replaces the value of an attribute that exists. Returns false, having done nothing, if it cannot be sure how. */
bool replace_attribute(InlineCache *cache, PyObject *object, PyObject *name, PyObject *value);

/* This reference is borrowed. */
HOT PyObject *read_slot(PyObject *object, Py_ssize_t offset) { return *(PyObject **)((char *)object + offset); }

/* Returns the offset of the slot that this descriptor reads, or -1 if it is not a slot's descriptor. */
static inline Py_ssize_t offset_of_slot(PyObject *descriptor) {
    const PyMemberDef *member =
        Py_IS_TYPE(descriptor, &PyMemberDescr_Type) ? ((PyMemberDescrObject *)descriptor)->d_member : NULL;
    return member && member->type == T_OBJECT_EX && !(member->flags & ~READONLY) ? member->offset : -1;
}

/* Where to find a number that changes whenever a key is added to the dict. lacks_entry must have seen the dict. */
const uint64_t *version_of_dict(PyObject *dict);

int inline_cache_init(void);
