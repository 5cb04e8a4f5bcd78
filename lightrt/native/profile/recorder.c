#include "profile/recorder.h"

#include <structmember.h>

Recorder *SHARED running_recorders;
_Thread_local Ticks claimed_ticks;

static PyObject *new_scope_name;

static Node **bucket_for(Recorder *self, const Node *parent, const PyObject *label) {
    uint64_t hash = ((uintptr_t)parent * 31 + (uintptr_t)label) * 0x9E3779B97F4A7C15u;
    return &self->buckets[hash >> (64 - NODE_BUCKET_BITS)];
}

/* This and the functions that call it return NULL when memory runs out, and set no exception. */
static Node *new_node(Recorder *self, Node *parent, PyObject *label) {
    Node *node = PyMem_Malloc(sizeof(Node)), **bucket = bucket_for(self, parent, label);
    if (!node)
        return NULL;
    *node = (Node){.label = Py_XNewRef(label), .parent = parent, .number = self->node_count++,
                   .next_in_bucket = *bucket};
    return *bucket = node;
}

NOINLINE static Node *find_child(Recorder *self, Node *parent, PyObject *label) {
    Node *node = *bucket_for(self, parent, label);
    while (node && (node->parent != parent || node->label != label))
        node = node->next_in_bucket;
    return parent->recent = node ? node : new_node(self, parent, label);
}

HOT Node *child_of(Recorder *self, Node *parent, PyObject *label) {
    return likely(parent->recent && parent->recent->label == label) ? parent->recent : find_child(self, parent, label);
}

NOINLINE static Timeline *find_timeline(Recorder *self, const void *thread) {
    Timeline **link = &self->timelines;
    while (*link && (*link)->thread != thread)
        link = &(*link)->next;
    Timeline *found = *link;
    if (found) {
        *link = found->next;
    } else {
        Node *root = new_node(self, NULL, NULL);
        if (!root || !(found = PyMem_Malloc(sizeof(Timeline))))
            return NULL;
        *found = (Timeline){.thread = thread, .current = root};
    }
    found->next = self->timelines;
    return self->timelines = found;
}

/* A thread is identified by the address of its `claimed_ticks`. A new thread may get the address of one that has ended,
 * and then continues its timeline. So a program that starts a thread for each task does not get a tree for each
 * task. */
HOT Timeline *timeline_of(Recorder *self, const Ticks *thread) {
    return likely(self->timelines && self->timelines->thread == thread) ? self->timelines : find_timeline(self, thread);
}

/* Removes the time of whatever was nested in a launch. That made one of the steps long, so the time is subtracted from
 * the longest step first. */
COLD static void subtract_nested(double steps[STEPS], double nested) {
    for (int round = 0; round < STEPS; round++) {
        double *longest = steps;
        for (int step = 1; step < STEPS; step++)
            longest = steps[step] > *longest ? &steps[step] : longest;
        double taken = Py_MIN(nested, *longest);
        *longest -= taken;
        nested -= taken;
    }
}

void profile_launch(PyObject *label, Timing *timing, Ticks claimed_before) {
    Ticks *claimed = &claimed_ticks, *stamps = timing->stamps;
    double *steps = timing->steps;
    Ticks whole = ticks_between(stamps[0], stamps[STEPS]), nested = Py_MIN(*claimed - claimed_before, whole);
    *claimed = claimed_before + whole;
    if (unlikely(nested))
        subtract_nested(steps, (double)nested);

    for (Recorder *self = running_recorders; self; self = self->next) {
        if (unlikely(stamps[0] < self->started))
            continue;
        Timeline *timeline = timeline_of(self, claimed);
        Node *node = timeline ? child_of(self, timeline->current, label) : NULL;
        if (unlikely(!node))
            continue;
        node->count++;
        node->ticks += whole - nested;
#pragma GCC unroll STEPS
        for (int step = 0; step < STEPS; step++)
            node->steps[step] += steps[step];
        trace_launch(&self->trace, node->number, timing);
    }
}

int open_scope(Recorder *self, PyObject *label) {
    Ticks *claimed = &claimed_ticks;
    Timeline *timeline = timeline_of(self, claimed);
    Node *node = timeline ? child_of(self, timeline->current, label) : NULL;
    if (unlikely(!node)) {
        PyErr_NoMemory();
        return -1;
    }
    timeline->current = node;
    node->count++;
    node->claimed_before = *claimed;
    node->opened = clock_now();
    node->event = trace_scope(&self->trace, node->number, node->opened);
    return 0;
}

/* Returns how long it was open. */
static Ticks close_innermost(Timeline *timeline, Ticks now) {
    Node *node = timeline->current;
    Ticks open_for = ticks_between(node->opened, now);
    node->ticks += open_for;
    node->opened = 0;
    if (node->event)
        node->event->stamps[STEPS] = now;
    timeline->current = node->parent;
    return open_for;
}

void close_scope(Recorder *self, PyObject *label, Ticks now) {
    Ticks *claimed = &claimed_ticks;
    Timeline *timeline = timeline_of(self, claimed);
    Node *node = timeline ? timeline->current : NULL;
    while (node && node->label != label)
        node = node->parent;
    if (unlikely(!node))
        return;
    while (timeline->current != node)
        close_innermost(timeline, now);
    *claimed = node->claimed_before + close_innermost(timeline, now);
}

static PyObject *recorder_start(Recorder *self, PyObject *Py_UNUSED(unused)) {
    HOLD_RUNTIME_LOCK;
    if (self->started) {
        PyErr_SetString(PyExc_RuntimeError, "this Profiler is running already; nest `timeit` scopes within it");
        return NULL;
    }
    if (!timeline_of(self, &claimed_ticks))
        return PyErr_NoMemory();
    clock_calibrate();
    clock_measure_cost();
    self->next = running_recorders;
    running_recorders = (Recorder *)Py_NewRef(self);
    time_every_launch(true);
    self->started = clock_now();
    Py_RETURN_NONE;
}

static PyObject *recorder_stop(Recorder *self, PyObject *Py_UNUSED(unused)) {
    HOLD_RUNTIME_LOCK;
    Ticks now = clock_now();
    if (!self->started)
        Py_RETURN_NONE;
    for (Timeline *timeline = self->timelines; timeline; timeline = timeline->next)
        while (timeline->current->parent)
            close_innermost(timeline, now);
    self->elapsed += ticks_between(self->started, now);
    self->started = 0;

    Recorder *SHARED *link = &running_recorders;
    while (*link != self)
        link = &(*link)->next;
    *link = self->next;
    time_every_launch(running_recorders != NULL);
    Py_DECREF(self);
    Py_RETURN_NONE;
}

static PyObject *recorder_timeit(Recorder *self, PyObject *name) {
    PyObject *scope = PyUnicode_CheckExact(name) ? PyDict_GetItemWithError(self->scopes, name) : NULL;
    return scope ? Py_NewRef(scope) : PyObject_CallMethodOneArg((PyObject *)self, new_scope_name, name);
}

static PyObject *describe_node(const Node *node) {
    Ticks steps[STEPS], left = node->ticks;
    for (int step = 0; step < STEPS; step++) /* a mean may be a little off, but the parts must fit in the whole */
        left -= steps[step] = Py_MIN((Ticks)fmax(node->steps[step], 0), left);
    return Py_BuildValue("OnKL(LLLLL)", node->label ? node->label : Py_None, node->parent ? node->parent->number : -1,
                         node->count, whole_ns(node->ticks), whole_ns(steps[0]), whole_ns(steps[1]),
                         whole_ns(steps[2]), whole_ns(steps[3]), whole_ns(steps[4]));
}

/* Returns every node in order of number, with open scopes counted up to now. Building the list can start a garbage
 * collection, which can let other threads record, so the list is built from a copy of the nodes. */
static PyObject *recorder_nodes(Recorder *self, PyObject *Py_UNUSED(unused)) {
    HOLD_RUNTIME_LOCK;
    Py_ssize_t count = self->node_count;
    Node *copies = allocate_zeroed(count, sizeof(Node));
    if (!copies)
        return NULL;
    Ticks now = clock_now(), total = self->elapsed + (self->started ? ticks_between(self->started, now) : 0);
    for (size_t i = 0; i < Py_ARRAY_LENGTH(self->buckets); i++) {
        for (const Node *node = self->buckets[i]; node; node = node->next_in_bucket) {
            copies[node->number] = *node;
            copies[node->number].ticks += !node->parent ? total : node->opened ? ticks_between(node->opened, now) : 0;
        }
    }
    PyObject *nodes = PyList_New(0);
    for (Py_ssize_t i = 0; nodes && i < count; i++)
        append_or_clear(&nodes, describe_node(&copies[i]));
    PyMem_Free(copies);
    return nodes;
}

static PyObject *recorder_events(Recorder *self, PyObject *Py_UNUSED(unused)) {
    HOLD_RUNTIME_LOCK;
    return describe_trace(&self->trace);
}

static PyObject *recorder_dropped(Recorder *self, PyObject *Py_UNUSED(unused)) {
    HOLD_RUNTIME_LOCK;
    return Py_BuildValue("KK", self->trace.dropped_launches, self->trace.dropped_scopes);
}

static PyObject *recorder_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    static SHARED uint64_t serials;
    Py_ssize_t capacity;
    if (!PyArg_ParseTuple(args, "n", &capacity))
        return NULL;
    Recorder *self = (Recorder *)type->tp_alloc(type, 0);
    if (!self)
        return NULL;
    self->serial = ++serials;
    if (!(self->scopes = PyDict_New()) || allocate_trace(&self->trace, capacity) < 0)
        Py_CLEAR(self);
    return (PyObject *)self;
}

static void recorder_dealloc(Recorder *self) {
    for (size_t i = 0; i < Py_ARRAY_LENGTH(self->buckets); i++) {
        for (Node *node = self->buckets[i], *next; node; node = next) {
            next = node->next_in_bucket;
            Py_XDECREF(node->label);
            PyMem_Free(node);
        }
    }
    for (Timeline *timeline = self->timelines, *next; timeline; timeline = next) {
        next = timeline->next;
        PyMem_Free(timeline);
    }
    PyMem_Free(self->trace.events);
    Py_XDECREF(self->scopes);
    Py_TYPE(self)->tp_free(self);
}

PyTypeObject RecorderType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "lightrt._native.Recorder",
    .tp_basicsize = sizeof(Recorder),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .tp_new = recorder_new,
    .tp_dealloc = (destructor)recorder_dealloc,
    .tp_members = (PyMemberDef[]){
        {"_scopes", T_OBJECT_EX, offsetof(Recorder, scopes), READONLY, NULL},
        {0},
    },
    .tp_methods = (PyMethodDef[]){
        {"timeit", AS_METHOD(recorder_timeit), METH_O,
         "timeit($self, name, /)\n--\n\nA named scope, for a `with` statement or as a decorator."},
        {"_start", AS_METHOD(recorder_start), METH_NOARGS, NULL},
        {"_stop", AS_METHOD(recorder_stop), METH_NOARGS, NULL},
        {"_nodes", AS_METHOD(recorder_nodes), METH_NOARGS, NULL},
        {"_events", AS_METHOD(recorder_events), METH_NOARGS, NULL},
        {"_dropped", AS_METHOD(recorder_dropped), METH_NOARGS, NULL},
        {0},
    },
};

int recorder_init(PyObject *module) {
    return !(new_scope_name = PyUnicode_InternFromString("_new_scope")) || PyModule_AddType(module, &RecorderType);
}
