/* One launch, from the call to the result:
 *
 *   1. checks    bind the arguments, and reduce each to a type key      binding.h, arrays/type_keys.h
 *   2. lookup    find the code for those keys and the captured values   this file, captures.h
 *   3. context   pack the code's inputs into one block on the stack     context.h
 *   4. kernel    call the code                                          exec/abi.h, exec/stage.h, cuda/queue.h
 *   5. output    box its result                                         exec/output.h
 *
 * specialization.h has the loops of the first three steps, and guard_stubs.h the machine code that usually stands in
 * for them. A warm launch runs no Python and allocates nothing but its result. A few launches are timed
 * (profile/counters.h), and under a Profiler all of them are (profile/recorder.h). */
#include "exec/allocation.h"
#include "exec/runtime_calls.h"
#include "exec/safepoints.h"
#include "launch/launcher.h"
#include "profile/recorder.h"

#include <string.h>

/* Records the start of a step, which is also the end of the previous one. If that step had nothing to do, its stamp is
 * reused, since another reading would measure only the clock itself. */
#define STAMP_UNLESS(was_idle, step) \
    if (timed)                       \
    timing.stamps[step] = (was_idle) ? timing.stamps[(step) - 1] : clock_now()
#define STAMP(step) STAMP_UNLESS(false, step)

/* Returns false if an exception is set, including one left by an earlier attempt at the lookup. */
HOT bool read_type_keys(PyObject *const *args, Py_ssize_t count, TypeKey *type_keys) {
    if (PyErr_Occurred())
        return false;
    for (Py_ssize_t i = 0; i < count; i++)
        if ((type_keys[i] = type_key_of(args[i])) == TYPE_KEY_ERROR)
            return false;
    return true;
}

/* Returns NULL on a miss, or with an exception set. While a property runs, another thread can install a specialization
 * that needs more stack slots than this launch has reserved. That counts as a miss too, and the launch starts again. */
NOINLINE static Specialization *search_table(Launcher *self, const Specialization *tried, PyObject *const *args,
                                             PyObject **captured, Py_ssize_t stack_slots) {
    Py_ssize_t count = self->parameters.count;
    TypeKey type_keys[count + 1];
    if (!read_type_keys(args, count, type_keys))
        return NULL;
    for (Specialization *each = self->table[table_index(type_keys, count)]; each; each = each->next) {
        bool fits = each->capture_count + each->slot_count <= stack_slots;
        if (each == tried || !fits || memcmp(type_keys, each->type_keys, (size_t)count * sizeof(TypeKey)))
            continue;
        if (verify_captures(each, args, captured) == MATCH_YES)
            return self->last = each;
        if (!read_type_keys(args, count, type_keys)) /* a property may have changed an argument in place */
            return NULL;
    }
    return NULL;
}

Match is_served(Launcher *self, PyObject *const *args) {
    PyObject *captured[self->stack_slots + 1];
    Specialization *found = search_table(self, NULL, args, captured, self->stack_slots);
    if (!found)
        return PyErr_Occurred() ? MATCH_ERROR : MATCH_NO;
    make_guard_stubs(found);
    release_captures(found, captured);
    return MATCH_YES;
}

static PyObject *tuple_of(PyObject *const *items, Py_ssize_t count) {
    PyObject *tuple = PyTuple_New(count);
    for (Py_ssize_t i = 0; tuple && i < count; i++)
        PyTuple_SET_ITEM(tuple, i, Py_NewRef(items[i]));
    return tuple;
}

static PyObject *launch_bound_timed(Launcher *self, PyObject *const *args, Ticks start);

/* Asks Python to compile for these arguments, or to raise the reason why it cannot. The launch then starts again, so
 * its time does not include the compile. */
COLD static PyObject *handle_miss(Launcher *self, PyObject *const *args) {
    if (PyErr_Occurred())
        return NULL;
    PyObject *bound = tuple_of(args, self->parameters.count);
    PyObject *done = bound ? PyObject_CallMethodOneArg((PyObject *)self, miss_handler_name, bound) : NULL;
    Py_XDECREF(bound);
    Py_XDECREF(done);
    if (!done || is_served(self, args) == MATCH_ERROR ||
        Py_EnterRecursiveCall(" while a kernel's captured values kept changing"))
        return NULL;
    restart_sampling(&self->sampler);
    PyObject *result = launch_bound_timed(self, args, clock_now());
    Py_LeaveRecursiveCall();
    return result;
}

COLD static PyObject *handle_out_of_range(const Specialization *found, const Leaf *leaf, PyObject *const *args,
                                          PyObject *const *captured) {
    PyObject *result = NULL;
    if (!PyErr_Occurred())
        result = PyObject_CallFunction(found->on_out_of_range, "nON", leaf->value,
                                       value_of(found, args, captured, leaf->value), tuple_of(args, Py_SIZE(found)));
    release_captures(found, captured);
    return result;
}

/* Finishes a launch that failed or allocated arrays. */
NOINLINE static PyObject *finish_slow_path(Frame *frame, int status) {
    const Slot *slots = frame->values;
    PyObject *result = NULL;
    if (status >= STATUS_OK)
        result = box_result(&frame->code->results[status], &slots);
    else if (status <= STATUS_FIRST_SITE)
        call_site_handler(frame->code, STATUS_FIRST_SITE - status, slots);
    drop_owned(frame);
    return result;
}

HOT PyObject *finish(Frame *frame, int status) {
    if (unlikely(status < STATUS_OK || frame->owned))
        return finish_slow_path(frame, status);
    const Box *box = &frame->code->results[status];
    const Slot *slots = frame->values;
    return likely(box->boxing == BOX_CONSTANT) ? Py_NewRef(box->object) : box_result(box, &slots);
}

HOT void record_timing(Launcher *self, const Specialization *found, Timing *timing, Ticks claimed_before) {
    measure_steps(timing);
    bool was_long = record_launch(&self->sampler, found->counters, timing);
    if (unlikely(was_long))
        remeasure_stages(found->code);
    if (running_recorders)
        profile_launch(found->counters->label, timing, claimed_before);
}

/* The timed and the untimed launch are this one function, compiled twice. */
HOT PyObject *launch_bound(Launcher *self, PyObject *const *args, const bool timed, Ticks start) {
    Timing timing;
    timing.stamps[STEP_CHECKS] = start;
    Ticks claimed_before = timed && running_recorders ? claimed_ticks : 0;
    Py_ssize_t stack_slots = self->stack_slots;
    PyObject *captured[stack_slots + 1]; /* the context comes after the captured values */
    Specialization *found = self->last;
    bool same_keys = likely(found) && type_keys_match(found, args);

    STAMP(STEP_LOOKUP);
    if (unlikely(!same_keys) ||
        (found->capture_count && unlikely(verify_captures(found, args, captured) != MATCH_YES)))
        if (!(found = search_table(self, same_keys ? found : NULL, args, captured, stack_slots)))
            return handle_miss(self, args);

    STAMP_UNLESS(same_keys && !found->capture_count, STEP_CONTEXT);
    Slot *context = (Slot *)(captured + found->capture_count);
    const Leaf *out_of_range = pack_context(found, args, captured, context);
    if (unlikely(out_of_range))
        return handle_out_of_range(found, out_of_range, args, captured);
    Frame frame;
    open_frame(&frame, found->code);
    found->counters->launches++;

    STAMP_UNLESS(!found->leaf_count, STEP_KERNEL);
    int status = found->code->entry(context, &frame);
    if (unlikely(frame.long_since)) {
        hold_gil(&frame);
        if (!timed)
            record_untimed_long_launch(&self->sampler, found->counters, frame.long_since);
    }

    STAMP(STEP_OUTPUT);
    PyObject *result = finish(&frame, status);
    release_captures(found, captured);

    STAMP_UNLESS(result == Py_None && !frame.owned && !found->kept_count, STEPS);
    if (timed) {
        timing.polled = frame.long_since;
        record_timing(self, found, &timing, claimed_before);
    }
    return result;
}

NOINLINE static PyObject *launch_bound_timed(Launcher *self, PyObject *const *args, Ticks start) {
    return launch_bound(self, args, true, start);
}

NOINLINE static PyObject *launch_bound_untimed(Launcher *self, PyObject *const *args) {
    return launch_bound(self, args, false, 0);
}

/* Handles a call that does not fit the parameters. Python raises the error, or serves the call by other means. */
COLD static PyObject *handle_unbound(Launcher *self, PyObject *const *args, Py_ssize_t nargs, PyObject *keywords) {
    PyObject *handler = PyObject_GetAttr((PyObject *)self, unbound_handler_name);
    PyObject *result = handler ? PyObject_Vectorcall(handler, args, (size_t)nargs, keywords) : NULL;
    Py_XDECREF(handler);
    return result;
}

NOINLINE static PyObject *bind_and_launch(Launcher *self, PyObject *const *args, Py_ssize_t nargs,
                                          PyObject *keywords, bool timed) {
    Ticks start = timed ? clock_now() : 0;
    PyObject *bound[self->parameters.count + 1];
    if (unlikely(!bind_arguments(&self->parameters, args, nargs, keywords, bound)))
        return handle_unbound(self, args, nargs, keywords);
    return timed ? launch_bound_timed(self, bound, start) : launch_bound_untimed(self, bound);
}

PyObject *launch(PyObject *launcher, PyObject *const *args, size_t nargsf, PyObject *keywords) {
    Launcher *self = (Launcher *)launcher;
    Py_ssize_t nargs = PyVectorcall_NARGS(nargsf);
    bool timed = sample_is_due(&self->sampler);
    if (keywords || nargs != self->direct_count)
        return bind_and_launch(self, args, nargs, keywords, timed);
    return unlikely(timed) ? launch_bound_timed(self, args, clock_now()) : launch_bound_untimed(self, args);
}
