/* Step 4 of a launch, kernel: run a parallel loop inline or on the pool, whichever its measured cost favours. */
#pragma once

#include "exec/abi.h"

/* The costs that earlier runs of one stage measured. Threads update them without a lock, which is safe because they are
 * only hints, so any mixture of old and new values will do. */
typedef struct {
    _Atomic double quick_work;  /* a run with at most this much work is too short to share or to time */
    _Atomic double ns_per_work; /* on one thread; 0 until measured */
    _Atomic int runs_until_trial;
    _Atomic bool atomics_pay;
} StageCosts;

int run_stage(Frame *frame, const Stage *stage);

/* Runs [begin, end) with `body`, one block of a reduction at a time. `begin` is the start of a block. */
static inline int run_span(const Stage *stage, StageBody body, Frame *frame, int64_t begin, int64_t end) {
    if (!stage->block || end <= stage->block)
        return body(stage->captured, frame, begin, end, stage->partials);
    Slot *partials = stage->partials + begin / stage->block * stage->reductions;
    int status = STATUS_OK;
    while (begin < end && status == STATUS_OK) {
        int64_t stop = end - begin > stage->block ? begin + stage->block : end;
        status = body(stage->captured, frame, begin, stop, partials);
        begin = stop;
        partials += stage->reductions;
    }
    return status;
}
