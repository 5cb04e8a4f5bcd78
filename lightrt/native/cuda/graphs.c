/* All the state here is reached through a workspace, which belongs to one thread, so none of it needs the GIL. */
#include "cuda/graphs.h"

#include "cuda/queue.h"
#include "exec/code.h"
#include "exec/safepoints.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

enum {
    LEAST_NODES = 4,   /* a shorter run is launched stage by stage, without a graph */
    MOST_NODES = 1024, /* a longer run is split, so that the GPU need not wait for all of it */
    MOST_GRAPHS = 32,
};

typedef struct {
    const DeviceStage *stage;
    Grid grid;
    size_t first_slot;
} Node;

/* A stage that fails writes its turn (see cuda/queue.h) to Status.stopped_at. This "mark" stops the later stages of its
 * batch. Turns are among a stage's arguments, so if they were unique, no two runs would have the same arguments and
 * every graph would need patching. Instead, all batches have the same launch number, and a long batch restarts its
 * count of stages with each run. Because turns repeat, a run may first have to update the mark. */
typedef enum {
    KEEP_MARK,
    CLEAR_MARK, /* a batch begins: an earlier batch's failure must neither stop it nor be replaced by its own */
    SEAL_MARK,  /* the count restarts: a later stage must not mistake itself for the one that failed */
} MarkUpdate;

typedef struct {
    Node *nodes;
    Slot *slots; /* the by-value structs of the nodes, one after another */
    size_t count, slot_count;
    MarkUpdate mark_update;
} Run;

typedef struct {
    Run run;                  /* the arguments that the executable graph has now */
    CuHandle graph, runnable; /* NULL until the run is seen again, as building costs far more than a launch */
    CuHandle *handles;
    uint64_t last_used;
} Graph;

typedef struct Graphs {
    Run held;
    size_t slot_room;
    uint64_t clock;
    Graph known[MOST_GRAPHS];
    Node nodes[MOST_NODES];
} Graphs;

COLD static int out_of_memory(Frame *frame) {
    hold_gil(frame);
    PyErr_NoMemory();
    return STATUS_ABANDONED;
}

static void *copy_of(const void *memory, size_t bytes) {
    void *copy = malloc(bytes);
    return copy ? memcpy(copy, memory, bytes) : NULL;
}

int hold_back(Frame *frame, const DeviceStage *stage, const Grid *grid, const Slot *by_value) {
    Graphs *graphs = frame->workspace->graphs;
    if (unlikely(!graphs)) {
        if (!(graphs = frame->workspace->graphs = calloc(1, sizeof(Graphs))))
            return out_of_memory(frame);
        graphs->held.nodes = graphs->nodes;
    }
    Run *held = &graphs->held;
    if (unlikely(held->slot_count + stage->slots > graphs->slot_room)) {
        size_t room = 2 * (held->slot_count + stage->slots);
        Slot *slots = realloc(held->slots, room * sizeof(Slot));
        if (!slots)
            return out_of_memory(frame);
        held->slots = slots;
        graphs->slot_room = room;
    }
    if ((uint32_t)by_value[HEADER_TURN].u == 0)
        held->mark_update = CLEAR_MARK;
    held->nodes[held->count++] = (Node){stage, *grid, held->slot_count};
    memcpy(held->slots + held->slot_count, by_value, stage->slots * sizeof(Slot));
    held->slot_count += stage->slots;
    return held->count == MOST_NODES ? launch_held_back(frame) : STATUS_OK;
}

/* Restarts the count of stages, so that the runs of a loop have identical arguments and their graph needs no patches.
 * Returns the next turn. */
static uint64_t renumber_turns(Run *run, uint64_t turn) {
    turn = turn >> 32 << 32 | 1;
    for (const Node *node = run->nodes; node != run->nodes + run->count; node++) {
        run->slots[node->first_slot + HEADER_TURN].u = turn++;
        run->slots[node->first_slot + HEADER_NUMBER].i = 0;
    }
    run->mark_update = SEAL_MARK;
    return turn;
}

/* Clearing zeroes `stopped_at` and also `failed_turn`, which follows it in memory. Sealing sets every bit in the low
 * half of `stopped_at`, which counts stages, so that it equals no stage's turn. */
static CuMemsetNode describe_mark_update(const Workspace *workspace, MarkUpdate mark_update) {
    bool seals = mark_update == SEAL_MARK;
    return (CuMemsetNode){.address = workspace->memory + offsetof(DeviceMemory, status.stopped_at),
                          .value = seals ? UINT8_MAX : 0, .element_bytes = 1,
                          .width = seals ? sizeof(uint32_t) : 2 * sizeof(uint64_t), .height = 1};
}

/* The functions that use TRY return the name of the driver function that failed, or NULL on success. */
#define TRY(function, ...)                            \
    if ((*result = driver.function(__VA_ARGS__)) != 0) \
    return #function

static const char *launch_one_by_one(const Workspace *workspace, const Run *run, CuResult *result) {
    if (run->mark_update != KEEP_MARK) {
        CuMemsetNode set = describe_mark_update(workspace, run->mark_update);
        TRY(cuMemsetD8Async, set.address, (unsigned char)set.value, set.width, workspace->stream);
    }
    for (const Node *node = run->nodes; node != run->nodes + run->count; node++) {
        const unsigned *grid = node->grid.blocks, *block = node->grid.threads;
        TRY(cuLaunchKernel, node->stage->function, grid[0], grid[1], grid[2], block[0], block[1], block[2], 0,
            workspace->stream, (void *[]){run->slots + node->first_slot}, NULL);
    }
    return NULL;
}

/* Builds the graph as a single chain, in which each node depends on the one before it. */
static const char *instantiate(const Workspace *workspace, Graph *graph, CuResult *result) {
    const Run *run = &graph->run;
    CuHandle previous = NULL;
    TRY(cuGraphCreate, &graph->graph, 0);
    if (run->mark_update != KEEP_MARK) {
        CuMemsetNode set = describe_mark_update(workspace, run->mark_update);
        TRY(cuGraphAddMemsetNode, &previous, graph->graph, NULL, 0, &set, workspace->gpu->context);
    }
    for (size_t i = 0; i < run->count; previous = graph->handles[i++]) {
        void *parameters[] = {run->slots + run->nodes[i].first_slot};
        CuKernelNode node = kernel_node(run->nodes[i].stage, &run->nodes[i].grid, parameters);
        TRY(cuGraphAddKernelNode_v2, &graph->handles[i], graph->graph, previous ? &previous : NULL, !!previous, &node);
    }
    TRY(cuGraphInstantiateWithFlags, &graph->runnable, graph->graph, 0);
    return NULL;
}

/* Patches the nodes whose arguments have changed, and launches the graph. A patch affects only later launches of the
 * graph, so it is safe while an earlier one is still running. */
static const char *replay(const Workspace *workspace, Graph *graph, const Run *run, CuResult *result) {
    if (!graph->runnable) {
        int mode = CU_CAPTURE_RELAXED; /* another thread may be capturing */
        driver.cuThreadExchangeStreamCaptureMode(&mode);
        const char *failed = instantiate(workspace, graph, result);
        driver.cuThreadExchangeStreamCaptureMode(&mode);
        if (failed)
            return failed;
    }
    for (size_t i = 0; i < run->count; i++) {
        const Node *node = &run->nodes[i];
        Slot *wanted = run->slots + node->first_slot, *has = graph->run.slots + node->first_slot;
        size_t bytes = node->stage->slots * sizeof(Slot);
        if (!memcmp(&node->grid, &graph->run.nodes[i].grid, sizeof(Grid)) && !memcmp(wanted, has, bytes))
            continue;
        void *parameters[] = {wanted};
        CuKernelNode patch = kernel_node(node->stage, &node->grid, parameters);
        TRY(cuGraphExecKernelNodeSetParams_v2, graph->runnable, graph->handles[i], &patch);
        graph->run.nodes[i].grid = node->grid;
        memcpy(has, wanted, bytes);
    }
    TRY(cuGraphLaunch, graph->runnable, workspace->stream);
    return NULL;
}

/* This is safe for a graph that is still running, since the driver frees it only once its launches have finished. */
static void evict_graph(Graph *graph) {
    if (graph->runnable)
        driver.cuGraphExecDestroy(graph->runnable);
    if (graph->graph)
        driver.cuGraphDestroy(graph->graph);
    free(graph->run.nodes);
    free(graph->run.slots);
    free(graph->handles);
    *graph = (Graph){0};
}

static bool has_same_stages(const Run *a, const Run *b) {
    bool same = a->count == b->count && a->mark_update == b->mark_update;
    for (size_t i = 0; same && i < a->count; i++)
        same = a->nodes[i].stage == b->nodes[i].stage;
    return same;
}

/* Returns the cached graph for this run if the run has been seen before. Otherwise it stores the run in place of the
 * least recently used one, and returns NULL. */
static Graph *find_graph(Graphs *graphs, const Run *run) {
    Graph *oldest = graphs->known;
    for (Graph *each = graphs->known; each != graphs->known + MOST_GRAPHS; each++) {
        if (has_same_stages(&each->run, run)) {
            each->last_used = ++graphs->clock;
            return each;
        }
        if (each->last_used < oldest->last_used)
            oldest = each;
    }
    evict_graph(oldest);
    *oldest = (Graph){.run = *run, .handles = calloc(run->count, sizeof(CuHandle)), .last_used = ++graphs->clock};
    oldest->run.nodes = copy_of(run->nodes, run->count * sizeof(Node));
    oldest->run.slots = copy_of(run->slots, run->slot_count * sizeof(Slot));
    if (!oldest->handles || !oldest->run.nodes || !oldest->run.slots)
        evict_graph(oldest); /* out of memory, but the run can be launched without a graph */
    return NULL;
}

static const char *launch_run(const Workspace *workspace, const Run *run, CuResult *result) {
    Graph *graph = run->count >= LEAST_NODES ? find_graph(workspace->graphs, run) : NULL;
    if (!graph)
        return launch_one_by_one(workspace, run, result);
    const char *failed = replay(workspace, graph, run, result);
    if (failed)
        evict_graph(graph);
    return failed;
}

int launch_held_back(Frame *frame) {
    Graphs *graphs = frame->has_queue ? frame->workspace->graphs : NULL;
    if (!graphs || !graphs->held.count)
        return STATUS_OK;
    Run *held = &graphs->held;
    bool may_overflow = (uint32_t)frame->turn > INT32_MAX;
    if (held->mark_update == KEEP_MARK && (held->count >= LEAST_NODES || may_overflow))
        frame->turn = renumber_turns(held, frame->turn);
    const char *failed;
    CuResult result = 0;
    WITHOUT_GIL(frame, failed = launch_run(frame->workspace, held, &result));
    note_launch(frame->workspace);
    held->count = held->slot_count = 0;
    held->mark_update = KEEP_MARK;
    return failed ? fail_with_driver_error(frame, failed, result) : STATUS_OK;
}

/* Even if the batch fails on the host, the stages that it issued before the failure are launched. */
int run_gpu_batch(const Slot *context, Frame *frame) {
    frame->holds_back = true;
    frame->origin = (Origin){0}; /* a stage of the batch's own may come before its first launch */
    int status = frame->code->batch_entry(context, frame);
    if (launch_held_back(frame))
        return STATUS_ABANDONED;
    return status < STATUS_OK && frame->has_queue && !frame->failed_earlier ? prefer_device_failure(frame, status)
                                                                             : status;
}
