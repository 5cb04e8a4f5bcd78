"""The Taichi dialect, with Taichi itself as the oracle."""

import importlib.util
import json
import math
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import lightrt as lr
import lightrt.taichi as ti

from ..support import report_of
from . import programs
from .programs import PROGRAMS, plain

RECORDED = json.loads(Path(__file__).with_name("answers.json").read_text())

pytestmark = pytest.mark.usefixtures("default_options")


def assert_recorded_answer(name, answer):
    tolerance = 0 if "integers" in name else 2e-5
    np.testing.assert_allclose(answer, RECORDED[name], tolerance, tolerance, err_msg=name)


def test_the_recorded_answers_are_taichis(tmp_path):
    if not importlib.util.find_spec("taichi"):
        pytest.skip("taichi is not installed")
    command = [sys.executable, programs.__file__, tmp_path / "answers.json"]
    settings = {"TI_SKIP_VERSION_CHECK": "ON", "LD_PRELOAD": ""}  # Taichi cannot be loaded under a sanitizer
    subprocess.run(command, env=os.environ | settings, check=True)
    answers = json.loads((tmp_path / "answers.json").read_text())
    assert answers.keys() == RECORDED.keys()
    for name, answer in answers.items():
        assert_recorded_answer(name, answer)


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_gives_taichis_answer(device, name):
    ti.init(arch=ti.cpu if isinstance(device.zeros(1), np.ndarray) else ti.cuda, enable_fallback=False)
    assert_recorded_answer(name, plain(PROGRAMS[name](ti)))


def test_fill_ones_runs_no_python_beneath_the_loop():
    ti.init(arch=ti.cpu)
    a = ti.ndarray(ti.i32, 4096)

    @ti.kernel
    def fill_ones(a: ti.any_arr()):
        for i in a:
            a[i] = 1

    fill_ones(a)
    frames = []
    sys.setprofile(lambda frame, event, argument: event == "call" and frames.append(frame.f_code.co_name))
    fill_ones(a)
    sys.setprofile(None)
    assert (frames, a.to_numpy().sum()) == ([], 4096)


def test_kernels_follow_init_and_other_kernels_do_not():
    def third(n: int):
        return n / 3, n * n

    ours, theirs = lr.kernel(third), ti.kernel(third)
    assert theirs(2**16) == pytest.approx((float(np.float32(2**16 / 3)), 0), rel=1e-12)
    assert ours(2**16) == (2**16 / 3, 2**32)
    ti.init(default_fp=ti.f64, default_ip=ti.i64, fast_math=False)
    assert theirs(2**16) == ours(2**16) == (2**16 / 3, 2**32)
    assert (ti.field(float, 1).dtype, ti.math.vec2.field(1).dtype) == (np.float64, np.float64)


def test_debug_checks_indices_and_assertions():
    x = ti.field(int, 4)

    @ti.kernel
    def touch(i: int):
        assert i != 1, "not one"
        x[i] = 1

    touch(1)
    ti.init(debug=True)
    with pytest.raises(ti.TaichiAssertionError, match="not one"):
        touch(1)
    for i in (-1, 4):
        with pytest.raises(IndexError):
            touch(i)


def test_outermost_loops_are_parallel_unless_they_plainly_cannot_be():
    x, total = ti.Vector.field(2, float, 100), ti.Vector.field(2, float, ())

    @ti.kernel
    def scatter():
        for i in range(100):
            x[i * i % 100] += 1
            total[None] += i

    @ti.kernel
    def scan():
        for i in range(1, 100):
            x[i] = x[i - 1] + 1

    scatter()
    scan()
    assert (len(report_of(scatter).serial_loops), len(report_of(scan).serial_loops)) == (0, 1)
    assert (x[99].x, total[None].y) == (109, 4950)


def test_a_sum_of_comparisons_counts_them():
    @ti.kernel
    def count(a: int) -> int:
        return (a > 0) + (a > 0)

    assert count(1) == 2


def test_random_numbers_follow_the_seed():
    x = ti.field(float, 20_000)

    @ti.kernel
    def draw():
        for i in x:
            x[i] = ti.randn()

    draws = []
    for _ in range(2):
        ti.init(random_seed=3)
        draw()
        draws.append(x.to_numpy())
    np.testing.assert_array_equal(*draws)
    assert (draws[0].mean(), draws[0].std()) == pytest.approx((0, 1), abs=0.03)


@pytest.mark.parametrize(
    ("use", "feature"),
    [
        (lambda: ti.root.pointer(ti.i, 4), "sparse data"),
        (lambda: ti.ui.Camera(), "3-D scenes"),
        (lambda: ti.sparse.grid, "sparse data"),
        (lambda: ti.simt.block, "SIMT"),
    ],
)
def test_what_is_missing_says_so(use, feature):
    with pytest.raises(NotImplementedError, match=feature):
        use()


def test_a_field_must_be_placed_once():
    x = ti.field(float)

    @ti.kernel
    def read():
        return x[0]

    for use in (lambda: x[0], read):
        with pytest.raises(RuntimeError, match="no shape"):
            use()
    ti.root.dense(ti.i, 2).place(x)
    assert read() == 0
    with pytest.raises(RuntimeError, match="no shape"):
        ti.root.dense(ti.i, 2).place(x)


def test_init_refuses_what_it_does_not_know(monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ValueError, match=r"TI_ARCH.*'cdua'"):
        patch.setenv("TI_ARCH", "cdua")
        ti.init()
    with pytest.raises(KeyError, match="debgu"):
        ti.init(debgu=True)
    with pytest.raises(RuntimeError):
        ti.init(arch=ti.vulkan, enable_fallback=False)
    with pytest.warns(UserWarning, match="falls back"):
        ti.init(arch=ti.metal)


def test_a_batch_launches_these_kernels_by_their_own_rules(device):
    ti.init(arch=ti.cpu if isinstance(device.zeros(1), np.ndarray) else ti.cuda)
    balls = ti.Struct.field({"hits": int, "v": ti.math.vec2}, shape=2)

    @ti.kernel
    def hit(balls: ti.template(), by: float) -> int:
        for i in balls:
            balls[i].v += by
            balls[i].hits += 2**30
        return balls[0].hits

    @lr.batch
    def rally(count):
        total = 0
        for k in range(count):
            total += hit(balls, k / 2)
        return total

    assert (rally(3), balls[1].v.to_list()) == (2**30 - 2**31 - 2**30, [1.5, 1.5])


def test_a_changed_global_takes_effect_and_like_instances_share_code():
    @ti.data_oriented
    class Counter:
        def __init__(self):
            self.count = ti.field(int, ())

        @ti.kernel
        def add(self):
            self.count[None] += step

    step, first, second = 1, Counter(), Counter()
    first.add()
    second.add()
    assert report_of(Counter.add).compiles == 1
    step = 10
    first.add()
    assert (first.count[None], second.count[None]) == (11, 1)


def test_fields_copy_to_and_from_torch():
    torch = pytest.importorskip("torch")
    x = ti.Vector.field(2, float, 2)
    x.from_torch(torch.arange(4).reshape(2, 2))
    x.to_torch().zero_()
    assert (x.to_torch().tolist(), x.to_torch().dtype) == ([[0, 1], [2, 3]], torch.float32)


def test_a_subscript_names_one_element_and_never_rows():
    grid = ti.field(int, (2, 2))
    grid[[0, 1]], grid[np.array([1, 0])] = 1, 2
    with pytest.raises(IndexError, match="takes 2 indices"):
        grid[0] = 3
    assert grid.to_numpy().tolist() == [[0, 1], [2, 0]]


def test_the_size_of_an_element_may_be_left_to_the_argument():
    @ti.kernel
    def last(x: ti.types.ndarray(dtype=ti.types.vector(), ndim=1)):
        return x[x.shape[0] - 1].n, x[x.shape[0] - 1].sum()

    @ti.kernel
    def corner(x: ti.types.ndarray(ti.f32, element_dim=2)):
        return x[0].transpose()[1, 0]

    shapes = [(2, 3), (2, 4), (5, 3), (7, 4), (9, 3)]
    assert [last(np.ones(shape, np.int32)) for shape in shapes] == [(n, n) for _, n in shapes]
    assert lr.batch(lambda x: last(x))(np.ones((2, 5))) == (5, 5)
    with pytest.raises(TypeError, match="give it in the annotation"):
        last(memoryview(np.ones((2, 3))))
    assert last(ti.Vector.ndarray(2, float, 1)) == (2, 0)
    assert corner(np.arange(6, dtype=np.float32).reshape(1, 2, 3)) == 1
    for kernel, wrong in [(last, ti.Matrix.ndarray(2, 2, float, 1)), (last, np.ones(3)), (corner, np.ones((1, 2, 3)))]:
        with pytest.raises(TypeError, match="'x' expects"):
            kernel(wrong)


def test_a_type_of_open_size_makes_nothing():
    for use in (lambda: ti.types.vector()(1, 2), lambda: ti.field(ti.types.matrix(2), 1)):
        with pytest.raises(TypeError, match="needs its size"):
            use()


def test_eig_gives_eigenvectors_where_a_column_vanishes():
    eig = ti.kernel(lambda A: ti.eig(A))
    for A in ([[1, 0], [0, 2]], [[3, 0], [0, 3]], [[1, 1], [0, 1]], [[0, -1], [1, 0]], [[0, 0], [0, 0]]):
        values, vectors = (each.to_numpy() for each in eig(ti.math.mat2(A)))
        values, vectors = values @ [1, 1j], vectors[::2] + 1j * vectors[1::2]
        np.testing.assert_allclose(A @ vectors, vectors * values, atol=1e-6)
        np.testing.assert_allclose(np.linalg.norm(vectors, axis=0), 1, rtol=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_frexp(dtype):
    ti.init(fast_math=False)
    frexp, limits = ti.kernel(lambda x: ti.frexp(x)), np.finfo(dtype)
    for x in map(dtype, [10, -0.3, 1, 0, np.inf, limits.max, limits.tiny, -3 * limits.smallest_subnormal]):
        assert frexp(x) == math.frexp(x)
