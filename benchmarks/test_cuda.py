"""Launches and throughput on CUDA. Without a GPU, only the launcher is timed, against a driver that does nothing."""

import ctypes
import importlib.util
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pytest

import lightrt as lr
from benchmarks.contenders import lightrt_kernels
from benchmarks.harness.race import Entry, Race
from benchmarks.harness.table import Row
from benchmarks.harness.targets import NO_SLOWER, Target, at_most, faster_by
from benchmarks.harness.timing import Statement
from tests.cuda import fake_driver
from tests.cuda.gpu import Cuda

#: Few enough that the driver's queue never fills, so the host never waits for the device.
BURST = 200

NODES = 100

LARGE = 100_000_000
NEARLY_CUPY = Target(">= 90% of its speed", 1 / 0.9)

BARE_LOOPS = """
#include <dlfcn.h>
extern "C" int launch_many(void *function, void **parameters, int count) {
    typedef int Launch(void *, int, int, int, int, int, int, int, void *, void **, void **);
    static Launch *launch = (Launch *)dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuLaunchKernel");
    int failed = 0;
    while (count--)
        failed |= launch(function, 1, 1, 1, 32, 1, 1, 0, 0, parameters, 0);
    return failed;
}
extern "C" int replay_many(void *graph, int count) {
    typedef int Replay(void *, void *);
    static Replay *replay = (Replay *)dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGraphLaunch");
    int failed = 0;
    while (count--)
        failed |= replay(graph, 0);
    return failed;
}
"""


@lr.kernel
def fill_1(a0):
    for i in a0:
        a0[i] = 1


@lr.kernel
def fill_6(a0, a1, a2, a3, a4, a5):
    for i in a0:
        a0[i] = a1[i] + a2[i] + a3[i] + a4[i] + a5[i] + 1


@lr.kernel
def total(x):
    s = 0.0
    for i in x:
        s += x[i]
    return s


FILLS = {1: fill_1, 6: fill_6}


@pytest.fixture(scope="module")
def gpu() -> Cuda:
    if not importlib.util.find_spec("cupy"):
        pytest.skip("cupy is not installed")
    return Cuda()


@pytest.fixture
def real(gpu: Cuda) -> Cuda:
    return pytest.skip("this needs a GPU") if gpu.fake_driver else gpu


@pytest.fixture
def idle(gpu: Cuda) -> Iterator[Cuda]:
    """The fake driver where there is no GPU. It does nothing, once `Burst.outcome` has been checked."""
    yield gpu
    if gpu.fake_driver:
        gpu.fake_driver.set_idle(False)


class Burst:
    """The host's time for one launch, on a queue that starts empty. With `waits`, the time until it has run."""

    def __init__(
        self, gpu: Cuda, launch_many: Callable[[int], object], out: Any, count: int = BURST, waits: bool = False
    ) -> None:
        self._gpu, self._launch_many, self._out, self._count, self._waits = gpu, launch_many, out, count, waits

    def outcome(self) -> Any:
        self._out.fill(0)
        self._launch_many(1)
        return self._gpu.host(self._out)

    def turn(self) -> float:
        if self._gpu.fake_driver:
            self._gpu.fake_driver.set_idle(True)
        for _ in range(2):  # the first warms up
            self._gpu.sync()
            start = time.perf_counter()
            self._launch_many(self._count)
            if self._waits:
                self._gpu.cupy.cuda.Stream.null.synchronize()
            seconds = time.perf_counter() - start
        return seconds / self._count


def bare_loops() -> ctypes.CDLL:
    return ctypes.CDLL(str(fake_driver.build(BARE_LOOPS, "-O2", "-ldl")))


def repeated(statement: str, **names: Any) -> Callable[[int], object]:
    source = f"def many(count, {', '.join(f'{name}={name}' for name in names)}):\n for _ in range(count): {statement}"
    exec(source, names)
    return names["many"]


def raw_fill(gpu: Cuda, names: list[str]) -> Any:
    pointers = ", ".join(f"float *{name}" for name in names)
    body = f"int i = threadIdx.x; if (i < n) a0[i] = {''.join(f'{name}[i] + ' for name in names[1:])}1;"
    return gpu.cupy.RawKernel(f'extern "C" __global__ void fill({pointers}, int n) {{ {body} }}', "fill")


def launch_peers(gpu: Cuda, arrays: dict[str, Any]) -> dict[str, Callable[[int], object] | None]:
    """Each writes the sum of the later arrays, plus one, to the first. None for a peer that is not installed."""
    cupy, listed, (out, *inputs) = gpu.cupy, ", ".join(arrays), arrays
    raw = raw_fill(gpu, list(arrays))
    peers = {"RawKernel": repeated(f"raw((1,), (32,), ({listed}, n))", raw=raw, n=np.int32(8), **arrays)}

    values = [*(ctypes.c_void_p(array.data.ptr) for array in arrays.values()), ctypes.c_int(8)]
    parameters = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
    bare = bare_loops().launch_many
    peers["cuLaunchKernel in C"] = lambda count, _=values: bare(ctypes.c_void_p(raw.kernel.ptr), parameters, count)
    if gpu.fake_driver:
        return peers

    signature = ", ".join(f"float32 {name}" for name in inputs)
    each = cupy.ElementwiseKernel(signature, "float32 a0", f"a0 = {' + '.join([*inputs, '1'])}")
    peers["ElementwiseKernel"] = repeated(f"each({', '.join([*inputs, out])})", each=each, **arrays)
    peers["torch fill_"] = peers["Triton"] = None
    if importlib.util.find_spec("torch"):
        import torch

        tensors = {name: torch.from_dlpack(array) for name, array in arrays.items()}
        peers["torch fill_"] = repeated("a0.fill_(1.0)", a0=tensors[out])
        if importlib.util.find_spec("triton"):
            from benchmarks.contenders import triton_kernels

            kernel = getattr(triton_kernels, f"fill_{len(arrays)}")
            peers["Triton"] = repeated(f"kernel[(1,)]({listed}, 8)", kernel=kernel, **tensors)
    return peers


@pytest.mark.parametrize("count", FILLS)
def test_launch(race: Race, idle: Cuda, count: int) -> None:
    gpu, arrays = idle, {f"a{k}": idle.zeros(8, np.float32) for k in range(count)}
    case = f"CUDA launch{' (idle fake driver)' * bool(gpu.fake_driver)}, {count} array{'s' * (count > 1)}"
    ours = Burst(gpu, repeated(f"fill({', '.join(arrays)})", fill=FILLS[count], **arrays), arrays["a0"])
    beaten = faster_by(3) if gpu.fake_driver else NO_SLOWER
    entries = {
        name: Entry(
            {name: Burst(gpu, many, arrays["a0"])} if many else {},
            None if name == "cuLaunchKernel in C" else beaten,
            checked=not gpu.fake_driver,  # the fake driver runs no kernel of cupy's
        )
        for name, many in launch_peers(gpu, arrays).items()
    }
    bare = race(case, ours, entries, np.ones(8, np.float32))["cuLaunchKernel in C"]
    own_ns = 1e9 * (bare.our_seconds - bare.their_seconds)
    race.rows.append(Row(case, f"{own_ns:.0f} ns", "beyond the C loop").judged("<= 300 ns", own_ns <= 300))


def test_adopted_raw_kernel(race: Race, idle: Cuda) -> None:
    arrays = {f"a{k}": idle.zeros(8, np.float32) for k in range(6)}
    raw, call = raw_fill(idle, list(arrays)), f"launch((1,), (32,), ({', '.join(arrays)}, n))"
    ours, theirs = (
        Burst(idle, repeated(call, launch=launch, n=np.int32(8), **arrays), arrays["a0"])
        for launch in (lr.kernel(raw), raw)
    )
    case = f"adopted RawKernel{' (idle fake driver)' * bool(idle.fake_driver)}, 6 arrays"
    race(case, ours, {"RawKernel": Entry({"RawKernel": theirs}, NO_SLOWER)}, np.ones(8, np.float32))


def test_saxpy(race: Race, real: Cuda) -> None:
    cupy = real.cupy
    x, y = cupy.ones(LARGE, np.float32), cupy.zeros(LARGE, np.float32)
    fused = cupy.ElementwiseKernel("float32 a, float32 x", "float32 y", "y += a * x")
    names = {"x": x, "y": y, "a": np.float32(2), "wait": cupy.cuda.Stream.null.synchronize}

    def contender(kernel: Any) -> Statement:
        source = "kernel(a, x, y)\n" * 4 + "wait()"
        return Statement(source, names | {"kernel": kernel}, restore=lambda: y.fill(0), read=lambda: y[::999].get())

    expected = (None, np.full(len(y[::999]), 8, np.float32))
    peers = {"cupy": Entry({"ElementwiseKernel": contender(fused)}, NEARLY_CUPY)}
    race("CUDA saxpy x4, 100 million", contender(lightrt_kernels.saxpy), peers, expected)


def test_sum(race: Race, real: Cuda) -> None:
    names = {"x": real.cupy.full(LARGE, 0.125, np.float32), "total": total}
    peers = {"cupy": Entry({"cupy sum": Statement("float(x.sum())", names)}, NEARLY_CUPY)}
    race("CUDA sum, 100 million", Statement("total(x)", names), peers, (np.float32(LARGE / 8), None))


@pytest.mark.parametrize("waits", [False, True], ids=["to_issue", "to_finish"])
def test_batch(race: Race, idle: Cuda, waits: bool) -> None:
    def hundred(a0: Any) -> None:
        for _ in range(NODES):
            fill_1(a0)

    def burst(launch_many: Callable[[int], object]) -> Burst:
        return Burst(gpu, launch_many, a0, count=BURST // NODES, waits=waits)

    gpu, a0 = idle, idle.zeros(8, np.float32)
    if waits and gpu.fake_driver:
        pytest.skip("this needs a GPU")
    with gpu.cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        hundred(a0)
        graph = stream.end_capture()
    replay = bare_loops().replay_many
    bare = burst(lambda count: replay(ctypes.c_void_p(graph.graphExec), count))
    peers = {"cuGraphLaunch in C": Entry({"cuGraphLaunch in C": bare}, at_most(1.1) if waits else None)}
    case = f"CUDA batch of {NODES}{' (idle fake driver)' * bool(gpu.fake_driver)}, to {'finish' if waits else 'issue'}"
    race(case, burst(repeated("run(a0)", run=lr.batch(hundred), a0=a0)), peers, np.ones(8, np.float32))
