"""Takes index checks out of loops, so that the loops can be vectorised.

Each innermost loop is split in two. The iterations in its window (see analysis/windows.py) run in a copy that has no
checks, and the rest run as written.
"""

from collections import Counter
from dataclasses import replace

from lightrt.compiler import ir
from lightrt.compiler.analysis.affine import LoopFacts
from lightrt.compiler.analysis.cost import has_long_loop, is_short
from lightrt.compiler.analysis.windows import FAR, LARGEST_STEP, Window, counters_in
from lightrt.compiler.ir import Body, Const, Expr, Stmt, Type, Var
from lightrt.compiler.ir.clone import clone
from lightrt.compiler.ir.operations import all_of, apply, const, select
from lightrt.compiler.ir.traversal import rewrite, targets, walk


def hoist_checks(body: Body) -> Body:
    """Split each innermost loop outside a stage. Loops must have one axis each."""
    counters = counters_in(body)

    def visit(stmt: Stmt) -> list[Stmt] | None:
        if isinstance(stmt, ir.Stage):
            return [stmt]
        if not isinstance(stmt, ir.For | ir.Loop) or has_long_loop(stmt.body):
            return None
        if isinstance(stmt, ir.Loop):
            return _split_while(stmt, counters)
        return None if is_short(stmt) or stmt.rare else _split_for(stmt, counters)

    return rewrite(body, visit)


def _split_while(loop: ir.Loop, counters: set[Var]) -> list[Stmt]:
    """A `while` that steps a variable by a constant runs unchecked for as long as that stays in its window."""
    assignments = Counter(var for stmt in walk(loop.body) for var in targets(stmt))
    for position, stmt in reversed(list(enumerate(loop.body))):
        match stmt:
            case ir.Assign(index, ir.Apply("add" | "sub" as op, (same, Const(step)), Type.I64)) if (
                same is index and assignments[index] == 1 and 0 < abs(step) < LARGEST_STEP
            ):
                # Only up to the step does the variable have the value that was tested.
                axis = ir.Axis(index, const(-FAR), const(FAR))
                window = Window(axis, LoopFacts((axis,), loop.body), loop.body[:position], counters, any_slope=False)
                if window.end != axis.end:
                    return [*_while_in_window(loop, index, window, rises=(op == "add") == (step > 0)), loop]
    return [loop]


def _while_in_window(loop: ir.Loop, index: Var, window: Window, rises: bool) -> list[Stmt]:
    begin, end, done = Var("fast", Type.I64), Var("fast_end", Type.I64), ir.Label("done")
    above, below = apply("ge", index, begin), apply("lt", index, end)
    stays = below if rises else above
    # The window bounds this copy, so it need not poll.
    steps = rewrite(
        clone(window.unchecked(loop.body)),
        lambda s: [replace(s, may_poll=False)] if isinstance(s, ir.Safepoint) else None,
    )
    fast = (ir.Block(done, (ir.Loop((*steps, ir.If(apply("not", stays), (ir.Exit(done),)))),)),)
    return [
        *window.setup,
        ir.Assign(begin, window.begin),
        ir.Assign(end, window.end),
        ir.If(all_of([*window.conditions, above, below]), fast),
    ]


def _split_for(loop: ir.For, counters: set[Var]) -> list[Stmt]:
    [axis] = loop.axes
    window = Window(axis, LoopFacts(loop.axes, loop.body), loop.body, counters, any_slope=True)
    if not window.replaced:
        return [loop]
    begin, end, position = Var("fast", Type.I64), Var("fast_end", Type.I64), Var("at", Type.I64, mutable=True)
    usable = all_of([*window.conditions, apply("lt", begin, end)])
    fast = (
        ir.For((replace(axis, begin=begin, end=end, floor=None),), window.unchecked(loop.body)),
        ir.Assign(position, end),
    )
    start = [*window.setup, ir.Assign(begin, window.begin), ir.Assign(end, window.end), ir.Assign(position, axis.begin)]

    def checked_until(stop: Expr) -> Stmt:
        return clone((ir.For((ir.Axis(axis.index, position, stop),), loop.body, rare=True),))[0]

    if window.begin is axis.begin:
        return [*start, ir.If(usable, fast), checked_until(axis.end)]

    # One copy of the checked loop serves for the iterations both before and after the window.
    stop, done = Var("stop", Type.I64, mutable=True), ir.Label("done")
    rounds = (
        checked_until(stop),
        ir.If(apply("eq", stop, axis.end), (ir.Exit(done),)),
        *fast,
        ir.Assign(stop, axis.end),
    )
    return [*start, ir.Assign(stop, select(usable, begin, axis.end)), ir.Block(done, (ir.Loop(rounds),))]
