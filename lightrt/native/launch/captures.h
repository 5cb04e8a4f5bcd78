/* Step 2, lookup: read what a kernel captures, and verify what its code assumes of each value.
 *
 * A capture fetches its value from a fixed holder or from its parent, which is an argument or an earlier capture. So a
 * path such as `self.grids[2]` is a chain of them. */
#pragma once

#include "arrays/type_keys.h"
#include "cpython/inline_cache.h"

typedef enum {
    FETCH_GLOBAL, /* holder[key], where holder is the dict of a module */
    FETCH_CELL,   /* the contents of the cell `holder` */

    FETCH_ATTRIBUTE, /* getattr(parent, key) */
    FETCH_ITEM,      /* parent[key] */
    FETCH_LIST_ITEM,
    FETCH_CLOSURE,  /* the contents of cell `key` of the parent, a function */
    FETCH_BORROWED, /* holder(parent), where holder is the lender of a foreign array */

    /* These last as long as the parent does. */
    FETCH_SELF,   /* the parent itself: a further guard on it */
    FETCH_STORED, /* the parent's slot that `holder` describes, which is set once */
    FETCH_TUPLE_ITEM,
} Fetch;

typedef enum {
    GUARD_TYPE_KEY, /* it has this word; `expected` is its type, kept so that the address stays its own */
    GUARD_IDENTITY, /* it is `expected` */
    GUARD_CONSTANT, /* it has the type and the bits of `expected`: 1 is not 1.0, and 0.0 is not -0.0 */
    GUARD_LENGTH,   /* it is a list or tuple of type `expected` and length `word` */
    GUARD_FUNCTION, /* it is a function with the code and globals in the pair `expected` */
    GUARD_ABSENT,   /* there is none: a builtin has not been shadowed */
} Guard;

typedef struct {
    Fetch fetch;
    Guard guard;
    bool is_needed; /* by a leaf or a later capture */
    TypeKey type_key;
    Py_ssize_t parent;
    InlineCache cache;
    PyObject *holder, *key, *expected; /* owned */
} Capture;

typedef enum { MATCH_ERROR = -1, MATCH_NO, MATCH_YES } Match;

HOT bool has_parent(const Capture *capture) { return capture->fetch > FETCH_CELL; }

/* Whether a launch must hold a reference to the value, since Python could drop the last other one meanwhile. */
HOT bool is_kept(const Capture *capture) { return capture->is_needed && capture->fetch < FETCH_SELF; }

/* On a match, leaves the value if it is needed, and a reference to it if it is kept.
 * Sets `called_out` if the fetch may have run Python, and so let other threads run. */
Match verify_capture(Capture *capture, PyObject *parent, PyObject **value, bool *called_out);

/* Reads (fetch, parent, holder, key, guard, expected, word). `position` is the capture's place in the values. */
int parse_capture(PyObject *description, Py_ssize_t position, Capture *capture);

int captures_init(PyObject *module);
