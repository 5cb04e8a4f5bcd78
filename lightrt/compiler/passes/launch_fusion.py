"""Finds the runs of launches in a batch that can be one loop, and says why each other launch stands apart.

A run is tried from its first launch, and grows for as long as loop_merging.py can merge it. The merged program is
launched first. The run stays after it, with each of its launches under a test that the merged one has declined.
"""

import functools
import itertools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from lightrt.compiler import ir
from lightrt.compiler.ir import Body, Stmt, Type, Var
from lightrt.compiler.ir.operations import apply
from lightrt.compiler.ir.traversal import with_bodies
from lightrt.compiler.passes.loop_merging import DECLINED, NotMerged, is_check, merge

#: More loops in one would want more registers and more streams of memory than a processor has.
_LONGEST_RUN = 16

#: Each is compiled beside its parts.
_MOST_RUNS = 32

_Merged = tuple[ir.Program, tuple[ir.Output, ...]]


def fuse_launches(body: Body, simplified: Callable[[ir.Program], Body]) -> Body:
    """`simplified` gives a program's body with its array code fused and its loops versioned."""
    return _Fuser(functools.cache(simplified)).body(body)


class _Fuser:
    def __init__(self, simplified: Callable[[ir.Program], Body]) -> None:
        self._simplified = simplified
        self._runs = 0

    def body(self, body: Body) -> Body:
        statements = [with_bodies(stmt, self.body) for stmt in body]
        places = [at for at, stmt in enumerate(statements) if isinstance(stmt, ir.Launch)]
        replacements: dict[int, Body] = {}
        while places:
            count, merged, reason = self._longest_run(statements, places)
            if merged:
                self._runs += 1
                replacements |= _behind(merged, {at: statements[at] for at in places[:count]})
            places = places[count:]
            for at in places[:1]:
                launch = statements[at]
                assert isinstance(launch, ir.Launch)
                statements[at] = replace(launch, not_fused=reason)
        return tuple(each for at, stmt in enumerate(statements) for each in replacements.get(at, (stmt,)))

    def _longest_run(self, statements: list[Stmt], places: list[int]) -> tuple[int, _Merged | None, str]:
        """How many launches it has, what they merge into if they are several, and why the next is left out."""
        merged = None
        for count, (previous, at) in enumerate(itertools.pairwise(places), 1):
            between = statements[previous + 1 : at]
            try:
                if count == _LONGEST_RUN or self._runs == _MOST_RUNS:
                    raise NotMerged(f"a batch fuses at most {_MOST_RUNS} runs of {_LONGEST_RUN} launches")
                if not all(isinstance(each, ir.Assign | ir.Modulo | ir.Index) or is_check(each) for each in between):
                    raise NotMerged("the batch does more than arithmetic between them")
                merged = merge(statements[places[0] : at + 1], self._simplified)
            except NotMerged as reason:
                return count, merged, str(reason)
        return len(places), merged, ""


def _behind(merged: _Merged, launches: dict[int, Any]) -> dict[int, Body]:
    (program, arguments), which, (first, launch) = merged, Var("fused", Type.I64), next(iter(launches.items()))
    declined = apply("eq", which, DECLINED)
    guarded: dict[int, Body] = {
        at: (ir.If(declined, (replace(each, fused_in=program, starts_run=at == first),)),)
        for at, each in launches.items()
    }
    whole = ir.Launch(program, arguments, which, ((), ()), launch.number, launch.location)
    return guarded | {first: (whole, *guarded[first])}
