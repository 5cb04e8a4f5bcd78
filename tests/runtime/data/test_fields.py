"""Arrays of vectors, matrices and structs; fields; and objects that hold them."""

import copy
import dataclasses
import gc
import pickle
import sys
import weakref
from typing import NamedTuple

import numpy as np
import pytest

import lightrt as lr
from lightrt import Matrix, Vector

from ...support import LARGE, report_of, sample

vec3 = lr.types.vector(3, lr.f32)
Vectors = lr.types.ndarray(dtype=vec3, ndim=1)
Particle = lr.types.struct(position=vec3, mass=lr.f32, tag=lr.i32)


@lr.kernel
def drift(x: Vectors, v: Vectors, dt: float):
    for i in range(len(x)):
        x[i] += dt * v[i]
        x[i].z = -x[i][2]


@pytest.mark.parametrize("layout", [lambda a: a.reshape(-1, 3), lambda a: a[::-1, 1:4], lambda a: a[:, ::2]])
def test_a_plain_array_is_an_array_of_vectors_in_any_layout(device, layout):
    x, v = layout(device.array(sample((9, 6), np.float32))), layout(device.array(sample((9, 6), np.float32, seed=1)))
    expected = (device.host(x) + 2 * device.host(v)) * [1, 1, -1]
    drift(x, v, 2.0)
    np.testing.assert_array_equal(device.host(x), expected)
    assert not report_of(drift).serial_loops


def test_an_array_of_the_wrong_shape_or_type_is_refused_before_anything_runs():
    x = np.ones((4, 3), np.float32)
    drift(x.copy(), x, 1.0)
    wrong = [np.ones((4, 2), np.float32), np.ones((4, 3)), np.ones(3, np.float32), Vector.ndarray(2, lr.f32, 4)]
    for v in wrong:
        with pytest.raises(TypeError, match="'v'"):
            drift(x, v, 1.0)
    assert (x == 1).all()
    with pytest.raises(IndexError):
        drift(x, x[:2].copy(), 1.0)


def test_scatter_of_vectors_loses_nothing(allocating):
    bins = Vector.field(2, lr.i64, 4)

    @lr.kernel
    def count(keys):
        for i in keys:
            bins[keys[i]] += Vector([1, 2])
            lr.atomic_add(bins[3 - keys[i]].y, 1)

    keys = sample(LARGE, np.int32, high=4)
    count(allocating.array(keys))
    counts = np.bincount(keys)
    np.testing.assert_array_equal(bins.to_numpy(), np.stack([counts, 2 * counts + counts[::-1]], 1))


def test_fields_captured_listed_and_passed(allocating):
    levels = [Matrix.field(2, 2, lr.f32, (3, 2)) for _ in range(2)]
    scale, energy = lr.field(lr.f32, ()), lr.field(float, ())

    @lr.kernel
    def step(source: lr.template(), k: int):
        levels[1].fill(Matrix.identity(float, source.n))
        for index in lr.grouped(source):
            levels[1][index] += scale[None] * source[index] @ source[index]
            levels[1][index][k, 1] = source.shape[0]
            energy[None] += source[index].trace()

    A = sample((3, 2, 2, 2), np.float32)
    levels[0].from_numpy(A)
    scale[None] = 2
    step(levels[0], 1)
    expected = np.eye(2) + 2 * A @ A
    expected[..., 1, 1] = 3
    np.testing.assert_array_equal(levels[1].to_numpy(), expected)
    assert energy[None] == A.trace(0, 2, 3).sum()


def test_each_kind_of_field_gets_its_own_code():
    @lr.kernel
    def first(a):
        return a[0, 0]

    assert first(lr.field(lr.f32, (2, 2))) == 0
    assert first(Vector.field(3, lr.f32, (2, 2))).to_list() == [0, 0, 0]
    assert first(lr.ndarray(lr.types.vector(2, lr.f32), (2, 2))).to_list() == [0, 0]
    with pytest.raises(lr.CompileError, match="1 axes"):
        first(Vector.field(2, lr.f32, 2))


def test_offsets(allocating, raises):
    a = lr.field(lr.i32, (3, 2), offset=(-1, 10))

    @lr.kernel
    def number(extra: int):
        for i, j in a:
            a[i + extra, j] = 100 * i + j

    number(0)
    assert a.to_numpy().tolist() == [[-90, -89], [10, 11], [110, 111]]
    assert [a[index] for index in lr.grouped(a)] == [-90, -89, 10, 11, 110, 111]
    with raises(IndexError, match="index -2"):
        number(-1)
    with pytest.raises(IndexError):
        a[-2, 10]


def test_host_access(allocating):
    x, y = Vector.field(2, lr.f32, 3), Vector.field(2, lr.f32, 3)
    x[0] = x[2] = [1, 2]
    x[1] = Vector([3, 4])
    x[2][0] = 5
    x[2].y += 4
    x[0], x[1] = x[1], x[0]
    y.copy_from(x)
    assert [each.to_list() for each in y] == [[3, 4], [1, 2], [5, 6]]
    assert (y.shape, y.n, len(y), y.dtype) == ((3,), 2, 3, np.float32)
    for wrong in (lambda: x.from_numpy(np.zeros(3)), lambda: x.copy_from(lr.field(lr.f32, 3))):
        with pytest.raises(ValueError):
            wrong()


def test_fill_takes_a_number_or_an_element():
    x = Vector.field(2, lr.f32, 3)
    for value, expected in ((7, [7, 7]), ([1, 2], [1, 2]), (Vector([3, 4]), [3, 4])):
        x.fill(value)
        assert x.to_numpy().tolist() == [expected] * 3
    with pytest.raises(ValueError):
        x.fill([1, 2, 3])


@pytest.mark.parametrize("shape", [(), (0,), (1,), (13,), (4, 4), (3, 5, 7)])
def test_fill_reaches_every_element_of_any_shape(shape):
    x = Matrix.field(2, 3, lr.i32, shape)
    x.fill(element := [[1, 2, 3], [4, 5, 6]])
    np.testing.assert_array_equal(x.to_numpy(), np.broadcast_to(element, (*shape, 2, 3)))


def test_numpy_and_dlpack_see_a_field_without_a_copy():
    x = Vector.field(3, lr.f32, 4)
    np.asarray(x)[1] = 1
    assert np.shares_memory(np.from_dlpack(x), x)
    assert [each.x for each in pickle.loads(pickle.dumps(x))] == [0, 1, 0, 0]


def test_structs(allocating):
    particles = Particle.field(4)

    def heavier(p: Particle, by) -> Particle:
        p.mass += by
        return p

    @lr.kernel
    def advance(model):
        for i in particles:
            particles[i] = heavier(model, i)
            particles[i].position.y += particles.mass[i]
            particles[i].tag = i / 2
        chosen = particles[0]
        for i in range(4):
            if particles[i].mass > chosen.mass:
                chosen = particles[i]
        return chosen, lr.Struct(count=len(particles))

    chosen, summary = advance(Particle(vec3(1, 2, 3), mass=10))
    assert (chosen.position.to_list(), chosen.mass, chosen.tag, summary.count) == ([1, 15, 3], 13, 1, 4)
    particles[0].mass = 7
    particles[1].position[0] = 8
    particles[2] = Particle(tag=9)
    held = particles.to_numpy()
    assert (held["mass"].tolist(), held["tag"].tolist()) == ([7, 11, 0, 13], [0, 0, 9, 1])
    assert held["position"][:, 0].tolist() == [1, 8, 0, 1]


class Cloud:
    def __init__(self, count, wind):
        self.x, self.wind = Vector.field(3, lr.f32, count), wind

    @lr.kernel
    def blow(self, dt: float):
        for i in self.x:
            self.x[i] += dt * self.wind


def test_instances_share_the_code_of_a_method_which_runs_no_python():
    small, large = Cloud(2, vec3(1, 0, 0)), Cloud(5, vec3(0, 2, 0))
    small.blow(1.0)
    frames = []
    sys.setprofile(lambda frame, event, argument: event == "call" and frames.append(frame.f_code.co_name))
    large.blow(2.0)
    sys.setprofile(None)
    assert (small.x[1].to_list(), large.x[4].to_list()) == ([1, 0, 0], [0, 4, 0])
    assert (frames, report_of(Cloud.blow).compiles) == ([], 1)


class NamedState(NamedTuple):
    x: object
    push: Vector


@dataclasses.dataclass
class DataState:
    x: object
    push: Vector


@pytest.mark.parametrize("kind", [NamedState, DataState])
def test_records_of_fields_and_vectors_are_read_at_each_launch(kind):
    @lr.kernel
    def shove(state):
        for i in state.x:
            state.x[i] += state.push

    x = Vector.field(2, float, 2)
    for k in range(1, 4):
        shove(kind(x, Vector([1.0 * k, 0.5])))
    assert (x[1].to_list(), report_of(shove).compiles) == ([6, 1.5], 1)


def test_a_batch_swaps_and_returns_fields_and_passes_vectors_on(allocating):
    @lr.kernel
    def shift(source, target, by: vec3):
        total = vec3(0)
        for i in source:
            target[i] = source[i] + by
            total += target[i]
        return total

    def relay(steps, a, b, by):
        for _ in range(steps):
            by = shift(a, b, by).yzx / 2
            a, b = b, a
        return a, by

    ours, pythons = ((vec3.field(2), vec3.field(2), Vector([1, 2, 3])) for _ in range(2))
    (newest, by), (expected, expected_by) = lr.batch(relay)(3, *ours), relay(3, *pythons)
    assert newest is ours[1]
    assert (newest.to_numpy().tolist(), by.to_list()) == (expected.to_numpy().tolist(), expected_by.to_list())


def test_a_plain_array_taken_for_vectors_is_returned_as_it_came():
    @lr.kernel
    def same(x: Vectors):
        return x

    assert same(x := np.zeros((2, 3), np.float32)) is x


def test_computed_indices_beside_slices_reach_the_field():
    x = Matrix.field(2, 2, lr.i32, 1)

    @lr.kernel
    def edit(row, column):
        x[0][row, :] = 1, 2
        x[0][:, column] += 10
        x[0][row][column] *= 2
        return x[0][row, ::-1]

    assert (edit(1, -1).to_list(), x[0].to_list()) == ([24, 1], [[0, 10], [1, 24]])
    with pytest.raises(IndexError, match="index 2"):
        edit(2, 0)


def test_reshaping_a_view_or_a_copy_leaves_the_field_alone():
    x = vec3.field(4)
    np.asarray(x).shape = (6, 2)
    copy.copy(x)[0] = 1
    assert (x.shape, x.to_numpy().any()) == ((4,), False)


def test_every_kind_of_field_pickles():
    for x in (lr.ndarray(lr.f32, 2), lr.field(lr.i32, 2, offset=-1), Matrix.field(2, 2, float, 2), Particle.field(2)):
        x.fill(3)
        twin = pickle.loads(pickle.dumps(x))
        assert type(twin) is type(x)
        np.testing.assert_equal(twin.to_numpy(), x.to_numpy())


def test_a_method_keeps_neither_its_object_nor_its_fields_alive():
    cloud = Cloud(2, vec3(1))
    cloud.blow(1.0)
    references = weakref.ref(cloud), weakref.ref(cloud.x)
    del cloud
    gc.collect()
    assert [each() for each in references] == [None, None]


def test_cupy_sees_a_field_without_a_copy(cuda):
    import cupy

    lr.init(lr.cuda)
    try:
        x = vec3.field(4)
    finally:
        lr.init(lr.cpu)
    cupy.asarray(x)[1].set(np.float32([1, 2, 3]))
    assert x[1].to_list() == [1, 2, 3]


def test_a_field_of_structs_is_iterated_from_its_offset_and_copied_with_its_members():
    masses = lr.Struct.field({"mass": float}, 3, offset=-1)
    masses[-1].mass = 4
    copy.copy(masses).fill(9)
    assert [each.mass for each in masses] == [4, 0, 0]
    with pytest.raises(ValueError, match="a field like"):
        masses.copy_from(masses.mass)


def test_a_vector_is_not_broadcast_over_another_kind_of_element():
    numbers, matrices = lr.field(float, 2), Matrix.field(2, 2, float, 2)
    for write in (numbers.fill, matrices.fill, lambda value: matrices.__setitem__(0, value)):
        with pytest.raises(ValueError, match=r"one element.*\(2,\)"):
            write(Vector([1, 2]))
    assert not numbers.to_numpy().any() and not matrices.to_numpy().any()


def test_fields_that_cannot_be_swapped_are_told_apart():
    touch = lr.kernel(lambda x: None)

    @lr.batch
    def alternate(x, y, steps):
        for _ in range(steps):
            touch(x)
            x, y = y, x

    with pytest.raises(lr.CompileError, match=r"offset \(1,\).*offset \(5,\)"):
        alternate(lr.field(int, 2, offset=1), lr.field(int, 2, offset=5), 2)
