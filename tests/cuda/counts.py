"""`make cuda-counts`: what can be said of the CUDA back end's speed with no GPU. It fails if a target is missed.

Instructions are counted in the sm_90 machine code. Threads, loads, waits and launches are counted by the fake driver,
with an H100's geometry. It runs every kernel, and each result is checked before its figure is given.
"""

import sys
import warnings

import numpy as np

import lightrt as lr
from kernels import conjugate_gradients

from . import fake_driver, programs
from .gpu import WAITS, Cuda
from .machine_code import machine_code

BLOCK_THREADS, PROCESSORS, BLOCKS_PER_PROCESSOR = 256, 132, 8

#: Half of the threads that an H100 can hold.
ENOUGH_THREADS = BLOCK_THREADS * PROCESSORS * BLOCKS_PER_PROCESSOR // 2

PLANE, CUBE = (4096, 4096), (256, 256, 256)

driver = fake_driver.install("-O2", *fake_driver.ANNOUNCE_LOADS)
driver.set_geometry(BLOCK_THREADS, PROCESSORS, BLOCKS_PER_PROCESSOR)
gpu = Cuda(driver)
misses = []


def report(case, figure, least=None, most=None):
    is_met = figure >= least if most is None else figure <= most
    target = f">= {least:,}" if most is None else f"<= {most:,}"
    print(f"{case:76}{figure:>12,.0f}  {target:12}{'met' if is_met else 'MISSED'}", flush=True)
    misses.extend([case] * (not is_met))


def whole_numbers(shape, dtype=np.float32, below=8):
    """Their sums do not round, so every order of adding gives the same."""
    return np.random.default_rng(0).integers(0, below, shape).astype(dtype)


def run(function, *arguments, view=lambda *arrays: arrays):
    """On both devices, which must agree. Gives the kernel, and the stages that ran on the GPU."""
    kernel = lr.kernel(function)
    placed = [gpu.array(each) if isinstance(each, np.ndarray) else each for each in arguments]
    driver.take_kernels()
    driver.watch(next(each for each in placed if isinstance(each, gpu.cupy.ndarray)))
    kernel(*view(*placed))
    lr.kernel(function)(*view(*arguments))
    for got, wanted in zip(placed, arguments, strict=True):
        assert not isinstance(wanted, np.ndarray) or np.array_equal(gpu.host(got), wanted), function.__name__
    return kernel, driver.take_kernels()


def count_instructions(case, function, shape, most, *numbers, margin=0):
    kernel, [stage] = run(function, *numbers, whole_numbers(shape), whole_numbers(shape))
    lengths, code = np.array(shape[::-1]) - 2 * margin, machine_code(kernel, stage.name.decode())
    widths = np.multiply(stage.grid, stage.block)[: len(shape)]
    is_flat = widths[0] >= lengths[0] + BLOCK_THREADS  # the rows have been joined into one, along x
    assert code.along == 0 if is_flat else np.delete(widths >= lengths, code.along).all(), "an outer loop repeats"
    figure = code.per_element(lengths.prod(), stage.threads)
    report(f"instructions an element: {case}", figure, most=most)


def instructions():
    count_instructions("2-D y += a * x", programs.axpy_2d, PLANE, 30, np.float32(2))
    count_instructions("3-D y = 2 * x", programs.double_3d, CUBE, 30)
    for name, shape, most in ("five", PLANE, 55), ("seven", CUBE, 75):
        for form in "declared", "nest", "slices":
            function = getattr(programs, f"{name}_point_{form}")
            count_instructions(f"{name}-point stencil, {form}", function, shape, most, margin=1)


def count_threads(case, function, *arguments, most_sectors=5, **options):
    """A warp's 32 float32s lie in 4 sectors of memory, or in 5 if they start inside one."""
    _, stages = run(function, *arguments, **options)
    report(f"threads: {case}", max(each.threads for each in stages), least=ENOUGH_THREADS)
    report("    sectors in a warp's first load", driver.sectors_watched() or np.inf, most=most_sectors)


def threads():
    square, image, long = (1000, 1000), (3, 1000, 1000), 1_000_000
    count_threads("a range nest of 1000x1000", programs.five_point_nest, whole_numbers(square), whole_numbers(square))
    count_threads("an image of 3x1000x1000", programs.brighten, whole_numbers(image), whole_numbers(image))
    count_threads("a while loop around a million elements", programs.add_twice, *whole_numbers((2, long)))
    columns = {"view": lambda matrix: (matrix[:, 0], matrix[:, 1]), "most_sectors": 8}  # every other element is x's
    count_threads("out[0] += x[i], columns of one matrix", programs.add_up, whole_numbers((long, 2)), **columns)
    for shape, axis in ((4, long), 1), ((32_768, 128), 1), ((long, 4), 0), ((16, 262_144), 0):
        case, out = f"x.sum(axis={axis}) of {shape[0]}x{shape[1]}", np.zeros(shape[1 - axis], np.float32)
        count_threads(case, getattr(programs, f"sum_along_{axis}"), whole_numbers(shape), out)
    count_threads("row sums of 1000x1000, as loops", programs.row_sums, whole_numbers(square), whole_numbers(1000))

    @lr.kernel
    def fill(count, x):
        for i in range(count[0]):
            x[i] = 1

    fill(gpu.array([8]), gpu.zeros(8))
    lr.sync()
    report("blocks for 8 elements, with the bound on the device", np.prod(driver.take_kernels()[-1].grid), most=1)


def calls_made(function, *names):
    before = [driver.calls(*each) for each in names]
    function()
    return [driver.calls(*each) - earlier for each, earlier in zip(names, before, strict=True)]


def waits():
    batch, host = lr.batch(programs.hundred_turns), [np.full(4, 0.0625), np.ones(4)]
    placed = list(map(gpu.array, host))
    for _ in range(3):
        waited, graphs, launches = calls_made(lambda: batch(*placed), WAITS, ["cuGraphLaunch"], ["cuLaunchKernel"])
        programs.hundred_turns(*host)
    assert np.allclose(gpu.host(placed[1]), host[1])
    report("waits in 100 turns of axpy(dot(a, b), a, b)", waited, most=0)
    report("    graphs launched", graphs, least=1)
    report("    kernels launched outside a graph", launches, most=0)

    def solve(limit):
        host = [np.zeros((12, 12)) for _ in range(5)]
        host[1][1:-1, 1:-1] = whole_numbers((10, 10))
        placed = list(map(gpu.array, host))
        [waited] = calls_made(lambda: conjugate_gradients.solve_batch(limit, *placed, 0.0), WAITS)
        conjugate_gradients.reference(limit, *host, 0.0)
        assert np.allclose(gpu.host(placed[0]), host[0])
        return waited

    solve(1)
    report("waits in an iteration of conjugate gradients", (solve(15) - solve(5)) / 10, most=1)
    _, stages = run(programs.five_statements, *whole_numbers((3, 1000)))
    report("launches for five element-wise statements", len(stages), most=1)


def atomics():
    keys = whole_numbers(1000, np.int32)
    for case, function, weights, bins in (
        ("int32 min and max", programs.extremes, whole_numbers(1000, np.int32), np.int32),
        ("int32 min and max of int64", programs.extremes, whole_numbers(1000, np.int64), np.int32),
        ("float32 += float64", programs.histogram, whole_numbers(1000, np.float64), np.float32),
        ("float32 += int", programs.histogram, whole_numbers(1000, np.int64), np.float32),
        ("float32 += 0.0", programs.histogram, np.zeros(1000, np.float32), np.float32),
    ):
        [swaps] = calls_made(lambda: run(function, keys, weights, np.full(9, 3, bins)), ["atomicCAS"])  # noqa: B023
        report(f"compare-and-swaps: {case}", swaps, most=0)
    kernel, [stage] = run(programs.histogram, keys, keys, np.zeros(8, np.int32))
    code = machine_code(kernel, stage.name.decode())
    report("a checked histogram: RED instructions", code.count("RED"), least=1)
    report("    ATOM instructions", code.count("ATOM"), most=0)


if __name__ == "__main__":
    warnings.simplefilter("error", UserWarning)  # none of these may leave the GPU idle
    for part in instructions, threads, waits, atomics:
        part()
    print(f"FAILED: {len(misses)} targets are missed" if misses else "OK: every target is met")
    sys.exit(bool(misses))
