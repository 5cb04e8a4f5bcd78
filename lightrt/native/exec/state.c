#include "exec/state.h"

#include "exec/code.h"
#include "exec/safepoints.h"

static int write_variable(StateVariable *variable, PyObject *holder, PyObject *value) {
    if (variable->is_item)
        return PyObject_SetItem(holder, variable->key, value);
    return replace_attribute(&variable->cache, holder, variable->key, value)
               ? 0
               : PyObject_SetAttr(holder, variable->key, value);
}

static int write_back(const StateLayout *layout, const Slot *block, const Slot *context) {
    for (Py_ssize_t i = 0; i < layout->variable_count; i++) {
        const StateAssignment *assignment = last_assignment(block, i);
        if (!assignment)
            continue;
        const Slot *slots = block + assignment->first;
        PyObject *value = box_result(&assignment->value, &slots);
        int failed = !value || write_variable(&layout->variables[i], context[layout->variables[i].holder].p, value);
        Py_XDECREF(value);
        if (failed)
            return -1;
    }
    return 0;
}

/* The launch's own exception is the one to raise, whether or not the writing fails too. */
COLD static void write_back_despite_error(const StateLayout *layout, const Slot *block, const Slot *context) {
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    if (write_back(layout, block, context) < 0)
        PyErr_WriteUnraisable(NULL);
    PyErr_Restore(type, error, traceback);
}

static int run_with_state(const Slot *context, Frame *frame) {
    const StateLayout *layout = &frame->code->state;
    Slot block[layout->slot_count];
    block[STATE_LAYOUT].p = (void *)layout;
    block[STATE_VARIABLES].i = 0; /* most launches have one variable, and are spared a call of memset */
    for (Py_ssize_t i = 1; i < layout->variable_count; i++)
        block[STATE_VARIABLES + i].i = 0;
    frame->state = block;
    int status = layout->entry(context, frame);
    frame->state = NULL;
    hold_gil(frame);
    if (likely(status >= STATUS_OK))
        return write_back(layout, block, context) < 0 ? STATUS_ABANDONED : status;
    write_back_despite_error(layout, block, context);
    return status;
}

static int parse_layout(StateLayout *layout) {
    PyObject *variables, *assignments, *box;
    if (!PyArg_ParseTuple(layout->description, "nO!O!", &layout->slot_count, &PyTuple_Type, &variables, &PyTuple_Type,
                          &assignments) ||
        !(layout->variables = allocate_zeroed(PyTuple_GET_SIZE(variables), sizeof(StateVariable))) ||
        !(layout->assignments = allocate_zeroed(PyTuple_GET_SIZE(assignments), sizeof(StateAssignment))))
        return -1;
    layout->variable_count = PyTuple_GET_SIZE(variables);
    layout->assignment_count = PyTuple_GET_SIZE(assignments);
    for (Py_ssize_t i = 0; i < layout->variable_count; i++) {
        StateVariable *each = &layout->variables[i];
        if (!PyArg_ParseTuple(PyTuple_GET_ITEM(variables, i), "npO", &each->holder, &each->is_item, &each->key))
            return -1;
    }
    for (Py_ssize_t i = 0; i < layout->assignment_count; i++) {
        StateAssignment *each = &layout->assignments[i];
        if (!PyArg_ParseTuple(PyTuple_GET_ITEM(assignments, i), "nnO", &each->first, &each->count, &box) ||
            parse_box(box, &each->value) < 0)
            return -1;
    }
    return 0;
}

PyObject *code_keep_state(PyObject *code, PyObject *description) {
    Code *self = (Code *)code;
    if (self->state.description)
        return PyErr_Format(PyExc_ValueError, "the code has its state already");
    self->state.description = Py_NewRef(description);
    if (parse_layout(&self->state) < 0)
        return NULL;
    self->state.entry = self->entry;
    self->entry = run_with_state;
    Py_RETURN_NONE;
}

void free_state_layout(StateLayout *layout) {
    for (Py_ssize_t i = 0; i < layout->assignment_count; i++)
        free_box(&layout->assignments[i].value);
    PyMem_Free(layout->variables);
    PyMem_Free(layout->assignments);
    Py_XDECREF(layout->description);
}

int state_init(PyObject *module) {
    return PyModule_AddIntMacro(module, STATE_VARIABLES) ||
           PyModule_AddIntConstant(module, "FRAME_STATE", offsetof(Frame, state) / sizeof(Slot));
}
