/* Launcher: the callable base class of a kernel. C handles the calls that find compiled code, and the Python subclass
 * handles those that miss. */
#pragma once

#include "launch/binding.h"
#include "launch/specialization.h"

enum { TABLE_BITS = 5 };

/* What a kernel remembers from one launch to the next. See base/threads.h. */
typedef struct {
    SHARD_PADDING
    Sampler sampler;
    Specialization *SHARED last; /* borrowed: the latest hit */
} Shard;

/* Only a thread that holds Python's compile lock adds a specialization, and it links that in last. None is ever
 * removed, so a launch may search and borrow them with no lock. */
typedef struct {
    PyObject_HEAD
    vectorcallfunc vectorcall;
    SHARED Py_ssize_t direct_count; /* the argument count of a call that needs no binding, or -1 */
    SHARED Py_ssize_t stack_slots;  /* the most slots that any specialization needs for its captures and context */
    Shard shards[SHARDS];
    struct {
        SHARD_PADDING
        Parameters parameters;
    };
    Specialization *SHARED table[1 << TABLE_BITS]; /* owned chains, by the hash of the type keys */
} Launcher;

extern PyTypeObject LauncherType;

/* The names of the methods that the Python subclass supplies. */
extern PyObject *miss_handler_name, *unbound_handler_name;

PyObject *launch(PyObject *launcher, PyObject *const *args, size_t nargsf, PyObject *keywords);

/* Runs code on a context that is packed already, and boxes its result. */
PyObject *run_context(Code *code, const Slot *context);

static inline size_t table_index(const TypeKey *type_keys, Py_ssize_t count) {
    uint64_t hash = 0;
    for (Py_ssize_t i = 0; i < count; i++)
        hash = (hash ^ type_keys[i]) * 0x9E3779B97F4A7C15u;
    return hash >> (64 - TABLE_BITS);
}

int launcher_init(PyObject *module);
