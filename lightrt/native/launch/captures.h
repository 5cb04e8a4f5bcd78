/* Part of the lookup step: read the Python values that a kernel captures, and verify what its code assumes of each.
 *
 * A capture is a fetch followed by a guard. It fetches its value either from a fixed holder or from its parent, which
 * is an argument or an earlier capture. So a path such as `self.grids[2]` is a chain of captures. */
#pragma once

#include "arrays/type_keys.h"
#include "cpython/inline_cache.h"

typedef enum {
    FETCH_GLOBAL, /* holder[key], where holder is the dict of a module */
    FETCH_CELL,   /* the contents of the cell `holder` */

    FETCH_ATTRIBUTE, /* getattr(parent, key) */
    FETCH_ITEM,      /* parent[key] */
    FETCH_DICT_ITEM, /* the entry of a dict, whatever its class does about a missing key */
    FETCH_OWN,       /* the parent's own attribute, whatever its class has */
    FETCH_INHERITED, /* what the parent's class has under `key`, unless the parent has an attribute of its own */
    FETCH_LIST_ITEM,
    FETCH_CLOSURE,  /* the contents of cell `key` of the parent, a function */
    FETCH_BORROWED, /* holder(parent): the importer of a foreign array, or `tuple` for the keys of a dict */

    /* The values of these live as long as the parent does, so a launch needs no reference to them. */
    FETCH_SELF,   /* the parent itself, to put a further guard on it */
    FETCH_STORED, /* the parent's slot that `holder` describes, which is set once */
    FETCH_TUPLE_ITEM,
} Fetch;

typedef enum {
    GUARD_TYPE_KEY, /* it has `type_key`; `expected` keeps its type alive, so the address is not reused */
    GUARD_IDENTITY, /* it is `expected` */
    GUARD_REFERENT, /* it is what the weak reference `expected` refers to */
    GUARD_CONSTANT, /* it has the type and the bits of `expected`: 1 is not 1.0, and 0.0 is not -0.0 */
    GUARD_LENGTH,   /* it is a list or tuple of type `expected`, whose length is in `type_key` */
    GUARD_FUNCTION, /* it is a function with the code and globals in the pair `expected` */
    GUARD_ABSENT,   /* there is no such value, as when no global shadows a builtin */
    GUARD_ALIAS,    /* the first of `others` that is the same object has the index in `type_key`; or none is */
    GUARD_APART,    /* `others` are arrays in groups, which do not overlap; a byte of `key` is 1 where a group starts */
} Guard;

typedef struct {
    Fetch fetch;
    Guard guard;
    bool is_needed; /* a leaf or a later capture uses the value */
    TypeKey type_key;
    Py_ssize_t parent;
    InlineCache cache;
    PyObject *holder, *key, *expected; /* owned */
    Py_ssize_t *others, other_count;   /* for the last two guards, the positions in the tuple `expected` */
} Capture;

typedef enum { MATCH_ERROR = -1, MATCH_NO, MATCH_YES } Match;

HOT bool has_parent(const Capture *capture) { return capture->fetch > FETCH_CELL; }

/* Whether a launch must hold a reference to the value, since Python could drop the last other one meanwhile. */
HOT bool is_kept(const Capture *capture) { return capture->is_needed && capture->fetch < FETCH_SELF; }

/* On a match, this stores the value in *value if the capture is needed, and holds a reference to it if it is kept. It
 * sets `called_out` if the fetch may have run Python, which may also have let other threads run. */
Match verify_capture(Capture *capture, PyObject *parent, PyObject **value, bool *called_out);

/* Reads (fetch, parent, holder, key, guard, expected, type key). `position` is the capture's index among the values of
 * the launch: see value_of. */
int parse_capture(PyObject *description, Py_ssize_t position, Capture *capture);

int captures_init(PyObject *module);
