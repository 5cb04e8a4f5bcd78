/* The table names every runtime call, the GPU's too, so this is the one file that includes a higher folder. */
#include "exec/runtime_calls.h"

#include "cuda/memory.h"
#include "cuda/queue.h"
#include "exec/allocation.h"
#include "exec/draws.h"
#include "exec/library_calls.h"
#include "exec/linear_algebra.h"
#include "exec/prints.h"
#include "exec/safepoints.h"
#include "exec/scratch.h"
#include "exec/seed.h"
#include "exec/stage.h"

const RuntimeCalls runtime_calls = {
    .run_stage = run_stage,
    .poll = poll_launch,
    .print = print_site,
    .allocate = allocate_array,
    .next_seed = next_seed,
    .issue_stage = issue_stage,
    .fetch_shared = fetch_shared,
    .allocate_on_device = allocate_on_device,
    .issue_raw = issue_raw,
    .find_scratch = find_scratch,
    .yield_stream = yield_stream,
    .collect = collect_garbage,
    .reserve = reserve_scratch,
    .release = release_scratch,
    .call_python = call_library,
    .linear_algebra = run_linear_algebra,
    .draw = draw_numbers,
};
