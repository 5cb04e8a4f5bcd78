/* Where the launches of a specialization come from: a sample of Python's call stacks. The runtime lock protects it. */
#pragma once

#include "cpython/interpreter.h"

enum { MOST_STACKS = 8, STACK_DEPTH = 6 };

typedef struct {
    uint64_t counted; /* the launches so far that a sample stands for */
    struct {
        uint64_t launches;           /* 0 while the entry is free */
        CallSite sites[STACK_DEPTH]; /* the innermost first; each code is owned, or NULL */
    } stacks[MOST_STACKS];
} Callers;

/* Samples thin out as the launches mount, so that their cost does too. */
HOT bool caller_is_due(const Callers *callers, uint64_t launches) {
    return launches >= callers->counted + Py_MAX(callers->counted / 16, 250);
}

/* Gives the current stack the launches that have not been counted. */
void sample_caller(Callers *callers, uint64_t launches);

void clear_callers(Callers *callers);

/* Returns a list of (launches, [(code, offset), ...]). */
PyObject *describe_callers(const Callers *callers);
