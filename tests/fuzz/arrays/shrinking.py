"""Makes a faulty program smaller, for one compile a try."""

from dataclasses import replace

from .trial import Fault


def _smaller(program):
    for place in reversed(range(len(program.statements))):
        yield program.without(place)
    for name in program.results if len(program.results) > 1 else ():
        yield replace(program, results=tuple(each for each in program.results if each != name))


def shrink(program, fault, check):
    """Drop statements and results while `check(program, data_sets=...)` finds the same kind of fault."""
    for smaller in _smaller(program):
        if smaller.is_valid():
            try:
                check(smaller, data_sets=[fault.data])
            except Fault as found:
                if found.kind == fault.kind:
                    return shrink(smaller, found, check)
    return program, fault
