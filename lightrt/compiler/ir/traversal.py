"""Ways to walk and rebuild the IR, so that a pass names only the statements that it cares about.

`operands`, `targets` and `bodies` each list every kind of statement, and raise on any other. A new kind that read as
having no operands would have its inputs removed as dead code.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import assert_never, get_args

from lightrt.compiler import ir
from lightrt.compiler.ir import Body, Expr, Stmt, Var


def variables(*roots: Expr) -> list[Var]:
    """Every occurrence of a variable."""
    found, pending = [], list(roots)
    while pending:
        expr = pending.pop()
        if isinstance(expr, Var):
            found.append(expr)
        elif isinstance(expr, ir.Apply):
            pending += expr.args
    return found


def is_steady(*exprs: Expr) -> bool:
    """Whether they have the same values wherever they can be read."""
    return not any(var.mutable for var in variables(*exprs))


def operands(stmt: Stmt) -> tuple[Expr, ...]:
    """The expressions that a statement evaluates itself, apart from those of its bodies."""
    match stmt:
        case ir.Assign():
            return (stmt.value,)
        case ir.Index():
            return (stmt.index, stmt.extent, *(stmt.site.output.slots if stmt.site else ()))
        case ir.Modulo():
            return (stmt.value, stmt.divisor, stmt.general)
        case ir.Load():
            return (stmt.array.data, *stmt.array.strides, *stmt.indices)
        case ir.Store():
            return (stmt.array.data, *stmt.array.strides, *stmt.indices, stmt.value)
        case ir.Update():
            return (stmt.array.data, *stmt.array.strides, *stmt.indices, stmt.operand)
        case ir.If():
            return (stmt.condition,)
        case ir.For():
            return bounds(stmt.axes)
        case ir.Stage():
            return (*bounds(stmt.axes), stmt.independent)
        case ir.Allocate():
            return stmt.extents
        case ir.Reserve():
            return (stmt.data, stmt.size, *stmt.extents)
        case ir.Collect():
            return (stmt.mark, *stmt.roots)
        case ir.LinearAlgebra() | ir.Draw():
            return stmt.operands
        case ir.Call():
            return stmt.arguments.slots
        case ir.Launch():
            return (*(slot for each in stmt.arguments for slot in each.slots), stmt.number)
        case ir.RawLaunch():
            return (*stmt.geometry, *(slot for each in stmt.arguments for slot in each.slots))
        case ir.CallPython() | ir.Print() | ir.Fail():
            return stmt.site.output.slots
        case ir.Return():
            return stmt.output.slots
        case ir.SetState():
            return stmt.value.slots
        case ir.Safepoint():
            return (stmt.amount,)
        case ir.Block() | ir.Exit() | ir.Loop() | ir.Seed() | ir.Stack():
            return ()
    assert_never(stmt)


def uses(stmt: Stmt) -> list[Var]:
    """The variables of its operands, and of its array's extents, for which a later pass may write a test."""
    extents = stmt.array.extents if isinstance(stmt, ir.Load | ir.Store | ir.Update) else ()
    return variables(*operands(stmt), *extents)


def bounds(axes: Iterable[ir.Axis]) -> tuple[Expr, ...]:
    return tuple(bound for axis in axes for bound in (axis.begin, axis.end))


def targets(stmt: Stmt) -> tuple[Var, ...]:
    """The variables that a statement assigns itself."""
    match stmt:
        case ir.Assign() | ir.Index() | ir.Modulo() | ir.Load() | ir.Seed() | ir.Stack():
            return (stmt.target,)
        case ir.Store() | ir.If() | ir.Block() | ir.Exit() | ir.Fail() | ir.Return():
            return ()
        case ir.Update():
            return (stmt.old,) if stmt.old else ()
        case ir.For():
            return tuple(axis.index for axis in stmt.axes)
        case ir.Stage():
            reduced = (var for each in stmt.reductions for var in (each.total, each.private))
            return (*(axis.index for axis in stmt.axes), *reduced)
        case ir.Allocate():
            return (stmt.owner, stmt.data) if stmt.owner else (stmt.data,)
        case ir.Reserve():
            return (stmt.data, stmt.size)
        case ir.Collect():
            return (stmt.mark,)
        case ir.LinearAlgebra():
            return (stmt.failed,)
        case ir.Draw():
            return (stmt.target,) if stmt.target else ()
        case ir.Call() | ir.CallPython():
            return stmt.targets
        case ir.Launch():
            return (stmt.which, *(var for result in stmt.results for var in result))
        case ir.Loop() | ir.RawLaunch() | ir.SetState() | ir.Print() | ir.Safepoint():
            return ()
    assert_never(stmt)


_WITH_ONE_BODY = ir.Block | ir.For | ir.Loop | ir.Stage
_WITH_NO_BODY = frozenset(get_args(Stmt)) - {ir.If, *get_args(_WITH_ONE_BODY)}


def bodies(stmt: Stmt) -> tuple[Body, ...]:
    if type(stmt) in _WITH_NO_BODY:
        return ()
    if isinstance(stmt, ir.If):
        return (stmt.then, stmt.otherwise)
    if isinstance(stmt, _WITH_ONE_BODY):
        return (stmt.body,)
    raise AssertionError(f"{stmt!r} is no statement of the IR")


def with_bodies(stmt: Stmt, change: Callable[[Body], Body]) -> Stmt:
    if not bodies(stmt):
        return stmt
    if isinstance(stmt, ir.If):
        return ir.If(stmt.condition, change(stmt.then), change(stmt.otherwise))
    assert isinstance(stmt, _WITH_ONE_BODY)
    return replace(stmt, body=change(stmt.body))


def walk(body: Iterable[Stmt]) -> Iterator[Stmt]:
    """Every statement, at any depth, in the order written."""
    for stmt in body:
        yield stmt
        if type(stmt) not in _WITH_NO_BODY:
            for nested in bodies(stmt):
                yield from walk(nested)


def rewrite(body: Body, change: Callable[[Stmt], Iterable[Stmt] | None]) -> Body:
    """Replace each statement by what `change` returns for it. Where that is None, keep it and look inside."""
    rewritten: list[Stmt] = []
    for stmt in body:
        replacement = change(stmt)
        if replacement is not None:
            rewritten += replacement
        elif type(stmt) in _WITH_NO_BODY:
            rewritten.append(stmt)
        else:
            rewritten.append(with_bodies(stmt, lambda nested: rewrite(nested, change)))
    return tuple(rewritten)


def reads(body: Iterable[Stmt]) -> list[Var]:
    return [var for stmt in walk(body) for var in variables(*operands(stmt))]


def assigned(body: Iterable[Stmt]) -> set[Var]:
    return {var for stmt in walk(body) for var in targets(stmt)}


def leaves_early(body: Body) -> bool:
    """Whether a loop with this body can end before its last iteration, other than by failing."""
    inner = {stmt.label for stmt in walk(body) if isinstance(stmt, ir.Block)}
    return any(
        isinstance(stmt, ir.Return) or (isinstance(stmt, ir.Exit) and stmt.label not in inner) for stmt in walk(body)
    )
