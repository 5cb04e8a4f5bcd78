/* The private layouts and functions of CPython that lightrt relies on, for each supported version. This folder holds
 * all that lightrt knows of the interpreter's internals, so a port to a new version starts here. */
#pragma once

#include "base/common.h"

#include <stddef.h>

#if defined(Py_GIL_DISABLED) || PY_VERSION_HEX >= 0x030E0000
#error "lightrt needs CPython 3.11 to 3.13, with the GIL"
#endif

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

/* CPython changes this tag whenever a module's dict changes. It is deprecated from 3.12. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
enum { DICT_VERSION_AT = offsetof(PyDictObject, ma_version_tag) };
#pragma GCC diagnostic pop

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

/* In a positive int of one digit, the 64 bits after the object's header have this value. The digit follows them. */
enum { ONE_DIGIT = PY_VERSION_HEX >= 0x030C0000 ? 8 : 1 };

/* From 3.12 the low half of a reference count saturates, which makes the object immortal. */
enum { COUNTS_SATURATE = PY_VERSION_HEX >= 0x030C0000 };

/* Says whether this thread runs Python's signal handlers. 3.13 exports it, but declares it in an internal header. */
PyAPI_FUNC(int) _PyOS_IsMainThread(void);
