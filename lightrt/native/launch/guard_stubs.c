#include "launch/guard_stubs.h"

#include "arrays/borrowed_array.h"
#include "base/platform.h"
#include "launch/specialization.h"
#include "x86_64/assembler.h"

#include <sys/mman.h>

static bool are_wanted = RUNS_X86_64;

/* The parameters of a Shortcut, then the value that a turn is about, and two for anything. */
static const Register ARGS = RDI, CAPTURED = RSI, CONTEXT = RDX, NDARRAY = RCX, VALUE = RAX, ONE = R8, TWO = R9;

typedef struct {
    Assembly assembly;
    const Specialization *specialization;
    size_t way_out; /* which returns the number of this turn */
} Writer;

#define OUT (&writer->assembly)
#define ARRAY(member) MEMBER(VALUE, PyArrayObject_fields, member)
#define ADDRESS(pointer) ((uint64_t)(uintptr_t)(pointer))

static void give_up(Writer *writer, Condition condition) { jump_back(OUT, condition, writer->way_out); }

static void expect(Writer *writer, Memory at, uint64_t constant) {
    set(OUT, TWO, constant);
    compare(OUT, BITS_64, at, TWO);
    give_up(writer, IF_UNEQUAL);
}

static void expect_small(Writer *writer, Width width, Memory at, Py_ssize_t constant) {
    compare_with(OUT, width, at, (int32_t)constant);
    give_up(writer, IF_UNEQUAL);
}

static void load_present(Writer *writer, Register to, Memory from) {
    load(OUT, to, from);
    compare_with_zero(OUT, to);
    give_up(writer, IF_EQUAL);
}

static Memory value_at(const Writer *writer, Py_ssize_t position) {
    Py_ssize_t arguments = Py_SIZE(writer->specialization);
    return position < arguments ? AT(ARGS, 8 * position) : AT(CAPTURED, 8 * (position - arguments));
}

/* Each function below that returns a bool says whether it has written the usual case. If not, what it has written has
 * no effect, and the turn is left to the loop. */

/* Checks: see array_word. */

static bool expect_array(Writer *writer, Word word) {
    int ndim = (int)(word >> (WORD_FLAGS_SHIFT + WORD_FLAG_BITS)), type_number = (uint8_t)(word >> 32);
    uint32_t flags = flags_of_word(word);
    if (flags & (FLAG_CUDA | FLAG_BORROWED) || !PyTypeNum_ISNUMBER(type_number))
        return false;
    PyArray_Descr *dtype = PyArray_DescrFromType(type_number);
    Py_DECREF(dtype); /* numpy keeps it */
    if (compose_word(dtype, ndim, flags) != word)
        return false;

    compare(OUT, BITS_64, MEMBER(VALUE, PyObject, ob_type), NDARRAY);
    give_up(writer, IF_UNEQUAL);
    load(OUT, ONE, ARRAY(descr));
    expect(writer, MEMBER(ONE, PyArray_Descr, kind), dtype_bytes(dtype));
    expect_small(writer, BITS_32, ARRAY(nd), ndim);
    load_32(OUT, ONE, ARRAY(flags));
    mask(OUT, ONE, FLAGS_KEPT | FLAG_WARNS_ON_WRITE);
    compare_register_with(OUT, ONE, flags & FLAGS_KEPT);
    give_up(writer, IF_UNEQUAL);
    if (!(flags & FLAGS_CONTIGUOUS) && ndim > 1) {
        load(OUT, ONE, ARRAY(strides));
        compare_with(OUT, BITS_64, AT(ONE, 8 * (ndim - 1)), (int32_t)PyDataType_ELSIZE(dtype));
        give_up(writer, flags & FLAG_DENSE_ROWS ? IF_UNEQUAL : IF_EQUAL);
    }
    return true;
}

static bool expect_word(Writer *writer, Word word) {
    if (word & WORD_IS_ARRAY)
        return expect_array(writer, word);
    expect(writer, MEMBER(VALUE, PyObject, ob_type), word);
    return true;
}

static bool write_check(Writer *writer, Py_ssize_t turn) {
    load(OUT, VALUE, value_at(writer, turn));
    return expect_word(writer, writer->specialization->words[turn]);
}

/* Lookup: see verify_capture and cpython/inline_cache.c. */

/* Of the dict in VALUE. The place is read as the code runs, since an entry moves when its dict grows. */
static void fetch_entry(Writer *writer, const Capture *capture) {
    load(OUT, VALUE, MEMBER(VALUE, PyDictObject, ma_keys));
    load_32(OUT, TWO, AT(VALUE, SHAPE_AT));
    set(OUT, ONE, ADDRESS(&capture->place));
    compare(OUT, BITS_32, MEMBER(ONE, Place, shape), TWO);
    give_up(writer, IF_UNEQUAL);
    add(OUT, VALUE, MEMBER(ONE, Place, entry_at));
    expect(writer, MEMBER(VALUE, KeysEntry, key), ADDRESS(capture->key));
    load(OUT, VALUE, MEMBER(VALUE, KeysEntry, value));
}

static void expect_no_entry(Writer *writer, const Capture *capture) {
    set(OUT, VALUE, ADDRESS(capture->holder));
    load(OUT, TWO, AT(VALUE, DICT_VERSION_AT));
    set(OUT, ONE, ADDRESS(&capture->place));
    compare(OUT, BITS_64, MEMBER(ONE, Place, version), TWO);
    give_up(writer, IF_UNEQUAL);
}

static bool fetch_attribute(Writer *writer, const Place *place) {
    if (place->kind == PLACE_UNKNOWN || place->index < 0)
        return false;
    load(OUT, ONE, MEMBER(VALUE, PyObject, ob_type));
    expect_small(writer, BITS_32, MEMBER(ONE, PyTypeObject, tp_version_tag), (Py_ssize_t)place->version);
    if (place->kind == PLACE_SLOT) {
        load_present(writer, VALUE, AT(VALUE, place->index));
        return true;
    }
#ifdef VALUES_ARE_INLINE
    load_8(OUT, ONE, AT(VALUE, VALUES_IN_USE_AT));
    compare_with_zero(OUT, ONE);
    give_up(writer, IF_EQUAL);
    load_present(writer, VALUE, AT(VALUE, VALUES_AT + 8 * place->index));
#else
    load_present(writer, ONE, AT(VALUE, VALUES_POINTER_AT));
    if (VALUES_TAG) {
        load_8(OUT, TWO, AT(VALUE, VALUES_POINTER_AT));
        mask(OUT, TWO, VALUES_TAG);
        give_up(writer, IF_EQUAL);
    }
    load_present(writer, VALUE, AT(ONE, VALUES_TAG + 8 * place->index));
#endif
    return true;
}

static void fetch_list_item(Writer *writer, Py_ssize_t index) {
    compare_with(OUT, BITS_64, MEMBER(VALUE, PyVarObject, ob_size), (int32_t)index);
    give_up(writer, IF_NOT_GREATER);
    load(OUT, VALUE, MEMBER(VALUE, PyListObject, ob_item));
    load(OUT, VALUE, AT(VALUE, 8 * index));
}

static Memory tuple_item(Py_ssize_t index) {
    return AT(VALUE, (Py_ssize_t)offsetof(PyTupleObject, ob_item) + 8 * index);
}

static bool fetch(Writer *writer, const Capture *capture) {
    Py_ssize_t index = capture->place.index;
    if (index > INT32_MAX / 16)
        return false;
    if (has_parent(capture))
        load(OUT, VALUE, value_at(writer, capture->parent));
    else
        set(OUT, VALUE, ADDRESS(capture->holder));
    switch (capture->fetch) {
    case FETCH_SELF:
        return true;
    case FETCH_GLOBAL:
        fetch_entry(writer, capture);
        return true;
    case FETCH_ATTRIBUTE:
        return fetch_attribute(writer, &capture->place);
    case FETCH_STORED:
        load_present(writer, VALUE, AT(VALUE, index));
        return true;
    case FETCH_TUPLE_ITEM:
        load(OUT, VALUE, tuple_item(index));
        return true;
    case FETCH_LIST_ITEM:
        fetch_list_item(writer, index);
        return true;
    case FETCH_CLOSURE:
        load(OUT, VALUE, MEMBER(VALUE, PyFunctionObject, func_closure));
        load(OUT, VALUE, tuple_item(index));
        __attribute__((fallthrough));
    case FETCH_CELL:
        load_present(writer, VALUE, MEMBER(VALUE, PyCellObject, ob_ref));
        return true;
    default:
        return false;
    }
}

static bool guard(Writer *writer, const Capture *capture) {
    switch (capture->guard) {
    case GUARD_TYPE_KEY:
        return expect_word(writer, capture->word);
    case GUARD_LENGTH:
        expect_word(writer, ADDRESS(capture->expected));
        expect(writer, MEMBER(VALUE, PyVarObject, ob_size), capture->word);
        return true;
    case GUARD_FUNCTION:
        expect_word(writer, ADDRESS(&PyFunction_Type));
        expect(writer, MEMBER(VALUE, PyFunctionObject, func_code), ADDRESS(PyTuple_GET_ITEM(capture->expected, 0)));
        expect(writer, MEMBER(VALUE, PyFunctionObject, func_globals), ADDRESS(PyTuple_GET_ITEM(capture->expected, 1)));
        return true;
    default:
        set(OUT, TWO, ADDRESS(capture->expected));
        compare_registers(OUT, VALUE, TWO);
        give_up(writer, IF_UNEQUAL);
        return true;
    }
}

static bool write_lookup(Writer *writer, Py_ssize_t turn) {
    const Capture *capture = &writer->specialization->captures[turn];
    if (capture->guard == GUARD_ABSENT) {
        expect_no_entry(writer, capture);
        return true;
    }
    if (!fetch(writer, capture) || !guard(writer, capture))
        return false;
    if (capture->is_needed)
        store(OUT, AT(CAPTURED, 8 * turn), VALUE);
    if (is_kept(capture))
        (COUNTS_SATURATE ? increment_saturating : increment)(OUT, AT(VALUE, 0));
    return true;
}

/* Context: see pack_leaf. */

static void copy(Writer *writer, Py_ssize_t slot, Memory from) {
    load(OUT, TWO, from);
    store(OUT, AT(CONTEXT, 8 * slot), TWO);
}

static void copy_axes(Writer *writer, Py_ssize_t slot, Memory axes, int ndim) {
    load(OUT, ONE, axes);
    for (int axis = 0; axis < ndim; axis++)
        copy(writer, slot + axis, AT(ONE, 8 * axis));
}

static bool write_context(Writer *writer, Py_ssize_t turn) {
    const Leaf *leaf = &writer->specialization->leaves[turn];
    load(OUT, VALUE, value_at(writer, leaf->value));
    switch (leaf->packing) {
    case PACK_STRIDED:
        copy_axes(writer, leaf->slot + ARRAY_EXTENTS + leaf->ndim, ARRAY(strides), leaf->ndim);
        __attribute__((fallthrough));
    case PACK_DENSE:
        store(OUT, AT(CONTEXT, 8 * (leaf->slot + ARRAY_OWNER)), VALUE);
        copy(writer, leaf->slot + ARRAY_DATA, ARRAY(data));
        copy_axes(writer, leaf->slot + ARRAY_EXTENTS, ARRAY(dimensions), leaf->ndim);
        return true;
    case PACK_BORROWED_DENSE:
        store(OUT, AT(CONTEXT, 8 * (leaf->slot + ARRAY_OWNER)), VALUE);
        copy(writer, leaf->slot + ARRAY_DATA, MEMBER(VALUE, BorrowedArray, geometry.data));
        copy_axes(writer, leaf->slot + ARRAY_EXTENTS, MEMBER(VALUE, BorrowedArray, geometry.extents), leaf->ndim);
        return true;
    case PACK_PY_FLOAT:
        copy(writer, leaf->slot, MEMBER(VALUE, PyFloatObject, ob_fval));
        return true;
    case PACK_PY_INT:
        if (leaf->most < PyLong_MASK)
            return false;
        expect_small(writer, BITS_64, AT(VALUE, sizeof(PyObject)), ONE_DIGIT);
        (sizeof(digit) == 4 ? load_32 : load_16)(OUT, TWO, AT(VALUE, sizeof(PyObject) + 8));
        store(OUT, AT(CONTEXT, 8 * leaf->slot), TWO);
        return true;
    default:
        return false;
    }
}

/* The ways out come first, so that every jump goes backwards. */
static void write_step(Writer *writer, Shortcut *shortcuts, Py_ssize_t turns, bool (*write)(Writer *, Py_ssize_t)) {
    size_t ways_out = OUT->size;
    for (Py_ssize_t turn = 0; turn < turns; turn++)
        return_number(OUT, turn);
    for (Py_ssize_t turn = 0; turn < turns; turn++) {
        size_t start = OUT->size;
        writer->way_out = ways_out + RETURN_BYTES * (size_t)turn;
        if (!write(writer, turn))
            return_number(OUT, turn);
        else if (OUT->start)
            shortcuts[turn] = (Shortcut)(uintptr_t)(OUT->start + start);
    }
    return_number(OUT, turns);
}

/* Returns its size. */
static size_t write_all(Specialization *self, Assembly assembly) {
    Writer writer = {.assembly = assembly, .specialization = self};
    write_step(&writer, self->shortcuts.checks, Py_SIZE(self), write_check);
    write_step(&writer, self->shortcuts.lookup, self->capture_count, write_lookup);
    write_step(&writer, self->shortcuts.context, self->leaf_count, write_context);
    return writer.assembly.size;
}

void make_shortcuts(Specialization *self) {
    Shortcuts *shortcuts = &self->shortcuts;
    if (!are_wanted || shortcuts->memory)
        return;
    /* Were all to start where a page does, they would compete for the same few lines of the instruction cache. */
    static size_t stagger;
    stagger = (stagger + 5 * 64) % 2048;
    size_t bytes = write_all(self, (Assembly){NULL, stagger});
    uint8_t *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return;
    shortcuts->memory = memory;
    shortcuts->bytes = bytes;
    write_all(self, (Assembly){memory, stagger});
    if (mprotect(memory, bytes, PROT_READ | PROT_EXEC))
        for (Shortcut *each = shortcuts->checks; each != shortcuts->context + self->leaf_count; each++)
            *each = NULL;
}

void free_shortcuts(Shortcuts *shortcuts) {
    if (shortcuts->memory)
        munmap(shortcuts->memory, shortcuts->bytes);
    PyMem_Free(shortcuts->checks);
}

/* So that the tests, and the sanitizers, can reach the loops that other processors always run. */
static PyObject *py_allow_guard_stubs(PyObject *Py_UNUSED(module), PyObject *allowed) {
    are_wanted = RUNS_X86_64 && allowed == Py_True;
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"allow_guard_stubs", py_allow_guard_stubs, METH_O, NULL},
    {0},
};

int shortcuts_init(PyObject *module) { return PyModule_AddFunctions(module, functions); }
