#include "launch/guard_stubs.h"

#include "arrays/borrowed_array.h"
#include "base/platform.h"
#include "launch/specialization.h"
#include "x86_64/assembler.h"

#include <sys/mman.h>

#if USES_INTERNALS

static bool stubs_enabled = RUNS_X86_64;

/* The registers hold a GuardStub's four parameters, the value of the current item, and two temporaries. */
static const Register ARGS = RDI, CAPTURED = RSI, CONTEXT = RDX, NDARRAY = RCX, VALUE = RAX, TEMP1 = R8, TEMP2 = R9;

typedef struct {
    Assembly assembly;
    const Specialization *specialization;
    size_t side_exit; /* the offset of the code that returns the current item's index */
} Writer;

#define OUT (&writer->assembly)
#define ARRAY(member) MEMBER(VALUE, PyArrayObject_fields, member)
#define ADDRESS(pointer) ((uint64_t)(uintptr_t)(pointer))

static void side_exit_if(Writer *writer, Condition condition) { jump_back(OUT, condition, writer->side_exit); }

static void expect(Writer *writer, Memory at, uint64_t constant) {
    set(OUT, TEMP2, constant);
    compare(OUT, BITS_64, at, TEMP2);
    side_exit_if(writer, IF_UNEQUAL);
}

static void expect_small(Writer *writer, Width width, Memory at, Py_ssize_t constant) {
    compare_with(OUT, width, at, (int32_t)constant);
    side_exit_if(writer, IF_UNEQUAL);
}

static void load_present(Writer *writer, Register to, Memory from) {
    load(OUT, to, from);
    compare_with_zero(OUT, to);
    side_exit_if(writer, IF_EQUAL);
}

static Memory value_at(const Writer *writer, Py_ssize_t position) {
    Py_ssize_t arguments = Py_SIZE(writer->specialization);
    return position < arguments ? AT(ARGS, 8 * position) : AT(CAPTURED, 8 * (position - arguments));
}

/* Each function below that returns a bool says whether it could write code for the usual case. If it could not,
 * whatever it has written has no effect, and the C loop handles the item. */

/* The checks step. This mirrors array_type_key. */

static bool expect_array(Writer *writer, TypeKey type_key) {
    int ndim = (int)(type_key >> (TYPE_KEY_FLAGS_SHIFT + TYPE_KEY_FLAG_BITS)), type_number = (uint8_t)(type_key >> 32);
    uint32_t flags = flags_of_type_key(type_key);
    if (flags & (FLAG_CUDA | FLAG_BORROWED) || !PyTypeNum_ISNUMBER(type_number))
        return false;
    PyArray_Descr *dtype = PyArray_DescrFromType(type_number);
    Py_DECREF(dtype); /* numpy keeps its built-in dtypes alive */
    if (compose_type_key(dtype, ndim, flags) != type_key)
        return false;

    compare(OUT, BITS_64, MEMBER(VALUE, PyObject, ob_type), NDARRAY);
    side_exit_if(writer, IF_UNEQUAL);
    load(OUT, TEMP1, ARRAY(descr));
    expect(writer, MEMBER(TEMP1, PyArray_Descr, kind), dtype_bytes(dtype));
    expect_small(writer, BITS_32, ARRAY(nd), ndim);
    load_32(OUT, TEMP1, ARRAY(flags));
    mask(OUT, TEMP1, FLAGS_KEPT | FLAG_WARNS_ON_WRITE);
    compare_register_with(OUT, TEMP1, flags & FLAGS_KEPT);
    side_exit_if(writer, IF_UNEQUAL);
    if (!(flags & FLAGS_CONTIGUOUS) && ndim > 1) {
        load(OUT, TEMP1, ARRAY(strides));
        compare_with(OUT, BITS_64, AT(TEMP1, 8 * (ndim - 1)), (int32_t)PyDataType_ELSIZE(dtype));
        side_exit_if(writer, flags & FLAG_DENSE_ROWS ? IF_UNEQUAL : IF_EQUAL);
    }
    return true;
}

static bool expect_type_key(Writer *writer, TypeKey type_key) {
    if (type_key & TYPE_KEY_IS_ARRAY)
        return expect_array(writer, type_key);
    expect(writer, MEMBER(VALUE, PyObject, ob_type), type_key);
    return true;
}

static bool write_check(Writer *writer, Py_ssize_t item) {
    load(OUT, VALUE, value_at(writer, item));
    return expect_type_key(writer, writer->specialization->type_keys[item]);
}

/* The lookup step. This mirrors verify_capture and cpython/inline_cache.c. */

/* Fetches from the dict in VALUE. The stub reads the inline cache each time that it runs, and does not build it in,
 * because an entry moves when its dict grows. */
static void fetch_entry(Writer *writer, const Capture *capture) {
    load(OUT, VALUE, MEMBER(VALUE, PyDictObject, ma_keys));
    load_32(OUT, TEMP2, AT(VALUE, SHAPE_AT));
    set(OUT, TEMP1, ADDRESS(&capture->cache));
    compare(OUT, BITS_32, MEMBER(TEMP1, InlineCache, shape), TEMP2);
    side_exit_if(writer, IF_UNEQUAL);
    add(OUT, VALUE, MEMBER(TEMP1, InlineCache, entry_at));
    expect(writer, MEMBER(VALUE, DictEntry, key), ADDRESS(capture->key));
    load(OUT, VALUE, MEMBER(VALUE, DictEntry, value));
}

static void expect_no_entry(Writer *writer, const Capture *capture) {
    set(OUT, VALUE, ADDRESS(version_of_dict(capture->holder)));
    load(OUT, TEMP2, AT(VALUE, 0));
    set(OUT, TEMP1, ADDRESS(&capture->cache));
    compare(OUT, BITS_64, MEMBER(TEMP1, InlineCache, version), TEMP2);
    side_exit_if(writer, IF_UNEQUAL);
}

static bool fetch_attribute(Writer *writer, const InlineCache *cache) {
    if (cache->kind == CACHE_UNKNOWN || cache->index < 0)
        return false;
    load(OUT, TEMP1, MEMBER(VALUE, PyObject, ob_type));
    expect_small(writer, BITS_32, MEMBER(TEMP1, PyTypeObject, tp_version_tag), (Py_ssize_t)cache->version);
    if (cache->kind == CACHE_SLOT) {
        load_present(writer, VALUE, AT(VALUE, cache->index));
        return true;
    }
#ifdef VALUES_ARE_INLINE
    load_8(OUT, TEMP1, AT(VALUE, VALUES_IN_USE_AT));
    compare_with_zero(OUT, TEMP1);
    side_exit_if(writer, IF_EQUAL);
    load_present(writer, VALUE, AT(VALUE, VALUES_AT + 8 * cache->index));
#else
    load_present(writer, TEMP1, AT(VALUE, VALUES_POINTER_AT));
    if (VALUES_TAG) {
        load_8(OUT, TEMP2, AT(VALUE, VALUES_POINTER_AT));
        mask(OUT, TEMP2, VALUES_TAG);
        side_exit_if(writer, IF_EQUAL);
    }
    load_present(writer, VALUE, AT(TEMP1, VALUES_TAG + 8 * cache->index));
#endif
    return true;
}

static void fetch_list_item(Writer *writer, Py_ssize_t index) {
    compare_with(OUT, BITS_64, MEMBER(VALUE, PyVarObject, ob_size), (int32_t)index);
    side_exit_if(writer, IF_NOT_GREATER);
    load(OUT, VALUE, MEMBER(VALUE, PyListObject, ob_item));
    load(OUT, VALUE, AT(VALUE, 8 * index));
}

static Memory tuple_item(Py_ssize_t index) {
    return AT(VALUE, (Py_ssize_t)offsetof(PyTupleObject, ob_item) + 8 * index);
}

static bool fetch(Writer *writer, const Capture *capture) {
    Py_ssize_t index = capture->cache.index;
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
    case FETCH_DICT_ITEM:
        fetch_entry(writer, capture);
        return true;
    case FETCH_ATTRIBUTE:
        return fetch_attribute(writer, &capture->cache);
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
        return expect_type_key(writer, capture->type_key);
    case GUARD_LENGTH:
        expect_type_key(writer, ADDRESS(capture->expected));
        expect(writer, MEMBER(VALUE, PyVarObject, ob_size), capture->type_key);
        return true;
    case GUARD_REFERENT: /* a dead reference holds None */
        set(OUT, TEMP2, ADDRESS(Py_None));
        compare_registers(OUT, VALUE, TEMP2);
        side_exit_if(writer, IF_EQUAL);
        set(OUT, TEMP1, ADDRESS(capture->expected));
        compare(OUT, BITS_64, MEMBER(TEMP1, PyWeakReference, wr_object), VALUE);
        side_exit_if(writer, IF_UNEQUAL);
        return true;
    case GUARD_FUNCTION:
        expect_type_key(writer, ADDRESS(&PyFunction_Type));
        expect(writer, MEMBER(VALUE, PyFunctionObject, func_code), ADDRESS(PyTuple_GET_ITEM(capture->expected, 0)));
        expect(writer, MEMBER(VALUE, PyFunctionObject, func_globals), ADDRESS(PyTuple_GET_ITEM(capture->expected, 1)));
        return true;
    default:
        set(OUT, TEMP2, ADDRESS(capture->expected));
        compare_registers(OUT, VALUE, TEMP2);
        side_exit_if(writer, IF_UNEQUAL);
        return true;
    }
}

static bool write_lookup(Writer *writer, Py_ssize_t item) {
    const Capture *capture = &writer->specialization->captures[item];
    if (capture->guard == GUARD_ABSENT && capture->fetch == FETCH_GLOBAL) {
        expect_no_entry(writer, capture);
        return true;
    }
    if (capture->guard == GUARD_ABSENT || capture->guard >= GUARD_ALIAS || !fetch(writer, capture) || !guard(writer, capture))
        return false;
    if (capture->is_needed)
        store(OUT, AT(CAPTURED, 8 * item), VALUE);
    if (is_kept(capture))
#ifdef IMMORTAL_COUNT
        increment_below(OUT, AT(VALUE, 0), IMMORTAL_COUNT);
#else
        increment(OUT, AT(VALUE, 0));
#endif
    return true;
}

/* The context step. This mirrors pack_leaf. */

static void copy(Writer *writer, Py_ssize_t slot, Memory from) {
    load(OUT, TEMP2, from);
    store(OUT, AT(CONTEXT, 8 * slot), TEMP2);
}

static void copy_axes(Writer *writer, Py_ssize_t slot, Memory axes, int ndim) {
    load(OUT, TEMP1, axes);
    for (int axis = 0; axis < ndim; axis++)
        copy(writer, slot + axis, AT(TEMP1, 8 * axis));
}

static void expect_one_digit(Writer *writer) {
    if (!SMALL_INT_FLAG) {
        expect_small(writer, BITS_64, AT(VALUE, sizeof(PyObject)), ONE_DIGIT);
        return;
    }
    load(OUT, TEMP2, AT(VALUE, sizeof(PyObject)));
    subtract(OUT, TEMP2, ONE_DIGIT);
    mask_64(OUT, TEMP2, ~SMALL_INT_FLAG);
    side_exit_if(writer, IF_UNEQUAL);
}

static bool write_context(Writer *writer, Py_ssize_t item) {
    const Leaf *leaf = &writer->specialization->leaves[item];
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
    case PACK_REFERENCE:
        store(OUT, AT(CONTEXT, 8 * leaf->slot), VALUE);
        return true;
    case PACK_PY_FLOAT:
        copy(writer, leaf->slot, MEMBER(VALUE, PyFloatObject, ob_fval));
        return true;
    case PACK_PY_INT:
        if (leaf->most < PyLong_MASK)
            return false;
        expect_one_digit(writer);
        (sizeof(digit) == 4 ? load_32 : load_16)(OUT, TEMP2, AT(VALUE, sizeof(PyObject) + 8));
        store(OUT, AT(CONTEXT, 8 * leaf->slot), TEMP2);
        return true;
    default:
        return false;
    }
}

/* Writes the stubs of one step. The side exits come first, so that every jump goes backwards. */
static void write_step(Writer *writer, GuardStub *stubs, Py_ssize_t items, bool (*write)(Writer *, Py_ssize_t)) {
    size_t side_exits = OUT->size;
    for (Py_ssize_t item = 0; item < items; item++)
        return_number(OUT, item);
    for (Py_ssize_t item = 0; item < items; item++) {
        size_t start = OUT->size;
        writer->side_exit = side_exits + RETURN_BYTES * (size_t)item;
        if (!write(writer, item))
            return_number(OUT, item);
        else if (OUT->start)
            stubs[item] = (GuardStub)(uintptr_t)(OUT->start + start);
    }
    return_number(OUT, items);
}

/* Writes the stubs of all three steps, and returns the size of the code. */
static size_t write_all(Specialization *self, Assembly assembly) {
    Writer writer = {.assembly = assembly, .specialization = self};
    write_step(&writer, self->stubs.checks, Py_SIZE(self), write_check);
    write_step(&writer, self->stubs.lookup, self->capture_count, write_lookup);
    write_step(&writer, self->stubs.context, self->leaf_count, write_context);
    return writer.assembly.size;
}

void make_guard_stubs(Specialization *self) {
    GuardStubs *stubs = &self->stubs;
    if (!stubs_enabled || stubs->memory)
        return;
    /* If every specialization's stubs began at the start of a page, they would all compete for the same few lines of
     * the instruction cache. */
    static size_t stagger;
    stagger = (stagger + 5 * 64) % 2048;
    size_t bytes = write_all(self, (Assembly){NULL, stagger});
    uint8_t *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return;
    stubs->memory = memory;
    stubs->bytes = bytes;
    write_all(self, (Assembly){memory, stagger});
    if (mprotect(memory, bytes, PROT_READ | PROT_EXEC))
        for (GuardStub *each = stubs->checks; each != stubs->context + self->leaf_count; each++)
            *each = NULL;
}

static void allow_stubs(bool allowed) { stubs_enabled = RUNS_X86_64 && allowed; }

#else

void make_guard_stubs(Specialization *Py_UNUSED(self)) {}

static void allow_stubs(bool Py_UNUSED(allowed)) {}

#endif

void free_guard_stubs(GuardStubs *stubs) {
    if (stubs->memory)
        munmap(stubs->memory, stubs->bytes);
    PyMem_Free(stubs->checks);
}

/* Lets the tests and the sanitizers turn the stubs off, and so reach the C loops that other processors always run. */
static PyObject *py_allow_guard_stubs(PyObject *Py_UNUSED(module), PyObject *allowed) {
    allow_stubs(allowed == Py_True);
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"allow_guard_stubs", py_allow_guard_stubs, METH_O, NULL},
    {0},
};

int guard_stubs_init(PyObject *module) { return PyModule_AddFunctions(module, functions); }
