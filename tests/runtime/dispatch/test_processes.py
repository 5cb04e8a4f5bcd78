"""Kernels, arrays and reports on their way to other processes, and the pool under threadpoolctl."""

import copy
import json
import pickle
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cloudpickle
import numba
import numpy as np
import pytest

import lightrt as lr
import lightrt.taichi as ti

ROOT = Path(__file__).parents[3]
Particle = lr.types.struct(mass=lr.f32, velocity=lr.types.vector(2, lr.f32))


@lr.kernel
def double(a):
    for i in a:
        a[i] *= 2


def double_often(times, a):
    for _ in range(times):
        double(a)


double_in_a_batch = lr.batch(double_often)


class Spring:
    def __init__(self, stiffness):
        self.stiffness = stiffness

    @lr.kernel
    def force(self, x):
        return -self.stiffness * x


@ti.dataclass
class Ball:
    radius: ti.f32

    def diameter(self):
        return 2 * self.radius


def narrow(x: float):
    third: lr.f32 = x / 3
    return third


def tenth() -> float:
    return 0.1


def copied(value, pickler=pickle, **options):
    return pickle.loads(pickler.dumps(value, **options))


@pytest.mark.parametrize("pickler", [pickle, cloudpickle])
@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_what_can_be_imported_goes_by_name(pickler, protocol):
    for each in double, double_in_a_batch, Spring.force:
        assert copied(each, pickler, protocol=protocol) is each
        assert len(pickler.dumps(each, protocol=protocol)) < 300
    assert copied(Spring(3.0).force, pickler, protocol=protocol)(2.0) == -6


def test_a_kernel_with_no_name_keeps_its_options():
    twin = copied(lr.kernel(narrow))
    assert twin(1.0) == np.float32(1 / 3)
    assert copied(lr.kernel(tenth, default_fp=lr.f32))() == float(np.float32(0.1))


def test_a_local_kernel_needs_cloudpickle():
    local = lr.kernel(lambda: 7)
    with pytest.raises((pickle.PicklingError, AttributeError), match="local object"):
        pickle.dumps(local)
    assert copied(local, cloudpickle)() == 7
    assert copy.copy(local) is local and copy.deepcopy([local])[0] is local


def test_each_pickle_by_value_has_the_captured_values_of_its_time():
    factor = 2
    scale = lr.kernel(lambda x: x * factor)
    first = cloudpickle.dumps(scale)
    factor = 3
    assert [pickle.loads(each)(1) for each in (first, cloudpickle.dumps(scale), first)] == [2, 3, 2]


def test_an_adopted_function_goes_by_value():
    assert copied(lr.kernel(numba.njit(lambda x: x + 1)), cloudpickle)(1) == 2


SENT = """
from __future__ import annotations
import cloudpickle
import numpy as np
import lightrt as lr
import lightrt.taichi as ti
import toolbox

cloudpickle.register_pickle_by_value(toolbox)
Single, WEIGHTS = lr.f32, np.arange(3.0)

def third(x):
    result: Single = x / 3
    return result

@lr.kernel
def weigh(a: np.ndarray, by: lr.i8 = 2):
    for i in a:
        a[i] = third(a[i]) * WEIGHTS[i] * by + toolbox.offset()

@lr.batch
def twice(a):
    for _ in range(2):
        TABLE["weigh"](a)

TABLE = {"weigh": weigh, "twice": twice}

class Body:
    DAMPING = 0.5

    def __init__(self):
        self.speed = lr.field(lr.f64, 2)
        self.speed.fill(8)

    @lr.kernel
    def damp(self):
        for i in self.speed:
            self.speed[i] *= Body.DAMPING

@lr.kernel
def apply(function, x):
    return function(x)

@ti.kernel
def tenth() -> float:
    return 0.1

ti.init(default_fp=ti.f64)
cell = "@lr.func\\ndef square(x):\\n    return x * x\\n"
exec(compile(cell, "<another cell>", "exec"))
with open("sent.pickle", "wb") as file:
    cloudpickle.dump((twice, Body().damp, apply, square, tenth), file)
"""

RECEIVED = """
import pickle, cloudpickle
with open("sent.pickle", "rb") as file:
    twice, damp, apply, square, tenth = pickle.loads(cloudpickle.dumps(pickle.load(file)))  # as if passed on
twice(a := np.ones(3))
damp()
print(a.tolist(), damp.__self__.speed.to_numpy(), apply(square, 5), tenth())
try:
    twice(np.ones(4))
except IndexError as error:
    print("WEIGHTS[i] * by" in str(error))
"""


def test_by_value_reaches_a_process_that_has_none_of_the_files(run_script, tmp_path):
    (tmp_path / "toolbox.py").write_text("def offset():\n    return 10\n")
    run_script(SENT, prelude="", PYTHONDONTWRITEBYTECODE="1")
    (tmp_path / "toolbox.py").unlink()
    a = np.ones(3)
    for _ in range(2):
        a = np.float32(a / 3) * np.arange(3.0) * 2 + 10
    assert run_script(RECEIVED).splitlines() == [f"{a.tolist()} [4. 4.] 25 0.1", "True"]  # it overwrites the script


def test_pools_of_forked_and_spawned_processes(run_script):
    output = run_script("""
        import multiprocessing

        @lr.kernel
        def total(a):
            s = 0
            for i in a:
                s += a[i]
            return s

        twice_the_total = lr.batch(lambda a: 2 * total(a))

        class Scaled:
            factor = 3

            @lr.kernel
            def first(self, a):
                return self.factor * a[0]

        if __name__ == "__main__":
            lr.set_num_threads(2)
            ones = lr.ndarray(lr.i32, 500_000)
            ones.fill(1)
            total(ones)  # so that the pool has threads to lose
            for method in "fork", "spawn":
                with multiprocessing.get_context(method).Pool(1, lr.reset_overhead) as pool:
                    print([pool.apply(each, (ones,)) for each in (total, total, twice_the_total, Scaled().first)])
                    print(pool.apply(lr.overhead_report).kernels["total"].launches)
    """)
    assert output.splitlines() == ["[500000, 500000, 1000000, 3]", "2"] * 2


def test_a_thread_pool_compiles_pickles_and_launches_at_once():
    @lr.kernel
    def add(a, amount):
        for i in a:
            a[i] += amount

    def task(number):
        chosen = copied(add, cloudpickle) if number % 2 else add
        chosen(a := np.zeros(50_000, np.int32), number)
        return set(a.tolist())

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(task, range(16))) == [{number} for number in range(16)]


@pytest.mark.parametrize("pickler", [pickle, cloudpickle])
def test_arrays_and_fields_pickle_and_need_no_new_code(pickler):
    @lr.kernel
    def momentum(particles, counts, shifted):
        return particles[1].mass * particles[1].velocity.y + counts[0] + shifted[-1].x

    particles, counts = Particle.field(2), lr.ndarray(lr.i32, 1)
    shifted = lr.Vector.field(2, lr.f64, 2, offset=-1)
    particles[1], counts[0], shifted[-1] = Particle(2, (3, 4)), 10, (100, 0)
    sent = particles, counts, shifted
    twins = copied(sent, pickler)
    assert list(map(type, twins)) == list(map(type, sent))
    assert momentum(*twins) == momentum(*sent) == 118
    twins[1][0] = 0
    assert counts[0] == 10 and len(lr.compile_report().compiles) == 1


@pytest.mark.parametrize("pickler", [pickle, cloudpickle])
def test_a_field_of_structs_with_methods_pickles(pickler):
    balls = Ball.field(shape=1)
    balls[0].radius = 3
    twin = copied(balls, pickler)
    assert type(twin) is type(balls) and twin[0].diameter() == 6


def test_merged_reports_are_those_of_all_the_launches():
    def work(launches, size):
        lr.reset_overhead()
        a = np.zeros(size)
        with lr.Profiler():  # so that every launch is timed
            for _ in range(launches):
                double(a)
            double_in_a_batch(launches, a)
        return copied(lr.overhead_report(specializations=True))

    parts = [work(10, 500_000), work(90, 1)]
    long, short = (part.kernels["double"] for part in parts)
    merged = lr.merge_reports(iter(parts))
    row, (inside,) = merged.kernels["double"], merged.kernels["double_often"].inside
    assert row.launches == row.specializations[0].launches == inside.launches == 100 and row.exact
    assert row.kernel_ns == pytest.approx(0.1 * long.kernel_ns + 0.9 * short.kernel_ns)
    assert short.median_ns <= row.median_ns < long.median_ns <= row.p99_ns
    assert row.compile_ns == long.compile_ns + short.compile_ns
    assert lr.merge_reports([merged, merged]).kernels["double"].launches == 200
    assert "102 launches" in str(merged) and "_histogram" not in json.dumps(merged.to_dict())


def test_namesakes_share_a_merged_row():
    local = lr.kernel(lambda: 1)
    local(), copied(local, cloudpickle)()
    assert len(lr.overhead_report().kernels) == 2
    assert lr.merge_reports([lr.overhead_report()]).kernels[local.__qualname__].slow_reasons == {"first launch": 2}
    assert len(lr.merge_reports([copied(lr.compile_report())] * 2).compiles) == 4


def test_what_cannot_be_merged():
    with pytest.raises(ValueError, match="at least one"):
        lr.merge_reports([])
    with pytest.raises(TypeError, match="CompileReport and OverheadReport"):
        lr.merge_reports([lr.overhead_report(), lr.compile_report()])
    with pytest.raises(TypeError, match="got str"):
        lr.merge_reports({"worker": lr.overhead_report()})


def test_the_dask_example():
    pytest.importorskip("distributed")
    command = [sys.executable, "-m", "kernels.cluster", "--block", "16", "--rounds", "1"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    assert float(re.search(r"2 workers took 8 steps; .* is (\S+)", done.stdout)[1]) < 1e-12
    assert re.search(r"^advance +16 ", done.stdout, re.M) and re.search(r"diffuse, line \d+ +128 ", done.stdout)


@pytest.mark.parametrize("order", ["threadpoolctl, lightrt", "lightrt, threadpoolctl"])
def test_threadpoolctl_sees_and_limits_the_pool(run_script, order):
    script = f"""
        import {order}
        print([each["num_threads"] for each in threadpoolctl.threadpool_info() if each["user_api"] == "lightrt"])
        for limits in 1, {{"lightrt": 2}}, {{"blas": 1}}:
            with threadpoolctl.threadpool_limits(limits):
                print(lightrt.get_num_threads())
        print(lightrt.get_num_threads())
    """
    assert run_script(script, prelude="", LIGHTRT_NUM_THREADS="3").split() == ["[3]", "1", "2", "3", "3"]
