/* All that is here hangs from a workspace, which belongs to one thread, so none of it needs the GIL. */
#include "cuda/graphs.h"

#include "cuda/queue.h"
#include "exec/code.h"
#include "exec/safepoints.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

enum {
    LEAST_NODES = 4,   /* fewer are launched one by one */
    MOST_NODES = 1024, /* a longer run is cut, so that the GPU need not wait for all of it */
    MOST_GRAPHS = 32,
};

typedef struct {
    const DeviceStage *stage;
    unsigned blocks;
    size_t first_slot;
} Node;

/* What a run first does to the mark with which a failure stops the rest of its batch. Every batch has the same
 * launch number, and a long one counts its turns again and again, or no two runs would have the same arguments. */
typedef enum {
    KEEP_MARK,
    CLEAR_MARK, /* a batch begins: an earlier one's failure neither stops it nor gives way to one of its own */
    SEAL_MARK,  /* turns begin again: no later stage may take itself for the one that failed */
} MarkUpdate;

typedef struct {
    Node *nodes;
    Slot *slots; /* the by-value structs of the nodes, one after another */
    size_t count, slot_count;
    MarkUpdate mark_update;
} Run;

typedef struct {
    Run run;                  /* as the executable graph has it now */
    CuHandle graph, runnable; /* NULL until the run is met a second time: building them costs far more than a launch */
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

int hold_back(Frame *frame, const DeviceStage *stage, unsigned blocks, const Slot *by_value) {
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
    held->nodes[held->count++] = (Node){stage, blocks, held->slot_count};
    memcpy(held->slots + held->slot_count, by_value, stage->slots * sizeof(Slot));
    held->slot_count += stage->slots;
    return held->count == MOST_NODES ? launch_held_back(frame) : STATUS_OK;
}

/* Makes the runs of a loop alike, so that their graph needs no patches. Returns the turn that comes next. */
static uint64_t renumber_turns(Run *run, uint64_t turn) {
    turn = turn >> 32 << 32 | 1;
    for (const Node *node = run->nodes; node != run->nodes + run->count; node++) {
        run->slots[node->first_slot + HEADER_TURN].u = turn++;
        run->slots[node->first_slot + HEADER_NUMBER].i = 0;
    }
    run->mark_update = SEAL_MARK;
    return turn;
}

/* Clearing takes in `failed_turn`, which comes next. Sealing fills the low half, which counts stages. */
static CuMemsetNode describe_mark_update(const Workspace *workspace, MarkUpdate mark_update) {
    bool seals = mark_update == SEAL_MARK;
    return (CuMemsetNode){.address = workspace->memory + offsetof(DeviceMemory, status.stopped_at),
                          .value = seals ? UINT8_MAX : 0, .element_bytes = 1,
                          .width = seals ? sizeof(uint32_t) : 2 * sizeof(uint64_t), .height = 1};
}

static CuKernelNode describe(const Node *node, void **parameters) {
    return (CuKernelNode){.function = node->stage->function, .grid = {node->blocks, 1, 1},
                          .block = {node->stage->threads, 1, 1}, .parameters = parameters};
}

/* Each of these returns the name of the driver's function that failed, or NULL. */
#define TRY(function, ...)                            \
    if ((*result = driver.function(__VA_ARGS__)) != 0) \
    return #function

static const char *launch_one_by_one(const Workspace *workspace, const Run *run, CuResult *result) {
    if (run->mark_update != KEEP_MARK) {
        CuMemsetNode set = describe_mark_update(workspace, run->mark_update);
        TRY(cuMemsetD8Async, set.address, (unsigned char)set.value, set.width, workspace->stream);
    }
    for (const Node *node = run->nodes; node != run->nodes + run->count; node++)
        TRY(cuLaunchKernel, node->stage->function, node->blocks, 1, 1, node->stage->threads, 1, 1, 0,
            workspace->stream, (void *[]){run->slots + node->first_slot}, NULL);
    return NULL;
}

/* One chain: each node depends on the one before it. */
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
        CuKernelNode node = describe(&run->nodes[i], parameters);
        TRY(cuGraphAddKernelNode_v2, &graph->handles[i], graph->graph, previous ? &previous : NULL, !!previous, &node);
    }
    TRY(cuGraphInstantiateWithFlags, &graph->runnable, graph->graph, 0);
    return NULL;
}

/* A patch affects later launches of the graph only, so one that is still running is safe. */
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
        if (node->blocks == graph->run.nodes[i].blocks && !memcmp(wanted, has, bytes))
            continue;
        void *parameters[] = {wanted};
        CuKernelNode patch = describe(node, parameters);
        TRY(cuGraphExecKernelNodeSetParams_v2, graph->runnable, graph->handles[i], &patch);
        graph->run.nodes[i].blocks = node->blocks;
        memcpy(has, wanted, bytes);
    }
    TRY(cuGraphLaunch, graph->runnable, workspace->stream);
    return NULL;
}

/* The driver frees an executable graph once its launches have finished. */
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

/* The graph for this run if it has been met before. If not, it takes the place of the one longest unused. */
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
        evict_graph(oldest); /* the run can do without a graph */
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
    held->count = held->slot_count = 0;
    held->mark_update = KEEP_MARK;
    return failed ? fail_with_driver_error(frame, failed, result) : STATUS_OK;
}

/* The host may have run on past a stage that failed, and then that failure is the batch's. Ctrl-C does not wait. */
COLD static int prefer_device_failure(Frame *frame, int status) {
    PyObject *type, *error, *traceback;
    hold_gil(frame);
    PyErr_Fetch(&type, &error, &traceback);
    bool is_interrupt = type && !PyErr_GivenExceptionMatches(type, PyExc_Exception);
    if (is_interrupt || !fetch_shared((Slot[]){{.i = 0}}, NULL, frame)) {
        PyErr_Restore(type, error, traceback);
        return status;
    }
    Py_XDECREF(type);
    Py_XDECREF(error);
    Py_XDECREF(traceback);
    return STATUS_ABANDONED;
}

/* If the batch fails on the host, the launches before that still stand. */
int run_gpu_batch(const Slot *context, Frame *frame) {
    frame->holds_back = true;
    int status = frame->code->batch_entry(context, frame);
    if (launch_held_back(frame))
        return STATUS_ABANDONED;
    return status < STATUS_OK && frame->has_queue && !frame->failed_earlier ? prefer_device_failure(frame, status)
                                                                             : status;
}
