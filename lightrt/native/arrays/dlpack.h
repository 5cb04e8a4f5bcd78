/* As much of DLPack 1's binary interface as lightrt reads. */
#pragma once

#include <stdint.h>

enum { DL_MAJOR_VERSION = 1 };
enum { DL_CPU = 1, DL_CUDA = 2, DL_CUDA_HOST = 3, DL_CUDA_MANAGED = 13 };
enum { DL_INT = 0, DL_UINT = 1, DL_FLOAT = 2, DL_COMPLEX = 5, DL_BOOL = 6 };
enum { DL_READ_ONLY = 1, DL_IS_COPIED = 2 };

typedef struct {
    char *data;
    int32_t device_type, device, ndim;
    uint8_t type_code, bits;
    uint16_t lanes;
    const int64_t *extents;
    const int64_t *strides; /* in elements; before DLPack 1.2, NULL for a tensor in C order */
    uint64_t byte_offset;
} DlTensor;

/* A capsule named "dltensor_versioned" holds this. One named "dltensor" holds a struct that starts with a DlTensor. */
typedef struct DlManaged {
    uint32_t major, minor;
    void *manager;
    void (*release)(struct DlManaged *);
    uint64_t flags;
    DlTensor tensor;
} DlManaged;

/* A capsule named "dlpack_exchange_api" holds this. Each function returns 0, or -1 with an exception set. */
typedef struct DlExchange {
    uint32_t major, minor;
    const struct DlExchange *older;
    void *allocate;
    int (*export)(void *object, DlManaged **);
    void *import;
    int (*describe)(void *object, DlTensor *); /* may be NULL; its DlTensor keeps no memory alive */
    int (*current_stream)(int32_t device_type, int32_t device, void **stream);
} DlExchange;
