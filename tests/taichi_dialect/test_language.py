"""The corners of Taichi's language and of its module. What Taichi can compute too is in programs.py."""

import copy
import itertools
import pickle

import numpy as np
import pytest

import lightrt as lr
import lightrt.taichi as ti

pytestmark = pytest.mark.usefixtures("default_options")


def test_formats_are_printfs_and_apply_to_each_component(capsys):
    @ti.kernel
    def show(n: int, x: float):
        print(f"{n:i} {-n:.3d} {n:.2} {n:-3d}| {x:.2} {x:8.1e} {n:>3} {x}")
        print("{:.1f} {m:02i}".format(ti.Vector([x, 1]), m=ti.Matrix([[n, 1], [2, 3]])))  # noqa: UP032

    show(7, 0.5)
    assert capsys.readouterr().out == "7 -007 07 7  | 0.50  5.0e-01   7 0.5\n[0.5, 1.0] [[07, 01], [02, 03]]\n"
    lr.kernel(lambda x: print(f"{x:.2}"))(0.5)
    assert capsys.readouterr().out == "0.5\n"


def test_the_calls_in_an_assertion_are_made_without_debug():
    used = ti.field(int, ())

    @ti.kernel
    def take():
        assert ti.atomic_add(used[None], 1) < 0

    take()
    assert used[None] == 1


def test_a_helper_that_runs_off_its_end_gives_zero():
    @ti.real_func  # noqa: RET503
    def root_of(square: int) -> (int, ti.math.ivec2):
        for n in range(10):
            if n * n == square:
                return n, ti.math.ivec2(n)

    @ti.kernel
    def find(square: int) -> int:
        n, both = root_of(square)
        return n + both.sum()

    assert (find(16), find(17)) == (12, 0)


def test_python_may_supply_a_helper_or_the_indices_of_a_loop():
    def triple(n: int):
        return 3 * n

    def corners():
        return ti.grouped(ti.ndrange(2, 2))

    @ti.kernel
    def total() -> int:
        s = 0
        for corner in ti.static(corners()):
            s += ti.func(triple)(corner.sum() + 0.5)
        return s + len(list(itertools.combinations((1, 2, 3), 2))) * ti.static(next(iter([100])))

    assert total() == 312


def test_another_ndrange_takes_effect():
    box = ti.ndrange(2, 3)

    @ti.kernel
    def count() -> int:
        n = 0
        for _i, _j in box:
            n += 1
        return n

    assert count() == 6
    box = ti.ndrange(4, 3)
    assert count() == 12


def test_a_captured_array_may_stand_for_a_number_a_vector_or_a_list():
    count, table = np.array(3), np.array([[1, 2], [3, 5]])

    @ti.kernel
    def total() -> int:
        s = count
        for _ in range(count):
            s += ti.Vector(table[1]).dot(ti.Vector([1, count]))
        for each in ti.static(table[0].tolist()):
            s += 100 * each
        return s

    assert (total(), count) == (357, 3)
    count[()] = 1
    assert total() == 309


def test_python_computes_on_a_captured_array_at_compile_time_and_again_when_it_changes():
    size = np.array([3, 4])

    @ti.kernel
    def count() -> int:
        cells = 0
        for _ in ti.grouped(ti.ndrange(*(size - 1))):
            cells += 1
        for k in ti.static(range(size[0])):
            cells += 10 * k
        return cells + 100 * (-size).min() + 1000 * int(np.linalg.norm(size))

    assert count() == 6 + 30 - 400 + 5000
    size[:] = 5, 12
    assert count() == 44 + 100 - 1200 + 13000


def test_an_operand_may_change_the_list_that_is_being_changed():
    @ti.kernel
    def digits(n: int) -> int:
        items = [1, 2, n]
        items.insert(0, items.pop())
        items[0] += items.pop()
        return 100 * len(items) + 10 * items[0] + items[-1]

    assert digits(3) == 251


def test_a_kernel_changes_its_own_copy_of_a_list():
    table = [1, 2, 3]

    @ti.kernel
    def changed(n: int) -> ti.math.ivec3:
        items = table
        items[1] = n
        rest = items[1:]
        rest.append(9)
        halves: int = ti.Vector(rest) / 2
        return halves * 2

    assert (changed(7).to_list(), table) == ([6, 2, 8], [1, 2, 3])


def _grows_at_run_time(n):
    items = [1]
    if n:
        items.append(2)
    return len(items)


def _takes_a_computed_index(n):
    items = [1, 2]
    items[n] = 3


def _pops_nothing(n):
    items = []
    items.pop()


OUTSIDE = []


@pytest.mark.parametrize(
    ("function", "problem"),
    [
        (_grows_at_run_time, "a list of 1 on one path and a list of 2 on another"),
        (_takes_a_computed_index, "compile-time value is needed"),
        (_pops_nothing, "pop from empty list"),
        (lambda n: OUTSIDE.append(n), "OUTSIDE.append"),
        (lambda n: np.random.rand(n), "np.random.rand"),
    ],
)
def test_what_cannot_be_settled_at_compile_time_is_refused(function, problem):
    with pytest.raises(ti.TaichiCompilationError, match=problem):
        ti.kernel(function)(1)
    assert OUTSIDE == []


def test_a_member_may_start_with_an_underscore():
    @ti.dataclass
    class Cell:
        _age: int

    cells = Cell.field(shape=2)
    cells[0]._age = 4
    ti.kernel(lambda: ti.atomic_add(cells[1]._age, Cell(cells[0]._age + 1)._age))()
    assert (cells._age.to_numpy().tolist(), cells[1]._age, cells[1].keys) == ([4, 5], 5, ["_age"])
    with pytest.raises(ValueError, match="'_entries'"):
        ti.types.struct(_entries=int)


def test_a_field_of_structs_takes_methods_and_copies_to_and_from_torch():
    torch = pytest.importorskip("torch")
    cells = ti.Struct.field({"mass": float}, {"heavy": lambda cell: cell.mass > 1}, 2)
    cells.from_torch({"mass": torch.tensor([1, 2])})
    assert (cells.to_torch()["mass"].tolist(), cells[1].heavy()) == ([1, 2], True)


def test_unsigned_vectors_are_as_wide_as_int():
    first = ti.kernel(lambda n: ti.math.uvec2(ti.u64(n) << 30).x)
    assert first(5) == 2**30
    ti.init(default_ip=ti.i64)
    assert (first(5), ti.math.uvec3.field(shape=1).dtype) == (5 * 2**30, ti.u64)
    assert pickle.loads(pickle.dumps(ti.math.uvec2)) is ti.math.uvec2


def test_a_number_type_has_taichis_name_and_stands_for_numpys():
    x = ti.field(ti.u8, 1)
    assert (x.dtype.to_string(), str(ti.u1), ti.math.mat2.to_string()) == ("u8", "u1", "MatrixType[2,2, f32]")
    assert x.dtype is ti.uint8 is pickle.loads(pickle.dumps(ti.u8))
    assert ti.f32 == np.float32 == ti.f32 == np.dtype("f4") != ti.f64 != ti.f32
    assert {np.int16: "found"}[ti.i16] == "found"
    assert (type(ti.f32(1)), np.zeros(1, ti.u1).dtype, isinstance(np.int8(1), ti.i8)) == (np.float32, bool, True)
    tests = ti.types.is_integral, ti.types.is_signed, ti.types.is_real, ti.types.is_tensor
    table = [[test(dtype) for test in tests] for dtype in (ti.u8, ti.i64, ti.f32, ti.math.vec2)]
    assert table == [[1, 0, 0, 0], [1, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]


def test_fields_and_ndarrays_can_be_told_apart():
    examples = {
        ti.ScalarField: ti.field(int),
        ti.MatrixField: ti.Vector.field(2, int, 1),
        ti.StructField: ti.Struct.field({"a": int}, shape=1),
        ti.ScalarNdarray: ti.ndarray(int, 1),
        ti.VectorNdarray: ti.Vector.ndarray(2, int, 1),
        ti.MatrixNdarray: ti.Matrix.ndarray(2, 2, int, 1),
    }
    for kind, example in examples.items():
        assert [each for each in examples if isinstance(example, each)] == [kind]
        assert isinstance(example, ti.Ndarray) == kind.__name__.endswith("Ndarray")


def test_the_options_of_init_can_be_read_back():
    is_wide = ti.kernel(lambda: ti.static(ti.lang.impl.current_cfg().default_fp == ti.f64))
    assert not is_wide()
    with pytest.warns(UserWarning, match="falls back"):
        ti.init(ti.vulkan, ti.f64, debug=True, log_level=ti.WARN, cuda_stack_limit=8192)
    assert is_wide()
    assert (ti.cfg.arch, ti.cfg.check_out_of_bound, ti.cfg.cuda_stack_limit) == (ti.cpu, True, 8192)
    assert ti.lang.impl.get_runtime().prog.config().debug
    assert [ti.is_logging_effective(level) for level in (ti.INFO, ti.WARN)] == [False, True]
    with pytest.raises(AttributeError, match=r"pass it to ti\.init"):
        ti.cfg.debug = False


def test_a_program_can_ask_what_is_supported():
    assert ti.__version__ >= (1, 7)
    assert ti.u8 in ti.types.primitive_types.integer_types and ti.types.annotations.template is ti.template
    assert not (ti._lib.core.with_vulkan() or ti._lib.core.with_metal())
    assert ti.lang.misc.is_arch_supported(ti.cpu)
    assert not ti.lang.misc.is_extension_supported(ti.cpu, ti.extension.sparse)


@pytest.mark.parametrize(
    ("use", "feature"),
    [
        (lambda: ti.root.dense(ti.i, 2).bitmasked, "sparse"),
        (lambda: ti.field(float).deactivate_all, "sparse"),
        (lambda: ti.Struct.field({"a": int}).append, "sparse"),
        (lambda: ti.FieldsBuilder().quant_array, "quantised"),
        (lambda: ti.f16, "16-bit"),
        (lambda: ti.Format, "textures"),
    ],
)
def test_what_is_missing_says_so_before_anything_is_placed(use, feature):
    with pytest.raises(NotImplementedError, match=feature):
        use()


def test_the_files_that_programs_import_these_names_from_exist(run_script):
    script = """
import lightrt.taichi
lightrt.taichi.install()
from taichi._lib import core
from taichi.lang.impl import current_cfg
from taichi.lang.util import cook_dtype, to_numpy_type
from taichi.types.primitive_types import integer_types
print(core.GGUI_AVAILABLE, current_cfg().arch.name, to_numpy_type(cook_dtype(float)).__name__, integer_types[0])
"""
    assert run_script(script) == "False x64 float32 i8"


def test_a_reference_is_changed_on_every_way_out():
    @ti.real_func
    def spend(budget: ti.ref(float), log: ti.ref(ti.math.ivec2), steps: int) -> int:
        if steps < 0:
            return -1
        for k in range(steps):
            budget -= 1
            if budget < 0:
                return k
        log[1] = 7
        return steps

    @ti.kernel
    def run(steps: int) -> ti.math.vec3:
        budget, log = 2.5, ti.math.ivec2(0)
        taken = spend(budget, log, steps)
        return ti.math.vec3(taken, budget, log[1])

    assert [run(steps).to_list() for steps in (-1, 2, 9)] == [[-1, 2.5, 0], [2, 0.5, 7], [2, -0.5, 0]]


def test_a_printed_float32_has_its_own_digits(capsys):
    @ti.kernel
    def show(x: float):
        print(x, f"{x} {x:.9f}", [1, (x,)], ti.Vector([x]))

    show(1.1)
    assert capsys.readouterr().out == "1.1 1.1 1.100000024 [1, (1.1,)] [1.1]\n"


def test_an_error_names_the_dialects_module():
    x = ti.field(float, (2, 2))

    @ti.kernel
    def one_index():
        for i in x:
            x[i] = 0

    with pytest.raises(lr.CompileError, match=r"; ti\.grouped"):
        one_index()


def test_an_element_in_python_follows_its_field(on_device):
    x = ti.Vector.field(2, float, 2)
    m = ti.Matrix.field(2, 2, int, ())
    s = ti.Struct.field({"mass": float, "v": ti.math.vec2}, shape=1)
    position, matrix, body = x[1], m[None], s[0]
    kept = [copy.copy(position), pickle.loads(pickle.dumps(matrix)), copy.copy(body), position + 0]

    @ti.kernel
    def step(by: ti.math.vec2) -> float:
        x[1] += by + 1
        m[None][1, 0] += 3
        s[0].v.y += 2
        return position.x

    assert [step(ti.Vector([0.0, 0.0])), step(position)] == [0, 1]
    assert (position.to_list(), matrix[1, 0], body.v.y) == ([3, 3], 6, 4)
    assert (kept[0].x, kept[1][1, 0], kept[2].v.y, kept[3].x) == (0, 0, 0, 0)
    position.y, body.mass = 5, 8
    assert (x[1].to_list(), s.mass[0]) == ([3, 5], 8)


def test_a_vector_of_floats_in_python_has_the_default_type():
    assert ti.math.vec3(1).to_numpy().dtype == np.float32
    ti.init(default_fp=ti.f64)
    assert ti.math.vec3(0.1).to_numpy().tolist() == [0.1] * 3
    assert ti.lang.impl.default_cfg().default_fp == ti.f64
