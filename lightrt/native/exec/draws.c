#include "exec/draws.h"

#include "exec/allocation.h"
#include "exec/safepoints.h"

#include <dlfcn.h>
#include <math.h>
#include <numpy/random/bitgen.h>

typedef enum { FLOATS, INTEGERS_64, INTEGERS_32, INTEGERS_16, INTEGERS_8, LEGACY_NORMAL, LEGACY_EXPONENTIAL } Shape;

/* The GIL protects `function` until load_draws has returned, and nothing changes it afterwards. */
static struct {
    const char *name, *symbol;
    Shape shape;
    void (*function)(void);
} routines[] = {
    {"random float64", "random_standard_uniform_fill", FLOATS, NULL},
    {"random float32", "random_standard_uniform_fill_f", FLOATS, NULL},
    {"normal float64", "random_standard_normal_fill", FLOATS, NULL},
    {"normal float32", "random_standard_normal_fill_f", FLOATS, NULL},
    {"exponential float64", "random_standard_exponential_fill", FLOATS, NULL},
    {"exponential float32", "random_standard_exponential_fill_f", FLOATS, NULL},
    {"integers 64", "random_bounded_uint64_fill", INTEGERS_64, NULL},
    {"integers 32", "random_bounded_uint32_fill", INTEGERS_32, NULL},
    {"integers 16", "random_bounded_uint16_fill", INTEGERS_16, NULL},
    {"integers 8", "random_bounded_uint8_fill", INTEGERS_8, NULL},
    {"integers bool", "random_bounded_bool_fill", INTEGERS_8, NULL},
    {"legacy normal float64", NULL, LEGACY_NORMAL, NULL},
    {"legacy exponential float64", NULL, LEGACY_EXPONENTIAL, NULL},
};

static PyObject *bit_generator_name, *capsule_name, *lock_name, *acquire_name, *release_name;

void close_sources(Frame *frame) {
    Owned *owned = frame->owned;
    if (!owned || !owned->source_count)
        return;
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    while (owned->source_count) {
        OpenSource *source = &owned->sources[--owned->source_count];
        PyObject *released = PyObject_CallMethodNoArgs(source->lock, release_name);
        if (!released)
            PyErr_WriteUnraisable(source->lock);
        Py_XDECREF(released);
        Py_DECREF(source->lock);
        Py_DECREF(source->bit_generator);
        Py_DECREF(source->object);
    }
    PyErr_Restore(type, error, traceback);
}

/* A launch never waits for one lock while it holds another, so two launches cannot wait for each other. */
static int acquire(Frame *frame, PyObject *lock) {
    PyObject *got = PyObject_CallMethodOneArg(lock, acquire_name, Py_False);
    if (got == Py_False) {
        close_sources(frame);
        Py_SETREF(got, PyObject_CallMethodNoArgs(lock, acquire_name));
    }
    Py_XDECREF(got);
    return got ? 0 : -1;
}

NOINLINE static bitgen_t *open_source(Frame *frame, PyObject *object) {
    hold_gil(frame);
    if (!make_room_to_own(frame))
        return NULL;
    if (frame->owned->source_count == MOST_OPEN_SOURCES)
        close_sources(frame);
    PyObject *bit_generator = PyObject_GetAttr(object, bit_generator_name);
    PyObject *capsule = bit_generator ? PyObject_GetAttr(bit_generator, capsule_name) : NULL;
    bitgen_t *state = capsule ? PyCapsule_GetPointer(capsule, "BitGenerator") : NULL;
    PyObject *lock = state ? PyObject_GetAttr(bit_generator, lock_name) : NULL;
    Py_XDECREF(capsule);
    if (!lock || acquire(frame, lock) < 0) {
        Py_XDECREF(lock);
        Py_XDECREF(bit_generator);
        return NULL;
    }
    frame->owned->sources[frame->owned->source_count++] = (OpenSource){Py_NewRef(object), bit_generator, lock, state};
    return state;
}

/* Marsaglia's polar method gives two numbers. A RandomState keeps the second, with a flag just before it. */
static double legacy_normal(bitgen_t *state, char *kept) {
    int *has_second = (int *)(void *)(kept - sizeof(double));
    double *second = (double *)(void *)kept, x, y, square;
    if (*has_second) {
        x = *second;
        *has_second = 0;
        *second = 0;
        return x;
    }
    do {
        x = 2 * state->next_double(state->state) - 1;
        y = 2 * state->next_double(state->state) - 1;
        square = x * x + y * y;
    } while (square >= 1 || square == 0);
    double scale = sqrt(-2 * log(square) / square);
    *has_second = 1;
    *second = scale * x;
    return scale * y;
}

#define FILL_INTEGERS(Integer)                                                                  \
    ((void (*)(bitgen_t *, Integer, Integer, npy_intp, bool, void *))function)(                 \
        state, (Integer)operands[DRAW_LOW].u, (Integer)operands[DRAW_SPAN].u, count, legacy, out)

int draw_numbers(Frame *frame, int64_t routine) {
    Slot *operands = frame->values;
    char *object = operands[DRAW_SOURCE].p;
    bitgen_t *state = NULL;
    for (int i = 0; frame->owned && i < frame->owned->source_count; i++)
        if ((char *)frame->owned->sources[i].object == object)
            state = frame->owned->sources[i].state;
    if (unlikely(!state) && !(state = open_source(frame, (PyObject *)(void *)object)))
        return STATUS_ABANDONED;

    void (*function)(void) = routines[routine].function;
    void *out = operands[DRAW_OUT].p ? operands[DRAW_OUT].p : operands;
    npy_intp count = operands[DRAW_COUNT].i, legacy = operands[DRAW_LEGACY].i;
    switch (routines[routine].shape) {
    case FLOATS:
        ((void (*)(bitgen_t *, npy_intp, void *))function)(state, count, out);
        break;
    case INTEGERS_64:
        FILL_INTEGERS(uint64_t);
        break;
    case INTEGERS_32:
        FILL_INTEGERS(uint32_t);
        break;
    case INTEGERS_16:
        FILL_INTEGERS(uint16_t);
        break;
    case INTEGERS_8:
        FILL_INTEGERS(uint8_t);
        break;
    case LEGACY_NORMAL:
        for (npy_intp i = 0; i < count; i++)
            ((double *)out)[i] = legacy_normal(state, object + legacy);
        break;
    case LEGACY_EXPONENTIAL:
        for (npy_intp i = 0; i < count; i++)
            ((double *)out)[i] = -log(1 - state->next_double(state->state));
        break;
    }
    return STATUS_OK;
}

static PyObject *py_load_draws(PyObject *Py_UNUSED(module), PyObject *path) {
    PyObject *encoded, *numbers;
    if (!PyUnicode_FSConverter(path, &encoded))
        return NULL;
    void *library = dlopen(PyBytes_AS_STRING(encoded), RTLD_NOW | RTLD_NOLOAD);
    Py_DECREF(encoded);
    numbers = PyDict_New();
    for (size_t i = 0; numbers && i < Py_ARRAY_LENGTH(routines); i++) {
        if (routines[i].symbol && library && !routines[i].function)
            routines[i].function = (void (*)(void))(uintptr_t)dlsym(library, routines[i].symbol);
        if (routines[i].symbol && !routines[i].function)
            continue;
        PyObject *number = PyLong_FromSize_t(i);
        if (!number || PyDict_SetItemString(numbers, routines[i].name, number) < 0)
            Py_CLEAR(numbers);
        Py_XDECREF(number);
    }
    return numbers;
}

static PyMethodDef functions[] = {
    {"load_draws", py_load_draws, METH_O, NULL},
    {0},
};

int draws_init(PyObject *module) {
    return !(bit_generator_name = PyUnicode_InternFromString("_bit_generator")) ||
           !(capsule_name = PyUnicode_InternFromString("capsule")) ||
           !(lock_name = PyUnicode_InternFromString("lock")) ||
           !(acquire_name = PyUnicode_InternFromString("acquire")) ||
           !(release_name = PyUnicode_InternFromString("release")) || PyModule_AddFunctions(module, functions);
}
