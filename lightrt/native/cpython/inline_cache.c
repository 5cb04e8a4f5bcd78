#include "cpython/inline_cache.h"

#if USES_INTERNALS

#include <string.h>

enum { KEYS_OF_STRINGS = 1 };

static uint32_t shape_of(const DictKeys *keys) {
    uint32_t shape;
    memcpy(&shape, (const char *)keys + SHAPE_AT, sizeof shape);
    return shape;
}

static const DictEntry *entries_of(const DictKeys *keys) {
    return (const DictEntry *)(keys->indices + ((size_t)1 << keys->log2_index_bytes));
}

static Py_ssize_t index_of(const DictKeys *keys, PyObject *name) {
    for (Py_ssize_t index = 0; index < keys->count; index++)
        if (entries_of(keys)[index].key == name)
            return index;
    return -1;
}

static PyObject *look_up(PyObject *dict, PyObject *name) {
    PyObject *found = PyDict_GetItemWithError(dict, name);
    if (!found)
        PyErr_Clear(); /* the dict may hold a key that raises when it is compared with a string */
    return found;
}

static PyObject *find_entry(InlineCache *cache, PyObject *dict, PyObject *name) {
    const DictKeys *keys = (DictKeys *)((PyDictObject *)dict)->ma_keys;
    if (keys->kind != KEYS_OF_STRINGS || cache->is_uncacheable)
        return look_up(dict, name);
    if (shape_of(keys) == cache->shape) {
        const DictEntry *entry = (const DictEntry *)((const char *)keys + cache->entry_at);
        if (entry->key == name)
            return entry->value;
    }

    PyObject *found = look_up(dict, name);
    Py_ssize_t index = found ? index_of(keys, name) : -1;
    cache->is_uncacheable = found && (index < 0 || entries_of(keys)[index].value != found);
    if (found && !cache->is_uncacheable) {
        cache->shape = shape_of(keys);
        cache->entry_at = (const char *)&entries_of(keys)[index] - (const char *)keys;
    }
    return found;
}

#if PY_VERSION_HEX >= 0x030E0000

/* Dicts have no version of their own any more, so one count serves all that are watched. Modules seldom gain a name. */
static uint64_t keys_added = 1;
static int watcher;

static int on_change(PyDict_WatchEvent event, PyObject *Py_UNUSED(dict), PyObject *Py_UNUSED(key),
                     PyObject *Py_UNUSED(value)) {
    keys_added += event == PyDict_EVENT_ADDED || event == PyDict_EVENT_CLONED;
    return 0;
}

const uint64_t *version_of_dict(PyObject *Py_UNUSED(dict)) { return &keys_added; }

/* Other extensions may have taken all of the few watchers. Every launch then looks the name up. */
static bool track_version(PyObject *dict) { return watcher >= 0 && PyDict_Watch(watcher, dict) == 0; }

int inline_cache_init(void) {
    if ((watcher = PyDict_AddWatcher(on_change)) < 0)
        PyErr_Clear();
    return 0;
}

#else

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
const uint64_t *version_of_dict(PyObject *dict) { return &((PyDictObject *)dict)->ma_version_tag; }

static bool track_version(PyObject *Py_UNUSED(dict)) { return true; }

int inline_cache_init(void) { return 0; }

#endif

bool lacks_entry(InlineCache *cache, PyObject *dict, PyObject *name) {
    uint64_t version = *version_of_dict(dict);
    if (version == cache->version)
        return true;
    if (look_up(dict, name))
        return false;
    if (track_version(dict))
        cache->version = version;
    return true;
}

#ifdef VALUES_ARE_INLINE
static bool may_have_values(const PyTypeObject *type) {
    return type->tp_flags & Py_TPFLAGS_INLINE_VALUES && type->tp_basicsize == sizeof(PyObject);
}

static PyObject **values_of(PyObject *instance) {
    return ((char *)instance)[VALUES_IN_USE_AT] ? (PyObject **)((char *)instance + VALUES_AT) : NULL;
}
#else
static bool may_have_values(const PyTypeObject *type) { return type->tp_flags & Py_TPFLAGS_MANAGED_DICT; }

static PyObject **values_of(PyObject *instance) {
    uintptr_t tagged = *(uintptr_t *)((char *)instance + VALUES_POINTER_AT);
    return (tagged & VALUES_TAG) == VALUES_TAG ? (PyObject **)(tagged + VALUES_TAG) : NULL;
}
#endif

/* A class only appends to the names of its instances' values, and never moves or removes one, so the index lasts. */
static Py_ssize_t index_among_values(PyTypeObject *type, PyObject *name) {
    bool shares_keys = may_have_values(type) && PyType_HasFeature(type, Py_TPFLAGS_HEAPTYPE);
    const DictKeys *keys = shares_keys ? (DictKeys *)((PyHeapTypeObject *)type)->ht_cached_keys : NULL;
    return keys ? index_of(keys, name) : -1;
}

static bool has_version(PyTypeObject *type) {
    return type->tp_version_tag && (PY_VERSION_HEX >= 0x030D0000 || type->tp_flags & Py_TPFLAGS_VALID_VERSION_TAG);
}

COLD static void locate_attribute(InlineCache *cache, PyTypeObject *type, PyObject *name) {
    PyObject *in_class = _PyType_Lookup(type, name); /* this also assigns the type a version tag */
    *cache = (InlineCache){.version = type->tp_version_tag, .kind = CACHE_UNKNOWN};
    if (type->tp_getattro != PyObject_GenericGetAttr || !has_version(type))
        return;
    if (in_class && (cache->index = offset_of_slot(in_class)) >= 0) {
        if (PyType_IsSubtype(type, PyDescr_TYPE(in_class)))
            cache->kind = CACHE_SLOT;
        return;
    }
    /* The instance's own attribute wins unless the class has a descriptor with a setter, or one of a mutable type,
     * which could gain a setter later. */
    PyTypeObject *descriptor = in_class ? Py_TYPE(in_class) : NULL;
    if (!descriptor || (!descriptor->tp_descr_set && PyType_HasFeature(descriptor, Py_TPFLAGS_IMMUTABLETYPE))) {
        cache->kind = CACHE_INSTANCE;
        cache->index = index_among_values(type, name);
    }
}

static PyObject *find_attribute(InlineCache *cache, PyObject *object, PyObject *name) {
    PyTypeObject *type = Py_TYPE(object);
    if (unlikely(type->tp_version_tag != cache->version || !cache->version))
        locate_attribute(cache, type, name);
    if (cache->kind != CACHE_INSTANCE)
        return cache->kind == CACHE_SLOT ? read_slot(object, cache->index) : NULL;
    PyObject **values = may_have_values(type) ? values_of(object) : NULL;
    if (values)
        return cache->index >= 0 ? values[cache->index] : NULL;
    PyObject **dict = _PyObject_GetDictPtr(object); /* if the instance still had values, this would create a dict */
    return dict && *dict && PyDict_CheckExact(*dict) ? find_entry(cache, *dict, name) : NULL;
}

bool replace_attribute(InlineCache *cache, PyObject *object, PyObject *name, PyObject *value) {
    PyTypeObject *type = Py_TYPE(object);
    if (unlikely(type->tp_version_tag != cache->version || !cache->version))
        locate_attribute(cache, type, name);
    if (cache->kind == CACHE_UNKNOWN || cache->index < 0 || type->tp_setattro != PyObject_GenericSetAttr)
        return false;
    PyObject **values = cache->kind == CACHE_INSTANCE ? values_of(object) : NULL;
    PyObject **place = cache->kind == CACHE_SLOT ? (PyObject **)((char *)object + cache->index)
                       : values                  ? &values[cache->index]
                                                 : NULL;
    if (!place || !*place)
        return false;
    Py_SETREF(*place, Py_NewRef(value));
    return true;
}

static PyObject *find_own(InlineCache *cache, PyObject *object, PyObject *name) {
    PyTypeObject *type = Py_TYPE(object);
    PyObject **values = may_have_values(type) ? values_of(object) : NULL;
    if (!values) {
        PyObject **dict = _PyObject_GetDictPtr(object);
        return dict && *dict ? look_up(*dict, name) : NULL;
    }
    Py_ssize_t names = ((DictKeys *)((PyHeapTypeObject *)type)->ht_cached_keys)->count;
    if (unlikely(type->tp_version_tag != cache->version || !cache->version || names != cache->names_seen))
        *cache = (InlineCache){.version = type->tp_version_tag, .index = index_among_values(type, name),
                               .names_seen = names};
    return cache->index >= 0 ? values[cache->index] : NULL;
}

PyObject *read_inherited(InlineCache *cache, PyObject *object, PyObject *name) {
    PyObject *found = _PyType_Lookup(Py_TYPE(object), name);
    return found && (Py_TYPE(found)->tp_descr_set || !find_own(cache, object, name)) ? Py_NewRef(found) : NULL;
}

PyObject *read_entry(InlineCache *cache, PyObject *dict, PyObject *name) {
    return Py_XNewRef(find_entry(cache, dict, name));
}

PyObject *read_attribute(InlineCache *cache, PyObject *object, PyObject *name) {
    return Py_XNewRef(find_attribute(cache, object, name));
}

PyObject *read_own(InlineCache *cache, PyObject *object, PyObject *name) {
    return Py_XNewRef(find_own(cache, object, name));
}

#endif
