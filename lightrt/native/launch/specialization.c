#include "launch/specialization.h"

#include "arrays/geometry.h"
bool check_from(Py_ssize_t item, const Specialization *self, PyObject *const *args) {
    for (; item != Py_SIZE(self); item = run_stubs(self->stubs.checks, item + 1, args, NULL, NULL))
        if (type_key_of(args[item]) != self->type_keys[item])
            return false;
    return true;
}

/* Python code that runs during the lookup can change an array's shape, dtype or flags in place, after its type key has
 * been compared. A BorrowedArray never changes, so it needs no second check. */
static bool arrays_are_unchanged(const Specialization *self, PyObject *const *args, PyObject *const *captured) {
    for (const Leaf *leaf = self->leaves; leaf != self->leaves + self->leaf_count; leaf++) {
        Py_ssize_t position = leaf->value;
        TypeKey type_key =
            position < Py_SIZE(self) ? self->type_keys[position] : self->captures[position - Py_SIZE(self)].type_key;
        bool is_array = leaf->packing != PACK_REFERENCE && type_key & TYPE_KEY_IS_ARRAY;
        bool can_change = is_array && !(flags_of_type_key(type_key) & FLAG_BORROWED);
        if (can_change && type_key_of(value_of(self, args, captured, position)) != type_key)
            return false;
    }
    return true;
}

static Match verify_alias(const Specialization *self, const Capture *capture, PyObject *value, PyObject *const *args,
                          PyObject *const *captured) {
    Py_ssize_t first = 0;
    while (first < capture->other_count && value_of(self, args, captured, capture->others[first]) != value)
        first++;
    return (TypeKey)first == capture->type_key ? MATCH_YES : MATCH_NO;
}

static Match verify_apart(const Specialization *self, const Capture *capture, PyObject *const *args,
                          PyObject *const *captured) {
    ByteRange ranges[capture->other_count];
    for (Py_ssize_t i = 0, earlier = 0; i < capture->other_count; i++) {
        if (!read_byte_range(value_of(self, args, captured, capture->others[i]), &ranges[i]))
            return MATCH_ERROR;
        earlier = PyBytes_AS_STRING(capture->key)[i] ? i : earlier;
        for (Py_ssize_t j = 0; j < earlier; j++)
            if (Py_MAX(ranges[i].first, ranges[j].first) < Py_MIN(ranges[i].end, ranges[j].end))
                return MATCH_NO;
    }
    return MATCH_YES;
}

PER_THREAD uint64_t lookups_that_called_out;

Match verify_from(Py_ssize_t item, Specialization *self, PyObject *const *args, PyObject **captured) {
    bool called_out = false;
    for (; item != self->capture_count; item = run_stubs(self->stubs.lookup, item + 1, args, captured, NULL)) {
        Capture *capture = &self->captures[item];
        PyObject *parent = has_parent(capture) ? value_of(self, args, captured, capture->parent) : NULL;
        Match match = capture->guard == GUARD_ALIAS   ? verify_alias(self, capture, parent, args, captured)
                      : capture->guard == GUARD_APART ? verify_apart(self, capture, args, captured)
                                                      : verify_capture(capture, parent, &captured[item], &called_out);
        if (unlikely(called_out))
            lookups_that_called_out++;
        if (match != MATCH_YES) {
            while (item--)
                if (is_kept(&self->captures[item]))
                    Py_DECREF(captured[item]);
            return match;
        }
    }
    if (!called_out || arrays_are_unchanged(self, args, captured))
        return MATCH_YES;
    release_captures(self, captured);
    return PyErr_Occurred() ? MATCH_ERROR : MATCH_NO;
}

const Leaf *pack_from(Py_ssize_t item, const Specialization *self, PyObject *const *args, PyObject **captured,
                      Slot *context) {
    for (; item != self->leaf_count; item = run_stubs(self->stubs.context, item + 1, args, captured, context)) {
        const Leaf *leaf = &self->leaves[item];
        if (!pack_leaf(leaf, value_of(self, args, captured, leaf->value), context))
            return leaf;
    }
    return NULL;
}

static void need(Specialization *self, Py_ssize_t position) {
    Py_ssize_t number = position - Py_SIZE(self);
    if (number < 0 || self->captures[number].is_needed)
        return;
    self->captures[number].is_needed = true;
    if (is_kept(&self->captures[number]))
        self->kept[self->kept_count++] = number;
}

static int parse_captures(Specialization *self, PyObject *captures) {
    if (!(self->captures = allocate_zeroed(PyTuple_GET_SIZE(captures), sizeof(Capture))) ||
        !(self->kept = allocate_zeroed(PyTuple_GET_SIZE(captures), sizeof(Py_ssize_t))))
        return -1;
    self->capture_count = PyTuple_GET_SIZE(captures);
    for (Py_ssize_t i = 0; i < self->capture_count; i++) {
        if (parse_capture(PyTuple_GET_ITEM(captures, i), Py_SIZE(self) + i, &self->captures[i]) < 0)
            return -1;
        need(self, self->captures[i].parent);
        for (Py_ssize_t other = 0; other < self->captures[i].other_count; other++)
            need(self, self->captures[i].others[other]);
    }
    return 0;
}

static int parse_leaves(Specialization *self, PyObject *leaves) {
    if (!(self->leaves = allocate_zeroed(PyTuple_GET_SIZE(leaves), sizeof(Leaf))))
        return -1;
    self->leaf_count = PyTuple_GET_SIZE(leaves);
    for (Py_ssize_t i = 0; i < self->leaf_count; i++) {
        Leaf *leaf = &self->leaves[i];
        Py_ssize_t slots = parse_leaf(PyTuple_GET_ITEM(leaves, i), Py_SIZE(self) + self->capture_count, leaf);
        if (slots < 0)
            return -1;
        leaf->slot = self->slot_count;
        self->slot_count += slots;
        need(self, leaf->value);
    }
    return 0;
}

static int allocate_stub_tables(Specialization *self) {
    GuardStubs *stubs = &self->stubs;
    if (!(stubs->checks =
              allocate_zeroed(Py_SIZE(self) + self->capture_count + self->leaf_count + 3, sizeof(GuardStub))))
        return -1;
    stubs->lookup = stubs->checks + Py_SIZE(self) + 1;
    stubs->context = stubs->lookup + self->capture_count + 1;
    return 0;
}

static PyObject *specialization_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    PyObject *type_keys, *types, *captures, *leaves, *code, *counters, *on_out_of_range;
    if (!PyArg_ParseTuple(args, "O!OO!O!O!O!O", &PyTuple_Type, &type_keys, &types, &PyTuple_Type, &captures,
                          &PyTuple_Type, &leaves, &CodeType, &code, &CountersType, &counters, &on_out_of_range))
        return NULL;
    Specialization *self = (Specialization *)type->tp_alloc(type, PyTuple_GET_SIZE(type_keys));
    if (!self)
        return NULL;
    self->code = (Code *)Py_NewRef(code);
    self->counters = (Counters *)Py_NewRef(counters);
    self->types = Py_NewRef(types);
    self->on_out_of_range = Py_NewRef(on_out_of_range);
    for (Py_ssize_t i = 0; i < Py_SIZE(self); i++)
        self->type_keys[i] = PyLong_AsUnsignedLongLong(PyTuple_GET_ITEM(type_keys, i));
    if (PyErr_Occurred() || parse_captures(self, captures) || parse_leaves(self, leaves) ||
        allocate_stub_tables(self))
        Py_CLEAR(self);
    return (PyObject *)self;
}

static int specialization_traverse(Specialization *self, visitproc visit, void *arg) {
    Py_VISIT(self->code);
    Py_VISIT(self->next);
    Py_VISIT(self->types);
    Py_VISIT(self->on_out_of_range);
    for (Py_ssize_t i = 0; i < self->capture_count; i++) {
        Py_VISIT(self->captures[i].holder);
        Py_VISIT(self->captures[i].key);
        Py_VISIT(self->captures[i].expected);
    }
    return 0;
}

static void specialization_dealloc(Specialization *self) {
    PyObject_GC_UnTrack(self);
    for (Py_ssize_t i = 0; i < self->capture_count; i++) {
        Py_XDECREF(self->captures[i].holder);
        Py_XDECREF(self->captures[i].key);
        Py_XDECREF(self->captures[i].expected);
        PyMem_Free(self->captures[i].others);
    }
    PyMem_Free(self->captures);
    PyMem_Free(self->kept);
    PyMem_Free(self->leaves);
    free_guard_stubs(&self->stubs);
    Py_DECREF(self->code);
    Py_DECREF(self->counters);
    Py_XDECREF(self->next);
    Py_DECREF(self->types);
    Py_DECREF(self->on_out_of_range);
    Py_TYPE(self)->tp_free(self);
}

PyTypeObject SpecializationType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "lightrt._native.Specialization",
    .tp_basicsize = offsetof(Specialization, type_keys),
    .tp_itemsize = sizeof(TypeKey),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_new = specialization_new,
    .tp_traverse = (traverseproc)specialization_traverse,
    .tp_dealloc = (destructor)specialization_dealloc,
};
