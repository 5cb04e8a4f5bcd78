/* Relaxed atomics, which order no other access. They are for hints and counts that threads share without a lock. */
#pragma once

#include <stdatomic.h>

#define READ(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define WRITE(field, value) atomic_store_explicit(&(field), (value), memory_order_relaxed)

/* This is a separate load and store, so threads that add at the same time may lose an addition. */
#define ADD(field, amount) WRITE(field, READ(field) + (amount))
