// The start of every generated file. It includes nothing, so NVRTC needs no headers.

typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;
typedef char *ptr;

#define INLINE static __device__ __forceinline__
#define COLD static __device__ __noinline__

// Numbers and memory

template <class To, class From> INLINE To bit_cast(From from) {
    To to = 0;
    memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
    return to;
}

template <class T> INLINE T lesser(T a, T b) { return b < a ? b : a; }
template <class T> INLINE T greater(T a, T b) { return b > a ? b : a; }
template <class T> INLINE T magnitude(T a) { return a < T(1) ? T(0 - u64(a)) : a; }

template <class T> INLINE T load(ptr at) { return *(T *)at; }
template <> __device__ __forceinline__ bool load<bool>(ptr at) { return *at != 0; }
template <class T> INLINE void store(ptr at, T value) { *(T *)at = value; }

template <class T> INLINE T load_unaligned(ptr at) {
    T value;
    memcpy(&value, at, sizeof value);
    return value;
}
template <class T> INLINE void store_unaligned(ptr at, T value) { memcpy(at, &value, sizeof value); }

// Atomics. Each returns the old value.

template <class T> struct WordFor { typedef u32 Type; };
template <> struct WordFor<i64> { typedef u64 Type; };
template <> struct WordFor<u64> { typedef u64 Type; };
template <> struct WordFor<f64> { typedef u64 Type; };

// A narrow element is exchanged within the word that holds it, whose other bytes are put back as they were.
template <class T, class Change> INLINE T change_atomically(ptr at, Change change) {
    typedef typename WordFor<T>::Type Word;
    const u32 offset = u64(at) % sizeof(Word), shift = 8 * offset;
    const Word mask = ~Word(0) >> 8 * (sizeof(Word) - sizeof(T)) << shift;
    Word *word = (Word *)(at - offset), seen = *(volatile Word *)word;
    for (;;) {
        Word bits = seen >> shift;
        T old = load_unaligned<T>(ptr(&bits));
        Word wanted = (seen & ~mask) | bit_cast<Word>(T(change(old))) << shift;
        Word found = atomicCAS(word, seen, wanted);
        if (found == seen)
            return old;
        seen = found;
    }
}

INLINE f64 add_atomically(ptr at, f64 x) { return atomicAdd((f64 *)at, x); }

// The hardware's float32 add flushes subnormals to zero, which cannot show beside an operand of this size.
INLINE f32 add_atomically(ptr at, f32 x) {
    if (fabsf(x) >= 0x1p-100f)
        return atomicAdd((f32 *)at, x);
    return change_atomically<f32>(at, [=](f32 old) { return old + x; });
}

// The workspace. native/cuda/workspace.h is its other half.

struct Origin {
    u64 callee, number; // which launch of a batch, for the host to name
};

struct Status {
    u64 stopped_at; // the turn of the latest stage to fail
    u64 failed_turn;
    u64 failed_code; // 0 unless a failure is waiting for the host; later ones are not recorded
    u64 failed_site, failed_iteration;
    Origin failed_origin;
    u32 lock; // over the failure
    u32 blocks_done; // in the reduction that is running
    u64 *log; // a ring of prints
    u64 logged, shown; // slots ever written by the device, and read by the host
    u64 dropped; // prints that found no room
};

struct Workspace {
    Status status;
    u64 shared[SHARED_SLOTS];
    u64 failure[FRAME_VALUES];
    u64 partials[PARTIAL_SLOTS];
};

struct Launch {
    Workspace *workspace;
    u64 code; // whose sites these are
    u64 turn; // the launch's number, and below it 32 bits that count its stages
    Origin origin;
};

static_assert(sizeof(Status) == STATUS_BYTES && sizeof(Workspace) == WORKSPACE_BYTES, "as the launcher has them");

// Whether an earlier stage of this launch has failed. All threads of a stage get the same answer.
INLINE bool has_stopped(Launch launch) {
    if (u32(launch.turn) == 0)
        return false;
    u64 stopped_at = launch.workspace->status.stopped_at;
    return stopped_at >> 32 == launch.turn >> 32 && stopped_at != launch.turn;
}

// Keeps the failure of the earliest iteration. A thread that has been beaten stops asking for the lock.
template <class... Values> COLD void record_failure(Launch launch, u64 iteration, u64 site, Values... values) {
    volatile Status &status = launch.workspace->status;
    auto is_earliest = [&] {
        return !status.failed_code || (status.failed_turn == launch.turn && iteration < status.failed_iteration);
    };
    status.stopped_at = launch.turn;
    while (is_earliest()) {
        if (atomicCAS((u32 *)&status.lock, 0u, 1u) != 0)
            continue;
        __threadfence();
        if (is_earliest()) {
            [[maybe_unused]] volatile u64 *slot = launch.workspace->failure;
            ((*slot++ = bit_cast<u64>(values)), ...);
            status.failed_site = site;
            status.failed_turn = launch.turn;
            status.failed_iteration = iteration;
            status.failed_origin.callee = launch.origin.callee;
            status.failed_origin.number = launch.origin.number;
            __threadfence(); // the code publishes the rest
            status.failed_code = launch.code;
        }
        __threadfence();
        atomicExch((u32 *)&status.lock, 0u);
    }
}

// A loop that prints is never parallel, so there is one writer.
template <class... Values> COLD void log_print(Launch launch, u64 site, Values... values) {
    volatile Status &status = launch.workspace->status;
    const u64 entry[] = {launch.code, site, sizeof...(values), bit_cast<u64>(values)...};
    u64 end = status.logged;
    if (end + sizeof entry / sizeof(u64) - status.shown > LOG_SLOTS) {
        status.dropped = status.dropped + 1;
        return;
    }
    for (u64 value : entry)
        status.log[end++ % LOG_SLOTS] = value;
    __threadfence(); // the count publishes the entry
    status.logged = end;
}

// Parallel loops

INLINE u64 thread_number() { return u64(blockIdx.x) * blockDim.x + threadIdx.x; }

INLINE u64 first_iteration(bool independent, u64 trips) {
    u64 thread = thread_number();
    return independent || thread == 0 ? lesser(thread, trips) : trips;
}

INLINE u64 iteration_step(bool independent) { return independent ? u64(gridDim.x) * blockDim.x : 1; }

// Takes the fastest index off an iteration's number.
INLINE i64 peel(u64 &rest, u64 length) {
    u64 whole = rest;
    rest /= length;
    return i64(whole - rest * length);
}

// What one iteration has taken from the device's heap, for cells that the host made too small. See memory.py.
struct HeapBlocks {
    struct alignas(16) Block { Block *next; } *first = nullptr;

    // The count is a float so that it cannot wrap. Any that the heap could hold is exact.
    __device__ __noinline__ bool reserve(ptr &data, i64 &size, f64 bytes) {
        if (bytes <= size)
            return true;
        for (Block **link = &first, *old; (old = *link); link = &old->next)
            if (ptr(old + 1) == data) {
                *link = old->next;
                free(old);
                break;
            }
        Block *block = bytes < 0x1p48 ? (Block *)malloc(sizeof(Block) + u64(bytes)) : nullptr;
        if (!block)
            return false;
        block->next = first;
        first = block;
        data = ptr(block + 1);
        size = i64(bytes);
        return true;
    }

    __device__ void release() {
        for (Block *old; (old = first); free(old))
            first = old->next;
    }

    __device__ ~HeapBlocks() { release(); }
};

// Reductions. Every thread of a block must make each of these calls.

INLINE u64 *block_cells() {
    __shared__ u64 cells[BLOCK_THREADS];
    return cells;
}

// The result is thread 0's. No other thread reads cell 0, so the next fold may begin at once.
template <class T, class Fold> INLINE T fold_block(T value, Fold fold) {
    u64 *cells = block_cells();
    for (u32 half = blockDim.x / 2; half > 0; half /= 2) {
        if (half <= threadIdx.x && threadIdx.x < 2 * half)
            cells[threadIdx.x] = bit_cast<u64>(value);
        __syncthreads();
        if (threadIdx.x < half)
            value = fold(value, bit_cast<T>(cells[threadIdx.x + half]));
    }
    __syncthreads();
    return value;
}

template <class T, class Fold> INLINE void publish_partial(Launch launch, u32 reduction, T value, Fold fold) {
    volatile u64 *partials = launch.workspace->partials + reduction * gridDim.x;
    value = fold_block(value, fold);
    if (threadIdx.x == 0)
        partials[blockIdx.x] = bit_cast<u64>(value);
}

INLINE bool is_last_block(Launch launch) {
    __shared__ bool is_last;
    if (threadIdx.x == 0) {
        __threadfence(); // the count publishes this block's partials
        is_last = atomicInc(&launch.workspace->status.blocks_done, gridDim.x - 1) == gridDim.x - 1;
        __threadfence();
    }
    __syncthreads();
    return is_last;
}

// In an order that depends on the grid alone, so that a float sum rounds alike at every launch.
template <class T, class Fold> INLINE T fold_partials(Launch launch, u32 reduction, T total, Fold fold) {
    volatile u64 *partials = launch.workspace->partials + reduction * gridDim.x;
    for (u32 block = threadIdx.x; block < gridDim.x; block += blockDim.x)
        total = fold(total, bit_cast<T>(u64(partials[block])));
    return fold_block(total, fold);
}
