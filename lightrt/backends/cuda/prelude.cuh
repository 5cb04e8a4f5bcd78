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

// Atomics. Each returns the old value, unless it is told that nobody wants it.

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

// The hardware has a cheaper instruction, RED, for when the old value is not wanted. NVRTC uses it only in a kernel
// with no fence, and record_failure has some. So it is asked for by name.
#ifdef __CUDA_ARCH__
#define RED(instruction, code, at, x, plainly) \
    asm volatile("red.global." instruction " [%0], %1;" ::"l"(__cvta_generic_to_global(at)), code(x) : "memory")
#else
#define RED(instruction, code, at, x, plainly) plainly
#endif

#define HARDWARE_ATOMIC(name, T, function, instruction, code)      \
    template <bool wants_old> INLINE T name(ptr at, T x) {         \
        if (wants_old)                                             \
            return function((T *)at, x);                           \
        RED(instruction, code, at, x, function((T *)at, x));       \
        return 0;                                                  \
    }

HARDWARE_ATOMIC(atomic_add, u32, atomicAdd, "add.u32", "r")
HARDWARE_ATOMIC(atomic_add, u64, atomicAdd, "add.u64", "l")
HARDWARE_ATOMIC(atomic_add, f32, atomicAdd, "add.f32", "f")
HARDWARE_ATOMIC(atomic_sum, f64, atomicAdd, "add.f64", "d")
HARDWARE_ATOMIC(atomic_and, u32, atomicAnd, "and.b32", "r")
HARDWARE_ATOMIC(atomic_and, u64, atomicAnd, "and.b64", "l")
HARDWARE_ATOMIC(atomic_or, u32, atomicOr, "or.b32", "r")
HARDWARE_ATOMIC(atomic_or, u64, atomicOr, "or.b64", "l")
HARDWARE_ATOMIC(atomic_xor, u32, atomicXor, "xor.b32", "r")
HARDWARE_ATOMIC(atomic_xor, u64, atomicXor, "xor.b64", "l")
HARDWARE_ATOMIC(atomic_min, i32, atomicMin, "min.s32", "r")
HARDWARE_ATOMIC(atomic_min, u32, atomicMin, "min.u32", "r")
HARDWARE_ATOMIC(atomic_min, i64, atomicMin, "min.s64", "l")
HARDWARE_ATOMIC(atomic_min, u64, atomicMin, "min.u64", "l")
HARDWARE_ATOMIC(atomic_max, i32, atomicMax, "max.s32", "r")
HARDWARE_ATOMIC(atomic_max, u32, atomicMax, "max.u32", "r")
HARDWARE_ATOMIC(atomic_max, i64, atomicMax, "max.s64", "l")
HARDWARE_ATOMIC(atomic_max, u64, atomicMax, "max.u64", "l")

// An operand beyond the range of T either loses to every element, or beats every one and wraps as it is stored.
template <bool wants_old, class T, bool is_min, class Wide> INLINE T atomic_extreme(ptr at, Wide x) {
    typedef typename WordFor<T>::Type Word;
    if (Wide(T(x)) == x)
        return is_min ? atomic_min<wants_old>(at, T(x)) : atomic_max<wants_old>(at, T(x));
    return (x < Wide(T(x))) == is_min ? T(atomicExch((Word *)at, Word(x))) : *(volatile T *)at;
}

COLD f32 add_tiny_atomically(ptr at, f32 x) { return change_atomically<f32>(at, [=](f32 old) { return old + x; }); }

// The hardware's float32 add flushes subnormals to zero, which cannot show beside an operand of this size. A zero
// changes nothing, unless it is added to a zero of the other sign.
template <bool wants_old> INLINE f32 atomic_sum(ptr at, f32 x) {
    if (!(fabsf(x) < 0x1p-100f))
        return atomic_add<wants_old>(at, x);
    f32 old = *(volatile f32 *)at;
    return x == 0 && bit_cast<u32>(old) != 1u << 31 ? old : add_tiny_atomically(at, x);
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
    u32 lock; // over the failure and the log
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

// Whether this stage has. Only its last block can know.
INLINE bool has_failed(Launch launch) { return *(volatile u64 *)&launch.workspace->status.stopped_at == launch.turn; }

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

// Writers take turns, because the host may read the log at any time. Once it is full, nobody asks for the lock.
template <class... Values> COLD void log_print(Launch launch, u64 site, Values... values) {
    volatile Status &status = launch.workspace->status;
    const u64 entry[] = {launch.code, site, sizeof...(values), bit_cast<u64>(values)...};
    auto has_room = [&] { return status.logged + sizeof entry / sizeof(u64) <= status.shown + LOG_SLOTS; };
    bool is_logged = false;
    while (!is_logged && has_room()) {
        if (atomicCAS((u32 *)&status.lock, 0u, 1u) != 0)
            continue;
        __threadfence();
        if (has_room()) {
            u64 end = status.logged;
            for (u64 value : entry)
                status.log[end++ % LOG_SLOTS] = value;
            __threadfence(); // the count publishes the entry
            status.logged = end;
            is_logged = true;
        }
        __threadfence();
        atomicExch((u32 *)&status.lock, 0u);
    }
    if (!is_logged)
        atomicAdd((u64 *)&status.dropped, u64(1));
}

// Parallel loops

INLINE u32 block_size() { return blockDim.x * blockDim.y * blockDim.z; }
INLINE u32 block_count() { return gridDim.x * gridDim.y * gridDim.z; }
INLINE u32 block_number() { return (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x; }
INLINE u32 thread_in_block() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
INLINE u32 thread_number() { return block_number() * block_size() + thread_in_block(); }

// Where a thread starts along the dimension x, y or z, and how far it strides. No grid has 2**31 threads.
#define FIRST(along, independent) ((independent) ? blockIdx.along * blockDim.along + threadIdx.along : 0)
#define STEP(along, independent) ((independent) ? gridDim.along * blockDim.along : 1)

template <class T> INLINE T turns_left(T at, T step, T count) { return (count - lesser(at, count) + step - 1) / step; }

// Takes the fastest index off an iteration's number.
template <class T> INLINE T peel(T &rest, i64 length) {
    T whole = rest;
    rest /= T(length);
    return whole - rest * T(length);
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
    const u32 thread = thread_in_block();
    for (u32 left = block_size(), half; left > 1; left = half) {
        half = (left + 1) / 2;
        if (half <= thread && thread < left)
            cells[thread] = bit_cast<u64>(value);
        __syncthreads();
        if (thread + half < left)
            value = fold(value, bit_cast<T>(cells[thread + half]));
    }
    __syncthreads();
    return value;
}

template <class T, class Fold> INLINE void publish_partial(Launch launch, u32 reduction, T value, Fold fold) {
    volatile u64 *partials = launch.workspace->partials + reduction * block_count();
    value = fold_block(value, fold);
    if (thread_in_block() == 0)
        partials[block_number()] = bit_cast<u64>(value);
}

// The last block sees all that the others have written.
INLINE bool is_last_block(Launch launch) {
    __shared__ bool is_last;
    if (thread_in_block() == 0) {
        __threadfence(); // the count publishes this block's partials, its stores and its failure
        is_last = atomicInc(&launch.workspace->status.blocks_done, block_count() - 1) == block_count() - 1;
        __threadfence();
    }
    __syncthreads();
    return is_last;
}

// In an order that depends on the grid alone, so that a float sum rounds alike at every launch.
template <class T, class Fold> INLINE T fold_partials(Launch launch, u32 reduction, T total, Fold fold) {
    volatile u64 *partials = launch.workspace->partials + reduction * block_count();
    for (u32 block = thread_in_block(); block < block_count(); block += block_size())
        total = fold(total, bit_cast<T>(u64(partials[block])));
    return fold_block(total, fold);
}
