#include "launch/specialization.h"

bool check_from(Py_ssize_t turn, const Specialization *self, PyObject *const *args) {
    for (; turn != Py_SIZE(self); turn = skip(self->shortcuts.checks, turn + 1, args, NULL, NULL))
        if (type_key_of(args[turn]) != self->words[turn])
            return false;
    return true;
}

/* Python can set an array's shape, dtype or flags in place, after its word has been compared. A loan never changes. */
static bool arrays_are_unchanged(const Specialization *self, PyObject *const *args, PyObject *const *captured) {
    for (const Leaf *leaf = self->leaves; leaf != self->leaves + self->leaf_count; leaf++) {
        Py_ssize_t position = leaf->value;
        Word word = position < Py_SIZE(self) ? self->words[position] : self->captures[position - Py_SIZE(self)].word;
        bool can_change = word & WORD_IS_ARRAY && !(flags_of_word(word) & FLAG_BORROWED);
        if (can_change && type_key_of(value_of(self, args, captured, position)) != word)
            return false;
    }
    return true;
}

Match verify_from(Py_ssize_t turn, Specialization *self, PyObject *const *args, PyObject **captured) {
    bool called_out = false;
    for (; turn != self->capture_count; turn = skip(self->shortcuts.lookup, turn + 1, args, captured, NULL)) {
        Capture *capture = &self->captures[turn];
        PyObject *parent = has_parent(capture) ? value_of(self, args, captured, capture->parent) : NULL;
        Match match = verify_capture(capture, parent, &captured[turn], &called_out);
        if (match != MATCH_YES) {
            while (turn--)
                if (is_kept(&self->captures[turn]))
                    Py_DECREF(captured[turn]);
            return match;
        }
    }
    if (!called_out || arrays_are_unchanged(self, args, captured))
        return MATCH_YES;
    release_captures(self, captured);
    return PyErr_Occurred() ? MATCH_ERROR : MATCH_NO;
}

const Leaf *pack_from(Py_ssize_t turn, const Specialization *self, PyObject *const *args, PyObject **captured,
                      Slot *context) {
    for (; turn != self->leaf_count; turn = skip(self->shortcuts.context, turn + 1, args, captured, context)) {
        const Leaf *leaf = &self->leaves[turn];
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

static int make_room_for_shortcuts(Specialization *self) {
    Shortcuts *room = &self->shortcuts;
    if (!(room->checks = allocate_zeroed(Py_SIZE(self) + self->capture_count + self->leaf_count + 3, sizeof(Shortcut))))
        return -1;
    room->lookup = room->checks + Py_SIZE(self) + 1;
    room->context = room->lookup + self->capture_count + 1;
    return 0;
}

static PyObject *specialization_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    PyObject *words, *types, *captures, *leaves, *code, *counters, *on_out_of_range;
    if (!PyArg_ParseTuple(args, "O!OO!O!O!O!O", &PyTuple_Type, &words, &types, &PyTuple_Type, &captures,
                          &PyTuple_Type, &leaves, &CodeType, &code, &CountersType, &counters, &on_out_of_range))
        return NULL;
    Specialization *self = (Specialization *)type->tp_alloc(type, PyTuple_GET_SIZE(words));
    if (!self)
        return NULL;
    self->code = (Code *)Py_NewRef(code);
    self->counters = (Counters *)Py_NewRef(counters);
    self->types = Py_NewRef(types);
    self->on_out_of_range = Py_NewRef(on_out_of_range);
    for (Py_ssize_t i = 0; i < Py_SIZE(self); i++)
        self->words[i] = PyLong_AsUnsignedLongLong(PyTuple_GET_ITEM(words, i));
    if (PyErr_Occurred() || parse_captures(self, captures) || parse_leaves(self, leaves) ||
        make_room_for_shortcuts(self))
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
    }
    PyMem_Free(self->captures);
    PyMem_Free(self->kept);
    PyMem_Free(self->leaves);
    free_shortcuts(&self->shortcuts);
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
    .tp_basicsize = offsetof(Specialization, words),
    .tp_itemsize = sizeof(Word),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_new = specialization_new,
    .tp_traverse = (traverseproc)specialization_traverse,
    .tp_dealloc = (destructor)specialization_dealloc,
};
