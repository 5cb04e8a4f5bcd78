"""Stencils, array code, reductions and a solver on a GPU, beside cupy, torch.compile and CUDA written by hand.

Without a GPU nothing is timed. tests/cuda/counts.py counts what can be counted of the same programs.
"""

import importlib.util
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pytest

import lightrt as lr
from benchmarks.harness.race import Entry, Race
from benchmarks.harness.targets import Target, at_most, faster_by
from benchmarks.harness.timing import Statement
from kernels import conjugate_gradients
from tests.cuda import programs
from tests.cuda.gpu import Cuda, is_real

pytestmark = pytest.mark.skipif(not is_real(), reason="this needs a GPU")

ROUNDS = 9

#: One element to a thread, in blocks of 32 by 8.
BY_HAND = {
    2: """
    extern "C" __global__ void stencil(const float *x, float *y, int n) {
        int j = blockIdx.x * blockDim.x + threadIdx.x + 1, i = blockIdx.y * blockDim.y + threadIdx.y + 1;
        int at = i * n + j;
        if (i < n - 1 && j < n - 1)
            y[at] = x[at - n] + x[at + n] + x[at - 1] + x[at + 1] - 4 * x[at];
    }""",
    3: """
    extern "C" __global__ void stencil(const float *x, float *y, int n) {
        int k = blockIdx.x * blockDim.x + threadIdx.x + 1, j = blockIdx.y * blockDim.y + threadIdx.y + 1;
        int at = ((blockIdx.z + 1) * n + j) * n + k;
        if (j < n - 1 && k < n - 1)
            y[at] = x[at - n * n] + x[at + n * n] + x[at - n] + x[at + n] + x[at - 1] + x[at + 1] - 6 * x[at];
    }""",
}


@pytest.fixture(scope="module")
def cupy() -> Any:
    return Cuda().cupy


def whole_numbers(cupy: Any, *shape: int) -> Any:
    """Small ones, so that no order of adding them rounds."""
    return cupy.asarray(np.random.default_rng(0).integers(0, 4, shape, np.int8)).astype(np.float32)


def writing(cupy: Any, function: Callable[..., object], arguments: tuple[Any, ...], out: Any) -> Statement:
    """Four calls and one wait. What they leave in `out` is sampled."""
    names = {"function": function, "arguments": arguments, "wait": cupy.cuda.runtime.deviceSynchronize}
    source = "function(*arguments)\n" * 4 + "wait()"
    return Statement(source, names, restore=lambda: out.fill(0), read=lambda: out.ravel()[::997].get())


def compare(
    race: Race,
    cupy: Any,
    case: str,
    functions: tuple[Callable[..., object], Callable[..., object]],
    arrays: tuple[Any, ...],
    others: Mapping[str, Callable[..., object]],
    targets: Mapping[str, Target],
) -> None:
    """`functions` are lightrt's, and array code that cupy and torch can run. Each writes the last of the arrays."""
    (ours, as_arrays), out = functions, arrays[-1]
    peers = {name: {name: writing(cupy, each, arrays, out)} for name, each in {"cupy": as_arrays, **others}.items()}
    peers["torch.compile"] = {}
    if importlib.util.find_spec("torch") and importlib.util.find_spec("triton"):
        import torch

        tensors = tuple(map(torch.from_dlpack, arrays))
        peers["torch.compile"] = {"torch.compile": writing(cupy, torch.compile(as_arrays, dynamic=False), tensors, out)}
    entries = {name: Entry(modes, targets.get(name)) for name, modes in peers.items()}
    race(case, writing(cupy, lr.kernel(ours), arrays, out), entries, peers["cupy"]["cupy"].outcome(), ROUNDS)


@pytest.mark.parametrize("form", ["declared", "nest", "slices"])
@pytest.mark.parametrize(("name", "rank", "side"), [("five", 2, 8192), ("seven", 3, 400)])
def test_stencil(race: Race, cupy: Any, name: str, rank: int, side: int, form: str) -> None:
    raw, grid = cupy.RawKernel(BY_HAND[rank], "stencil"), (-(-side // 32), -(-side // 8), side - 2)[:rank]
    by_hand = {"CUDA by hand": lambda x, y: raw(grid, (32, 8), (x, y, np.int32(side)))}
    functions = getattr(programs, f"{name}_point_{form}"), getattr(programs, f"{name}_point_slices")
    x = whole_numbers(cupy, *[side] * rank)
    case = f"CUDA {name}-point stencil x4, {form}, side {side:,}"
    compare(race, cupy, case, functions, (x, cupy.zeros_like(x)), by_hand, {"CUDA by hand": at_most(1.1)})


def polynomial(x: Any, y: Any) -> Any:
    return (x * x + 2 * x * y - y) * (x - y) + 3


def test_array_code(race: Race, cupy: Any) -> None:
    def assigned(x: Any, y: Any, out: Any) -> None:
        out[:] = polynomial(x, y)

    @cupy.fuse
    def fused(x: Any, y: Any, out: Any) -> None:
        out[...] = polynomial(x, y)

    x, y, out = whole_numbers(cupy, 3, 50_000_000)
    case = "CUDA array code x4, 8 operations, 50 million"
    compare(race, cupy, case, (assigned, assigned), (x, y, out), {"cupy.fuse": fused}, {"cupy": faster_by(3)})


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("shape", [(16, 4_000_000), (8192, 8192), (4_000_000, 16)], ids=str)
def test_axis_reduction(race: Race, cupy: Any, shape: tuple[int, int], axis: int) -> None:
    function, out = getattr(programs, f"sum_along_{axis}"), cupy.zeros(shape[1 - axis], np.float32)
    case = f"CUDA sum(axis={axis}) x4, {shape[0]:,} x {shape[1]:,}"
    compare(race, cupy, case, (function, function), (whole_numbers(cupy, *shape), out), {}, {})


@pytest.mark.parametrize("side", [64, 2048])
def test_conjugate_gradients(race: Race, cupy: Any, side: int) -> None:
    x, b, *work = cupy.zeros((5, side, side))
    b[1:-1, 1:-1] = whole_numbers(cupy, side - 2, side - 2)

    def solving(solve: Callable[..., object]) -> Statement:
        names = {"solve": solve, "arrays": (x, b, *work), "wait": cupy.cuda.runtime.deviceSynchronize}
        return Statement("solve(20, *arrays, 0.0)\nwait()", names, read=lambda: x.ravel()[::97].get())

    peers = {"cupy": conjugate_gradients.reference, "lightrt direct": conjugate_gradients.solve}
    entries = {name: Entry({name: solving(solve)}) for name, solve in peers.items()}
    case, expected = f"CUDA conjugate gradients, side {side:,}, 20 iterations", solving(peers["cupy"]).outcome()
    race(case, solving(conjugate_gradients.solve_batch), entries, expected, ROUNDS)
