/* Everything specific to a processor or to Linux, each with a portable fallback. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>

#if defined(__x86_64__)
#include <cpuid.h>
#include <x86intrin.h>

static inline bool has_invariant_cycle_counter(void) {
    unsigned a, b, c, d;
    return __get_cpuid(0x80000007, &a, &b, &c, &d) && (d & 1u << 8);
}
static inline uint64_t read_cycle_counter(void) { return __rdtsc(); }
static inline void relax_processor(void) { _mm_pause(); }
static inline void drain_pipeline(void) { _mm_lfence(); }

#else

static inline bool has_invariant_cycle_counter(void) { return false; }
static inline uint64_t read_cycle_counter(void) { return 0; }
static inline void relax_processor(void) { __asm__ volatile("" ::: "memory"); }
static inline void drain_pipeline(void) {} /* the monotonic clock has barriers of its own */

#endif

/* numpy asks for them too, from the same size on. They spare a large array most of its page faults and TLB misses. */
static inline void ask_for_huge_pages(char *data, size_t size) {
#ifdef MADV_HUGEPAGE
    size_t to_page = -(uintptr_t)data % 4096;
    if (size >= 4u << 20)
        madvise(data + to_page, size - to_page, MADV_HUGEPAGE);
#else
    (void)data, (void)size;
#endif
}

/* This is two cache lines, because processors prefetch the neighbour of a line that they touch. */
#define FALSE_SHARING_BYTES 128

/* Whether this processor can run the machine code that launch/guard_stubs.c writes. */
#if defined(__x86_64__) && !defined(_WIN32)
enum { RUNS_X86_64 = true };
#else
enum { RUNS_X86_64 = false };
#endif
