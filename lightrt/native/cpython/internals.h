/* The private layouts and functions of CPython that lightrt relies on, for each version where they have been checked.
 * This folder holds all that lightrt knows of the interpreter's internals, so a port to a new version starts here.
 *
 * Any other version, and a free-threaded one, gets public_api.c in their place, and no guard stubs. Defining
 * LIGHTRT_PUBLIC_API asks for that build anywhere. */
#pragma once

#include "base/common.h"

#if defined(LIGHTRT_PUBLIC_API) || defined(Py_GIL_DISABLED) || PY_VERSION_HEX >= 0x03100000
#define USES_INTERNALS 0
#else
#define USES_INTERNALS 1

/* CPython's PyDictKeysObject: the hash table of a dict, or the attribute names that the instances of a class share. */
typedef struct {
    Py_ssize_t references;
    uint8_t log2_size, log2_index_bytes, kind;
    uint32_t version;
    Py_ssize_t usable, count;
    char indices[];
} DictKeys;

/* A table's "shape" is the four bytes that end with log2_size, log2_index_bytes and kind. The shape fixes where the
 * entries start and how many fit. Two bytes would not be enough, because in later patch releases the empty table
 * differs from the smallest one by log2_size alone. */
enum { SHAPE_AT = offsetof(DictKeys, kind) - 3 };

/* An entry of a table whose keys are all strings. An unused entry holds zeros. */
typedef struct {
    PyObject *key, *value;
} DictEntry;

/* An instance of an ordinary class keeps its attributes in an array of values, until something gives it a dict instead.
 * Where that array is depends on the version. */
#if PY_VERSION_HEX >= 0x030D0000
#define VALUES_ARE_INLINE 1 /* the values follow the object, after a header that says if they are in use */
enum { VALUES_IN_USE_AT = sizeof(PyObject) + 3, VALUES_AT = sizeof(PyObject) + 8 };
#elif PY_VERSION_HEX >= 0x030C0000
enum { VALUES_POINTER_AT = -24, VALUES_TAG = 1 }; /* the values' address less the tag, or a dict's (even) address */
#else
enum { VALUES_POINTER_AT = -32, VALUES_TAG = 0 }; /* the values' address, or NULL */
#endif

/* In a positive int of one digit, the word after the object's header is ONE_DIGIT, once any bit of SMALL_INT_FLAG is
 * cleared. The digit follows it. */
enum { ONE_DIGIT = PY_VERSION_HEX >= 0x030C0000 ? 8 : 1, SMALL_INT_FLAG = PY_VERSION_HEX >= 0x030D0000 ? 4 : 0 };

/* From 3.12 the low half of a reference count stops growing at this value, which makes the object immortal. */
#if PY_VERSION_HEX >= 0x030E0000
#define IMMORTAL_COUNT _Py_IMMORTAL_INITIAL_REFCNT
#elif PY_VERSION_HEX >= 0x030C0000
#define IMMORTAL_COUNT UINT32_MAX
#endif

#endif
