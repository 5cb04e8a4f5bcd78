// A libcuda.so.1 with two GPUs in host memory, written against cuda.h and meant to be as strict as the real one.
//
// Work waits in its stream until someone synchronises, so a missing wait shows as a wrong answer. Streams take
// turns, so memory that two of them share does too.

#include "threads.h"

#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>

#include <chrono>
#include <cstring>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

constexpr int GPUS = 2;
constexpr unsigned WARP = 32;
constexpr size_t MOST_KERNELS_KEPT = 4096;

using Work = std::function<void()>;
using Queue = std::deque<Work>;

struct CUctx_st {
    int device;
    Queue blocking; // the legacy stream's, and that of every stream that waits for it
};

struct CUuserObject_st {
    void *data;
    CUhostFn destroy;
    ~CUuserObject_st() { destroy(data); }
};

struct CUgraphNode_st {
    CUgraph graph;
    size_t position;
    CUfunction function; // null unless it is a kernel node
};

struct CUgraph_st {
    std::vector<Work> nodes;
    std::vector<std::shared_ptr<CUgraphNode_st>> handles; // of those added one by one
    std::vector<std::shared_ptr<CUuserObject_st>> objects;
};

struct CUgraphExec_st : CUgraph_st {};

struct CUstream_st {
    CUcontext context;
    bool is_non_blocking;
    Queue own;
    unsigned long long id = 0;
    CUgraph capture = nullptr;
    cuuint64_t capture_id = 0;
    bool is_invalidated = false;
    Queue &queue() { return is_non_blocking ? own : context->blocking; }
};

struct CUmod_st {
    CUcontext context;
    void *library; // the g++ build; null for an image that is not lightrt's, whose kernels do nothing
};

// What fake_driver/__init__.py appends to the g++ build for each kernel.
struct Entry {
    void (*run)(const void *);
    size_t bytes;
    bool has_barriers;
    const unsigned *(*raw_sizes)(); // of a raw kernel's parameters, ending in 0; null for a stage
};

struct CUfunc_st {
    CUcontext context;
    const Entry *entry;
    const char *name; // never freed, as the function is not
};

struct KernelRun {
    Dim grid, block;
    const char *name;
};

struct CUevent_st {
    std::shared_ptr<double> milliseconds; // negative until the stream has reached it
    Queue *queue;
};

namespace {

std::recursive_mutex mutex;
bool is_initialized, is_forked, is_idle;
CUctx_st contexts[GPUS] = {{0, {}}, {1, {}}};
CUstream_st default_streams[GPUS] = {{&contexts[0], false, {}}, {&contexts[1], false, {}}};
std::set<CUstream> streams;
std::vector<CUstream> destroyed_streams; // whose handles are given out again at once
std::list<Queue> orphans; // the work that they left
std::map<CUdeviceptr, size_t> allocations;
std::map<std::string, std::string> libraries; // by image
std::map<std::string, long> calls;
std::map<std::string, CUresult> planned_failures;
struct { uintptr_t first; size_t bytes; std::map<unsigned, uintptr_t> by_thread; } watched;
CUstream last_stream;
std::deque<KernelRun> kernels_run;
struct { unsigned threads, processors, blocks_per_processor; } gpu = {32, 3, 2}; // tiny, so that threads must stride
int strict_captures; // under way, in a mode that forbids unsafe calls
cuuint64_t captures, stream_ids;

thread_local CUcontext current;
thread_local std::vector<CUcontext> pushed;
thread_local CUstreamCaptureMode thread_mode;

CUresult enter(const char *name, bool needs_context) {
    calls[name]++;
    if (auto planned = planned_failures.extract(name))
        return planned.mapped();
    if (!is_initialized || is_forked)
        return CUDA_ERROR_NOT_INITIALIZED;
    return needs_context && !current ? CUDA_ERROR_INVALID_CONTEXT : CUDA_SUCCESS;
}

#define REQUIRE(condition, error) if (!(condition)) return CUDA_ERROR_##error
#define TRY(call) if (CUresult result = (call)) return result
#define ENTER(needs_context) std::lock_guard lock(mutex); TRY(enter(__func__, needs_context))
#define UNSAFE_IN_CAPTURE \
    REQUIRE(!strict_captures || thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED, STREAM_CAPTURE_UNSUPPORTED)
#define RESOLVE(stream) \
    if (uintptr_t(stream) <= uintptr_t(CU_STREAM_PER_THREAD)) stream = &default_streams[current->device]; \
    else REQUIRE(streams.count(stream), INVALID_HANDLE)

void drain(Queue &queue) {
    for (; !queue.empty(); queue.pop_front())
        queue.front()();
}

void drain_everything() {
    std::vector<Queue *> queues = {&current->blocking};
    for (Queue &queue : orphans)
        queues.push_back(&queue);
    for (CUstream stream : streams)
        if (stream->context == current)
            queues.push_back(&stream->own);
    for (bool is_busy = true; std::exchange(is_busy, false);)
        for (Queue *queue : queues)
            if (!queue->empty())
                queue->front()(), queue->pop_front(), is_busy = true;
    orphans.clear();
}

CUresult submit(CUstream stream, Work work) {
    RESOLVE(stream);
    REQUIRE(!stream->is_invalidated, STREAM_CAPTURE_INVALIDATED);
    if (stream->capture) {
        stream->capture->nodes.push_back(std::move(work));
        return CUDA_SUCCESS;
    }
    if (stream->queue().size() > 1024)
        drain(stream->queue());
    stream->queue().push_back(std::move(work));
    return CUDA_SUCCESS;
}

bool is_allocated(CUdeviceptr address, size_t bytes) {
    auto after = allocations.upper_bound(address);
    return after != allocations.begin() && (--after, address + bytes <= after->first + after->second);
}

// Copies the arguments now, as the driver does. A raw kernel's come 16 bytes apart.
std::vector<uint64_t> arguments_of(const CUDA_KERNEL_NODE_PARAMS &launch) {
    const Entry *entry = launch.func->entry;
    if (!entry->raw_sizes) {
        auto *first = static_cast<const uint64_t *>(launch.kernelParams[0]);
        return {first, first + entry->bytes / sizeof *first};
    }
    std::vector<uint64_t> cells;
    for (const unsigned *sizes = entry->raw_sizes(), *size = sizes; *size; size++) {
        cells.resize(cells.size() + 2);
        std::memcpy(&cells[cells.size() - 2], launch.kernelParams[size - sizes], *size);
    }
    return cells;
}

CUresult as_work(const CUDA_KERNEL_NODE_PARAMS &launch, Work &work) {
    REQUIRE(launch.func && launch.func->context == current && launch.func->entry, INVALID_HANDLE);
    const Entry *entry = launch.func->entry;
    Dim grid = {launch.gridDimX, launch.gridDimY, launch.gridDimZ};
    Dim block = {launch.blockDimX, launch.blockDimY, launch.blockDimZ};
    REQUIRE(grid.x && grid.y && grid.z && grid.x < 1u << 31 && grid.y < 1 << 16 && grid.z < 1 << 16, INVALID_VALUE);
    REQUIRE(threads::size_of(block) && threads::size_of(block) <= gpu.threads && block.z <= 64, INVALID_VALUE);
    REQUIRE(launch.sharedMemBytes <= (entry->raw_sizes ? 48 << 10 : 0), INVALID_VALUE);
    REQUIRE(entry->raw_sizes || (launch.kernelParams && !launch.extra && !launch.kern && !launch.ctx), INVALID_VALUE);
    work = [=, arguments = arguments_of(launch), name = launch.func->name] {
        kernels_run.push_back({grid, block, name});
        if (kernels_run.size() > MOST_KERNELS_KEPT)
            kernels_run.pop_front();
        threads::run_grid(entry->run, arguments.data(), grid, block, entry->has_barriers);
    };
    return CUDA_SUCCESS;
}

// Nodes run in the order added, so anything but one chain is refused: on a GPU it would race.
CUresult add_node(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count, CUfunction function, Work work) {
    REQUIRE(node && graph && count == !graph->handles.empty() && !count == !after, INVALID_VALUE);
    REQUIRE(!count || *after == graph->handles.back().get(), INVALID_VALUE);
    graph->handles.emplace_back(*node = new CUgraphNode_st{graph, graph->nodes.size(), function});
    return graph->nodes.push_back(std::move(work)), CUDA_SUCCESS;
}

} // namespace

// The driver exports these older versions too, which cuda.h declares only to itself.
#undef cuEventElapsedTime

extern "C" {

// For the tests

void fake_add_image(const char *image, size_t bytes, const char *library) {
    std::lock_guard lock(mutex);
    libraries[std::string(image, bytes)] = library;
}

long fake_calls(const char *name) {
    std::lock_guard lock(mutex);
    return calls[name];
}

// Kernels call these, with the lock held.
void fake_count(const char *name) { calls[name]++; }

// A build with -fsanitize=kernel-address announces each load. The first of each thread of the first warp is noted.
void __asan_load4_noabort(uintptr_t address) {
    if (address - watched.first < watched.bytes && !(blockIdx.x | blockIdx.y | blockIdx.z) && threads::running < WARP)
        watched.by_thread.emplace(threads::running, address);
}
void __asan_load1_noabort() {}
void __asan_load8_noabort() {}
void __asan_load16_noabort() {}
void __asan_loadN_noabort() {}

void fake_watch(uintptr_t first, size_t bytes) { watched = {first, bytes, {}}; }

// How many of memory's sectors of 32 bytes those loads are in, or 0 unless the whole warp made one.
size_t fake_sectors_watched() {
    std::set<uintptr_t> sectors;
    for (auto [thread, address] : watched.by_thread)
        sectors.insert(address / 32);
    return watched.by_thread.size() == WARP ? sectors.size() : 0;
}

void fake_fail_next(const char *name, CUresult result) {
    std::lock_guard lock(mutex);
    planned_failures[name] = result;
}

CUstream fake_last_stream() { return last_stream; }

// Takes the earliest kernel that has run, alone or in a graph.
bool fake_take_kernel(KernelRun *taken) {
    std::lock_guard lock(mutex);
    return !kernels_run.empty() && (*taken = kernels_run.front(), kernels_run.pop_front(), true);
}

void fake_set_geometry(unsigned threads, unsigned processors, unsigned blocks_per_processor) {
    gpu = {std::min(threads, MOST_THREADS), processors, blocks_per_processor};
}

// While idle, the calls that a launch makes do nothing at all, so that what is timed is the caller.
void fake_set_idle(bool idle) { is_idle = idle; }

// Errors, devices and contexts

CUresult cuGetErrorName(CUresult error, const char **name) {
#define NAMED(each) if (error == CUDA_ERROR_##each) return *name = "CUDA_ERROR_" #each, CUDA_SUCCESS;
    NAMED(INVALID_VALUE) NAMED(OUT_OF_MEMORY) NAMED(NOT_INITIALIZED) NAMED(NO_DEVICE) NAMED(INVALID_DEVICE)
    NAMED(INVALID_IMAGE) NAMED(INVALID_CONTEXT) NAMED(INVALID_HANDLE) NAMED(NOT_FOUND) NAMED(NOT_READY)
    NAMED(ILLEGAL_ADDRESS) NAMED(LAUNCH_OUT_OF_RESOURCES) NAMED(ILLEGAL_STATE) NAMED(STREAM_CAPTURE_UNSUPPORTED)
    NAMED(STREAM_CAPTURE_INVALIDATED)
    return *name = nullptr, CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult error, const char **text) { return cuGetErrorName(error, text); }

CUresult cuInit(unsigned flags) {
    std::lock_guard lock(mutex);
    if (!is_initialized)
        pthread_atfork(nullptr, nullptr, [] { is_forked = true; });
    is_initialized = true;
    TRY(enter(__func__, false));
    return flags ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

// NVRTC asks for the driver's compile cache, and does without.
CUresult cuGetExportTable(const void **table, const CUuuid *) { return *table = nullptr, CUDA_ERROR_NOT_SUPPORTED; }

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    ENTER(false);
    REQUIRE(0 <= ordinal && ordinal < GPUS, INVALID_DEVICE);
    return *device = ordinal, CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int room, CUdevice) {
    ENTER(false);
    return std::snprintf(name, size_t(room), "fake driver"), CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice) {
    ENTER(false);
    const std::map<CUdevice_attribute, int> known = {
        {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, int(gpu.threads)},
        {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, int(gpu.processors)},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 9},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0},
    };
    REQUIRE(known.count(attribute), INVALID_VALUE);
    return *value = known.at(attribute), CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    ENTER(false);
    REQUIRE(0 <= device && device < GPUS, INVALID_DEVICE);
    return *context = &contexts[device], CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context) { return *context = current, CUDA_SUCCESS; }

CUresult cuCtxGetDevice(CUdevice *device) {
    REQUIRE(current, INVALID_CONTEXT);
    return *device = current->device, CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
    ENTER(false);
    return current = context, CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
    ENTER(false);
    pushed.push_back(current);
    return current = context, CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *context) {
    ENTER(true);
    REQUIRE(!pushed.empty(), INVALID_CONTEXT);
    *context = current, current = pushed.back();
    return pushed.pop_back(), CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() {
    ENTER(true);
    for (CUstream stream : streams)
        if (stream->context == current)
            REQUIRE(!(stream->is_invalidated = stream->capture), STREAM_CAPTURE_UNSUPPORTED);
    return drain_everything(), CUDA_SUCCESS;
}

// Modules and launches

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    ENTER(true);
    UNSAFE_IN_CAPTURE;
    const char *bytes = static_cast<const char *>(image);
    REQUIRE(!std::strncmp(bytes, "\177ELF", 4), INVALID_IMAGE);
    void *library = nullptr;
    for (const auto &[known, path] : libraries)
        if (std::equal(known.begin(), known.end(), bytes, [](char a, char b) { return a == b; })) {
            library = dlopen(path.c_str(), RTLD_NOW);
            REQUIRE(library || std::puts(dlerror()) < 0, INVALID_IMAGE);
        }
    return *module = new CUmod_st{current, library}, CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule) { return CUDA_SUCCESS; }

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    ENTER(true);
    void *entry = module->library ? dlsym(module->library, (std::string(name) + "_entry").c_str()) : nullptr;
    REQUIRE(entry || !module->library, NOT_FOUND);
    return *function = new CUfunc_st{module->context, static_cast<Entry *>(entry), strdup(name)}, CUDA_SUCCESS;
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *bytes) {
    ENTER(true);
    REQUIRE(function->entry && function->entry->raw_sizes, NOT_SUPPORTED);
    const unsigned *sizes = function->entry->raw_sizes();
    REQUIRE(std::all_of(sizes, sizes + index + 1, [](unsigned size) { return size; }), INVALID_VALUE);
    return *offset = 16 * index, *bytes = sizes[index], CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction, int, size_t) {
    ENTER(true);
    return *blocks = int(gpu.blocks_per_processor), CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned blocks_y, unsigned blocks_z, unsigned size,
                        unsigned size_y, unsigned size_z, unsigned shared, CUstream stream, void **parameters, void **extra) {
    if (is_idle)
        return CUDA_SUCCESS;
    ENTER(true);
    Work work;
    TRY(as_work({function, blocks, blocks_y, blocks_z, size, size_y, size_z, shared, parameters, extra, {}, {}}, work));
    last_stream = stream;
    RESOLVE(stream);
    REQUIRE(stream->context == current, INVALID_HANDLE);
    return submit(last_stream, work);
}

// Memory

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
    ENTER(true);
    UNSAFE_IN_CAPTURE;
    REQUIRE(bytes, INVALID_VALUE);
    void *memory = nullptr;
    bytes = (bytes + 3) / 4 * 4; // narrow atomics work on whole words
    REQUIRE(bytes < size_t(1) << 34 && !posix_memalign(&memory, 256, bytes), OUT_OF_MEMORY);
    std::memset(memory, 0xA5, std::min<size_t>(bytes, 1 << 20));
    allocations[*address = CUdeviceptr(memory)] = bytes;
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
    ENTER(true);
    drain_everything();
    REQUIRE(allocations.erase(address), INVALID_VALUE);
    return std::free(reinterpret_cast<void *>(address)), CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) {
    ENTER(true);
    REQUIRE(is_allocated(to, bytes), INVALID_VALUE);
    return submit(stream, [=] { std::memset(reinterpret_cast<void *>(to), value, bytes); });
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
    ENTER(true);
    REQUIRE(is_allocated(from, bytes), INVALID_VALUE);
    return submit(stream, [=] { std::memcpy(to, reinterpret_cast<void *>(from), bytes); });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
    ENTER(true);
    REQUIRE(is_allocated(to, bytes), INVALID_VALUE);
    std::string staged(static_cast<const char *>(from), bytes);
    return submit(stream, [=] { std::memcpy(reinterpret_cast<void *>(to), staged.data(), bytes); });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    ENTER(true);
    REQUIRE(is_allocated(to, bytes) && is_allocated(from, bytes), INVALID_VALUE);
    return submit(stream, [=] { std::memmove(reinterpret_cast<void *>(to), reinterpret_cast<void *>(from), bytes); });
}

// Streams and events

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    ENTER(true);
    if (destroyed_streams.empty())
        destroyed_streams.push_back(new CUstream_st);
    *stream = destroyed_streams.back(), destroyed_streams.pop_back();
    **stream = {current, flags == CU_STREAM_NON_BLOCKING, {}, ++stream_ids};
    return streams.insert(*stream), CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream) {
    ENTER(false);
    REQUIRE(streams.erase(stream), INVALID_HANDLE);
    orphans.push_back(std::exchange(stream->own, {}));
    return destroyed_streams.push_back(stream), CUDA_SUCCESS;
}

CUresult cuStreamGetId(CUstream stream, unsigned long long *id) {
    ENTER(true);
    RESOLVE(stream);
    REQUIRE(!(stream->is_invalidated = stream->capture), STREAM_CAPTURE_UNSUPPORTED);
    return *id = stream->id, CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
    ENTER(true);
    RESOLVE(stream);
    REQUIRE(!(stream->is_invalidated = stream->capture), STREAM_CAPTURE_UNSUPPORTED);
    return drain(stream->queue()), CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned) {
    ENTER(true);
    return *event = new CUevent_st{}, CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
    ENTER(false);
    return delete event, CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream given) {
    ENTER(true);
    CUstream stream = given;
    RESOLVE(stream);
    *event = {std::make_shared<double>(-1), &stream->queue()};
    return submit(given, [time = event->milliseconds] {
        *time = std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now().time_since_epoch()).count();
    });
}

CUresult cuEventQuery(CUevent event) {
    ENTER(false);
    return event->milliseconds && *event->milliseconds < 0 ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event) {
    ENTER(false);
    if (event->queue)
        drain(*event->queue);
    if (event->milliseconds && *event->milliseconds < 0) // its stream has been destroyed
        for (Queue &queue : orphans)
            drain(queue);
    return CUDA_SUCCESS;
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
    ENTER(false);
    REQUIRE(start->milliseconds && end->milliseconds, INVALID_HANDLE);
    REQUIRE(*start->milliseconds >= 0 && *end->milliseconds >= 0, NOT_READY);
    return *milliseconds = float(*end->milliseconds - *start->milliseconds), CUDA_SUCCESS;
}

// Capture. Every mode is taken for the strictest, which binds all threads but those that have asked to be relaxed.

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    return std::swap(*mode, thread_mode), CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode) {
    ENTER(true);
    REQUIRE(streams.count(stream), STREAM_CAPTURE_UNSUPPORTED);
    REQUIRE(!stream->capture, ILLEGAL_STATE);
    stream->capture = new CUgraph_st, stream->capture_id = ++captures, strict_captures++;
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
    ENTER(true);
    REQUIRE(streams.count(stream) && stream->capture, ILLEGAL_STATE);
    *graph = std::exchange(stream->capture, nullptr), strict_captures--;
    REQUIRE(!std::exchange(stream->is_invalidated, false), STREAM_CAPTURE_INVALIDATED);
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph,
                                   const CUgraphNode **, size_t *) {
    *status = CU_STREAM_CAPTURE_STATUS_NONE;
    if (is_idle)
        return CUDA_SUCCESS;
    ENTER(true);
    RESOLVE(stream);
    if (stream->capture) {
        *status = stream->is_invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : CU_STREAM_CAPTURE_STATUS_ACTIVE;
        *id = stream->capture_id, *graph = stream->capture;
    }
    return CUDA_SUCCESS;
}

CUresult cuUserObjectCreate(CUuserObject *object, void *data, CUhostFn destroy, unsigned count, unsigned flags) {
    ENTER(false);
    REQUIRE(count == 1 && flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC, INVALID_VALUE);
    return *object = new CUuserObject_st{data, destroy}, CUDA_SUCCESS;
}

CUresult cuGraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned count, unsigned flags) {
    ENTER(false);
    REQUIRE(graph && count == 1 && flags == CU_GRAPH_USER_OBJECT_MOVE, INVALID_VALUE);
    return graph->objects.emplace_back(object), CUDA_SUCCESS;
}

// Graphs

CUresult cuGraphCreate(CUgraph *graph, unsigned flags) {
    ENTER(false);
    REQUIRE(!flags, INVALID_VALUE);
    return *graph = new CUgraph_st, CUDA_SUCCESS;
}

CUresult cuGraphAddKernelNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
                              const CUDA_KERNEL_NODE_PARAMS *launch) {
    ENTER(true);
    Work work;
    TRY(as_work(*launch, work));
    return add_node(node, graph, after, count, launch->func, work);
}

CUresult cuGraphAddMemsetNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count,
                              const CUDA_MEMSET_NODE_PARAMS *set, CUcontext context) {
    ENTER(true);
    size_t bytes = set->width * set->elementSize;
    REQUIRE(context == current && set->height == 1, INVALID_VALUE);
    REQUIRE(set->elementSize == 1 || set->elementSize == 2 || set->elementSize == 4, INVALID_VALUE);
    REQUIRE(set->dst % set->elementSize == 0 && is_allocated(set->dst, bytes), INVALID_VALUE);
    return add_node(node, graph, after, count, nullptr, [set = *set, bytes] {
        for (size_t at = 0; at < bytes; at += set.elementSize)
            std::memcpy(reinterpret_cast<void *>(set.dst + at), &set.value, set.elementSize);
    });
}

// The node must be a kernel node of the graph that was instantiated, and keep its context.
CUresult cuGraphExecKernelNodeSetParams(CUgraphExec runnable, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS *launch) {
    ENTER(true);
    REQUIRE(node->position < runnable->handles.size() && runnable->handles[node->position].get() == node, INVALID_VALUE);
    REQUIRE(node->graph && node->function && node->function->context == launch->func->context, INVALID_VALUE);
    return as_work(*launch, runnable->nodes[node->position]);
}

CUresult cuGraphInstantiate(CUgraphExec *runnable, CUgraph graph, unsigned long long) {
    ENTER(true);
    UNSAFE_IN_CAPTURE;
    return *runnable = new CUgraphExec_st{*graph}, CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec runnable, CUstream stream) {
    if (is_idle)
        return CUDA_SUCCESS;
    ENTER(true);
    return submit(stream, [graph = CUgraph_st(*runnable)] {
        for (const Work &node : graph.nodes)
            node();
    });
}

CUresult cuGraphDestroy(CUgraph graph) {
    ENTER(false);
    for (auto &node : graph->handles)
        node->graph = nullptr;
    return delete graph, CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec runnable) {
    ENTER(false);
    return delete runnable, CUDA_SUCCESS;
}

} // extern "C"
