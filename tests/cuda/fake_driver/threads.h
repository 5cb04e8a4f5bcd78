// Runs a grid on one processor. Blocks and threads go last to first, which shows up code that relies on their order.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <ucontext.h>

constexpr unsigned MOST_THREADS = 256;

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
inline unsigned running; // the thread's number in its block
inline void (*kernel)(const void *);
inline const void *arguments;

inline unsigned size_of(Dim extents) { return extents.x * extents.y * extents.z; }
inline Dim place_of(unsigned number, Dim in) { return {number % in.x, number / in.x % in.y, number / in.x / in.y}; }

inline void choose_thread(unsigned number) { threadIdx = place_of(running = number, blockDim); }

inline void start() {
    kernel(arguments);
    coroutines[running].is_done = true;
}

inline void run_block_with_barriers(unsigned size) {
    for (unsigned thread = 0; thread < size; thread++) {
        Coroutine &each = coroutines[thread];
        getcontext(&each.context);
        each.context.uc_stack = {each.stack, 0, sizeof each.stack};
        each.context.uc_link = &scheduler;
        each.is_done = false;
        makecontext(&each.context, start, 0);
    }
    for (unsigned done = 0; done < size;) {
        if (done) {
            std::fputs("some threads of a block wait at a barrier that others never reach\n", stderr);
            std::abort();
        }
        for (unsigned thread = size; thread--;) {
            choose_thread(thread);
            swapcontext(&scheduler, &coroutines[thread].context);
            done += coroutines[thread].is_done;
        }
    }
}

inline void run_grid(void (*function)(const void *), const void *given, Dim grid, Dim block, bool barriers) {
    kernel = function, arguments = given, gridDim = grid, blockDim = block;
    for (unsigned number = size_of(grid); number--;) {
        blockIdx = place_of(number, grid);
        if (barriers)
            run_block_with_barriers(size_of(block));
        else
            for (unsigned thread = size_of(block); thread--;)
                choose_thread(thread), kernel(arguments);
    }
}

} // namespace threads

extern "C" void __syncthreads() { swapcontext(&threads::coroutines[threads::running].context, &threads::scheduler); }
