#include "launch/lookup.h"

#include <string.h>

/* Returns false if an exception is set, including one left by an earlier attempt at the lookup. */
HOT bool read_type_keys(PyObject *const *args, Py_ssize_t count, TypeKey *type_keys) {
    if (PyErr_Occurred())
        return false;
    for (Py_ssize_t i = 0; i < count; i++)
        if ((type_keys[i] = type_key_of(args[i])) == TYPE_KEY_ERROR)
            return false;
    return true;
}

Specialization *search_table(Launcher *self, const Specialization *tried, PyObject *const *args,
                             PyObject **captured, Py_ssize_t stack_slots) {
    Py_ssize_t count = self->parameters.count;
    TypeKey type_keys[count + 1];
    if (!read_type_keys(args, count, type_keys))
        return NULL;
    for (Specialization *each = self->table[table_index(type_keys, count)]; each; each = each->next) {
        bool fits = each->capture_count + each->slot_count <= stack_slots;
        if (each == tried || !fits || memcmp(type_keys, each->type_keys, (size_t)count * sizeof(TypeKey)))
            continue;
        if (verify_captures(each, args, captured) == MATCH_YES)
            return self->shards[own_shard()].last = each;
        if (!read_type_keys(args, count, type_keys)) /* a property may have changed an argument in place */
            return NULL;
    }
    return NULL;
}

Match is_served(Launcher *self, PyObject *const *args) {
    Py_ssize_t stack_slots = self->stack_slots; /* read once, since another thread may raise it */
    PyObject *captured[stack_slots + 1];
    Specialization *found = search_table(self, NULL, args, captured, stack_slots);
    if (!found)
        return PyErr_Occurred() ? MATCH_ERROR : MATCH_NO;
    make_guard_stubs(found);
    release_captures(found, captured);
    return MATCH_YES;
}
