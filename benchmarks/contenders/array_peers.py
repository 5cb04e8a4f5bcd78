"""The peers that run a program of kernels/arrays: numpy itself, numba, Pythran and JAX."""

import os
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from types import FunctionType
from typing import Any

from benchmarks.contenders import pythran_port
from benchmarks.harness.checking import check_outcome
from benchmarks.harness.machine import THREADS
from benchmarks.harness.race import Entry
from benchmarks.harness.rounds import Modes
from benchmarks.harness.targets import Target
from benchmarks.harness.timing import Contender
from benchmarks.harness.work import Work
from benchmarks.harness.worker import Worker

# Each brings thread pools, and a BLAS or an LLVM, of its own.
# XLA reads its flags once, so JAX needs two.
PYTHRAN_WORKER, JAX_WORKER, TUNED_JAX_WORKER = Worker(), Worker(), Worker()

#: Without the first, XLA compiles only a tiny loop as a whole, and dispatches each operation of each step of any other.
XLA_FLAGS = (
    "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=1000000000 --xla_cpu_prefer_vector_width=512"
)

REASON_WIDTH = 60


@dataclass(frozen=True)
class ArrayWork:
    """One call of a plain numpy function. With `alone`, each run is timed by itself from fresh inputs."""

    function: FunctionType
    work: Work
    alone: bool

    def call(self, kernel: Callable[..., Any]) -> Contender:
        return self.work.call(kernel, consumes_inputs=self.alone)


def entries(job: ArrayWork, targets: Mapping[str, Target | None], expected: Any) -> dict[str, Entry]:
    """A peer that cannot compile the program, or gets it wrong, is absent with the reason."""
    return {peer: _entry(peer, job, target, expected) for peer, target in targets.items()}


def _entry(peer: str, job: ArrayWork, target: Target | None, expected: Any) -> Entry:
    package, build = _PEERS[peer]
    if find_spec(package) is None:
        return Entry({}, target)
    try:
        with warnings.catch_warnings(action="ignore"):  # numba's advice on performance
            modes = build(job)
            outcomes = {mode: contender.outcome() for mode, contender in modes.items()}
    except Exception as error:
        return Entry({}, target, absence=_reason(error))
    right = {mode: modes[mode] for mode, outcome in outcomes.items() if _agrees(outcome, expected)}
    return Entry(right, target, absence="wrong answer")


def _agrees(outcome: Any, expected: Any) -> bool:
    try:
        check_outcome(outcome, expected, "")
    except AssertionError:
        return False
    return True


def _reason(error: Exception) -> str:
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    # numba opens with the stage that failed, and marks the call that it has no code for.
    calls = [f"no {line.removeprefix('>>> ')}" for line in lines if line.startswith(">>> ")]
    others = [line.partition(" in a worker: ")[2] or line for line in lines if not line.startswith("Failed in ")]
    reason = [*calls, *others, type(error).__name__][0]
    return reason if len(reason) <= REASON_WIDTH else f"{reason[: REASON_WIDTH - 3]}..."


def _numba(job: ArrayWork, parallel: bool) -> Modes:
    import numba

    from benchmarks.contenders import numba_port

    numba.set_num_threads(THREADS)
    return {"njit parallel" if parallel else "njit": job.call(numba_port.with_helpers(job.function, parallel=parallel))}


def _limit_threads() -> None:
    """In a worker, before its peer is loaded. XLA sizes its pools by the cores that the process may use."""
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = str(THREADS)
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:THREADS])


def _pythran(job: ArrayWork) -> Modes:
    _limit_threads()
    arguments = tuple(job.work.values.values())
    modes = {"Pythran": job.call(pythran_port.compiled(job.function, arguments, openmp=False))}
    if THREADS > 1:
        modes["Pythran OpenMP"] = job.call(pythran_port.compiled(job.function, arguments, openmp=True))
    return modes


def _jax_with(flags: str, mode: str, job: ArrayWork) -> Modes:
    _limit_threads()
    os.environ["XLA_FLAGS"] = flags
    from benchmarks.contenders import jax_programs

    return {mode: jax_programs.contender(job.work, job.alone)}


def _jax(job: ArrayWork) -> Modes:
    tuned = TUNED_JAX_WORKER.host(_jax_with, XLA_FLAGS, "JAX, whole loops", job)
    return {**JAX_WORKER.host(_jax_with, "", "JAX", job), **tuned}


#: The package that each peer needs, and what builds its modes.
_PEERS: dict[str, tuple[str, Callable[[ArrayWork], Modes]]] = {
    "numpy": ("numpy", lambda job: {"numpy": job.call(job.function)}),
    "njit": ("numba", partial(_numba, parallel=False)),
    "njit parallel": ("numba", partial(_numba, parallel=True)),
    "Pythran": ("pythran", partial(PYTHRAN_WORKER.host, _pythran)),
    "JAX": ("jax", _jax),
}

EVERYONE: dict[str, Target | None] = dict.fromkeys(_PEERS)
