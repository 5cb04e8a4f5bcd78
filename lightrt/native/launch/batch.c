/* The runtime's side of a batch's launches.
 *
 * A batch's machine code packs each kernel's context and calls its entry directly. It calls into this file only to time
 * a launch, which it does for about one in sixty, and when a launch fails. All of this may run without the GIL, and
 * threads that run the same batch at once share its callees. So the counts are relaxed atomics, and such threads may
 * lose a few. */
#include "launch/batch.h"

#include "base/clock.h"
#include "base/relaxed.h"
#include "exec/callee.h"
#include "exec/safepoints.h"

enum { FIRST_IN_A_ROW = 8, MEAN_GAP = 60 };

/* Longer launches are sampled about this far apart in time, which keeps the cost of timing under 1%. */
static const double SAMPLE_EVERY_US = 8;

static int run_entry(const Callee *self, const Slot *context, Frame *frame) {
    Code *batch = frame->code;
    frame->code = self->code;
    int status = self->code->entry(context, frame);
    frame->code = batch;
    return status;
}

static int run_timed(Callee *self, const Slot *context, Frame *frame) {
    Ticks start = clock_now();
    int status = run_entry(self, context, frame);
    Ticks end = clock_after_work(), spent = end > start ? end - start : 1;

    uint64_t gap = (uint64_t)READ(self->gap);
    ADD(self->launches, gap);
    ADD(self->timed, 1);
    /* A launch that is far longer than those that set the gap may have been preempted, so it counts only once. The
     * other launches in its gap are taken to have lasted the usual time. */
    bool is_long = spent > ticks_from_us(SAMPLE_EVERY_US);
    uint64_t launches = READ(self->launches); /* 0 if another thread has just reset it */
    uint64_t usual = launches ? READ(self->ticks) / launches : 0;
    ADD(self->ticks, is_long ? spent + usual * (gap - 1) : spent * gap);

    uint64_t mean = Py_MIN(ticks_from_us(SAMPLE_EVERY_US) / spent, MEAN_GAP);
    bool next_too = mean < 2 || READ(self->timed) < FIRST_IN_A_ROW;
    /* The low bits of the clock randomise the gap, so that no pattern in the batch stays in step with it. */
    int64_t next = next_too ? 1 : (int64_t)(1 + (end >> 1) % (2 * mean - 1));
    WRITE(self->gap, next);
    WRITE(self->countdown, next);

    if (!is_long)
        return status;
    remeasure_stages(self->code);
    /* The batch does not count the kernel's work towards its own polls, so poll here to release the GIL and answer
     * Ctrl-C. */
    return status >= STATUS_OK && poll_launch(frame) ? STATUS_ABANDONED : status;
}

/* Raises the kernel's exception, as a direct call would, and adds a note that says which launch it was. */
static void explain_failure(Callee *self, Frame *frame, int status, int64_t number) {
    hold_gil(frame);
    if (status <= STATUS_FIRST_SITE)
        call_site_handler(self->code, STATUS_FIRST_SITE - status, frame->values);
    if (!(frame->has_queue && frame->failed_earlier))
        add_launch_note((Origin){self, number});
}

static PyObject *callee_reset(Callee *self, PyObject *Py_UNUSED(unused)) {
    WRITE(self->countdown, 1);
    WRITE(self->gap, 1);
    WRITE(self->launches, 0);
    WRITE(self->timed, 0);
    WRITE(self->ticks, 0);
    Py_RETURN_NONE;
}

/* Returns (the number of launches, their mean time in ns). */
static PyObject *callee_read(Callee *self, PyObject *Py_UNUSED(unused)) {
    HOLD_RUNTIME_LOCK; /* for the clock's cost */
    uint64_t counted = READ(self->launches), since = (uint64_t)(READ(self->gap) - READ(self->countdown));
    double mean = counted ? fmax((double)READ(self->ticks) / (double)counted - bracket_cost, 0) / ticks_per_ns : 0;
    return Py_BuildValue("Kd", counted + since, mean);
}

/* Returns the addresses that generated code needs: (self, its countdown, its code, the entry, run_timed,
 * explain_failure). */
static PyObject *callee_addresses(Callee *self, PyObject *Py_UNUSED(unused)) {
    return Py_BuildValue("KKKKKK", (uintptr_t)self, (uintptr_t)&self->countdown, (uintptr_t)self->code,
                         (uintptr_t)self->code->entry, (uintptr_t)run_timed, (uintptr_t)explain_failure);
}

static PyObject *callee_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    PyObject *code, *on_failure;
    if (!PyArg_ParseTuple(args, "O!O", &CodeType, &code, &on_failure))
        return NULL;
    Callee *self = (Callee *)type->tp_alloc(type, 0);
    if (!self)
        return NULL;
    self->code = (Code *)Py_NewRef(code);
    self->on_failure = Py_NewRef(on_failure);
    Py_DECREF(callee_reset(self, NULL));
    return (PyObject *)self;
}

static void callee_dealloc(Callee *self) {
    Py_DECREF(self->code);
    Py_DECREF(self->on_failure);
    Py_TYPE(self)->tp_free(self);
}

static PyTypeObject CalleeType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "lightrt._native.Callee",
    .tp_basicsize = sizeof(Callee),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = callee_new,
    .tp_dealloc = (destructor)callee_dealloc,
    .tp_methods = (PyMethodDef[]){
        {"addresses", AS_METHOD(callee_addresses), METH_NOARGS, NULL},
        {"read", AS_METHOD(callee_read), METH_NOARGS, NULL},
        {"reset", AS_METHOD(callee_reset), METH_NOARGS, NULL},
        {0},
    },
};

int batch_init(PyObject *module) {
    return PyModule_AddType(module, &CalleeType) ||
           PyModule_AddIntConstant(module, "FRAME_CODE", offsetof(Frame, code) / sizeof(Slot)) ||
           PyModule_AddIntConstant(module, "FRAME_ORIGIN", offsetof(Frame, origin) / sizeof(Slot));
}
