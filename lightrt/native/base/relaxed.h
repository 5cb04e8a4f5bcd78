/* Atomics that order nothing, for hints and counts that threads share without a lock. */
#pragma once

#include <stdatomic.h>

#define READ(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define WRITE(field, value) atomic_store_explicit(&(field), (value), memory_order_relaxed)

/* Not one step, so threads that meet here may lose an addition. */
#define ADD(field, amount) WRITE(field, READ(field) + (amount))
