"""`import lightrt` loads next to nothing, and its public names come as they are used."""

import ast
import importlib
import inspect
import pydoc

import pytest

import lightrt as lr
import lightrt.taichi as ti
from lightrt._host import usable_cores


def test_only_the_launcher_and_the_settings_are_loaded(run_script):
    script = """
        import sys, numpy
        before = set(sys.modules)
        import lightrt
        loaded = sys.modules.keys() - before
        print(*sorted(name for name in loaded if name.split(".")[0] not in sys.stdlib_module_names))
    """
    parts = "", ".dispatch", ".dispatch.compile_lock", ".interop", ".interop.thread_limits", ".settings"
    runtime = [f"lightrt.runtime{part}" for part in parts]
    assert run_script(script, prelude="").split() == ["lightrt", "lightrt._host", "lightrt._native", *runtime]


def test_a_type_checker_sees_the_names_that_python_does():
    imports = (node for node in ast.walk(ast.parse(inspect.getsource(lr))) if isinstance(node, ast.ImportFrom))
    declared = {each.asname or each.name: (node.module, each.name) for node in imports for each in node.names}
    assert {name for name in declared if name[0] != "_"} == set(lr.__all__)
    for name in lr.__all__:
        module, original = declared[name]
        assert getattr(lr, name) is getattr(importlib.import_module(module), original)


def test_dir_and_help_show_the_public_names():
    assert {name for name in dir(lr) if name[0] != "_"} == set(lr.__all__)
    assert "Compile a function for each kind of argument" in pydoc.render_doc(lr)
    with pytest.raises(AttributeError, match="no attribute 'kernal'"):
        _ = lr.kernal


def test_any_module_of_public_names_can_be_the_first(run_script):
    script = """
        import os
        for first in "lr.types.vector(2, lr.f32).field(1)", *(
            f"lr.{names.split()[0]}" for names in lr._NAMES_BY_MODULE.values()
        ):
            if not os.fork():
                eval(first)
                os._exit(0)
            print(os.wait()[1])
    """
    assert set(run_script(script, OPENBLAS_NUM_THREADS="1").split()) == {"0"}


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "350000 100000"}, 3),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("3:cpu,cpuacct:/a", {"cpu,cpuacct/a/cpu.cfs_quota_us": "200", "cpu,cpuacct/a/cpu.cfs_period_us": "100"}, 2),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, 8),
        (None, {}, 8),
    ],
)
def test_the_pool_is_sized_by_the_cpu_quota_where_there_is_one(tmp_path, monkeypatch, membership, files, cores):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(8), raising=False)
    for name, text in (files | ({"membership": membership} if membership else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert usable_cores(str(tmp_path / "membership"), str(tmp_path)) == cores


@pytest.mark.parametrize("module", [lr.math, lr.types, ti, ti.math, ti.types], ids=lambda module: module.__name__)
def test_a_public_module_shows_only_what_it_exports(module):
    assert {name for name in dir(module) if name[0] != "_"} == set(module.__all__)


@pytest.mark.parametrize(
    ("make", "names"),
    [
        (lambda: lr.kernel(lambda: None), "inspect_code inspect_ir map"),
        (lambda: lr.math.vec2, "dtype field m n ndarray shape"),
        (lambda: lr.types.struct(a=int), "field members methods ndarray"),
        (lambda: lr.Struct(a=1), "field to_dict"),
        (lambda: lr.ndarray(int, 1), "dtype fill from_numpy shape to_numpy"),
        (lambda: lr.field(int, 1), "copy_from dtype element_shape fill from_numpy m n offset shape to_numpy"),
        (lambda: lr.Struct.field({"a": int}, 1), "copy_from fill from_numpy offset shape to_numpy"),
        (lambda: lr.Profiler(), "get save_trace show table timeit to_dict to_html to_json"),
        (lambda: lr.overhead_report(), "clock kernels show to_dict to_html to_json"),
        (lambda: ti.root, "dense lazy_dual lazy_grad parent place shape"),
    ],
)
def test_a_public_object_shows_only_what_is_promised(make, names):
    assert [name for name in dir(make()) if name[0] != "_"] == names.split()


@pytest.mark.parametrize("name", ["math", "types"])
def test_a_public_module_can_be_imported_by_name(run_script, name):
    assert (
        run_script(f"from lightrt.{name} import *\nimport lightrt.{name} as named\nprint(named is lr.{name})") == "True"
    )
