"""The generator of numpy programs tells right from wrong. Stand-ins take the place of `lr.kernel` here."""

import functools
import types

import numpy as np
import pytest

from ..fuzz.arrays.program import generate
from ..fuzz.arrays.reference import quietly
from ..fuzz.arrays.shrinking import shrink
from ..fuzz.arrays.trial import Fault, check

program_of = functools.cache(generate)


def stand_in(around=lambda function, *arguments: function(*arguments), scalars=np.generic.item, **replaced):
    """numpy itself, called through `around`, and with some of its functions replaced."""

    def decorate(function, strict):
        function.__globals__["np"] = types.SimpleNamespace(**vars(np) | replaced)

        def kernel(*arguments):
            with quietly():
                results = around(function, *arguments)
            results = results if isinstance(results, tuple) else () if results is None else (results,)
            return tuple(scalars(each) if isinstance(each, np.generic) else each for each in results)

        return kernel

    return decorate


def off_by_two_units(ufunc):
    def rounded_otherwise(*operands, **options):
        result = ufunc(*operands, **options)
        if options or result.dtype.kind != "f":
            return result
        return result * (1 + 2 * np.finfo(result.dtype).eps)

    return rounded_otherwise


def backwards(reduction):
    return lambda array, *options, **named: reduction(np.flip(np.flip(array).copy()), *options, **named)


ROUNDS_OTHERWISE = stand_in(
    **{name: off_by_two_units(getattr(np, name)) for name in ("exp", "log", "sin", "cos", "tanh", "sqrt", "arctan2")},
    **{name: backwards(getattr(np, name)) for name in ("sum", "prod", "mean", "var", "std")},
)


@pytest.mark.parametrize("first", range(0, 60, 20))
def test_another_rounding_is_no_fault(first):
    outcomes = [each for seed in range(first, first + 20) for each in check(program_of(seed), None, ROUNDS_OTHERWISE)]
    # Most data sets must be in scope, and most of those valid, or agreeing would mean little.
    assert len(outcomes) > 20 * 9
    assert 0.03 < np.mean([outcome.error is not None for outcome in outcomes]) < 0.4


def on_results(change):
    def around(function, *arguments):
        results = function(*arguments)
        results = results if isinstance(results, tuple) else () if results is None else (results,)
        return tuple(change(each) if isinstance(each, np.ndarray) else each for each in results)

    return stand_in(around)


def on_new_floats(change):
    return on_results(lambda x: np.asarray(change(x)) if x.dtype.kind == "f" and x.base is None else x)


def on_errors(handle):
    def around(function, *arguments):
        try:
            return function(*arguments)
        except (IndexError, ValueError):
            return handle(arguments[0])

    return stand_in(around)


def raise_another(_):
    raise KeyError


def write_and_raise(array):
    array[...] = 1
    raise


def on_copies(function, *arguments):
    """Copies in and out, which is right unless the arguments overlap or a result is one of them."""
    copies = [each.copy() if isinstance(each, np.ndarray) else each for each in arguments]
    try:
        results = function(*copies)
    finally:
        for argument, copy in zip(arguments, copies, strict=True):
            if isinstance(argument, np.ndarray):
                argument[...] = copy
    return results


def with_strong_scalars(function, *arguments):
    return function(*(np.float64(each) if type(each) is float else each for each in arguments))


def with_a_stray_write(function, *arguments):
    arguments[0].base.view(np.uint8)[-1] ^= 1
    return function(*arguments)


WRONG = {
    "strong scalars": ("wrong dtype", stand_in(with_strong_scalars)),
    "numpy scalars returned": ("wrong type", stand_in(scalars=lambda scalar: scalar)),
    "lost axes": ("wrong shape", on_results(np.squeeze)),
    "copies returned": ("wrong sharing of memory", on_results(np.copy)),
    "overlap ignored": ("wrong memory", stand_in(on_copies)),
    "a stray write": ("a write out of range", stand_in(with_a_stray_write)),
    "lost digits": ("wrong values", on_new_floats(lambda x: x * x.dtype.type(1 + 1e-11))),
    "lost NaNs": ("wrong values", on_new_floats(lambda x: np.where(np.isnan(x), 0, x))),
    "lost signs of zero": ("wrong sign of zero", on_new_floats(lambda x: x + 0)),
    "a roll the wrong way": ("wrong values", stand_in(roll=lambda x, by, **axis: np.roll(x, np.negative(by), **axis))),
    "errors swallowed": ("no IndexError", on_errors(lambda _: None)),
    "other errors": ("KeyError in place of ValueError ()", on_errors(raise_another)),
    "a write before an error": ("wrong memory after an error", on_errors(write_and_raise)),
}


def first_fault(kind, decorate, least_statements=1):
    for program in map(program_of, range(300)):
        try:
            if len(program.statements) >= least_statements:
                check(program, None, decorate, program.data_sets)
        except Fault as fault:
            if fault.kind == kind:
                return program, fault
    pytest.fail(f"no program shows {kind}")


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_stand_in_is_caught(name):
    _, fault = first_fault(*WRONG[name])
    assert "strides" in fault.__notes__[0]


def test_a_fault_shrinks():
    kind, decorate = WRONG["lost digits"]
    program, fault = first_fault(kind, decorate, least_statements=4)
    smaller, found = shrink(program, fault, functools.partial(check, decorate=decorate))
    assert found.kind == kind
    assert len(smaller.statements) < len(program.statements)


def test_a_seed_decides_its_program():
    assert generate(7) == generate(7) != generate(8)
