/* Chooses the blocks and the grid for a stage. backends/cuda/grid.py says how its threads then share the iterations. */
#pragma once

#include "cuda/module.h"
#include "exec/abi.h"

/* A grid with no blocks is not launched. */
typedef struct {
    unsigned blocks[3], threads[3];
} Grid;

enum {
    MOST_BLOCK_DEPTH = 64,  /* CUDA's limit on a block's z */
    MOST_GRID_SIDE = 65535, /* and on a grid's y and z */
    WHOLE_ROW = 128,        /* a block takes rows up to this length whole, so that no lane of a warp is idle */
    TILE_WIDTH = 64,        /* it takes a tile of longer ones, in which a stencil's neighbours share a cache */
};

HOT unsigned at_most(int64_t length, unsigned limit) { return length < (int64_t)limit ? (unsigned)length : limit; }

HOT unsigned blocks_along(int64_t length, unsigned threads, unsigned most) {
    return length >= (int64_t)most * threads ? most : ((unsigned)length - 1) / threads + 1;
}

/* `lengths` says how many threads the dimensions x, y and z could use. */
HOT Grid grid_for(const DeviceStage *stage, const Slot *lengths) {
    int64_t x = lengths[0].i, y = lengths[1].i, z = lengths[2].i;
    unsigned threads = stage->threads, most = stage->most_blocks;
    if (x <= 0 || y <= 0 || z <= 0)
        return (Grid){{stage->reduces, 1, 1}, {threads, 1, 1}};
    if (y == 1 && z == 1)
        return (Grid){{blocks_along(x, threads, most), 1, 1}, {threads, 1, 1}};

    unsigned width = at_most(x <= WHOLE_ROW ? x : TILE_WIDTH, threads);
    unsigned height = at_most(y, threads / width);
    unsigned depth = at_most(z, Py_MIN(threads / (width * height), MOST_BLOCK_DEPTH));
    width = at_most(x, width * (threads / (width * height * depth))); /* few rows leave threads for a wider tile */
    unsigned across = blocks_along(x, width, most);
    unsigned down = blocks_along(y, height, Py_MIN(most / across, MOST_GRID_SIDE));
    unsigned deep = blocks_along(z, depth, Py_MIN(most / (across * down), MOST_GRID_SIDE));
    return (Grid){{across, down, deep}, {width, height, depth}};
}

HOT CuKernelNode kernel_node(const DeviceStage *stage, const Grid *grid, void **parameters) {
    const unsigned *blocks = grid->blocks, *threads = grid->threads;
    return (CuKernelNode){.function = stage->function, .grid = {blocks[0], blocks[1], blocks[2]},
                          .block = {threads[0], threads[1], threads[2]}, .parameters = parameters};
}
