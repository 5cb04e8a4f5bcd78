#include "profile/intervals.h"

/* Twice the longest span of a steady loop. */
static const double PAUSE_US = 2000;

enum { CALIBRATE_EVERY = 32 };

typedef struct {
    Intervals *intervals; /* NULL unless the span is open */
    uint32_t epoch;       /* in a later one, `intervals` may have been reset or freed */
    uint64_t weight;
    Ticks since;
} Span;

static _Thread_local Span span;

/* The span that has seen no launch yet. Another thread's launch may come first, and the sample is then lost. */
static PER_THREAD const Span *untouched;

/* The time now, at the end of a launch's bookkeeping. In an unbroken run of timed launches that always takes about as
 * long, so most are spared a reading of the clock. */
HOT Ticks after_bookkeeping(Ticks ended, bool is_in_a_run) {
    static unsigned count;
    static double usual;
    bool calibrates = ++count % CALIBRATE_EVERY == 0;
    if (is_in_a_run && !calibrates)
        return ended + (Ticks)(int64_t)usual;
    if (is_in_a_run) {
        double length = (double)ticks_between(ended, clock_now()) - clock_cost;
        usual += (Py_MIN(Py_MAX(length, 0), 4 * clock_cost) - usual) / 8;
    }
    if (calibrates)
        clock_track_cost();
    return clock_now();
}

void open_span(Intervals *intervals, uint64_t weight, Ticks ended) {
    Span *own = &span;
    untouched = own;
    *own = (Span){.intervals = intervals, .epoch = current_epoch(), .weight = weight};
    start_request |= NEXT_START_IS_WANTED;
    own->since = after_bookkeeping(ended, weight == 1);
}

void note_start(Ticks now, bool is_timed) {
    HOLD_RUNTIME_LOCK;
    Span *own = &span;
    bool is_first = untouched == own;
    untouched = NULL;
    start_request &= ~(uint32_t)NEXT_START_IS_WANTED;
    Intervals *self = own->intervals;
    if (!self || own->epoch != current_epoch())
        return;

    Ticks length = ticks_between(own->since, now);
    bool is_pause = length > ticks_from_us(PAUSE_US);
    if (is_first && !is_pause) {
        self->weight += own->weight;
        self->ticks += (double)own->weight * ((double)length - clock_cost);
    }
    if (!is_timed)
        return;
    own->intervals = NULL;
    self->followed++;
    if (unlikely(is_pause)) { /* the launches around a pause are taken to have filled a span of the usual length */
        Ticks usual = is_first || !self->spans ? 0 : self->span_ticks / self->spans;
        self->pauses++;
        self->pause_ticks += length - usual;
        length = usual;
    }
    if (!is_first) {
        self->spans++;
        self->span_ticks += length;
    }
}

PyObject *describe_intervals(const Intervals *self) {
    return Py_BuildValue("KKdKdKd", self->followed, self->weight, self->ticks / ticks_per_ns, self->spans,
                         (double)self->span_ticks / ticks_per_ns, self->pauses,
                         (double)self->pause_ticks / ticks_per_ns);
}
