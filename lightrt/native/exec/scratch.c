#include "exec/scratch.h"

#include "base/platform.h"

#include <pthread.h>
#include <stdlib.h>

enum { REQUEST_DATA, REQUEST_SIZE, REQUEST_ITEM_SIZE, REQUEST_EXTENTS };

enum { ALIGNMENT = 64, PAGE = 4096, MOST_CACHED_BLOCKS = 64, MOST_CACHED_BYTES = 128 << 20 };

/* It stands at the start of its own allocation, before `data`. */
typedef struct Block {
    struct Block *next;
    char *data;
    size_t size;
} Block;

typedef struct {
    Block *blocks; /* the most recently released first */
    unsigned made; /* counts the blocks that the thread has allocated */
} Cache;

static _Thread_local Cache cache;
static pthread_key_t frees_cache; /* its destructor runs as a thread ends */

static void free_blocks(Block *block) {
    for (Block *next; block; block = next) {
        next = block->next;
        free(block);
    }
}

static void free_cache(void *own) {
    free_blocks(((Cache *)own)->blocks);
    ((Cache *)own)->blocks = NULL;
}

/* Large allocations all start at the same offset in a page. A loop over several of them would then have its loads
 * wait for unrelated stores, and its streams compete for the same sets of the cache. So each gets another offset. */
static Block *new_block(size_t size) {
    size_t offset = size < 4 * PAGE ? 0 : cache.made * 9 * ALIGNMENT % PAGE;
    Block *block = malloc(sizeof(Block) + ALIGNMENT + offset + size);
    if (!block)
        return NULL;
    char *data = (char *)(block + 1) + offset;
    *block = (Block){NULL, data + -(uintptr_t)data % ALIGNMENT, size};
    ask_for_huge_pages(block->data, size);
    if (!cache.made++)
        pthread_setspecific(frees_cache, &cache);
    return block;
}

/* A block is not spent on less than half its size, since the next request may need all of it. */
static Block *take_block(size_t size) {
    for (Block **link = &cache.blocks, *block; (block = *link); link = &block->next)
        if (size <= block->size && block->size / 2 <= size) {
            *link = block->next;
            return block;
        }
    return new_block(size);
}

void release_scratch(void *blocks) {
    for (Block *block = blocks, *next; block; block = next) {
        next = block->next;
        block->next = cache.blocks;
        cache.blocks = block;
    }
    size_t count = 0, bytes = 0;
    for (Block **link = &cache.blocks, *block; (block = *link);) {
        if (count < MOST_CACHED_BLOCKS && bytes + block->size <= MOST_CACHED_BYTES) {
            count++, bytes += block->size, link = &block->next;
        } else {
            *link = block->next;
            free(block);
        }
    }
}

int reserve_scratch(void **blocks, Slot *request, int64_t ndim) {
    int64_t bytes = request[REQUEST_ITEM_SIZE].i, had = request[REQUEST_SIZE].i;
    for (int64_t axis = 0; axis < ndim; axis++)
        if (__builtin_mul_overflow(bytes, request[REQUEST_EXTENTS + axis].i, &bytes) || bytes > INT64_MAX / 2)
            return -1;
    if (bytes <= had)
        return 0;

    /* An array that grows a little in each turn of a loop is not moved in each. */
    for (Block **link = (Block **)blocks, *old; (old = *link); link = &old->next)
        if (old->data == request[REQUEST_DATA].p) {
            bytes = Py_MAX(bytes, had + had / 4);
            *link = old->next;
            old->next = NULL;
            release_scratch(old);
            break;
        }
    Block *block = take_block((size_t)bytes);
    if (!block)
        return -1;
    block->next = *blocks;
    *blocks = block;
    request[REQUEST_DATA].p = block->data;
    request[REQUEST_SIZE].u = block->size;
    return 0;
}

int scratch_init(PyObject *Py_UNUSED(module)) {
    if (!(errno = pthread_key_create(&frees_cache, free_cache)))
        return 0;
    PyErr_SetFromErrno(PyExc_OSError);
    return -1;
}
