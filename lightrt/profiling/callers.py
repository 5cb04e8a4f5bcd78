"""Finds the user's loops that make a kernel's launches, in the call stacks that the launcher has sampled."""

import dis
import functools
import inspect
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import CodeType

from lightrt import _native
from lightrt._stored import Record

#: The flags of generators and coroutines, which no decorator of ours can compile.
SUSPENDS = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


@dataclass(frozen=True)
class CallingLoop(Record):
    """A call in a Python loop, which launches a kernel directly or through the user's other functions."""

    function: str  # "<module>" at the top level
    file: str
    line: int  # of the call
    launches: int  # estimated from a sample


def calling_loops(counters: _native.Counters) -> Iterator[CallingLoop]:
    """The innermost loop of each stack, unless a library's frame comes first: no batch can hold scipy's loop."""
    for launches, stack in counters.callers():
        for code, offset in stack:
            if not is_users_file(code.co_filename) or code.co_flags & SUSPENDS or code.co_name.endswith("comp>"):
                break
            if _is_in_a_loop(code, offset):
                line = next(line for start, end, line in code.co_lines() if start <= offset < end)
                yield CallingLoop(code.co_qualname, code.co_filename, line or code.co_firstlineno, launches)
                break


def summed_loops(loops: Iterable[CallingLoop]) -> tuple[CallingLoop, ...]:
    """One for each line, the busiest first."""
    launches = Counter[tuple[str, str, int]]()
    for each in loops:
        launches[each.function, each.file, each.line] += each.launches
    return tuple(CallingLoop(*place, count) for place, count in launches.most_common())


@functools.cache
def is_users_file(filename: str) -> bool:
    """As opposed to Python's own, lightrt's or an installed package's."""
    path = Path(filename)
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts) or filename.startswith("<frozen ")
    is_ours = path.is_relative_to(Path(__file__).parents[1])
    return not (is_installed or is_ours or path.is_relative_to(Path(dis.__file__).parent))


def _is_in_a_loop(code: CodeType, offset: int) -> bool:
    """Whether a later instruction jumps back over it. Exception handlers come last in the code, and their jumps back to
    the main path do not count."""
    instructions = list(dis.get_instructions(code))
    end = next((each.offset for each in instructions if each.opname == "PUSH_EXC_INFO"), len(code.co_code))
    jumps = (each for each in instructions if each.opcode in dis.hasjrel and each.offset < end)
    return any(each.argval <= offset < each.offset for each in jumps)
