#include "exec/prints.h"

#include "exec/code.h"
#include "exec/draws.h"
#include "exec/pool.h"
#include "exec/safepoints.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { NAP_NS = 1000000 };

typedef struct HeldPrint {
    struct HeldPrint *next;
    int64_t chunk, site;
    Slot values[];
} HeldPrint;

static int show(Frame *frame, int64_t site, const Slot *values) {
    hold_gil(frame);
    close_sources(frame);
    return call_site_handler(frame->code, site, values) < 0 || PyErr_CheckSignals() < 0 ? STATUS_ABANDONED : STATUS_OK;
}

static int hold(Frame *frame, HeldPrints *held, int64_t site, int64_t count) {
    HeldPrint *print = malloc(sizeof(HeldPrint) + (size_t)count * sizeof(Slot));
    if (!print) {
        atomic_store_explicit(&held->out_of_memory, true, memory_order_relaxed);
        return STATUS_ABANDONED;
    }
    print->next = atomic_load_explicit(&held->newest, memory_order_relaxed);
    print->chunk = frame->chunk;
    print->site = site;
    memcpy(print->values, frame->values, (size_t)count * sizeof(Slot));
    atomic_fetch_add_explicit(&held->count, 1, memory_order_relaxed);
    /* Publishes the print to show_held_prints. */
    while (!atomic_compare_exchange_weak_explicit(&held->newest, &print->next, print, memory_order_release,
                                                  memory_order_relaxed)) {
    }
    return STATUS_OK;
}

int print_site(Frame *frame, int64_t site, int64_t count) {
    if (!frame->job)
        return show(frame, site, frame->values);
    HeldPrints *held = prints_of(frame->job);
    if (hold(frame, held, site, count))
        return STATUS_ABANDONED;
    while (holds_too_many_prints(held)) {
        if (job_is_abandoned(frame))
            return STATUS_ABANDONED;
        if (!frame->on_worker)
            return show_held_prints(frame, held, INT32_MAX);
        nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
    }
    return STATUS_OK;
}

/* Relinks a list that starts with the newest, by chunk and then from the oldest. `ends` has room for two pointers for
 * each chunk, all NULL. One thread runs a whole chunk, so that is the order of the loop. */
static HeldPrint *in_order(HeldPrint *newest, HeldPrint **ends, int32_t chunks) {
    HeldPrint **firsts = ends, **lasts = ends + chunks, *sorted = NULL;
    for (HeldPrint *print = newest, *older; print; print = older) {
        older = print->next;
        if (!(print->next = firsts[print->chunk]))
            lasts[print->chunk] = print;
        firsts[print->chunk] = print;
    }
    for (int32_t chunk = chunks - 1; chunk >= 0; chunk--) {
        if (firsts[chunk]) {
            lasts[chunk]->next = sorted;
            sorted = firsts[chunk];
        }
    }
    return sorted;
}

COLD int show_held_prints(Frame *frame, HeldPrints *held, int32_t last_chunk) {
    HeldPrint *print = atomic_exchange_explicit(&held->newest, NULL, memory_order_acquire);
    HeldPrint **ends = calloc(2 * (size_t)held->chunks, sizeof *ends);
    int status = ends ? STATUS_OK : STATUS_ABANDONED;
    bool out_of_memory = !ends || atomic_load_explicit(&held->out_of_memory, memory_order_relaxed);
    if (ends)
        print = in_order(print, ends, held->chunks);
    free(ends);

    hold_gil(frame);
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    int taken = 0;
    for (HeldPrint *next; print; print = next, taken++) {
        if (status == STATUS_OK && print->chunk <= last_chunk)
            status = show(frame, print->site, print->values);
        next = print->next;
        free(print);
    }
    atomic_fetch_sub_explicit(&held->count, taken, memory_order_relaxed);
    if (type)
        PyErr_Restore(type, error, traceback);
    else if (out_of_memory)
        PyErr_NoMemory();
    return PyErr_Occurred() ? STATUS_ABANDONED : STATUS_OK;
}
