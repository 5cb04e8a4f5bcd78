"""Kernels defined wherever, and however, people write Python."""

import inspect
import pickle
import pydoc
from pathlib import Path

import numpy as np
import pytest

import lightrt as lr

from ..support import assert_names

SOURCES = {
    "tabs": "if True:\n\t@lr.kernel\n\tdef increment(a):\n\t\tfor i in a:\n\t\t\ta[i] += 1\n",
    "one-line": "def increment(a): a[0] += 1; a[1] += 1\nincrement = lr.kernel(increment)\n",
    "text-at-the-margin": (
        "class Outer:\n    @staticmethod\n    @lr.kernel\n    def increment(a):\n"
        '        """A docstring\nthat reaches the margin."""\n# So does this comment.\n'
        "        for i in a:\n            a[i] += (\n1)\nincrement = Outer.increment\n"
    ),
    "decorated": """
        def register(function):
            return function

        @register
        @lr.kernel(
            check_bounds=True,
        )
        @register
        def increment(a):
            for i in a: a[i] += 1
    """,
    "redefined": """
        def increment(a):
            for i in a: a[i] += 1
        wanted = increment
        def increment(a):
            for i in a: a[i] += 100
        increment = lr.kernel(wanted)
    """,
    "non-ascii": """
        @lr.kernel
        def 增加(données, Δ=1):
            for ï in données: données[ï] += Δ
        increment = 增加
    """,
    "c++-keywords": """
        @lr.kernel
        def template(new, double=1):
            for this in new:
                auto = threadIdx = double
                new[this] += auto * threadIdx
        increment = template
    """,
    "renamed-imports": """
        from lightrt import kernel as compiled, ndrange as indices
        from math import sqrt as root
        @compiled
        def increment(a):
            for i in indices(len(a)): a[i] += root(1)
    """,
}


@pytest.mark.parametrize("style", SOURCES)
def test_styles_of_source(device, load_module, style):
    a = device.array([1.0, 2.0])
    load_module(SOURCES[style]).increment(a)
    assert device.host(a).tolist() == [2, 3]


def test_postponed_annotations_resolve_a_factorys_local_names(load_module):
    source = """
        def make(dtype):
            @lr.kernel
            def echo(x: dtype, y: lr.f32 = 0.0):
                return x
            return echo
    """
    module = load_module(source, prelude="from __future__ import annotations\nimport lightrt as lr\n")
    narrow, byte = module.make(lr.f32), module.make(lr.u8)
    assert narrow(0.1) == float(np.float32(0.1))
    with pytest.raises(OverflowError):
        byte(256)


def test_editing_the_file_after_import_changes_nothing(load_module):
    module = load_module("@lr.kernel\ndef answer(x):\n    return x + 1\n")
    path = Path(module.__file__)
    path.write_text("\n\n" + path.read_text().replace("x + 1", "x + 1000"))
    assert module.answer(1) == 2


def test_an_edited_helper_is_never_run_in_its_new_form(load_module):
    module = load_module("def helper(x):\n    return x + 1\n@lr.kernel\ndef answer(x):\n    return lr.i64(helper(x))\n")
    path = Path(module.__file__)
    path.write_text(path.read_text().replace("x + 1", "x + 1000"))
    try:
        assert module.answer(1) == 2
    except lr.CompileError as error:
        assert_names(error, "helper", "source")


def test_without_source_a_kernel_works_or_says_why_not(run_script):
    output = run_script(
        """
        def by_command(a):
            for i in a: a[i] = 1
        exec("def by_exec(a):\\n    for i in a: a[i] = 1")

        for function in (by_command, by_exec):
            a = np.zeros(2)
            try:
                lr.kernel(function)(a)
                print(a.tolist() == [1, 1])
            except lr.CompileError as error:
                print("source" in str(error) and "file" in str(error))
        """,
        as_file=False,
    )
    assert output.split() == ["True", "True"]


def test_ipython(run_script, tmp_path):
    cell = "@lr.kernel\ndef fill(a):\n    for i in a:\n        a[i] = {}\n"
    cells = [
        "def helper(x):\n    return 2 * x",
        "%xmode Minimal\nscale = 3\n" + cell.format("helper(scale)"),
        "a = np.zeros(1); fill(a); seen = [a[0]]",
        "scale = 4\nfill(a); seen.append(a[0])",
        "def helper(x):\n    return 10 * x\nfill(a); seen.append(a[0])",
        "old = fill\n" + cell.format("-1"),
        "fill(a); seen.append(a[0]); b = np.zeros(1, np.int32); old(b); seen.append(b[0])",
        "%%time\n" + cell.format("7") + "fill(a); seen.append(a[0])",
    ]
    output = run_script(
        f"""
        from IPython.core.interactiveshell import InteractiveShell

        shell = InteractiveShell.instance(user_ns=dict(np=np, lr=lr))
        for cell in {cells!r}:
            shell.run_cell(cell, store_history=True).raise_error()
        print(*map(int, shell.user_ns["seen"]))
        """,
        IPYTHONDIR=str(tmp_path / "ipython"),
    )
    assert output.splitlines()[-1] == "6 8 40 -1 40 7"


@lr.kernel
def documented(a: np.ndarray, by: float = 2.0, *, start=0):
    """Scale one element."""
    a[start] *= by


def test_introspection_sees_the_function():
    function = documented.__wrapped__
    assert inspect.isfunction(function)
    for attribute in ("__name__", "__qualname__", "__module__", "__doc__"):
        assert getattr(documented, attribute) == getattr(function, attribute)
    assert inspect.signature(documented) == inspect.signature(function)
    assert "Scale one element." in pydoc.render_doc(documented)
    assert_names(repr(documented), "documented")


def test_a_module_level_kernel_pickles_by_name():
    assert pickle.loads(pickle.dumps(documented)) is documented


def test_importing_lightrt_and_defining_a_kernel_load_no_compiler(run_script):
    output = run_script("""
        import sys

        @lr.kernel
        def unused(a):
            a[0] = 1

        print(sorted({"numba", "llvmlite", "cupy"} & set(sys.modules)))
    """)
    assert output == "[]"
