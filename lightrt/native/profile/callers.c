#include "profile/callers.h"

#include <string.h>

void sample_caller(Callers *self, uint64_t launches) {
    uint64_t weight = launches - self->counted;
    self->counted = launches;
    CallSite sites[STACK_DEPTH] = {0};
    read_call_stack(sites, STACK_DEPTH);
    for (int i = 0; i < MOST_STACKS; i++) {
        if (!self->stacks[i].launches) {
            memcpy(self->stacks[i].sites, sites, sizeof sites);
            for (int depth = 0; depth < STACK_DEPTH; depth++)
                Py_XINCREF(sites[depth].code);
        }
        if (!memcmp(self->stacks[i].sites, sites, sizeof sites)) {
            self->stacks[i].launches += weight;
            return;
        }
    }
}

static void release(const Callers *self) {
    for (int i = 0; i < MOST_STACKS; i++)
        for (int depth = 0; depth < STACK_DEPTH; depth++)
            Py_XDECREF(self->stacks[i].sites[depth].code);
}

void clear_callers(Callers *self) {
    Callers old = *self;
    *self = (Callers){0};
    release(&old);
}

static PyObject *describe_stack(const CallSite sites[STACK_DEPTH]) {
    PyObject *list = PyList_New(0);
    for (int depth = 0; list && depth < STACK_DEPTH && sites[depth].code; depth++)
        append_or_clear(&list, Py_BuildValue("On", sites[depth].code, sites[depth].offset));
    return list;
}

PyObject *describe_callers(const Callers *self) {
    PyObject *list = PyList_New(0);
    for (int i = 0; list && i < MOST_STACKS && self->stacks[i].launches; i++)
        append_or_clear(&list, Py_BuildValue("KN", self->stacks[i].launches, describe_stack(self->stacks[i].sites)));
    return list;
}
