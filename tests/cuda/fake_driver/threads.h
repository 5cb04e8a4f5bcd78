// Runs a grid on one processor. Blocks and threads go last to first, which shows up code that relies on their order.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <ucontext.h>

constexpr unsigned MOST_THREADS = 32;

extern "C" {
struct Dim { unsigned x, y, z; } threadIdx, blockIdx, blockDim, gridDim;
}

namespace threads {

// Each thread of a kernel that has barriers is a coroutine, and a barrier hands over to the next.
struct Coroutine {
    ucontext_t context;
    bool is_done;
    alignas(16) char stack[1 << 17];
};

inline Coroutine coroutines[MOST_THREADS];
inline ucontext_t scheduler;
inline void (*kernel)(const void *);
inline const void *arguments;

inline void start() {
    kernel(arguments);
    coroutines[threadIdx.x].is_done = true;
}

inline void run_block_with_barriers() {
    for (unsigned thread = 0; thread < blockDim.x; thread++) {
        Coroutine &each = coroutines[thread];
        getcontext(&each.context);
        each.context.uc_stack = {each.stack, 0, sizeof each.stack};
        each.context.uc_link = &scheduler;
        each.is_done = false;
        makecontext(&each.context, start, 0);
    }
    for (unsigned done = 0; done < blockDim.x;) {
        if (done) {
            std::fputs("some threads of a block wait at a barrier that others never reach\n", stderr);
            std::abort();
        }
        for (threadIdx.x = blockDim.x; threadIdx.x--;) {
            swapcontext(&scheduler, &coroutines[threadIdx.x].context);
            done += coroutines[threadIdx.x].is_done;
        }
    }
}

inline void run_grid(void (*function)(const void *), const void *given, unsigned blocks, unsigned size, bool barriers) {
    kernel = function, arguments = given, gridDim.x = blocks, blockDim.x = size;
    for (blockIdx.x = blocks; blockIdx.x--;)
        if (barriers)
            run_block_with_barriers();
        else
            for (threadIdx.x = size; threadIdx.x--;)
                kernel(arguments);
}

} // namespace threads

extern "C" void __syncthreads() { swapcontext(&threads::coroutines[threadIdx.x].context, &threads::scheduler); }
