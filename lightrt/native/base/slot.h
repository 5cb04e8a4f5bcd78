/* The unit in which values pass between the launcher and generated code. */
#pragma once

#include <stdint.h>

/* One cell of a context or a result. Integers and floats of every width travel as 64 bits. */
typedef union {
    int64_t i;
    uint64_t u;
    double f;
    void *p;
} Slot;

/* An array takes consecutive slots: its owner, its data, its extents, then its byte strides unless it is contiguous. */
enum { ARRAY_OWNER, ARRAY_DATA, ARRAY_EXTENTS };
