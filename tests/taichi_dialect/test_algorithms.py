"""ti.algorithms."""

import numpy as np
import pytest

import lightrt.taichi as ti


@pytest.fixture
def holding(on_device):
    if getattr(on_device, "fake_driver", None):
        pytest.skip("the fake driver cannot run cupy's own kernels")

    def holding(values, dtype=ti.i32, **options):
        field = ti.field(dtype, len(values), **options)
        field.from_numpy(np.array(values))
        return field

    return holding


@pytest.mark.parametrize("dtype", [ti.i32, ti.u64, ti.f32])
@pytest.mark.parametrize("size", [0, 1, 1001])
def test_values_move_with_their_keys(holding, dtype, size):
    given = np.random.default_rng(0).integers(0, 50, size).tolist()
    alone, keys, values = holding(given, dtype), holding(given, dtype, offset=-3), holding(range(size + 2))
    ti.algorithms.parallel_sort(alone)
    ti.algorithms.parallel_sort(keys, values)
    assert alone.to_numpy().tolist() == keys.to_numpy().tolist() == sorted(given)
    assert values.to_numpy().tolist() == [*sorted(range(size), key=given.__getitem__), size, size + 1]


def test_structs_are_sorted_by_one_of_their_members(holding):
    particles = ti.Struct.field({"cell": ti.i32, "at": ti.math.vec2}, shape=3)
    particles.from_numpy({"cell": np.array([2, 0, 1]), "at": np.array([[2, 20], [0, 0], [1, 10]])})
    ti.algorithms.parallel_sort(particles.cell, particles)
    assert particles.cell.to_numpy().tolist() == [0, 1, 2]
    assert particles.at.to_numpy().tolist() == [[0, 0], [1, 10], [2, 20]]


def test_a_prefix_sum_is_inclusive_and_stops_at_its_length(holding):
    counts = holding([3, 0, 4, 2**31 - 7, 5], offset=-2)
    ti.algorithms.PrefixSumExecutor(4).run(counts)
    assert counts.to_numpy().tolist() == [3, 3, 7, -(2**31), 5]


def test_bad_input_changes_nothing(holding):
    keys = holding([2, 1, 0])
    with pytest.raises(ValueError, match="3 keys need as many values"):
        ti.algorithms.parallel_sort(keys, holding([1, 2]))
    with pytest.raises(TypeError, match="values must be a field"):
        ti.algorithms.parallel_sort(keys, [1, 2, 3])
    with pytest.raises(TypeError, match="one axis"):
        ti.algorithms.parallel_sort(ti.field(ti.i32, (2, 2)))
    with pytest.raises(ValueError, match="of 4 elements"):
        ti.algorithms.PrefixSumExecutor(4).run(keys)
    assert keys.to_numpy().tolist() == [2, 1, 0]


def test_keys_and_values_must_share_a_device(cuda):
    keys = ti.field(ti.i32, 2)
    ti.init(arch=ti.cuda)
    values = ti.field(ti.i32, 2)
    ti.reset()
    with pytest.raises(TypeError, match="one device"):
        ti.algorithms.parallel_sort(keys, values)
