"""`Profiler`: its tree, its sums, its threads and its trace."""

import gc
import json
import threading
import time
import tracemalloc
import weakref

import numpy as np
import pytest

import lightrt as lr

from ..support import assert_names, report_of

STEPS = ["checks", "lookup", "context", "kernel", "output"]


@lr.kernel
def bump(a, at):
    a[at] += 1
    return a[at]


@pytest.fixture
def a():
    a = np.zeros(4)
    bump(a, 3)
    lr.reset_overhead()
    return a


def find(profiler, *path, thread=0):
    span = profiler.to_dict()["threads"][thread]
    for name in path:
        (span,) = (child for child in span["children"] if child["name"] == name)
    return span


def names(span):
    return [child["name"] for child in span["children"]]


def exclusive_times(span):
    return [span["exclusive_ns"], *(ns for child in span["children"] for ns in exclusive_times(child))]


def assert_adds_up(profiler):
    for root in profiler.to_dict()["threads"]:
        assert min(exclusive_times(root)) >= 0
        assert sum(exclusive_times(root)) == root["inclusive_ns"]


def test_launches_appear_under_their_scope_with_their_steps(a):
    for _ in range(500):  # well into sampling
        bump(a, 0)
    started = time.perf_counter()
    with lr.Profiler() as p:
        for _ in range(3):
            with p.timeit("outer"):
                bump(a, 1)
                with p.timeit("inner"):
                    time.sleep(0.002)
                    for _ in range(1000):
                        bump(a, at=2)
    wall = time.perf_counter() - started
    assert names(find(p)) == ["outer", "(outside any launch)"]
    assert (find(p, "outer")["count"], find(p, "outer", "bump")["count"]) == (3, 3)
    assert find(p, "outer", "inner", "bump")["count"] == a[2] == 3000
    assert names(find(p, "outer", "bump"))[:5] == STEPS
    assert find(p, "outer", "inner")["exclusive_ns"] >= 6e6
    seconds = p.get()
    assert list(seconds) == ["Total", "outer", "bump", "inner"]
    assert wall >= seconds["Total"] >= seconds["outer"] >= seconds["inner"] >= 0.006
    assert_names(p.table(), "outer", "inner", "3,000", *STEPS)
    assert_adds_up(p)


def test_the_overhead_report_is_exact_under_a_profiler_and_sampled_after(a):
    with lr.Profiler():
        for _ in range(1000):
            bump(a, 0)
    assert report_of(bump).exact
    for _ in range(100_000):
        bump(a, 0)
    assert not report_of(bump).exact


def test_a_compile_is_kept_apart_from_its_launch():
    fresh = lr.kernel(lambda n: n * 20251)
    with lr.Profiler() as p, p.timeit("scope"):
        assert fresh(1) == 20251
    compiled, launched = find(p, "scope")["children"]
    assert (compiled["kind"], launched["kind"]) == ("compile", "launch")
    assert names(compiled) == ["front end", "optimize", "back end"]
    assert launched["inclusive_ns"] < compiled["inclusive_ns"]
    assert_adds_up(p)


def test_an_exception_closes_its_scopes_and_its_launch_counts(a):
    with pytest.raises(IndexError), lr.Profiler() as p:
        with pytest.raises(IndexError), p.timeit("outer"), p.timeit("inner"):
            bump(a, 4)
        with p.timeit("after"):
            bump(a, 4)
    assert find(p, "outer", "inner", "bump")["count"] == find(p, "after", "bump")["count"] == 1
    assert p.get() == p.get()
    assert_adds_up(p)


def test_a_decorated_function_may_recurse_and_run_unprofiled():
    p = lr.Profiler()

    @p.timeit("descend")
    def descend(depth):
        return 1 + descend(depth - 1) if depth else time.sleep(0.001) or 0

    assert (descend(2), descend.__name__, p.get()) == (2, "descend", {})
    with p:
        descend(2)
    assert find(p, "descend", "descend", "descend")["count"] == 1
    assert p.get()["descend"] <= p.get()["Total"]


def test_scopes_left_open_or_closed_out_of_order_still_add_up():
    with lr.Profiler() as p:
        first, second = p.timeit("first"), p.timeit("second")
        first.__enter__(), second.__enter__(), first.__exit__(), second.__exit__()
        p.timeit("never closed").__enter__()
        assert_adds_up(p)
    assert names(find(p))[:2] == ["first", "never closed"]
    assert_adds_up(p)


def test_a_launch_within_a_launch_is_not_counted_twice(a):
    class Meddler:
        @property
        def values(self):
            with p.timeit("property"):
                time.sleep(0.02)
                bump(a, 0)
            return a

    read, p = lr.kernel(lambda holder: holder.values[0]), lr.Profiler()
    read(Meddler())
    with p:
        read(Meddler())
    assert p.get()[read.__qualname__] < 0.02 <= p.get()["property"]
    assert_adds_up(p)


def test_each_thread_has_a_tree_of_its_own(a):
    together = threading.Barrier(3)

    def work():
        with p.timeit("worker"):
            together.wait()
            for _ in range(20_000):
                bump(a, 0)
            together.wait()

    with lr.Profiler() as p, p.timeit("main"):
        workers = [threading.Thread(target=work) for _ in range(3)]
        for each in workers:
            each.start()
        for each in workers:
            each.join()
    assert not find(p, "main")["children"]
    assert [find(p, "worker", "bump", thread=number)["count"] for number in (1, 2, 3)] == [20_000] * 3
    assert_adds_up(p)


def test_profilers_nest_and_resume(a):
    with lr.Profiler() as outer:
        with lr.Profiler() as inner, inner.timeit("mine"):
            bump(a, 0)
        for _ in range(200):
            bump(a, 0)
    with inner:
        bump(a, 0)
    assert find(outer, "bump")["count"] == 201
    assert find(inner, "mine", "bump")["count"] == find(inner, "bump")["count"] == 1
    assert_adds_up(inner)


def test_misuse_is_explained():
    with pytest.raises(ValueError, match="negative"):
        lr.Profiler(trace_capacity=-1)
    with lr.Profiler() as p:
        with pytest.raises(RuntimeError, match="already"):
            p.__enter__()
        with pytest.raises(TypeError, match="a name"):
            p.timeit(print)
        with pytest.raises(TypeError, match="before its body runs"):
            p.timeit("generator")(lambda: (yield))


def test_memory_is_bounded_and_freed_without_a_collection(a):
    with lr.Profiler(trace_capacity=10) as p:
        tracemalloc.start()
        for _ in range(20_000):
            with p.timeit("scope"):
                bump(a, 0)
        grown = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
    assert grown < 10_000
    gc.disable()
    reference = weakref.ref(p)
    del p
    gc.enable()
    assert reference() is None


def test_a_full_trace_keeps_the_enclosing_scope_and_says_what_it_dropped(a, tmp_path):
    with lr.Profiler(trace_capacity=4) as p, p.timeit('a "scope"'):
        for _ in range(10):
            bump(a, 0)
        with p.timeit("late"):
            pass
    p.save_trace(tmp_path / "trace.json")
    trace = json.loads((tmp_path / "trace.json").read_text())
    scope, *launches = (each for each in trace["traceEvents"] if each.get("cat") in ("scope", "launch"))
    assert [scope["name"], *(each["name"] for each in launches)] == ['a "scope"', "bump", "bump", "bump"]
    assert all(scope["ts"] <= each["ts"] <= scope["ts"] + scope["dur"] - each["dur"] for each in launches)
    assert trace["otherData"]["dropped"] == p.to_dict()["dropped_from_trace"] == {"launches": 7, "scopes": 1}
    assert "7 launches and 1 scope" in p.table()
    assert find(p, 'a "scope"', "bump")["count"] == 10


def test_slices_still_nest_once_perfetto_has_truncated_their_times(a, tmp_path):
    with lr.Profiler() as p:
        for _ in range(3000):
            with p.timeit("scope"):
                bump(a, 0)
    p.save_trace(tmp_path / "trace.json")
    events = [each for each in json.loads((tmp_path / "trace.json").read_text())["traceEvents"] if each["ph"] == "X"]
    times = [each[key] * 1000 for each in events for key in ("ts", "dur")]
    assert list(map(int, times)) == list(map(round, times))
    open_until = []
    for start, length in zip(map(int, times[::2]), map(int, times[1::2]), strict=True):
        open_until = [end for end in open_until if end > start]
        assert all(start + length <= end for end in open_until)
        open_until.append(start + length)


def test_a_scope_named_total_is_kept_apart_from_the_total(a):
    with lr.Profiler() as profiler, profiler.timeit("Total"):
        bump(a, 0)
    seconds = profiler.get()
    assert seconds["Total"] == find(profiler)["inclusive_ns"] / 1e9
    assert seconds["Total (scope)"] == find(profiler, "Total")["inclusive_ns"] / 1e9
