"""What differs between versions of Python, and of the libraries whose internals lightrt uses."""

import pickle
import sys
import sysconfig
import threading

import numpy as np
import pytest

from lightrt.advisor import snapshots

from ..support import report_of


@pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are evaluated at once")
def test_an_annotation_may_name_what_does_not_exist_yet(load_module):
    module = load_module(
        """
        def twice(x: Later) -> Later:
            return 2 * x

        class Body:
            @lr.kernel
            def scale(self: Body, by: lr.f32, other: OnlyForMypy) -> float:
                return twice(by) * other

        doubled = lr.vectorize(twice)
        """
    )
    assert module.Body().scale(0.1, 1) == float(np.float32(0.2))
    assert module.doubled(np.ones(2)).tolist() == [2, 2]
    assert module.Body.scale.__annotations__ == {"by": module.lr.f32, "return": float}
    assert pickle.loads(snapshots.take(module.twice, (1,), {})).function(4) == 8 and module.twice.__annotate__


@pytest.mark.skipif(sys.version_info < (3, 15), reason="there are no lazy imports")
def test_a_kernel_may_be_the_first_to_use_a_lazy_import(load_module):
    module = load_module("lazy import cmath\nlazy from math import floor\nk = lr.kernel(lambda x: floor(cmath.pi * x))")
    assert module.k(2.0) == 6


@pytest.mark.skipif(sys.version_info < (3, 12), reason="there is no `type` statement")
def test_a_member_of_a_struct_may_have_an_alias(load_module):
    module = load_module("import lightrt.taichi as ti\ntype Real = ti.f64\n@ti.dataclass\nclass Ball:\n    size: Real")
    assert module.Ball(0.1).size == 0.1


def test_a_launch_leaves_an_immortal_object_as_it_was(load_module):
    module = load_module("COUNT = 0\n@lr.kernel\ndef read():\n    return COUNT")
    for module.COUNT in (1, 2, 77):  # so that it is passed, and held for the launch
        module.read()
    before = sys.getrefcount(77)
    for _ in range(1000):
        module.read()
    after = sys.getrefcount(77)
    assert after == before


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="this Python has a GIL")
def test_the_gil_stays_off(run_script):
    assert run_script("import sys; lr.kernel(lambda x: x, cache=False)(1); print(sys._is_gil_enabled())") == "False"


def test_threads_lose_no_count_while_they_rebind_what_others_capture(load_module):
    module = load_module("TABLE = np.ones(4)\n@lr.kernel\ndef add(a):\n    a[0] += TABLE[len(a)]")
    arrays = [np.zeros(1, dtype) for dtype in (np.float32, np.float64, np.int64) * 7]  # more threads than shards

    def work(a):
        for turn in range(5000):
            module.add(a)
            if turn % 8 == 0:
                module.TABLE = np.ones(4)

    threads = [threading.Thread(target=work, args=(a,)) for a in arrays]
    for action in (threading.Thread.start, threading.Thread.join):
        list(map(action, threads))
    assert [a[0] for a in arrays] == [5000] * 21 and report_of(module.add).launches == 21 * 5000


@pytest.mark.parametrize(
    "removal", ["del numba.core.codegen.AOTCodeLibrary", "del numba.core.codegen.CPUCodegen._module_pass_manager"]
)
def test_a_name_that_numba_has_dropped_is_an_error_with_the_versions_that_work(run_script, removal):
    output = run_script(f"""
        import numba
        {removal}
        try:
            lr.kernel(lambda x: x, cache=False)(1)
        except ImportError as error:
            print(error)
    """)
    assert removal.rpartition(".")[2] in output and "works with numba 0.62 to" in output
