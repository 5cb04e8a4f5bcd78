"""A library call as it runs: the handler of its site, which calls numpy, scipy or cupy and counts the time."""

import time
from collections.abc import Callable, Iterator
from typing import Any

from lightrt.compiler import ir
from lightrt.compiler.errors import Location
from lightrt.compiler.ir.traversal import walk
from lightrt.profiling.records import LibraryCallCounter


class LibraryCall:
    def __init__(self, name: str, location: Location, call: Callable[[Any], tuple[Any, ...]]) -> None:
        """`call` takes the site's values, and returns the numbers and arrays of the result."""
        self.counter = LibraryCallCounter(location.line, name)
        self._location, self._call = location, call

    def __call__(self, values: Any) -> Any:
        start = time.perf_counter_ns()
        try:
            return self._call(values)
        except Exception as error:
            error.add_note(f"in kernel {self._location.kernel!r}\n{self._location}")
            raise
        finally:
            self.counter.calls += 1
            self.counter.ns += time.perf_counter_ns() - start


def counters_in(program: ir.Program) -> Iterator[LibraryCallCounter]:
    """Those of the programs that it launches are included."""
    yield from (site.handler.counter for site in program.sites if isinstance(site.handler, LibraryCall))
    for launched in dict.fromkeys(stmt.program for stmt in walk(program.body) if isinstance(stmt, ir.Launch)):
        yield from counters_in(launched)
