"""What a release stored can still be read, and what is stored now does not depend on where the code lies."""

import dataclasses
import json
import pickle
import pickletools
import pkgutil
import subprocess
import sys

import cloudpickle
import numba
import numpy as np
import pytest

import lightrt as lr
import lightrt.taichi as ti
from lightrt import _stored

from . import samples
from .samples import FIXTURES, PROTOCOLS

RELEASED_REPORTS = json.loads((FIXTURES / "reports.json").read_text())


def load(name):
    return pickle.loads((FIXTURES / name).read_bytes())


@pytest.fixture
def stored():
    return load("stored.pickle")


@pytest.fixture(scope="module")
def reports():
    """Today's, under the names that they have in reports.json."""
    made, profiler = samples.reports()
    return made | {"profiler": profiler}


def described(value):
    """As data that `==` compares in full. The class of a field covers its offsets and the type of its elements."""
    if isinstance(value, dict):
        return {name: described(each) for name, each in value.items()}
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tolist()
    if isinstance(value, lr.Struct):
        return value._type, described(value.to_dict())
    return type(value), described(value.to_numpy()) if hasattr(type(value), "to_numpy") else value


def assert_holds(data, released):
    """`data` has every value that `released` has. It may have more keys."""
    if isinstance(released, dict):
        for key, each in released.items():
            assert_holds(data[key], each)
    elif isinstance(released, list):
        for pair in zip(data, released, strict=True):
            assert_holds(*pair)
    else:
        assert data == released


def assert_is_released_report(report, name):
    assert_holds(json.loads(report.to_json()), RELEASED_REPORTS[name])
    assert str(report) and report.to_html()


# Pickles of release 0.1.0


def test_stored_arrays_and_fields_keep_their_values(stored):
    expected = {  # an example of its class, and its dtype and shape in memory
        "ndarray": (lr.ndarray(lr.f32, 4), np.float32, (4,)),
        "field": (lr.field(lr.i32, (2, 2), offset=(-1, 0)), np.int32, (2, 2)),
        "vector_field": (lr.Vector.field(3, lr.f32, 2), np.float32, (2, 3)),
        "matrix_field": (lr.Matrix.field(2, 2, lr.f64, 2), np.float64, (2, 2, 2)),
        "taichi_field": (ti.field(ti.f32, 3), np.float32, (3,)),
        "taichi_vector_field": (ti.Vector.field(2, ti.f32, 3), np.float32, (3, 2)),
        "taichi_ndarray": (ti.ndarray(ti.i32, 3), np.int32, (3,)),
    }
    others = {"struct_field", "vector", "matrix", "struct", "overhead_report", "compile_report"}
    assert stored.keys() == expected.keys() | others
    for name, (example, dtype, shape) in expected.items():
        counted = np.arange(np.prod(shape), dtype=dtype).reshape(shape)
        assert described(stored[name]) == (type(example), described(counted)), name
    assert stored["field"].offset == (-1, 0) and stored["field"][-1, 1] == 1


def test_stored_vectors_matrices_and_structs_keep_their_values(stored):
    particle = lr.types.struct(position=lr.math.vec3, mass=lr.f32)
    members = {"position": np.zeros((2, 3)), "mass": np.array([0, 2], np.float32)}
    assert described(stored["struct_field"]) == (type(particle.field(2)), described(members))
    assert described(stored["struct"]) == described(particle((0, 0, 0), 2))
    assert described(stored["vector"]) == (lr.Vector, described(np.array([1, 2])))
    assert described(stored["matrix"]) == (lr.Matrix, described(np.array([[1.0, 2.0], [3.0, 4.0]])))


def test_stored_reports_keep_their_values_and_merge_with_new_ones(stored, reports):
    for name in "overhead_report", "compile_report":
        assert_is_released_report(stored[name], name)
    row = lr.merge_reports([stored["overhead_report"], reports["overhead"]]).kernels["bump"]
    assert (row.launches, row.median_ns) == (3, stored["overhead_report"].kernels["bump"].median_ns)
    merged = lr.merge_reports([stored["compile_report"], reports["compiles"]])
    assert [each.name for each in merged.compiles[:2]] == ["bump", "running_sum"]


def test_kernels_take_stored_objects(stored):
    @lr.kernel
    def update(ndarray, field, vector_field, matrix_field, struct_field, vector, matrix, struct):
        ndarray[0] = field[-1, 1] + vector_field[1].z
        struct_field[0].mass = struct_field[1].mass + struct.mass
        return (matrix_field[1] @ matrix @ vector).y

    @ti.kernel
    def scale(taichi_field: ti.template(), taichi_vector_field: ti.template(), taichi_ndarray: ti.types.ndarray()):
        for i in taichi_field:
            taichi_field[i] += taichi_vector_field[i].y * taichi_ndarray[i]

    names = "ndarray", "field", "vector_field", "matrix_field", "struct_field", "vector", "matrix", "struct"
    assert update(*(stored[name] for name in names)) == 6 * 5 + 7 * 11
    assert (stored["ndarray"][0], stored["struct_field"][0].mass) == (6, 4)
    scale(stored["taichi_field"], stored["taichi_vector_field"], stored["taichi_ndarray"])
    assert stored["taichi_field"].to_numpy().tolist() == [0, 4, 12]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_every_kind_of_released_pickle_loads(protocol):
    loaded, made = pickle.loads(load("every_protocol.pickle")[protocol]), samples.values()
    for name in "overhead", "compiles", "merged_overhead", "merged_compiles":
        assert_is_released_report(loaded.pop(name), name)
    if protocol >= 4:
        assert loaded["balls"][0].diameter() == 6
        made |= samples.named_code()
    assert described(loaded) == {name: described(made[name]) for name in loaded}


def test_pickles_load_before_anything_has_imported_lightrt(run_script, tmp_path, reports):
    (tmp_path / "new.pickle").write_bytes(pickle.dumps([samples.values(), reports["overhead"], reports["compiles"]]))
    for path, count in (FIXTURES / "stored.pickle", "13"), ("new.pickle", "3"):
        assert run_script(f"import pickle\nprint(len(pickle.load(open({str(path)!r}, 'rb'))))", prelude="") == count


# New pickles


def globals_named(data):
    """The module and name of each global in a pickle."""
    found, memo, strings = set(), {}, []  # `strings` has one entry for each value pushed, and None if it is no string
    for opcode, argument, _ in pickletools.genops(data):
        if opcode.name == "GLOBAL":
            found.add(tuple(argument.split()))
        elif opcode.name == "STACK_GLOBAL":
            found.add(tuple(strings[-2:]))
        if opcode.name == "MEMOIZE":
            memo[len(memo)] = strings[-1]
        elif opcode.name.endswith("BINGET"):
            strings.append(memo.get(argument))
        elif opcode.name != "FRAME":
            strings.append(argument if "UNICODE" in opcode.name else None)
    return found


def private_names_in(data):
    return {
        (module, name)
        for module, name in globals_named(data)
        if module.partition(".")[0] == "lightrt"
        and not (module in ("lightrt", "lightrt.taichi") and name in pkgutil.resolve_name(module).__all__)
    }


@pytest.mark.parametrize("pickler", [pickle, cloudpickle], ids=lambda each: each.__name__)
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_new_pickles_name_only_stable_paths(pickler, protocol, reports):
    values, rows = samples.values(), [report for name, report in reports.items() if name != "profiler"]
    if protocol >= 4:
        values["balls"] = samples.named_code()["balls"]
    data = pickler.dumps((values, rows), protocol)
    assert private_names_in(data) == {("lightrt._stored", "load")}
    loaded_values, loaded_rows = pickle.loads(data)
    assert described(loaded_values) == described(values) and loaded_rows == rows


@pytest.mark.parametrize("protocol", [2, 4])
def test_that_check_would_see_a_private_name(protocol):
    names = private_names_in(load("every_protocol.pickle")[protocol])
    assert {("lightrt.runtime.fields", "Field"), ("lightrt.runtime.fields", "StructField")} <= names


def test_tags_stay_and_each_leads_to_its_class():
    tags = """
        Arch Field StructField Index MatrixType OpenMatrixType StructType types.ndarray types.template
        taichi.MatrixType taichi.StructType taichi.StructField OverheadReport KernelReport SpecializationReport
        BatchedReport Clock SerialLoop CompileReport Compile PassReport LibraryCallReport ArrayLine CallingLoop
    """
    assert set(tags.split()) <= _stored._CLASSES.keys()
    for tag in _stored._CLASSES:
        assert _stored.reduced(_stored._class_of(tag)) == (_stored.load, (tag,))


def test_a_pickle_from_a_later_version_says_so():
    with pytest.raises(ValueError, match=r"'Arcs'.*upgrade lightrt"):
        pickle.loads(pickle.dumps(lr.cpu).replace(b"Arch", b"Arcs"))


def test_a_field_that_is_newer_than_a_pickle_takes_its_default():
    @dataclasses.dataclass(frozen=True)
    class Row(_stored.Record):
        old: int
        new: tuple = ()

    assert _stored.load(Row, {"old": 1}) == Row(1, ())


class Subclass(lr.ndarray):
    pass


def test_a_users_subclass_is_pickled_as_itself():
    assert type(pickle.loads(pickle.dumps(Subclass(lr.i32, 2)))) is Subclass


# JSON


def key_paths(data, path=()):
    """The way to each key, with the names of kernels and of reasons left out, and a span's kind put in."""
    if isinstance(data, list):
        return {found for each in data for found in key_paths(each, path)}
    if not isinstance(data, dict):
        return set()
    found = {(*path, data["kind"])} if "kind" in data else set()
    for key, each in data.items():
        step = "*" if path[-1:] in (("kernels",), ("slow_reasons",)) else key
        nests = key in ("children", "passes")  # as deep as the compiler's passes happen to be
        found |= {(*path, step)} | key_paths(each, path if nests and key in path else (*path, step))
    return found


@pytest.mark.parametrize("name", ["overhead", "compiles", "merged_overhead", "merged_compiles", "profiler"])
def test_the_keys_of_the_json_stay(reports, name):
    assert key_paths(RELEASED_REPORTS[name]) - key_paths(json.loads(reports[name].to_json())) == set()


def test_a_slow_path_keeps_its_released_kind():
    adopted = lr.kernel(numba.njit(lambda *numbers: len(numbers)))
    with lr.Profiler() as profiler:
        adopted(1, 2)
    assert '"kind": "detour"' in profiler.to_json()


def test_the_keys_of_the_commands_json_stay(tmp_path):
    (tmp_path / "empty.py").touch()
    options = "--compiles", "--json", tmp_path / "reports.json", tmp_path / "empty.py"
    subprocess.run([sys.executable, "-m", "lightrt", "profile", *options], cwd=FIXTURES.parents[2], check=True)
    assert json.loads((tmp_path / "reports.json").read_text()).keys() >= {"profile", "overhead", "compiles"}
