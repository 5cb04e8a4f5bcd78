#include "launch/tape.h"

#include "arrays/borrowed_array.h"
#include "exec/safepoints.h"

#include <string.h>
#include <structmember.h>

/* Each stack is an owner, data, a top and a capacity. They hold float32, float64 and int64, in that order. */
enum { STACKS = 3, STACK_OWNER = 0, STACK_TOP = 2, STACK_CAPACITY, STACK_SIZE = 4, STACK_SLOTS = STACKS * STACK_SIZE };

/* What a launch does with an array. The host can read all the bytes that a readable one spans. */
enum { TAPE_WRITTEN = 1, TAPE_NEW = 2, TAPE_READABLE = 4 };

enum { RANGE_OWNER, RANGE_FIRST, RANGE_END, RANGE_SLOTS };
enum { NOWHERE_YET = -2, ON_CPU = -1 };
enum { MOST_SAMPLES = 256, MOST_SPARE_BYTES = 128 << 20, RECORDS_BETWEEN_SIGNAL_CHECKS = 1024 };

/* The bytes that an array spans. Python reads these as rows of int64. */
typedef struct {
    int64_t first, end;
    int64_t written_from; /* the first record that wrote it, or INT64_MAX */
    uint64_t fingerprint; /* as the latest launch that used it left it */
    int64_t is_readable;
    PyObject *owner;
} Region;

typedef struct {
    Code *code;
    size_t start;         /* in `slots`: its context, and then the number of each array's region */
    int64_t tops[STACKS]; /* after its forward sweep */
} Record;

#define VECTOR(Item)            \
    struct {                    \
        Item *items;            \
        size_t count, capacity; \
    }

/* What a tape fills as it records. */
typedef struct {
    Slot stacks[2][STACK_SLOTS]; /* for the launches on the CPU, and for those on a GPU */
    VECTOR(Record) records;
    VECTOR(Slot) slots;
} Store;

/* Only the thread that has it open may use a tape. */
typedef struct {
    PyObject_HEAD
    PyObject *twins;   /* a dict, by kernel */
    PyObject *changes; /* a list of (record, region): Python changed the region before that launch */
    Store store;
    int gpu; /* where its arrays are: a GPU's number, ON_CPU, or NOWHERE_YET */
    long long budget;
    int64_t held_bytes; /* in the records, and in the arrays that the launches made */
    char is_open, is_paused, is_broken;
    VECTOR(Region) regions;
    uint32_t *table; /* open addressing by a region's first byte; an entry is its number plus one */
    size_t table_size;
} Tape;

static _Thread_local Tape *current;

/* An optimisation makes a tape for each step. Each takes over the host's memory of the last, which spares it the page
 * faults that would otherwise take half of its time. The runtime lock protects this. */
static Store spare;
static PyObject *twin_maker_name;

static bool grow(void *items, size_t *capacity, size_t needed, size_t item_size) {
    void *grown = PyMem_Realloc(*(void **)items, 2 * needed * item_size);
    if (!grown)
        return PyErr_NoMemory(), false;
    *(void **)items = grown;
    *capacity = 2 * needed;
    return true;
}

#define HAS_ROOM(vector, more)                       \
    ((vector).count + (more) <= (vector).capacity || \
     grow(&(vector).items, &(vector).capacity, (vector).count + (more) + 32, sizeof *(vector).items))

/* Regions */

/* Returns the entry of this region, or the empty one where it would go. With an `end` of 0, any readable one will do. */
static uint32_t *entry_for(const Tape *self, int64_t first, int64_t end) {
    for (size_t at = (uint64_t)first * 0x9E3779B97F4A7C15u >> 32;; at++) {
        uint32_t *entry = &self->table[at & (self->table_size - 1)];
        const Region *region = *entry ? &self->regions.items[*entry - 1] : NULL;
        if (!region || (region->first == first && (end ? region->end == end : region->is_readable)))
            return entry;
    }
}

static bool has_room_for_regions(Tape *self, size_t more) {
    if (!HAS_ROOM(self->regions, more))
        return false;
    size_t size = Py_MAX(self->table_size, 64);
    while (size < 2 * (self->regions.count + more))
        size *= 2;
    if (size == self->table_size)
        return true;
    uint32_t *table = allocate_zeroed((Py_ssize_t)size, sizeof *table);
    if (!table)
        return false;
    PyMem_Free(self->table);
    self->table = table, self->table_size = size;
    for (size_t i = 0; i < self->regions.count; i++)
        *entry_for(self, self->regions.items[i].first, self->regions.items[i].end) = (uint32_t)i + 1;
    return true;
}

/* Of all its words, or of an even sample of them. Each is weighted by its place, so that a permutation shows too. */
static uint64_t fingerprint_of(const Region *region) {
    size_t bytes = (size_t)(region->end - region->first), pairs = bytes / 16;
    const char *first = (const char *)(intptr_t)region->first;
    typedef uint64_t Pair __attribute__((vector_size(16)));
    Pair pair, sum = {0}, sums = {0};
    for (size_t i = 0, step = pairs / MOST_SAMPLES | 1; i < pairs; i += step) {
        memcpy(&pair, first + 16 * i, 16);
        sums += sum += pair ^ pair >> 32;
    }
    uint64_t result = sums[0] + 3 * sums[1];
    for (uint32_t word, at = 0; at < bytes % 16; at += 4) {
        memcpy(&word, first + 16 * pairs + at, 4);
        result = result * 31 + word;
    }
    return result;
}

/* A tape sees only launches. So before each, it looks whether Python has changed an array since the last one. */
static bool note_changes(Tape *self, const Recording *recording, const Slot *context) {
    for (Py_ssize_t i = 0; i < recording->array_count; i++) {
        Py_ssize_t slot = recording->arrays[i].slot;
        uint32_t number = slot < 0 ? 0 : *entry_for(self, context[slot].i, 0);
        Region *region = number ? &self->regions.items[number - 1] : NULL;
        uint64_t now = region ? fingerprint_of(region) : 0;
        if (!region || now == region->fingerprint)
            continue;
        region->fingerprint = now;
        PyObject *change = Py_BuildValue("nI", (Py_ssize_t)self->store.records.count, number - 1);
        int failed = !change || PyList_Append(self->changes, change);
        Py_XDECREF(change);
        if (failed)
            return false;
    }
    return true;
}

/* Returns its number, or -1. */
static int64_t note_region(Tape *self, const Slot *range, int flags) {
    int64_t first = range[RANGE_FIRST].i, end = Py_MAX(range[RANGE_END].i, first + 1); /* an empty one has no end */
    uint32_t *entry = entry_for(self, first, end);
    bool is_new = !*entry;
    if (is_new) {
        bool is_readable = flags & TAPE_READABLE && end > first + 1;
        if (Py_IS_TYPE(range[RANGE_OWNER].p, &BorrowedArrayType) && ensure_keeper(range[RANGE_OWNER].p))
            return -1;
        self->regions.items[self->regions.count] =
            (Region){first, end, INT64_MAX, 0, is_readable, Py_NewRef(range[RANGE_OWNER].p)};
        *entry = (uint32_t)++self->regions.count;
        self->held_bytes += (int64_t)sizeof(Region) + (flags & TAPE_NEW ? end - first : 0);
    }
    Region *region = &self->regions.items[*entry - 1];
    if (flags & TAPE_WRITTEN)
        region->written_from = Py_MIN(region->written_from, (int64_t)self->store.records.count - 1);
    if (region->is_readable && (is_new || flags & TAPE_WRITTEN))
        region->fingerprint = fingerprint_of(region);
    return *entry - 1;
}

/* Recording */

static Slot *stacks_for(Tape *self, const Recording *recording) { return self->store.stacks[recording->gpu != ON_CPU]; }

static void set_stacks(Slot *stacks, const Slot *given) {
    for (int i = STACK_OWNER; i < STACK_SLOTS; i += STACK_SIZE)
        if (unlikely(given[i].p != stacks[i].p))
            Py_XSETREF(stacks[i].p, Py_XNewRef(given[i].p));
    memcpy(stacks, given, STACK_SLOTS * sizeof(Slot));
}

/* `member` is STACK_TOP or STACK_CAPACITY. */
static int64_t bytes_in(const Slot *stacks, int member) {
    return 4 * stacks[member].i + 8 * (stacks[STACK_SIZE + member].i + stacks[2 * STACK_SIZE + member].i);
}

static bool keeps_to_one_device(Tape *self, const Recording *recording) {
    if (recording->array_count || recording->gpu != ON_CPU) {
        if (self->gpu != NOWHERE_YET && self->gpu != recording->gpu)
            return PyErr_SetString(PyExc_TypeError, "the launches of one tape must all be on one device"), false;
        self->gpu = recording->gpu;
    }
    return true;
}

/* The entry of a twin that records. Only a tape launches one. */
static int run_and_record(const Slot *context, Frame *frame) {
    Tape *self = current;
    Code *code = frame->code;
    const Recording *recording = &code->recording;
    size_t given = (size_t)recording->context_slots, arrays = (size_t)recording->array_count;
    Slot *stacks = stacks_for(self, recording);
    if (!keeps_to_one_device(self, recording) || !HAS_ROOM(self->store.records, 1) ||
        !HAS_ROOM(self->store.slots, given + arrays) || !has_room_for_regions(self, arrays) ||
        !note_changes(self, recording, context))
        return STATUS_ABANDONED;
    Slot extended[given + STACK_SLOTS + 1];
    memcpy(extended, context, given * sizeof(Slot));
    memcpy(extended + given, stacks, STACK_SLOTS * sizeof(Slot));
    extended[given + STACK_SLOTS].i = Py_MAX(self->budget - self->held_bytes, 0);

    char was_broken = self->is_broken;
    self->is_broken = true; /* until all is noted, since a launch that fails may have written its arrays */
    int status = recording->entry(extended, frame);
    hold_gil(frame);
    if (status < STATUS_OK || status >= recording->result_count) /* the second is from a failure on a GPU */
        return status;
    set_stacks(stacks, frame->values);
    Slot *saved = self->store.slots.items + self->store.slots.count;
    Record *record = &self->store.records.items[self->store.records.count++];
    *record = (Record){.code = (Code *)Py_NewRef(code), .start = self->store.slots.count};
    for (int i = 0; i < STACKS; i++)
        record->tops[i] = stacks[STACK_SIZE * i + STACK_TOP].i;
    self->store.slots.count += given + arrays;
    self->held_bytes += (int64_t)(sizeof(Record) + (given + arrays) * sizeof(Slot));
    memcpy(saved, context, given * sizeof(Slot));
    const Slot *ranges = frame->values + STACK_SLOTS;
    for (size_t i = 0; i < arrays; i++)
        if ((saved[given + i].i = note_region(self, ranges + RANGE_SLOTS * i, recording->arrays[i].flags)) < 0)
            return STATUS_ABANDONED;
    if (unlikely(self->held_bytes + bytes_in(stacks, STACK_TOP) > self->budget)) {
        PyErr_Format(PyExc_MemoryError,
                     "the tape would pass its memory budget of %lld bytes. The arrays are as a plain call leaves them. "
                     "Give a larger memory_budget, or put the loop in a batch under lr.grad, which takes checkpoints",
                     self->budget);
        return STATUS_ABANDONED;
    }
    self->is_broken = was_broken;
    size_t own = STACK_SLOTS + RANGE_SLOTS * arrays;
    if (code->results[status].boxing != BOX_CONSTANT)
        memmove(frame->values, frame->values + own, (FRAME_VALUES - own) * sizeof(Slot));
    return status;
}

Launcher *begin_twin(Launcher *kernel) {
    Tape *self = current;
    if (!self || self->is_paused)
        return kernel;
    self->is_paused = true; /* whatever the compiler or a library call launches meanwhile is no part of the record */
    PyObject *twin = PyDict_GetItemWithError(self->twins, (PyObject *)kernel);
    if (unlikely(!twin) && !PyErr_Occurred()) {
        twin = PyObject_CallMethodOneArg((PyObject *)self, twin_maker_name, (PyObject *)kernel);
        bool is_kept = twin && !PyDict_SetItem(self->twins, (PyObject *)kernel, twin);
        Py_XDECREF(twin);
        twin = is_kept ? twin : NULL;
    }
    self->is_paused = twin && twin != (PyObject *)kernel;
    return (Launcher *)twin;
}

void end_twin(void) { current->is_paused = false; }

/* The type */

/* _reverse(begin, end[, shadows, seeds]): runs the reverse sweeps of these records, and returns the result of the last
 * that it ran. `shadows` has an address for each region, and `seeds` is a buffer of doubles. */
static PyObject *tape_reverse(Tape *self, PyObject *args) {
    Py_ssize_t begin, end;
    Py_buffer shadows = {0}, seeds = {.buf = ""};
    if (!PyArg_ParseTuple(args, "nn|y*y*", &begin, &end, &shadows, &seeds))
        return NULL;
    PyObject *result = Py_NewRef(Py_None);
    if (begin < 0 || end > (Py_ssize_t)self->store.records.count ||
        (shadows.obj && (size_t)shadows.len != 8 * self->regions.count)) {
        Py_SETREF(result, PyErr_Format(PyExc_ValueError, "these records and shadows are not the tape's"));
    }
    for (Py_ssize_t at = end - 1; result && at >= begin; at--) {
        const Recording *recording = &self->store.records.items[at].code->recording;
        const Slot *saved = self->store.slots.items + self->store.records.items[at].start;
        size_t given = (size_t)recording->context_slots, arrays = (size_t)recording->array_count;
        size_t seed_bytes = (size_t)recording->seed_count * sizeof(Slot);
        Slot context[given + STACK_SLOTS + arrays + seed_bytes / sizeof(Slot)], *slot = context + given;
        memcpy(context, saved, given * sizeof(Slot));
        memcpy(slot, stacks_for(self, recording), STACK_SLOTS * sizeof(Slot));
        for (int i = 0; i < STACKS; i++)
            slot[STACK_SIZE * i + STACK_TOP].i = self->store.records.items[at].tops[i];
        slot += STACK_SLOTS;
        for (size_t i = 0; i < arrays; i++)
            slot++->i = shadows.obj ? ((const int64_t *)shadows.buf)[saved[given + i].i] : 0;
        memset(slot, 0, seed_bytes);
        memcpy(slot, seeds.buf, Py_MIN(seed_bytes, (size_t)seeds.len));
        Py_SETREF(result, run_context(recording->reverse, context));
        if (result && at % RECORDS_BETWEEN_SIGNAL_CHECKS == 0 && PyErr_CheckSignals())
            Py_CLEAR(result);
    }
    PyBuffer_Release(&shadows);
    PyBuffer_Release(&seeds);
    return result;
}

static PyObject *tape_regions(Tape *self, PyObject *Py_UNUSED(unused)) {
    return PyBytes_FromStringAndSize((char *)self->regions.items, (Py_ssize_t)(self->regions.count * sizeof(Region)));
}

static PyObject *tape_open(Tape *self, PyObject *Py_UNUSED(unused)) {
    if (current || self->is_open)
        return PyErr_Format(PyExc_RuntimeError, "a tape is open already, and tapes do not nest");
    current = (Tape *)Py_NewRef(self);
    self->is_open = true;
    count_open_tapes(1);
    Py_RETURN_NONE;
}

static PyObject *tape_close(Tape *self, PyObject *Py_UNUSED(unused)) {
    if (current != self)
        return PyErr_Format(PyExc_RuntimeError, "a tape must be closed by the thread that opened it");
    self->is_open = false;
    count_open_tapes(-1);
    Py_CLEAR(current);
    Py_RETURN_NONE;
}

static PyObject *tape_new(PyTypeObject *type, PyObject *Py_UNUSED(args), PyObject *Py_UNUSED(keywords)) {
    Tape *self = (Tape *)type->tp_alloc(type, 0);
    if (self && !((self->twins = PyDict_New()) && (self->changes = PyList_New(0))))
        Py_CLEAR(self);
    if (self) {
        HOLD_RUNTIME_LOCK;
        self->gpu = NOWHERE_YET;
        self->store = spare;
        spare = (Store){0};
    }
    return (PyObject *)self;
}

/* Keeps the store as the spare, unless it is large. */
static void retire(Store *store) {
    static const Slot none[STACK_SLOTS];
    set_stacks(store->stacks[1], none);
    store->records.count = store->slots.count = 0;
    for (int i = 0; i < STACKS; i++)
        store->stacks[0][STACK_SIZE * i + STACK_TOP].i = 0;
    size_t bytes = store->records.capacity * sizeof(Record) + store->slots.capacity * sizeof(Slot);
    if (bytes && bytes + (size_t)bytes_in(store->stacks[0], STACK_CAPACITY) <= MOST_SPARE_BYTES) {
        HOLD_RUNTIME_LOCK;
        Store older = spare;
        spare = *store;
        *store = older;
    }
    set_stacks(store->stacks[0], none);
    PyMem_Free(store->records.items);
    PyMem_Free(store->slots.items);
}

static void tape_dealloc(Tape *self) {
    for (size_t i = 0; i < self->store.records.count; i++)
        Py_DECREF(self->store.records.items[i].code);
    for (size_t i = 0; i < self->regions.count; i++)
        Py_DECREF(self->regions.items[i].owner);
    retire(&self->store);
    PyMem_Free(self->regions.items);
    PyMem_Free(self->table);
    Py_XDECREF(self->twins);
    Py_XDECREF(self->changes);
    Py_TYPE(self)->tp_free(self);
}

static PyTypeObject TapeType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "lightrt._native.Tape",
    .tp_basicsize = sizeof(Tape),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .tp_new = tape_new,
    .tp_dealloc = (destructor)tape_dealloc,
    .tp_members = (PyMemberDef[]){
        {"_budget", T_LONGLONG, offsetof(Tape, budget), 0, NULL},
        {"_count", T_PYSSIZET, offsetof(Tape, store.records.count), READONLY, NULL},
        {"_gpu", T_INT, offsetof(Tape, gpu), READONLY, NULL},
        {"_changes", T_OBJECT, offsetof(Tape, changes), READONLY, NULL},
        {"_is_paused", T_BOOL, offsetof(Tape, is_paused), 0, NULL},
        {"_is_broken", T_BOOL, offsetof(Tape, is_broken), READONLY, NULL},
        {0},
    },
    .tp_methods = (PyMethodDef[]){
        {"_open", AS_METHOD(tape_open), METH_NOARGS, NULL},
        {"_close", AS_METHOD(tape_close), METH_NOARGS, NULL},
        {"_regions", AS_METHOD(tape_regions), METH_NOARGS, NULL},
        {"_reverse", AS_METHOD(tape_reverse), METH_VARARGS, NULL},
        {0},
    },
};

static PyObject *py_current_tape(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    return Py_NewRef(current ? (PyObject *)current : Py_None);
}

/* make_recording(forward, reverse, gpu, context slots, results, seeds, arrays) puts an entry that records in front of
 * the forward code's own. Each array is its flags, and the slot of the context that has its first byte, or -1. */
static PyObject *py_make_recording(PyObject *Py_UNUSED(module), PyObject *args) {
    Code *code;
    PyObject *arrays;
    Recording made = {0};
    if (!PyArg_ParseTuple(args, "O!O!innnO!", &CodeType, &code, &CodeType, &made.reverse, &made.gpu,
                          &made.context_slots, &made.result_count, &made.seed_count, &PyTuple_Type, &arrays) ||
        !(made.arrays = allocate_zeroed(made.array_count = PyTuple_GET_SIZE(arrays), sizeof *made.arrays)))
        return NULL;
    Py_INCREF(made.reverse);
    made.entry = code->entry;
    code->recording = made;
    for (Py_ssize_t i = 0; i < made.array_count; i++)
        if (!PyArg_ParseTuple(PyTuple_GET_ITEM(arrays, i), "in", &made.arrays[i].flags, &made.arrays[i].slot))
            return NULL;
    code->entry = run_and_record;
    Py_RETURN_NONE;
}

int tape_init(PyObject *module) {
    static PyMethodDef functions[] = {
        {"current_tape", py_current_tape, METH_NOARGS, NULL},
        {"make_recording", py_make_recording, METH_VARARGS, NULL},
        {0},
    };
    static const Constant constants[] = {CONSTANT(TAPE_WRITTEN), CONSTANT(TAPE_NEW), CONSTANT(TAPE_READABLE),
                                         CONSTANT(NOWHERE_YET),  CONSTANT(ON_CPU),   {0}};
    return !(twin_maker_name = PyUnicode_InternFromString("_twin_of")) || PyModule_AddType(module, &TapeType) ||
           PyModule_AddFunctions(module, functions) || add_constants(module, constants);
}
