/* Stands in for generated code, which ThreadSanitizer cannot see, so that it sees what the pool must publish. */
#include "exec/abi.h"

enum { TRIPS = 1 << 14, BLOCK = 64 };

typedef struct {
    int64_t failing; /* this iteration and every later one fail */
    int64_t cells[TRIPS];
} Data;

static int increment_and_sum(const void *captured, Frame *frame, int64_t begin, int64_t end, Slot *partials) {
    Data *data = (Data *)captured;
    partials->i = 0;
    for (int64_t i = begin; i < end; i++) {
        if (i >= data->failing) {
            frame->values[0].i = i;
            return STATUS_FIRST_SITE;
        }
        partials->i += ++data->cells[i];
    }
    return frame->runtime_calls->poll(frame);
}

/* Takes the first iteration to fail. Returns 2 * TRIPS, by way of plain stores that cross between threads both ways. */
int entry(const Slot *context, Frame *frame) {
    Data data = {.failing = context[0].i};
    Slot partials[TRIPS / BLOCK];
    Stage stage = {.alone = increment_and_sum, .shared = increment_and_sum, .captured = &data, .trips = TRIPS,
                   .work = 8 * TRIPS, .block = BLOCK, .reductions = 1, .partials = partials};
    int status = frame->runtime_calls->run_stage(frame, &stage);
    if (status != STATUS_OK)
        return status;
    int64_t total = 0;
    for (int64_t i = 0; i < TRIPS; i++)
        total += data.cells[i] + (i % BLOCK ? 0 : partials[i / BLOCK].i);
    frame->values[0].i = total;
    return STATUS_OK;
}
