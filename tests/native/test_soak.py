"""A moment of the soak, and the failures of memory that it does not reach. See docs/testing.md."""

import ctypes
import gc
import sys

import numpy as np
import pytest

import lightrt as lr
from lightrt import _native

from ..sanitize import faults


def test_threads_launch_compile_profile_and_fork_at_once(run_script):
    output = run_script("from tests.sanitize import soak\nprint(soak.soak(0)['fork'])")
    assert output == "8"


@pytest.mark.skipif(not faults.CAN_INJECT, reason="this Python cannot be made to run out of memory")
@pytest.mark.parametrize("kind", ["Code", "Specialization"])
def test_what_cannot_be_built_for_lack_of_memory_leaves_nothing_behind(monkeypatch, kind):
    table, build, calls = np.ones(3), getattr(_native, kind), []

    @lr.kernel
    def look_up(i):
        return table[i], (i, table[1:])

    with monkeypatch.context() as patch:
        patch.setattr(_native, kind, lambda *args: calls.append(args) or build(*args))
        look_up(0)
    [args] = calls
    parts = [part for part in (*args, *gc.get_referents(*args)) if not isinstance(part, int | str | None)]
    gc.collect()
    references = list(map(sys.getrefcount, parts))
    outcomes = [type(faults.with_one_failure(allocation, build, *args)) for allocation in range(30)]
    assert set(outcomes) == {MemoryError, build} and outcomes[-1] is build
    assert list(map(sys.getrefcount, parts)) == references


def test_a_dropped_batch_gives_its_memory_back():
    mallinfo = getattr(ctypes.CDLL(None), "mallinfo2", None) or pytest.skip("this needs glibc's statistics")
    mallinfo.restype = type("Statistics", (ctypes.Structure,), {"_fields_": [("counts", ctypes.c_size_t * 10)]})
    in_use = 7

    @lr.kernel
    def one():
        return 1

    def two():
        return one() + one()

    def bytes_after(batches):
        for _ in range(batches):
            assert lr.batch(two)() == 2
        gc.collect()
        lr.reset_overhead()
        gc.collect()
        return mallinfo().counts[in_use]

    before = bytes_after(32)
    assert bytes_after(96) - before < 96 * 4000
