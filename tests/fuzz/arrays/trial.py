"""Launches a program's kernel on each of its data sets, and compares what it returns, raises and leaves in memory."""

import itertools
import linecache
import re
import traceback
import warnings

import numpy as np

import lightrt as lr

from .data import MARGIN
from .reference import launch, parts, try_to_expect

_serial_numbers = itertools.count()


class Fault(AssertionError):
    """Faults of one `kind` probably have one cause."""

    def __init__(self, kind, detail=""):
        super().__init__(f"{kind}: {detail}" if detail else kind)
        self.kind, self.data = kind, None


def as_kernel(function, strict):
    return lr.kernel(function, strict=True) if strict else lr.kernel(function)


def check(program, gpu=None, decorate=as_kernel, data_sets=None):
    """Raises a Fault at the first difference from numpy. Returns the outcomes that were expected."""
    filename, module = f"<array program {program.seed}.{next(_serial_numbers)}>", {"__name__": "generated"}
    linecache.cache[filename] = (0, None, program.source.splitlines(keepends=True), filename)
    exec(compile(program.source, filename, "exec"), module)
    kernel, compared = decorate(module["kernel"], strict=not program.calls_a_library), []
    for data in data_sets or _data_sets(program, gpu):
        if (expected := try_to_expect(program, data)) is None:
            continue
        with warnings.catch_warnings(record=True) as warned:
            warnings.simplefilter("always")
            actual = launch(kernel, program, data, gpu, errors=Exception)
        try:
            _compare(actual, expected, gpu)
            for warning in () if program.calls_a_library else warned:  # numpy's own function may warn
                if issubclass(warning.category, RuntimeWarning):
                    raise Fault("a RuntimeWarning", str(warning.message))
        except Fault as fault:
            fault.data = data
            fault.add_note(program.describe(data))
            raise
        compared.append(expected.outcome)
    return compared


def _data_sets(program, gpu):
    if program.is_ill_typed:
        return program.data_sets[:2]  # On others numpy may meet an earlier error, which a compiler need not wait for.
    # Large products go to cupy on a GPU, and the fake driver cannot run its kernels.
    needs_cupy = gpu and gpu.fake_driver and re.search(r"@|dot|matmul|inner|linalg", program.source)
    return program.data_sets if needs_cupy else (*program.data_sets, *program.long_data_sets)


def _public_type(error):
    return next(kind for kind in type(error).__mro__ if "._" not in f".{kind.__module__}.{kind.__name__}")


def _gist(error):
    """The first line of the message, without what is particular to one program."""
    line = str(error).strip().partition("\n")[0]
    return re.sub(r"<array program.*?>|`.*?`|'.*?'|\d+", "_", line)[:100]


def _compare(actual, expected, gpu):
    wanted = expected.outcome
    _compare_errors(actual.error, wanted.error)
    if len(actual.results) != len(wanted.results):
        raise Fault("wrong number of results", f"{actual.results!r}, not {wanted.results!r}")
    for place, pair in enumerate(zip(actual.results, wanted.results, strict=True)):
        _compare_types(*pair, f"result {place}")
    # On a GPU it is known which buffer a result lies in, but not whether two results overlap.
    sharing = {pair for pair in wanted.sharing if not gpu or pair[1] in wanted.memory}
    if actual.sharing != sharing:
        raise Fault("wrong sharing of memory", f"{sorted(actual.sharing)}, not {sorted(sharing)}")
    for name, buffer in wanted.memory.items():
        margins = np.r_[:MARGIN, -MARGIN:0]
        if actual.memory[name][margins].tobytes() != buffer[margins].tobytes():
            raise Fault("a write out of range", f"beside {name}")
    if expected.memory_is_known:
        for (name, numbers), got in zip(wanted.numbers.items(), actual.numbers.values(), strict=True):
            kind = "values" if name.startswith("result") else "memory after an error" if wanted.error else "memory"
            _compare_numbers(got, numbers, expected.tolerances[name], expected.zeros_have_signs, f"wrong {kind}", name)


def _compare_errors(actual, wanted):
    if actual is None and wanted is not None:
        raise Fault(f"no {_public_type(wanted).__name__}", f"numpy raises {wanted!r}")
    if actual is not None and not (wanted is not None and isinstance(actual, _public_type(wanted))):
        instead = "" if wanted is None else f" in place of {_public_type(wanted).__name__}"
        trace = "".join(traceback.format_exception(actual, limit=-4, chain=False))
        raise Fault(f"{type(actual).__name__}{instead} ({_gist(actual)})", f"numpy raises {wanted!r}\n{trace}")


def _compare_types(actual, wanted, name):
    kind = type(wanted.item() if isinstance(wanted, np.generic) else wanted)
    if type(actual) is not kind:
        raise Fault("wrong type", f"{name} is {type(actual).__name__}, not {kind.__name__}")
    if kind is np.ndarray:
        for attribute in ("dtype", "shape"):
            if (got := getattr(actual, attribute)) != getattr(wanted, attribute):
                raise Fault(f"wrong {attribute}", f"{name} has {got}, not {getattr(wanted, attribute)}")


def _compare_numbers(actual, wanted, tolerance, zeros_have_signs, kind, name):
    got, numbers = parts(actual), parts(wanted)
    if numbers.dtype.kind == "f":
        with np.errstate(all="ignore"):
            right = (got == numbers) | (np.abs(got.astype(np.float64) - numbers) <= tolerance)
        right |= np.isnan(got) & np.isnan(numbers)
        if right.all() and zeros_have_signs:
            kind, right = "wrong sign of zero", (numbers != 0) | (got != 0) | (np.signbit(got) == np.signbit(numbers))
    else:
        # A bool must be the byte 0 or 1.
        right = got.view(np.uint8) == numbers.view(np.uint8) if numbers.dtype == bool else got == numbers
    for place in np.flatnonzero(~right)[:1]:
        at = place // (1 + (wanted.dtype.kind == "c"))
        detail = f"{name} has {actual.flat[at]!r} at {at}, not {wanted.flat[at]!r} within {tolerance[place]:.2g}"
        raise Fault(kind, f"{detail}; {np.count_nonzero(~right)} of {right.size} numbers differ")
