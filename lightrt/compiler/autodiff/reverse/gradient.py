"""Reverse mode as the front end asks for it: both sweeps in one program, or one program for each."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from lightrt.compiler import ir
from lightrt.compiler.analysis.liveness import Liveness
from lightrt.compiler.autodiff.region import Region
from lightrt.compiler.autodiff.reverse.adjoints import Adjoints
from lightrt.compiler.autodiff.reverse.shadows import Shadows
from lightrt.compiler.autodiff.reverse.sweeps import Setting, Sweeps
from lightrt.compiler.autodiff.stacks import Stacks
from lightrt.compiler.ir import Body, Expr, Type, Var
from lightrt.compiler.ir.operations import apply
from lightrt.compiler.ir.traversal import targets, uses, variables, walk
from lightrt.compiler.passes.dead_code import remove_dead_code


class Reversed(NamedTuple):
    forward: Body
    reverse: Body
    adjoints: list[Expr]  # after the reverse sweep, of the floats that were asked for


def reversed_region(
    region: Region,
    stacks: Stacks,
    shadows: Mapping[Var, Expr],
    seeds: Mapping[Var, Expr],
    floats: Sequence[Var] = (),
    *,
    runs_at_once: bool,
    unwritten: Collection[Var] = (),
) -> Reversed:
    """`shadows` has one for each active input, and `seeds` the adjoint of each target that is a float, which must be a
    mutable variable. Unless the reverse sweep `runs_at_once`, it counts on no memory but the tape and the shadows."""
    located = Shadows(region, shadows)
    adjoints, memory = Adjoints(region, located), region.memory
    sweeps = Sweeps(
        Setting(region, located, adjoints, frozenset(unwritten)), stacks, checkpoints=runs_at_once and not unwritten
    )
    later = frozenset(() if runs_at_once else (*memory.inputs, *memory.allocations, *memory.results))
    forward, reverse = sweeps.of(located.body, {}, later)
    mutable = dict.fromkeys(var for stmt in walk(region.body) for var in targets(stmt) if var.mutable)
    start = (*adjoints.cleared((*mutable, *floats)), *(ir.Assign(adjoints.of(var), seeds[var]) for var in seeds))
    results = [apply("add", adjoints.of(var), 0.0) for var in floats]  # which turns minus zero into zero
    return Reversed(region.finished(forward), region.finished((*start, *reverse)), results)


def split(sweeps: Reversed, stacks: Stacks, inputs: Collection[Var]) -> Reversed:
    """For sweeps in two programs. The first ends by pushing all that the second needs, apart from its `inputs`."""
    live = [*stacks.tops, *variables(*sweeps.adjoints)]
    reverse = remove_dead_code(sweeps.reverse, live)
    _, needed = Liveness().sweep(reverse, set())
    needed -= {*inputs, *stacks.variables}
    frame = list(dict.fromkeys(var for stmt in walk(reverse) for var in uses(stmt) if var in needed))
    assert all(var.type is not Type.PTR for var in frame)
    return sweeps._replace(forward=(*sweeps.forward, *stacks.save(frame)), reverse=(*stacks.restore(frame), *reverse))
