"""ti.profiler."""

import functools
import math
import re

import pytest

import lightrt as lr
import lightrt.taichi as ti


@pytest.fixture(autouse=True)
def _profiling():
    ti.init(kernel_profiler=True)
    yield
    ti.reset()


@ti.kernel
def fill(x: ti.template(), n: int):
    for i in range(n):
        x[i] = ti.sin(i)


@ti.kernel
def refill(x: ti.template()):
    x[0] = 1


def launch():
    x = ti.field(ti.f32, 50_000)
    refill(x)
    for n in 1, 50_000, 1:
        fill(x, n)


def test_a_query_agrees_with_lightrts_own_profile():
    with lr.Profiler() as own:
        launch()
    result, other = map(ti.profiler.query_kernel_profiler_info, ("fill", "refill"))
    assert (result.counter, other.counter, ti.profiler.query_kernel_profiler_info("ill").counter) == (3, 1, 0)
    assert 0 <= result.min < result.avg < result.max <= own.get()["fill"] * 1e3
    [span] = (each for each in own.to_dict()["threads"][0]["children"] if each["name"] == "fill")
    [step] = (each for each in span["children"] if each["name"] == "kernel")
    assert 3 * result.avg == pytest.approx(step["inclusive_ns"] / 1e6, rel=0.01)
    assert ti.profiler.get_kernel_profiler_total_time() == pytest.approx((3 * result.avg + other.avg) / 1e3)


def test_a_method_is_found_by_its_own_name():
    class Solver:
        @ti.kernel
        def step(self):
            pass

    Solver().step()
    assert [ti.profiler.query_kernel_profiler_info(name).counter for name in ("step", "Solver.step")] == [1, 1]


def test_the_tables_have_a_row_for_each_kernel_or_launch(capsys):
    launch()
    ti.profiler.print_kernel_profiler_info()
    assert sorted(re.findall(r"^(\w+) +[\d.]+% +(\d+)", capsys.readouterr().out, re.M)) == [
        ("fill", "3"),
        ("refill", "1"),
    ]
    ti.profiler.print_kernel_profiler_info("trace")
    assert re.findall(r"^(\w*fill) ", capsys.readouterr().out, re.M) == ["refill", "fill", "fill", "fill"]
    with pytest.raises(ValueError, match="'count' or 'trace'"):
        ti.profiler.print_kernel_profiler_info("all")


def test_a_full_trace_loses_no_count(monkeypatch, capsys):
    monkeypatch.setattr(lr, "Profiler", functools.partial(lr.Profiler, trace_capacity=0))
    ti.profiler.clear_kernel_profiler_info()
    launch()
    result = ti.profiler.query_kernel_profiler_info("fill")
    assert (result.counter, result.avg > 0, math.isnan(result.max)) == (3, True, True)
    ti.profiler.print_kernel_profiler_info()
    assert "leave out the last 4 launches" in capsys.readouterr().out


def test_on_a_gpu_the_time_is_the_devices(cuda):
    ti.init(arch=ti.cuda, kernel_profiler=True)
    launch()
    result = ti.profiler.query_kernel_profiler_info("fill")
    assert result.counter == 3
    assert result.avg == pytest.approx(lr.overhead_report().kernels["fill"].device_ns / 1e6)


def test_clearing_leaves_the_other_records(capsys):
    launch()
    ti.profiler.clear_kernel_profiler_info()
    assert ti.profiler.get_kernel_profiler_total_time() == 0
    ti.profiler.print_kernel_profiler_info()
    assert lr.overhead_report().kernels["fill"].launches == 3

    @ti.kernel
    def fresh():
        pass

    fresh()
    ti.profiler.print_scoped_profiler_info()
    assert "fresh" in capsys.readouterr().out
    ti.profiler.clear_scoped_profiler_info()
    ti.profiler.print_scoped_profiler_info()
    assert "fresh" not in capsys.readouterr().out
    assert ti.profiler.query_kernel_profiler_info("fresh").counter == 1


def test_it_is_off_until_asked_for():
    assert ti.profiler.set_kernel_profiler_toolkit("default")
    assert not ti.profiler.set_kernel_profiler_toolkit("cupti")
    ti.init()
    with pytest.warns(UserWarning, match="kernel_profiler=True"):
        assert ti.profiler.query_kernel_profiler_info("fill") is None
    with pytest.raises(NotImplementedError, match="hardware counters"):
        ti.profiler.get_predefined_cupti_metrics("global_access")


def test_memory_includes_the_fields(capsys):
    ti.field(ti.u8, 50_000_000).fill(1)
    ti.profiler.print_memory_profiler_info()
    assert 5e7 < int(re.sub(r"\D", "", capsys.readouterr().out)) < 5e10
