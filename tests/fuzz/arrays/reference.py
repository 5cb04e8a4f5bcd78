"""What a launch must give: plain numpy's outcome, and how far each of its numbers may be off."""

import ast
import contextlib
import re
import traceback
import warnings
from dataclasses import dataclass

import numpy as np

from .rounding import Noise
from .scope import OutOfScope, require
from .watching import Watcher, watched

PAIRS = 3  # Of runs with opposite noise.
SLACK = 8  # The tolerance over the spread of those runs, in which the noise of several operations may cancel.
ILL_CONDITIONED = 1e-2  # A spread beyond this, relative to the number or to 1, leaves nothing worth comparing.

_ERRORS = (ArithmeticError, IndexError, TypeError, ValueError)

#: numpy's words for the errors that depend on sizes or values. The others may be raised before anything runs.
_AT_RUN_TIME = re.compile(
    "broadcast|is out of bounds for (axis|size)|zero-size array|empty sequence|Singular|positive definite|mismatch"
    "|not aligned|cannot reshape|did not match|must match exactly|same shape|must be square|cannot assign"
    "|extend empty axis|FFT data points|sample points is empty|cannot be empty|squeeze out"
)


@dataclass
class Outcome:
    results: tuple  # Empty after an error.
    error: Exception | None
    memory: dict[str, np.ndarray]
    sharing: set[tuple[str, str]]  # Each result that lies in a buffer, or overlaps another result.

    @property
    def numbers(self):
        results = {f"result {place}": np.asarray(each) for place, each in enumerate(self.results)}
        return results | {f"the memory of {name}": buffer for name, buffer in self.memory.items()}


@dataclass
class Expected:
    outcome: Outcome
    tolerances: dict[str, np.ndarray]  # For each of the outcome's numbers.
    zeros_have_signs: bool
    memory_is_known: bool


@contextlib.contextmanager
def quietly():
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        yield


def depends_on_data(error):
    return bool(_AT_RUN_TIME.search(str(error)))


def launch(function, program, data, gpu=None, errors=_ERRORS):
    buffers = program.signature.buffers(data)
    if gpu:
        buffers = {name: gpu.array(buffer) for name, buffer in buffers.items()}
    arguments = program.signature.arguments(data, buffers)
    results, error = (), None
    try:
        returned = function(*(arguments[name] for name in program.parameters))
        if gpu:
            gpu.sync()
        results = returned if isinstance(returned, tuple) else () if returned is None else (returned,)
    except errors as caught:
        error = caught
        if gpu:
            with contextlib.suppress(*_ERRORS):
                gpu.sync()  # A second error must not be left for the next launch.
    sharing = _sharing(results, buffers)
    if gpu:
        results = tuple(gpu.host(each) if isinstance(each, gpu.cupy.ndarray) else each for each in results)
        buffers = {name: gpu.host(buffer) for name, buffer in buffers.items()}
    return Outcome(results, error, buffers, sharing)


def _address(array):
    return array.ctypes.data if isinstance(array, np.ndarray) else array.data.ptr


def _sharing(results, buffers):
    arrays = [(f"result {place}", each) for place, each in enumerate(results) if not np.isscalar(each)]
    arrays = [(name, each) for name, each in arrays if getattr(each, "size", 0)]
    return {
        (name, owner)
        for name, array in arrays
        for owner, buffer in buffers.items()
        if 0 <= _address(array) - _address(buffer) < buffer.nbytes
    } | {
        (name, other_name)
        for place, (name, array) in enumerate(arrays)
        for other_name, other in arrays[:place]
        if isinstance(array, np.ndarray) and np.shares_memory(array, other)
    }


def watch(program, data, watcher):
    module = {"_watcher": watcher}
    exec(watched(program.source), module)
    with quietly():
        return launch(module["kernel"], program, data)


def expect(program, data, pairs=PAIRS):
    """Raises OutOfScope if the program has no single meaning on this data."""
    noises = [Noise(seed, sign) for seed in range(pairs) for sign in (1, -1)]
    others = [watch(program, data, Watcher(noises[0]))]
    if noises[0].was_added or noises[0].flipped_a_zero:
        others += [watch(program, data, Watcher(noise)) for noise in noises[1:]]
    module = {}
    exec(compile(program.source, "<numpy>", "exec"), module)
    with quietly():
        outcome = launch(module["kernel"], program, data)
        require(all(type(other.error) is type(outcome.error) for other in others), "an error that rounding decides")
        memory_is_known = outcome.error is None or (
            depends_on_data(outcome.error) and not _failed_in_a_parallel_loop(program.source, outcome.error)
        )
        tolerances = {}
        for name, numbers in outcome.numbers.items() if memory_is_known else ():
            tolerances[name] = SLACK * _spread(numbers, [other.numbers[name] for other in others])
    return Expected(outcome, tolerances, not any(noise.flipped_a_zero for noise in noises), memory_is_known)


def try_to_expect(program, data):
    try:
        return expect(program, data)
    except OutOfScope:
        return None


def parts(numbers):
    """Flat, with a complex number as two floats."""
    numbers = np.array(numbers, order="C").ravel()
    return numbers.view(numbers.real.dtype)


def _spread(numbers, others):
    require(all(other.shape == numbers.shape for other in others), "a shape that rounding decides")
    numbers, others = parts(numbers), np.array([parts(other) for other in others])
    same = (others == numbers) | ((others != others) & (numbers != numbers))
    if numbers.dtype.kind != "f":
        require(same.all(), "an integer that rounding decides")
        return np.zeros(numbers.shape)
    spread = np.where(same, 0, np.abs(others.astype(np.float64) - numbers)).max(axis=0)
    require(np.isfinite(spread).all(), "a NaN or an infinity that rounding decides")
    require((spread <= ILL_CONDITIONED * np.fmax(np.abs(numbers), 1)).all(), "an ill-conditioned result")
    return spread


def _failed_in_a_parallel_loop(source, error):
    """A loop that uses its index may be parallel, and then its later turns may have run."""
    loops = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.For) and node.target.id != "_"]
    lines = [line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == "<numpy>"]
    return any(loop.lineno < line <= loop.end_lineno for loop in loops for line in lines)
