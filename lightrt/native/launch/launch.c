/* One launch, from the call to the result:
 *
 *   1. checks    bind the arguments, and reduce each to a type key      binding.h, arrays/type_keys.h
 *   2. lookup    find the code for those keys and the captured values   lookup.h, captures.h
 *   3. context   pack the code's inputs into one block on the stack     context.h
 *   4. kernel    call the code                                          exec/abi.h, exec/stage.h, cuda/queue.h
 *   5. output    box its result                                         exec/output.h
 *
 * specialization.h has the loops of the first three steps, and guard_stubs.h the machine code that usually stands in
 * for them. A warm launch runs no Python and allocates nothing but its result. A few launches are timed
 * (profile/counters.h, replay.h), and under a Profiler all of them are (profile/recorder.h). */
#include "exec/allocation.h"
#include "exec/runtime_calls.h"
#include "exec/safepoints.h"
#include "launch/lookup.h"
#include "launch/replay.h"
#include "launch/tape.h"
#include "profile/recorder.h"

/* Ends a step of a timed launch, and so starts the next. A step with nothing to do needs no reading, which would measure
 * only the clock. Nor does one whose length is known from a replay, in a hurried launch. */
HOT void end_step(Timing *timing, int step, bool was_busy, bool is_known) {
    timing->stamps[step + 1] = was_busy && !is_known ? clock_now() : timing->stamps[step];
    timing->busy |= (unsigned)was_busy << step;
}

HOT Sampler *sampler_of(Launcher *self) { return &self->shards[own_shard()].sampler; }

static PyObject *tuple_of(PyObject *const *items, Py_ssize_t count) {
    PyObject *tuple = PyTuple_New(count);
    for (Py_ssize_t i = 0; tuple && i < count; i++)
        PyTuple_SET_ITEM(tuple, i, Py_NewRef(items[i]));
    return tuple;
}

static PyObject *launch_bound_timed(Launcher *self, PyObject *const *args, Ticks start, const Call *call);

/* Asks Python to compile for these arguments, or to raise the reason why it cannot. The launch then starts again, so
 * neither its time nor the interval before it includes the compile. */
COLD static PyObject *handle_miss(Launcher *self, PyObject *const *args) {
    if (PyErr_Occurred())
        return NULL;
    note_start(clock_now(), true);
    PyObject *bound = tuple_of(args, self->parameters.count);
    PyObject *done = bound ? PyObject_CallMethodOneArg((PyObject *)self, miss_handler_name, bound) : NULL;
    Py_XDECREF(bound);
    Py_XDECREF(done);
    if (!done || is_served(self, args) == MATCH_ERROR ||
        Py_EnterRecursiveCall(" while a kernel's captured values kept changing"))
        return NULL;
    restart_sampling(sampler_of(self));
    PyObject *result = launch_bound_timed(self, args, clock_now(), NULL);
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
    HOLD_RUNTIME_LOCK;
    Counters *counters = found->counters;
    bool was_long;
    uint64_t weight = record_launch(sampler_of(self), counters, timing, &was_long);
    if (unlikely(was_long))
        remeasure_stages(found->code);
    if (running_recorders)
        profile_launch(counters->label, timing, claimed_before);
    if (unlikely(caller_is_due(&counters->callers, launches_of(counters))))
        sample_caller(&counters->callers, launches_of(counters));
    open_span(&counters->intervals, weight, timing->stamps[STEPS]);
}

HOT int run_code(const Code *code, const Slot *context, Frame *frame) {
    if (HAS_GIL || !(code->loaded || code->batch_entry))
        return code->entry(context, frame);
    HOLD_RUNTIME_LOCK; /* for cuda/ */
    int status = code->entry(context, frame);
    hold_gil(frame);
    return status;
}

PyObject *run_context(Code *code, const Slot *context) {
    Frame frame;
    open_frame(&frame, code);
    int status = run_code(code, context, &frame);
    hold_gil(&frame);
    return finish(&frame, status);
}

/* The timed and the untimed launch are this one function, compiled twice. */
HOT PyObject *launch_bound(Launcher *self, PyObject *const *args, const bool timed, Ticks start, const Call *call) {
    Timing timing;
    timing.stamps[STEP_CHECKS] = start;
    timing.busy = 0;
    Ticks claimed_before = timed && running_recorders ? claimed_ticks : 0;
    uint64_t calls_out_before = timed ? lookups_that_called_out : 0;
    unsigned shard = own_shard();
    Specialization *latest = self->shards[shard].last, *found = latest;
    Py_ssize_t stack_slots = self->stack_slots; /* read after `latest`, so it is enough for that */
    PyObject *captured[stack_slots + 1];        /* the context comes after the captured values */
    bool same_keys = likely(latest) && type_keys_match(latest, args);
    if (timed)
        end_step(&timing, STEP_CHECKS, self->parameters.count > 0, sampler_of(self)->is_hurried);

    bool is_hit = hits_again(latest, same_keys, args, captured);
    if (unlikely(!is_hit) && !(found = search_table(self, same_keys ? latest : NULL, args, captured, stack_slots)))
        return handle_miss(self, args);
    bool called_out = timed && lookups_that_called_out != calls_out_before;
    if (timed)
        end_step(&timing, STEP_LOOKUP, !is_hit || found->capture_count, sampler_of(self)->is_hurried && !called_out);

    Slot *context = (Slot *)(captured + found->capture_count);
    const Leaf *out_of_range = pack_context(found, args, captured, context);
    if (unlikely(out_of_range))
        return handle_out_of_range(found, out_of_range, args, captured);
    Frame frame;
    open_frame(&frame, found->code);
    found->counters->shards[shard].launches++;
    bool replays = false;
    if (timed) {
        timing.path = (call ? PATH_BINDS : 0) | (is_hit ? 0 : PATH_SEARCHES);
        timing.busy |= (found->leaf_count ? 1u << STEP_CONTEXT : 0) | 1u << STEP_KERNEL;
        if (unlikely(replays = replay_is_due(found->counters, &timing))) {
            Prepared prepared = {self, call, args, latest, found, same_keys, called_out, captured, stack_slots};
            replay_preparation(&prepared, &timing);
        }
        timing.stamps[STEP_KERNEL] = clock_now();
    }

    int status = run_code(found->code, context, &frame);
    if (unlikely(frame.long_since)) {
        hold_gil(&frame);
        if (!timed)
            record_untimed_long_launch(sampler_of(self), found->counters, frame.long_since);
    }
    bool has_output = false;
    if (timed) {
        timing.stamps[STEP_OUTPUT] = timing.stamps[STEPS] = clock_after_work();
        const Box *box = status < STATUS_OK || frame.owned ? NULL : &found->code->results[status];
        has_output = !box || box->boxing != BOX_CONSTANT || found->kept_count;
        if (unlikely(replays) && box && has_output)
            replay_output(found, box, frame.values, captured, &timing);
    }

    PyObject *result = finish(&frame, status);
    release_captures(found, captured);
    if (timed) {
        if (has_output) {
            timing.stamps[STEPS] = clock_after_work();
            timing.busy |= 1u << STEP_OUTPUT;
        }
        timing.polled = frame.long_since;
        record_timing(self, found, &timing, claimed_before);
    }
    return result;
}

NOINLINE static PyObject *launch_bound_timed(Launcher *self, PyObject *const *args, Ticks start, const Call *call) {
    return launch_bound(self, args, true, start, call);
}

NOINLINE static PyObject *launch_bound_untimed(Launcher *self, PyObject *const *args) {
    return launch_bound(self, args, false, 0, NULL);
}

/* Handles a call that does not fit the parameters. Python raises the error, or serves the call by other means. */
COLD static PyObject *handle_unbound(Launcher *self, PyObject *const *args, Py_ssize_t nargs, PyObject *keywords) {
    PyObject *handler = PyObject_GetAttr((PyObject *)self, unbound_handler_name);
    PyObject *result = handler ? PyObject_Vectorcall(handler, args, (size_t)nargs, keywords) : NULL;
    Py_XDECREF(handler);
    return result;
}

/* `start` is 0 for an untimed launch. */
NOINLINE static PyObject *bind_and_launch(Launcher *self, PyObject *const *args, Py_ssize_t nargs,
                                          PyObject *keywords, Ticks start) {
    PyObject *bound[self->parameters.count + 1];
    if (unlikely(!bind_arguments(&self->parameters, args, nargs, keywords, bound)))
        return handle_unbound(self, args, nargs, keywords);
    return start ? launch_bound_timed(self, bound, start, &(Call){args, nargs, keywords})
                 : launch_bound_untimed(self, bound);
}

HOT PyObject *dispatch(Launcher *self, PyObject *const *args, Py_ssize_t nargs, PyObject *keywords, Ticks start) {
    if (keywords || nargs != self->direct_count)
        return bind_and_launch(self, args, nargs, keywords, start);
    return start ? launch_bound_timed(self, args, start, NULL) : launch_bound_untimed(self, args);
}

NOINLINE static PyObject *launch_with_clock(Launcher *self, PyObject *const *args, Py_ssize_t nargs,
                                            PyObject *keywords) {
    Ticks now = clock_now();
    bool timed = sample_is_due(sampler_of(self));
    note_start(now, timed);
    if (timed && !sampler_of(self)->is_hurried)
        now = clock_after_work(); /* or the checks would include all of the above */
    return dispatch(self, args, nargs, keywords, timed ? now : 0);
}

/* While any thread has a tape open, every launch comes here. No other launch pays for a test of that. */
NOINLINE static PyObject *launch_beside_tape(Launcher *kernel, PyObject *const *args, Py_ssize_t nargs,
                                             PyObject *keywords) {
    Launcher *self = begin_twin(kernel);
    if (!self)
        return NULL;
    sampler_of(kernel)->countdown++;
    PyObject *result = clock_is_due_beside_tape(sampler_of(self)) ? launch_with_clock(self, args, nargs, keywords)
                                                                  : dispatch(self, args, nargs, keywords, 0);
    if (self != kernel)
        end_twin();
    return result;
}

PyObject *launch(PyObject *launcher, PyObject *const *args, size_t nargsf, PyObject *keywords) {
    Launcher *self = (Launcher *)launcher;
    Py_ssize_t nargs = PyVectorcall_NARGS(nargsf);
    if (likely(!clock_is_due(sampler_of(self))))
        return dispatch(self, args, nargs, keywords, 0);
    return (sampling_epoch & A_TAPE_IS_OPEN ? launch_beside_tape : launch_with_clock)(self, args, nargs, keywords);
}
