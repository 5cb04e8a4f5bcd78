#include "profile/counters.h"

#include <string.h>

enum { IN_A_ROW = 64, MOST_IN_A_ROW = 16384, MEAN_GAP = 60 };

/* For a launch of this length, timing it adds about 1%, and for a longer one less. */
static const double LONG_LAUNCH_US = 8;

/* A launch that lasts longer than this without polling may well have been preempted. */
static const double OUTLIER_US = 200;

/* Long launches may be rare among short ones and still take most of the time. So each long launch adds to the run of
 * launches that are timed without a gap: one more for each interval of this length that it lasted. A kernel whose long
 * launches matter therefore stays timed throughout. */
static const double PRICE_OF_TIMING_US = 1;

uint32_t sampling_epoch = 1;
static bool timing_every_launch;

void time_every_launch(bool every) {
    timing_every_launch = every;
    sampling_epoch++;
}

void restart_sampling(Sampler *sampler) {
    *sampler = (Sampler){.countdown = 1, .gap = 1, .in_a_row = IN_A_ROW, .epoch = sampling_epoch};
}

/* Gaps are random, so that a periodic pattern in the calls cannot stay in step with the samples. */
static int32_t random_gap(void) {
    static uint32_t state = 1;
    state = state * 1664525 + 1013904223;
    return 1 + (int32_t)((state >> 16) * (2 * MEAN_GAP - 1) >> 16);
}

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
 * polled were recorded too, and a launch that was preempted must not be counted sixty times. */
static bool stands_alone(const Sampler *sampler, Ticks total, Ticks polled) {
    return sampler->gap == 1 || polled || total > ticks_from_us(OUTLIER_US);
}

static void extend_run(Sampler *sampler, Ticks total) {
    Ticks paid_for = (Ticks)sampler->in_a_row + total / ticks_from_us(PRICE_OF_TIMING_US);
    sampler->in_a_row = (int32_t)Py_MIN(Py_MAX(paid_for, IN_A_ROW), MOST_IN_A_ROW);
}

bool record_launch(Sampler *sampler, Counters *counters, const Timing *timing) {
    if (unlikely(sampler->epoch != sampling_epoch))
        restart_sampling(sampler);
    const Ticks *steps = timing->steps;
    Ticks polled = timing->polled, total = steps[0] + steps[1] + steps[2] + steps[3] + steps[4];

    Stratum *stratum = &counters->sampled;
    uint64_t weight = (uint64_t)sampler->gap;
    bool is_long = polled || total > ticks_from_us(LONG_LAUNCH_US);
    if (unlikely(is_long)) {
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
        stratum->ticks[step] += weight * steps[step];
    counters->histogram[bucket_of(total)] += weight;

    if (sampler->in_a_row > 0)
        sampler->in_a_row--;
    sampler->countdown = sampler->gap = sampler->in_a_row > 0 || timing_every_launch ? 1 : random_gap();
    return is_long;
}

void record_untimed_long_launch(Sampler *sampler, Counters *counters, Ticks since) {
    Ticks start = since - counters->until_poll, now = clock_now();
    Timing timing = {.stamps = {start, start, start, start, now, now}, .polled = since};
    measure_steps(&timing);
    restart_sampling(sampler);
    record_launch(sampler, counters, &timing);
    counters->lengthy.timed--; /* its start was estimated, so it does not count as timed */
}

void append_or_clear(PyObject **list, PyObject *item) {
    if (!item || PyList_Append(*list, item) < 0)
        Py_CLEAR(*list);
    Py_XDECREF(item);
}

static PyObject *describe_stratum(const Stratum *stratum) {
    double ns[STEPS];
    for (int step = 0; step < STEPS; step++)
        ns[step] = (double)stratum->ticks[step] / ticks_per_ns;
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
    return Py_BuildValue("KNNN", self->launches, describe_stratum(&self->sampled), describe_stratum(&self->lengthy),
                         describe_histogram(self));
}

static PyObject *counters_reset(Counters *self, PyObject *Py_UNUSED(unused)) {
    memset(&self->launches, 0, sizeof(Counters) - offsetof(Counters, launches));
    sampling_epoch++;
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
        {"reset", AS_METHOD(counters_reset), METH_NOARGS, NULL},
        {0},
    },
};

static PyObject *py_describe_clock(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    clock_calibrate();
    return Py_BuildValue("sd", clock_counts_cycles ? "cycle counter" : "monotonic clock",
                         (double)clock_cost / ticks_per_ns);
}

static PyMethodDef functions[] = {
    {"describe_clock", py_describe_clock, METH_NOARGS, NULL},
    {0},
};

int counters_init(PyObject *module) {
    return PyModule_AddType(module, &CountersType) || PyModule_AddFunctions(module, functions);
}
