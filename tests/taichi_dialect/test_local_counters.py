"""An atomic step of a local, whose old value is used, leaves one of Taichi's loops parallel."""

import numpy as np
import pytest

import lightrt as lr
import lightrt.taichi as ti

Array = ti.types.ndarray()


def is_parallel(kernel):
    return "parallel " in kernel.inspect_ir()


@ti.kernel
def compact(x: Array, kept: Array, first: int) -> int:
    count = first
    for i in x:
        if x[i] % 3 == 0:
            kept[ti.atomic_add(count, 1)] = i
    return count


def test_each_iteration_gets_a_place_of_its_own(device):
    x = np.random.default_rng(0).integers(100, size=3000, dtype=np.int32)
    wanted = np.flatnonzero(x % 3 == 0).tolist()
    for first in (0, 5):
        kept = device.zeros(3005, np.int32)
        assert compact(device.array(x), kept, first) == first + len(wanted)
        assert sorted(device.host(kept)[first : first + len(wanted)]) == wanted
    assert is_parallel(compact)


def test_threads_share_the_counter(threads):
    @ti.kernel
    def reserve(sizes: Array, starts: Array, roots: Array) -> ti.i64:
        used = ti.i64(0)
        for i in sizes:
            for k in range(20):
                roots[i] += ti.sqrt(roots[i] + k)  # enough work that sharing it is tried
            starts[i] = ti.atomic_add(used, sizes[i])
        return used

    sizes = np.random.default_rng(0).integers(1, 9, size=100_000)
    for _ in range(3):
        starts = np.zeros_like(sizes)
        assert reserve(sizes, starts, np.zeros(len(sizes), np.float32)) == sizes.sum()
        order = starts.argsort()
        np.testing.assert_array_equal(starts[order], np.cumsum(sizes[order]) - sizes[order])
    assert is_parallel(reserve)


def test_two_counters_fill_from_both_ends_and_bound_a_later_loop(device):
    @ti.kernel
    def partition(x: Array, out: Array):
        low, high = 0, x.shape[0] - 1
        for i in x:
            if x[i] < 0:
                out[ti.atomic_add(low, 1)] = x[i]
            else:
                out[ti.atomic_sub(high, 1)] = x[i]
        for i in range(low):
            out[i] *= 2

    x = np.arange(-40, 60, dtype=np.int32)[::-1]
    for launch in (partition, lr.batch(lambda x, out: partition(x, out))):
        launch(device.array(x), out := device.zeros(100, np.int32))
        out = device.host(out)
        assert (sorted(out[:40]), sorted(out[40:])) == ([*range(-80, 0, 2)], [*range(60)])
    assert partition.inspect_ir().count("parallel ") == 2


@pytest.mark.filterwarnings("ignore:.*one GPU thread")
def test_a_plain_read_of_the_counter_keeps_the_loop_in_order(device):
    @ti.kernel
    def running_total(x: Array, out: Array):
        total = 0
        for i in x:
            out[i] = total
            total += x[i]

    @ti.kernel
    def first_three(x: Array, out: Array):
        count = 0
        for i in x:
            if count < 3:
                out[ti.atomic_add(count, 1)] = x[i]

    for kernel, wanted in [(running_total, [0, 5, 11, 18, 26]), (first_three, [5, 6, 7, 0, 0])]:
        kernel(device.array([5, 6, 7, 8, 9], np.int32), out := device.zeros(5, np.int32))
        assert device.host(out).tolist() == wanted and not is_parallel(kernel)
