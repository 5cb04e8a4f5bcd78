/* Code: one compiled entry, with what is needed to read its results and failures. */
#pragma once

#include "exec/output.h"
#include "exec/stage.h"
#include "exec/state.h"

/* A site is a place in the kernel that can fail or print. Its Python handler builds the message from its values. */
typedef struct {
    Box values;
    PyObject *handler; /* borrowed from the description; a failure's handler raises */
} Site;

/* What run_on_importer_stream needs, for code that has it as its entry. See cuda/entries.c. */
typedef struct {
    Entry entry;
    int gpu;
    PyObject *owners; /* the owners of the memory that the code uses: a tuple of Exchanges, and None for cupy */
} ImporterStreams;

/* What run_and_record needs, for code that has it as its entry. See launch/tape.c. */
typedef struct {
    Entry entry;
    struct Code *reverse; /* owned */
    int gpu;              /* or -1 */
    Py_ssize_t context_slots, result_count, seed_count, array_count;
    struct {
        int flags;
        Py_ssize_t slot;
    } *arrays;
} Recording;

typedef struct Code {
    PyObject_HEAD
    Entry entry;
    Entry batch_entry; /* the machine code of a GPU batch, whose `entry` is run_gpu_batch */
    ImporterStreams importer_streams;
    StateLayout state;
    Recording recording;
    Box *results; /* indexed by status */
    Site *sites;
    StageCosts *stages;
    Py_ssize_t result_count, site_count, stage_count;
    PyObject *description; /* the constructor's arguments, which own everything borrowed above */
    PyObject *loaded;      /* borrowed: the CudaModule that the entry launches from, if it does */
    PyObject *label;       /* borrowed: if `loaded` is set, the kernel's name in the device times */
    PyObject *callable;    /* borrowed; set when the entry is a Python callable and not machine code */
    Py_ssize_t arity;      /* the callable's number of arguments */
} Code;

extern PyTypeObject CodeType;

/* Hands a site's values to its handler. Needs the GIL. Returns -1 if the handler raised. */
int call_site_handler(const Code *code, int64_t site, const Slot *values);

/* Has every stage timed on its next run. This follows a long launch, because the data may have made a stage more
 * expensive than when it was last measured. */
static inline void remeasure_stages(Code *code) {
    for (Py_ssize_t i = 0; i < code->stage_count; i++)
        atomic_store_explicit(&code->stages[i].quick_work, 0, memory_order_relaxed);
}

/* The type's methods are passed in because they belong to a higher folder: see cuda/entries.h. */
int code_init(PyObject *module, PyMethodDef *methods);
