"""`for` and `while`."""

import ast
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from lightrt.compiler import ir
from lightrt.compiler.frontend.arrays.iterables import as_grid, grid_item, indices_of, unrolled_items, values_of
from lightrt.compiler.frontend.arrays.large_locals import keep_loop_parallel
from lightrt.compiler.frontend.assignment import aliases
from lightrt.compiler.frontend.assignment.targets import assign
from lightrt.compiler.frontend.core import spills
from lightrt.compiler.frontend.core.branches import branch
from lightrt.compiler.frontend.core.randomness import Stream
from lightrt.compiler.frontend.core.scope import Jump
from lightrt.compiler.frontend.core.snapshots import snapshot
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model import syntax
from lightrt.compiler.frontend.model.values import NONE, FieldView, Grid, Records, Sequence, Tuple, Value, View
from lightrt.compiler.frontend.objects import state
from lightrt.compiler.frontend.visitors.expressions import condition
from lightrt.compiler.ir import Expr, Type, Var
from lightrt.compiler.ir.builder import Arm, Diverged
from lightrt.compiler.ir.operations import FALSE, ONE, TRUE, ZERO, apply, product_of
from lightrt.compiler.ir.traversal import operands, targets, variables, walk
from lightrt.compiler.limits import MOST_PYTHON_TURNS


def translate_for(tx: Translator, node: ast.For) -> None:
    configured, tx.scope.next_loop_is_parallel = tx.scope.next_loop_is_parallel, None
    over = as_grid(tx, tx.evaluate(node.iter))
    if not isinstance(over, Grid if tx.rules.iterates_values else View | FieldView | Records | Grid):
        over = values_of(tx, over)
    if isinstance(over, Tuple):
        _unroll(tx, node, snapshot(tx, over))
        return
    if tx.scope.is_plain_python and (items := _few_items(tx, over)) is not None:
        with tx.setting(python_turns=tx.python_turns * len(items)):
            _unroll(tx, node, Tuple(items))
        return

    if isinstance(over, Sequence):
        sequence, order = over, ir.Order.PYTHON
        bounds: tuple[tuple[Expr, Expr], ...] = ((over.begin, over.end),)
        item: Callable[[tuple[Expr, ...]], Value] = lambda indices: sequence.item(indices[0])  # noqa: E731
    else:
        grid, order = indices_of(tx, over), ir.Order.DECLARED
        _require_one_name_per_axis(tx, node, grid)
        bounds, item = grid.bounds, lambda indices: grid_item(grid, indices)
    if tx.rules.parallel_by_default:
        is_outermost = not (tx.loop_depth or tx.is_conditional) or isinstance(over, View | FieldView)
        order = ir.Order.TRUSTED if is_outermost and not tx.scope.is_internal else ir.Order.PYTHON
    if tx.rules.loops_in_order:
        order = ir.Order.SERIAL
    if configured is not None:
        order = ir.Order.CONFIGURED if configured else ir.Order.SERIAL

    names = [part.id for part in ast.walk(node.target) if isinstance(part, ast.Name)]
    if not bounds:
        no_indices = item(())
        bounds, item = ((ZERO, ONE),), lambda indices: no_indices
    location = tx.location
    is_declared = order is ir.Order.CONFIGURED or (order is ir.Order.DECLARED and not tx.loop_depth)
    with _run_time_loop(tx, node) as (exit_, changed):
        before = dict(tx.scope.bindings)

        def turn(indices: tuple[Expr, ...]) -> Value:
            assign(tx, node.target, item(indices), is_loop_target=True)
            _iteration(tx, node, exit_)
            return NONE

        if tx.scope.needs_first_turn(changed) and len(bounds) == 1:
            [(begin, end)] = bounds
            with tx.setting(trail=(*tx.trail, node)):
                branch(tx, apply("lt", begin, end), lambda: turn((begin,)), lambda: NONE)
            bounds = ((tx.let(apply("add", begin, 1)), end),)
        axes = tuple(
            ir.Axis(Var(names[axis] if len(names) == len(bounds) else "k", Type.I64), *pair)
            for axis, pair in enumerate(bounds)
        )
        for axis in axes:
            tx.intervals.count(axis)
        _merge_at_head(tx, changed)
        head = dict(tx.scope.bindings)
        stream = tx.stream if tx.loop_depth else Stream()
        with tx.setting(loop_depth=tx.loop_depth + 1, stream=stream), tx.nested() as body, tx.scope.block():
            body.given = tuple(axis.index for axis in axes)
            with tx.setting(in_declared_loop=tx.in_declared_loop or is_declared):
                turn(body.given)
            if len(axes) == 1 and tx.rules.whole_arrays:
                tx.scope.note_changes_of_kind(before)
        if stream is not tx.stream and stream.is_used:
            _start_stream(tx, stream, axes, body)
        tx.emit(loop := ir.For(axes, body.body, order, location))
        if isinstance(over, View) and over.axes and not tx.rules.parallel_by_default:
            _check_that_indices_were_meant(tx, node, over, loop)
        tx.scope.bindings = head
        keep_loop_parallel(tx, node, before)
        if is_declared and not tx.in_declared_loop:
            state.publish_after_loop(tx, changed)
        tx.execute(node.orelse)


def _few_items(tx: Translator, over: Value) -> tuple[Value, ...] | None:
    """Of a range that plain Python goes through at compile time."""
    if isinstance(over, Sequence | Grid) and not getattr(over, "of", None):
        bounds = over.bounds if isinstance(over, Grid) else ((over.begin, over.end),)
        turns = product_of([apply("sub", end, begin) for begin, end in bounds])
        if isinstance(turns, ir.Const) and turns.value * tx.python_turns <= MOST_PYTHON_TURNS:
            return unrolled_items(tx, over)
    return None


def _check_that_indices_were_meant(tx: Translator, node: ast.For, over: View, loop: ir.For) -> None:
    """Beside array code the author is thinking of numpy's loop, so there a likely mistake is more than a warning."""
    subscripted = _subscripted(loop)
    if subscripted is None or any(each.buffers & over.buffers for each in subscripted):
        return
    name, array = ast.unparse(node.target), ast.unparse(node.iter)
    problem = (
        f"`for {name} in {array}` yields indices, but `{name}` never subscripts `{array}`. "
        f"For the values write `{array}[{name}]`, or use `enumerate`; for the indices alone, `range(len({array}))`. "
        "Under @lr.batch such a loop gives values, as in Python"
    )
    assert loop.location
    tx.warnings.append((problem, loop.location))
    if not subscripted or over.dtype.kind in "iu":  # the values of an array of integers may be meant as indices
        tx.doubtful_loops.append((problem, loop.location))


def _require_one_name_per_axis(tx: Translator, node: ast.For, grid: Grid) -> None:
    rank = len(grid.bounds)
    count = len(node.target.elts) if isinstance(node.target, ast.Tuple | ast.List) else 1
    if not grid.grouped and count != rank and (grid.of or count > 1):
        raise tx.error(
            f"`{ast.unparse(node.iter)}` has {rank} axes, and the loop takes one index for each, not {count}; "
            f"{tx.rules.module}.grouped(...) gives them as one vector, whatever the rank. "
            "For its rows, loop over range(len(...))"
        )


def _subscripted(loop: ir.For) -> set[ir.Array] | None:
    """The arrays that anything computed from the loop's indices subscripts. None if that reaches a call."""
    derived, arrays = {axis.index for axis in loop.axes}, set()
    for stmt in walk(loop.body):
        if derived.isdisjoint(variables(*operands(stmt))):
            continue
        derived.update(targets(stmt))
        if isinstance(stmt, ir.Store) and stmt.array.buffers == spills.BUFFERS:
            derived.update(variables(stmt.array.data))
        if isinstance(stmt, ir.Call | ir.Launch) or (
            isinstance(stmt, ir.CallPython | ir.LinearAlgebra) and _is_addressed(stmt, derived)
        ):
            return None
        if isinstance(stmt, ir.Load | ir.Store | ir.Update) and not derived.isdisjoint(variables(*stmt.indices)):
            arrays.add(stmt.array)
    return arrays


def _is_addressed(call: ir.Stmt, derived: set[Var]) -> bool:
    """Whether it is given part of an array that the indices have chosen."""
    return not derived.isdisjoint(variables(*(each for each in operands(call) if each.type is Type.PTR)))


def _start_stream(tx: Translator, stream: Stream, axes: tuple[ir.Axis, ...], body: Arm) -> None:
    key = tx.stream.draw_bits(tx)
    number: Expr = ZERO
    for axis in axes:
        number = apply("add", apply("mul", number, apply("sub", axis.end, axis.begin)), axis.index)
    with tx.nested() as start:
        stream.start(tx, key, number)
    body.statements[:0] = start.statements


def translate_while(tx: Translator, node: ast.While) -> None:
    if tx.scope.next_loop_is_parallel:
        raise tx.error("a `while` loop cannot be parallel")
    tx.scope.next_loop_is_parallel = None
    if tx.scope.is_plain_python and _unroll_while(tx, node):
        return
    with _run_time_loop(tx, node) as (exit_, changed):
        before = dict(tx.scope.bindings)
        finished = Jump(ir.Label("finished"))

        def turn() -> None:
            holds = condition(tx, node.test)
            if holds == FALSE:
                tx.scope.jump(tx, finished)
            if holds != TRUE:
                finished.paths.append(dict(tx.scope.bindings))
                tx.emit(ir.If(apply("not", holds), (ir.Exit(finished.label),)))
            _iteration(tx, node, exit_)

        with tx.nested() as turns:
            if tx.scope.needs_first_turn(changed):
                with tx.setting(trail=(*tx.trail, node)):
                    turn()
            _merge_at_head(tx, changed)
            with tx.setting(loop_depth=tx.loop_depth + 1), tx.nested() as body, tx.scope.block():
                turn()
                if tx.rules.whole_arrays:
                    tx.scope.note_changes_of_kind(before)
            tx.emit(ir.Loop(body.body))
        tx.emit(ir.Block(finished.label, turns.body))
        tx.scope.meet(finished.paths, changed)
        tx.execute(node.orelse)


def _unroll_while(tx: Translator, node: ast.While) -> bool:
    """Takes the first few turns, for as long as the condition is a constant. Returns whether the loop has ended."""
    leaves = ast.Break | ast.Continue | ast.Return
    if any(isinstance(part, leaves) for part in syntax.in_scope(node)) or not syntax.is_repeatable(node.test):
        return False
    for number in range(MOST_PYTHON_TURNS // tx.python_turns):
        with tx.setting(trail=(*tx.trail, node, number), python_turns=tx.python_turns * (number + 1)):
            holds = condition(tx, node.test)
            if not isinstance(holds, ir.Const):
                break
            tx.execute(node.body if holds.value else node.orelse)
        if not holds.value:
            return True
    return False


@contextmanager
def _run_time_loop(tx: Translator, node: ast.For | ast.While) -> Iterator[tuple[Jump, tuple[str, ...]]]:
    """Yields the target of `break`, and the names that the loop changes."""
    with tx.scope.diverging(tx, node) as names, _landing(tx, "break", names) as exit_:
        if not tx.loop_depth and not (tx.rules.loops_in_order or tx.rules.numbers.fixed_width):
            tx.scope.widen_accumulators(tx, node)
        earlier = len(tx.early_reads)
        yield exit_, names
        if tx.has_written:  # a later turn comes after what this one writes
            tx.warnings += tx.early_reads[earlier:]


def _merge_at_head(tx: Translator, changed: tuple[str, ...]) -> None:
    tx.scope.merge_at_head(changed)
    tx.extents.note_loop_head()


@contextmanager
def _landing(tx: Translator, name: str, differing: tuple[str, ...] = ()) -> Iterator[Jump]:
    """The code inside may jump to the end of it."""
    jump = Jump(ir.Label(name))
    with tx.nested() as arm:
        yield jump
    if not jump.paths:
        tx.emit(*arm.statements)
        if not arm.falls_through:
            raise Diverged
        return
    tx.emit(ir.Block(jump.label, arm.body))
    tx.scope.meet(jump.paths + [tx.scope.bindings] * arm.falls_through, differing)


def _iteration(tx: Translator, node: ast.For | ast.While, exit_: Jump) -> None:
    with _landing(tx, "continue") as next_:
        tx.scope.loops.append((exit_, next_))
        try:
            tx.execute(node.body)
        finally:
            tx.scope.loops.pop()


def _unroll(tx: Translator, node: ast.For, over: Value) -> None:
    assert isinstance(over, Tuple)
    jumps = any(isinstance(part, ast.Break | ast.Continue) for part in syntax.in_scope(node))
    with tx.scope.diverging(tx, node if jumps else None), _landing(tx, "break") as exit_:
        for number, item in enumerate(over.items):
            tx.count_effort()
            with tx.setting(trail=(*tx.trail, number)), tx.scope.block():
                assign(tx, node.target, item, is_loop_target=True)
                aliases.note(tx, node.target, node.iter, number)
                _iteration(tx, node, exit_)
        tx.execute(node.orelse)
