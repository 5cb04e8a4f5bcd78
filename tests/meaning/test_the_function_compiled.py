"""What is compiled is exactly the function that Python would call now."""

import functools
import importlib
import os
import sys
from pathlib import Path

import numpy as np
import pytest

import lightrt as lr


class Negated:
    def __init__(self, function):
        functools.update_wrapper(self, function)

    def __call__(self, x):
        return -self.__wrapped__(x)


def negated(function):
    return functools.wraps(function)(lambda x: -function(x))


@pytest.mark.parametrize("wrap", [Negated, negated])
@pytest.mark.parametrize(("inner", "outer"), [(lr.func, lr.kernel), (lr.kernel, lr.batch), (lr.kernel, lr.kernel)])
def test_a_decorator_around_ours_is_not_skipped(wrap, inner, outer):
    @wrap
    @inner
    def halve(x: lr.f32):
        return x / 2

    assert outer(lambda: halve(3))() == -1.5


@pytest.mark.parametrize(
    ("body", "versions", "answers"),
    [
        ("kept: lr.{} = x\n    return kept", ("i16", "i8"), (200, -56)),
        ("return shifted(x, {}=1)", ("up", "down"), (201, 199)),
    ],
)
def test_an_edit_that_is_undone_is_undone(tmp_path, monkeypatch, body, versions, answers):
    helper = "def shifted(x, up=0, down=0):\n    return x + up - down\n"
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    kernels = []
    for time, version in enumerate((*versions, versions[0])):
        path = Path(tmp_path, "under_edit.py")
        path.write_text(f"import lightrt as lr\n{helper}@lr.kernel\ndef subject(x):\n    {body.format(version)}\n")
        os.utime(path, (time, time))
        importlib.invalidate_caches()
        kernels.append(importlib.import_module("under_edit").subject)
        del sys.modules["under_edit"]
    assert [kernel(200) for kernel in kernels] == [*answers, answers[0]]


def test_kernels_made_from_one_template_each_have_their_own_text():
    kernels = []
    for dtype in ("i16", "i8"):
        text, names = f"@lr.kernel\ndef subject(x):\n    kept: lr.{dtype} = x\n    return kept", {"lr": lr}
        exec(text, names)
        kernels.append(names["subject"])
    assert [kernel(200) for kernel in kernels] == [200, -56]


def test_autoreload_and_cell_magics(run_script, tmp_path):
    output = run_script(
        """
        import os, pathlib, sys, time
        from IPython.core.interactiveshell import InteractiveShell

        sys.dont_write_bytecode = True
        shell = InteractiveShell.instance(user_ns=dict(lr=lr, seen=[]))
        TEXT = "import lightrt as lr\\ndef gain():\\n    return %d\\n"
        TEXT += "@lr.kernel\\ndef step(x):\\n    return gain() * x + %d"

        def run(*cells):
            for cell in cells:
                shell.run_cell(cell, store_history=True).raise_error()

        for edit, numbers in enumerate([(2, 0), (3, 0), (3, 1)]):
            pathlib.Path("model.py").write_text(TEXT % numbers)
            os.utime("model.py", (time.time() + 10 * edit,) * 2)
            if not edit:
                run("%load_ext autoreload", "%autoreload 2", "from model import step")
                run("@lr.batch\\ndef twice(x):\\n    return step(step(x))")
            run("seen += step(1), twice(1)")
        run("%%time\\ndef timed(x):\\n    return x - 1", "seen.append(lr.kernel(lambda x: timed(x))(100))")
        print(*shell.user_ns["seen"])
        """,
        IPYTHONDIR=str(tmp_path / "ipython"),
    )
    assert output.splitlines()[-1] == "2 4 3 9 4 13 99"


def test_annotations_that_python_never_evaluates_are_ignored(load_module):
    source = """
        @lr.kernel
        def subject(x: OnlyForTheChecker) -> checker.Result:
            y: OnlyForTheChecker = x
            return y
    """
    assert load_module(source, prelude="from __future__ import annotations\nimport lightrt as lr\n").subject(3) == 3


@pytest.mark.skipif(sys.version_info < (3, 12), reason="the syntax is new in 3.12")
def test_type_aliases_and_parameters(load_module):
    module = load_module("type Real = lr.f32\n@lr.kernel\ndef subject[T](x: Real, y: T) -> T:\n    return x / y")
    assert module.subject(1, 3) == float(np.float32(1) / 3)
