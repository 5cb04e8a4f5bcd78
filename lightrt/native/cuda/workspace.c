#include "cuda/workspace.h"

#include "exec/callee.h"
#include "exec/code.h"

#include <stddef.h>

enum { CAPTURE_NONE = 0, CAPTURE_ACTIVE = 1, NO_DESTRUCTOR_SYNC = 1, MOVE_REFERENCE = 1 };

/* If more workspaces than this are retired, the host waits for the GPU so that it can reuse them. */
enum { MOST_RETIRED = 64 };

/* The stream_id of a workspace that no launch may find. */
#define NO_STREAM UINT64_MAX

/* An entry of the print log has these slots, followed by its values. */
enum { ENTRY_CODE, ENTRY_SITE, ENTRY_COUNT, ENTRY_VALUES };

/* This list is only ever prepended to, so a walk over it stays valid even if it calls Python. */
static Workspace *workspaces;

static uint64_t retirements;

#define FIELD(workspace, name) ((workspace)->memory + offsetof(DeviceMemory, name))

/* These three run between enter_gpu and leave_gpu. They use the control stream, so they wait for no launch. */

static int read_device(const Workspace *workspace, void *to, CuAddress from, size_t bytes) {
    CuHandle stream = workspace->gpu->control_stream;
    return CU(cuMemcpyDtoHAsync_v2, to, from, bytes, stream) || CU(cuStreamSynchronize, stream);
}

static int write_word(const Workspace *workspace, CuAddress to, uint64_t word) {
    CuHandle stream = workspace->gpu->control_stream;
    return CU(cuMemcpyHtoDAsync_v2, to, &word, sizeof word, stream) || CU(cuStreamSynchronize, stream);
}

static int allocate_memory(const Gpu *gpu, CuAddress *memory) {
    return CU(cuMemAlloc_v2, memory, SCRATCH_OFFSET + SCRATCH_BYTES) ||
           CU(cuMemsetD8Async, *memory, 0, sizeof(DeviceMemory), gpu->control_stream) ||
           CU(cuStreamSynchronize, gpu->control_stream);
}

/* Reusing a workspace */

int wait_for_gpu(const Gpu *gpu) {
    uint64_t earlier = retirements; /* other threads may retire more during the wait */
    int mode;
    CuResult result;
    if (enter_gpu(gpu, &mode))
        return -1;
    Py_BEGIN_ALLOW_THREADS
    result = driver.cuCtxSynchronize();
    Py_END_ALLOW_THREADS
    if (leave_gpu(mode, checked("cuCtxSynchronize", result)))
        return -1;
    for (Workspace *each = workspaces; each; each = each->next)
        if (each->gpu == gpu && each->retirement && each->retirement <= earlier) {
            each->retirement = 0;
            atomic_store(&each->spare, true);
        }
    return 0;
}

/* Sets aside the workspace of a destroyed stream. Such a stream cannot be asked whether its work is done, so the
 * workspace can be reused only after a wait for the whole GPU. */
COLD static int retire(Workspace *workspace) {
    workspace->stream_id = NO_STREAM;
    workspace->retirement = ++retirements;
    int retired = 0;
    for (const Workspace *each = workspaces; each; each = each->next)
        retired += each->gpu == workspace->gpu && each->retirement;
    return retired > MOST_RETIRED ? wait_for_gpu(workspace->gpu) : 0;
}

/* Finding a workspace */

static Workspace *spare_or_new(const Gpu *gpu) {
    for (Workspace *each = workspaces; each; each = each->next)
        if (each->gpu == gpu && atomic_exchange(&each->spare, false))
            return each;
    CuAddress memory;
    int mode;
    if (enter_gpu(gpu, &mode) || leave_gpu(mode, allocate_memory(gpu, &memory)))
        return NULL;
    Workspace *made = allocate_zeroed(0, sizeof(Workspace));
    if (!made)
        return NULL;
    made->next = workspaces;
    made->gpu = gpu;
    made->memory = memory;
    return workspaces = made;
}

/* The driver calls this on one of its own threads, once the graph and everything made from it have been destroyed. */
static void on_graph_destroyed(void *workspace) { atomic_store(&((Workspace *)workspace)->spare, true); }

COLD static Workspace *claim_workspace(const Gpu *gpu, CuHandle stream, uint64_t stream_id, uint64_t capture,
                                       CuHandle graph) {
    Workspace *claimed = spare_or_new(gpu);
    if (!claimed)
        return NULL;
    claimed->stream = stream;
    claimed->stream_id = stream_id;
    claimed->thread = pthread_self();
    claimed->capture = capture;
    Py_CLEAR(claimed->kept);
    CuHandle user_object;
    if (capture && (CU(cuUserObjectCreate, &user_object, claimed, on_graph_destroyed, 1, NO_DESTRUCTOR_SYNC) ||
                    CU(cuGraphRetainUserObject, graph, user_object, 1, MOVE_REFERENCE)))
        return NULL;
    return claimed;
}

HOT bool serves(const Workspace *workspace, const Gpu *gpu, CuHandle stream, uint64_t capture) {
    return workspace->stream == stream && workspace->gpu == gpu && workspace->capture == capture &&
           workspace->stream_id != NO_STREAM && pthread_equal(workspace->thread, pthread_self());
}

Workspace *find_workspace(const Gpu *gpu, CuHandle stream) {
    static Workspace *latest;
    int state = CAPTURE_NONE;
    uint64_t id = 0, stream_id = 0;
    CuHandle graph = NULL;
    bool is_legacy = (uintptr_t)stream <= 1; /* the legacy stream is never captured or destroyed */
    /* Asking a stream for its id would invalidate a capture in progress. */
    if (!is_legacy && (CU(cuStreamGetCaptureInfo_v2, stream, &state, &id, &graph, NULL, NULL) ||
                       (state == CAPTURE_NONE && CU(cuStreamGetId, stream, &stream_id))))
        return NULL;
    uint64_t capture = state == CAPTURE_ACTIVE ? id + 1 : 0;
    Workspace *found = latest;
    if (unlikely(!found || !serves(found, gpu, stream, capture)))
        for (found = workspaces; found && !serves(found, gpu, stream, capture);)
            found = found->next;
    if (likely(found && found->stream_id == stream_id))
        return latest = found;
    return found && retire(found) ? NULL : (latest = claim_workspace(gpu, stream, stream_id, capture, graph));
}

int add_log(Workspace *workspace) {
    CuAddress log;
    int mode;
    if (enter_gpu(workspace->gpu, &mode) ||
        leave_gpu(mode, CU(cuMemAlloc_v2, &log, LOG_SLOTS * sizeof(Slot)) ||
                            write_word(workspace, FIELD(workspace, status.log), log)))
        return -1;
    workspace->has_log = true;
    return 0;
}

/* Reading device events. They are all taken from the device before any Python runs, so that no other thread can take
 * them too. */

typedef struct {
    Status status;
    Slot *entries;
    Slot failure[FRAME_VALUES];
} DeviceEvents;

static int take_log(Workspace *workspace, DeviceEvents *events) {
    const Status *status = &events->status;
    size_t count = status->logged - status->shown, start = status->shown % LOG_SLOTS;
    size_t first = Py_MIN(count, LOG_SLOTS - start), rest = count - first; /* the log is a ring */
    return count &&
           (!(events->entries = allocate_zeroed((Py_ssize_t)count, sizeof(Slot))) ||
            read_device(workspace, events->entries, status->log + start * sizeof(Slot), first * sizeof(Slot)) ||
            (rest && read_device(workspace, events->entries + first, status->log, rest * sizeof(Slot))) ||
            write_word(workspace, FIELD(workspace, status.shown), status->logged));
}

static int take_failure(Workspace *workspace, DeviceEvents *events) {
    /* A graph repeats its turns at each replay, so `stopped_at` must be cleared for it to run again. But if the
     * workspace is another thread's, that thread may be half way through the launch that failed, and the rest of that
     * launch must not run. */
    bool may_resume = workspace->capture || pthread_equal(workspace->thread, pthread_self());
    return events->status.failed_code &&
           (read_device(workspace, events->failure, FIELD(workspace, failure), sizeof events->failure) ||
            write_word(workspace, FIELD(workspace, status.failed_code), 0) ||
            (may_resume && write_word(workspace, FIELD(workspace, status.stopped_at), 0)));
}

static int report_events(Workspace *workspace, const DeviceEvents *events) {
    const Status *status = &events->status;
    unsigned long long dropped = status->dropped - workspace->dropped;
    workspace->dropped = status->dropped;
    for (size_t at = 0; at < status->logged - status->shown;) {
        const Slot *entry = events->entries + at;
        if (call_site_handler(entry[ENTRY_CODE].p, entry[ENTRY_SITE].i, entry + ENTRY_VALUES))
            return -1;
        at += ENTRY_VALUES + entry[ENTRY_COUNT].u;
    }
    if (dropped && PyErr_WarnFormat(PyExc_UserWarning, 1, "%llu prints on the GPU were lost, because their buffer "
                                    "was full; call lightrt.sync() more often, or print less", dropped))
        return -1;
    if (!status->failed_code || !call_site_handler(status->failed_code, (int64_t)status->failed_site, events->failure))
        return 0;
    if (status->failed_origin.callee)
        add_launch_note(status->failed_origin);
    return -1;
}

int deliver_device_events(Workspace *workspace) {
    DeviceEvents events = {.entries = NULL};
    int mode;
    bool failed = enter_gpu(workspace->gpu, &mode) ||
                  leave_gpu(mode, read_device(workspace, &events.status, workspace->memory, sizeof events.status) ||
                                      take_log(workspace, &events) || take_failure(workspace, &events)) ||
                  report_events(workspace, &events);
    PyMem_Free(events.entries);
    return failed ? -1 : 0;
}

_Atomic uint64_t syncs_begun;

int sync_all(void) {
    uint64_t number = ++syncs_begun;
    for (const Gpu *gpu = open_gpus; gpu; gpu = gpu->next)
        if (wait_for_gpu(gpu))
            return -1;
    for (Workspace *each = workspaces; each; each = each->next) {
        /* The user launches a captured graph without lightrt, so its workspace is read until the graph is gone. */
        if (each->capture && each->stream_id != NO_STREAM)
            each->read_in = 0;
        if (atomic_load(&each->spare)) {
            each->stream_id = NO_STREAM;
            Py_CLEAR(each->kept);
        }
        if (atomic_load(&each->used_after) < each->read_in)
            continue;
        if (deliver_device_events(each))
            return -1;
        each->read_in = number;
    }
    return 0;
}
