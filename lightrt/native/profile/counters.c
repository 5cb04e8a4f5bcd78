#include "profile/counters.h"

#include <string.h>

/* For a launch of this length, timing it adds about 1%, and for a longer one less. */
static const double LONG_LAUNCH_US = 8;

/* A launch that lasts longer than this without polling may well have been preempted. */
static const double OUTLIER_US = 200;

static int bucket_of(Ticks ticks) {
    if (ticks < BUCKETS_PER_OCTAVE)
        return (int)ticks;
    int octave = 60 - __builtin_clzll(ticks); /* the shift below keeps the leading one and four more bits */
    int bucket = octave * BUCKETS_PER_OCTAVE + (int)(ticks >> (octave - 1)) - BUCKETS_PER_OCTAVE;
    return Py_MIN(bucket, BUCKETS - 1);
}

static double middle_of(int bucket) {
    int octave = bucket / BUCKETS_PER_OCTAVE, within = bucket % BUCKETS_PER_OCTAVE;
    return octave ? ldexp(BUCKETS_PER_OCTAVE + within + 0.5, octave - 1) : within;
}

/* Whether a long launch should count only for itself, and not for the untimed launches before it. Any of those that
 * polled were recorded too, and a launch that was preempted must not be counted hundreds of times. */
static bool stands_alone(const Sampler *sampler, Ticks total, Ticks polled) {
    return sampler->gap == 1 || polled || total > ticks_from_us(OUTLIER_US);
}

/* A brief step takes its replayed length. A longer reading stands, since it holds what a replay cannot: cold caches, or
 * Python's code. Returns whether there was no such reading before the kernel. */
HOT bool measure_steps(const Counters *counters, Timing *timing) {
    const double *replayed = counters->replayed[timing->path].ticks;
    const Ticks *stamps = timing->stamps;
    bool went_as_replayed = true;
#pragma GCC unroll STEPS
    for (int step = 0; step < STEPS; step++) {
        double reading = (double)(int64_t)ticks_between(stamps[step], stamps[step + 1]), *length = &timing->steps[step];
        if (!(timing->busy >> step & 1)) {
            *length = 0;
        } else if (replayed[step] && is_brief(stamps[step], stamps[step + 1])) {
            *length = replayed[step];
        } else if (step >= STEP_KERNEL) {
            *length = reading - bracket_cost;
        } else {
            *length = Py_MAX(reading - clock_cost, 0);
            went_as_replayed = false;
        }
    }
    return went_as_replayed;
}

uint64_t record_launch(Sampler *sampler, Counters *counters, Timing *timing, bool *is_long) {
    if (unlikely(sampler->epoch != current_epoch()))
        restart_sampling(sampler);
    bool went_as_replayed = measure_steps(counters, timing);
    const double *steps = timing->steps;
    double sum = steps[0] + steps[1] + steps[2] + steps[3] + steps[4];
    Ticks polled = timing->polled, total = (Ticks)(int64_t)Py_MAX(sum, 0);

    Stratum *stratum = &counters->sampled;
    uint64_t weight = (uint64_t)sampler->gap;
    *is_long = polled || total > ticks_from_us(LONG_LAUNCH_US);
    if (unlikely(*is_long)) {
        if (stands_alone(sampler, total, polled)) {
            stratum = &counters->lengthy;
            weight = 1;
        }
        if (polled)
            counters->until_poll = ticks_between(timing->stamps[STEP_KERNEL], polled);
        extend_run(sampler, total);
    }
    stratum->timed++;
    stratum->weight += weight;
#pragma GCC unroll STEPS
    for (int step = 0; step < STEPS; step++)
        stratum->ticks[step] += (double)(int64_t)weight * steps[step];
    counters->busy |= timing->busy;
    counters->histogram[bucket_of(total)] += weight;
    schedule_sample(sampler, timing->stamps[STEPS], went_as_replayed);
    return weight;
}

void record_untimed_long_launch(Sampler *sampler, Counters *counters, Ticks since) {
    HOLD_RUNTIME_LOCK;
    Ticks start = since - counters->until_poll, now = clock_now();
    Timing timing = {.stamps = {start, start, start, start, now, now}, .polled = since, .busy = 1 << STEP_KERNEL};
    bool is_long;
    note_start(start, true);
    restart_sampling(sampler);
    open_span(&counters->intervals, record_launch(sampler, counters, &timing, &is_long), now);
    counters->lengthy.timed--; /* its start was estimated, so it does not count as timed */
}

static PyObject *describe_stratum(const Stratum *stratum) {
    double ns[STEPS];
    for (int step = 0; step < STEPS; step++)
        ns[step] = stratum->ticks[step] / ticks_per_ns;
    return Py_BuildValue("KK(ddddd)", stratum->timed, stratum->weight, ns[0], ns[1], ns[2], ns[3], ns[4]);
}

static PyObject *describe_histogram(const Counters *self) {
    PyObject *buckets = PyList_New(0);
    for (int bucket = 0; buckets && bucket < BUCKETS; bucket++)
        if (self->histogram[bucket])
            append_or_clear(&buckets, Py_BuildValue("dK", middle_of(bucket) / ticks_per_ns, self->histogram[bucket]));
    return buckets;
}

static PyObject *counters_read(Counters *self, PyObject *Py_UNUSED(unused)) {
    HOLD_RUNTIME_LOCK;
    return Py_BuildValue("KINNNN", launches_of(self), self->busy, describe_stratum(&self->sampled),
                         describe_stratum(&self->lengthy), describe_intervals(&self->intervals),
                         describe_histogram(self));
}

static PyObject *counters_callers(Counters *self, PyObject *Py_UNUSED(unused)) {
    HOLD_RUNTIME_LOCK;
    return describe_callers(&self->callers);
}

static PyObject *counters_reset(Counters *self, PyObject *Py_UNUSED(unused)) {
    HOLD_RUNTIME_LOCK;
    for (int i = 0; i < SHARDS; i++)
        self->shards[i].launches = 0;
    for (int path = 0; path < PATHS; path++)
        self->replayed[path].stale_at = 0;
    memset(&self->busy, 0, sizeof(Counters) - offsetof(Counters, busy));
    begin_epoch();
    clear_callers(&self->callers);
    Py_RETURN_NONE;
}

/* Counters(label) */
static PyObject *counters_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    PyObject *label;
    Counters *self = PyArg_ParseTuple(args, "O", &label) ? (Counters *)type->tp_alloc(type, 0) : NULL;
    if (self)
        self->label = Py_NewRef(label);
    return (PyObject *)self;
}

static void counters_dealloc(Counters *self) {
    HOLD_RUNTIME_LOCK;
    begin_epoch(); /* some thread's open span may point here */
    clear_callers(&self->callers);
    Py_DECREF(self->label);
    Py_TYPE(self)->tp_free(self);
}

PyTypeObject CountersType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "lightrt._native.Counters",
    .tp_basicsize = sizeof(Counters),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = counters_new,
    .tp_dealloc = (destructor)counters_dealloc,
    .tp_methods = (PyMethodDef[]){
        {"read", AS_METHOD(counters_read), METH_NOARGS, NULL},
        {"callers", AS_METHOD(counters_callers), METH_NOARGS, NULL},
        {"reset", AS_METHOD(counters_reset), METH_NOARGS, NULL},
        {0},
    },
};

static PyObject *py_describe_clock(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    HOLD_RUNTIME_LOCK;
    clock_calibrate();
    return Py_BuildValue("sd", clock_counts_cycles ? "cycle counter" : "monotonic clock",
                         clock_cost / ticks_per_ns);
}

static PyMethodDef functions[] = {
    {"describe_clock", py_describe_clock, METH_NOARGS, NULL},
    {0},
};

int counters_init(PyObject *module) {
    return PyModule_AddType(module, &CountersType) || PyModule_AddFunctions(module, functions);
}
