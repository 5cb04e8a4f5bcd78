"""Gives a body a form that can be run backwards. Afterwards:

- The only Block is the one around a loop that can end early. That loop's body ends with `If(flag, Exit)`, which is the
  only Exit. So each turn runs to its end, and every other jump has become a flag that guards what it would skip.
- An immutable variable is used only in the body that defines it, or deeper.
- Only an Assign has a mutable target, and no condition of an If speaks of a pointer.
"""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from lightrt.compiler import ir
from lightrt.compiler.ir import Body, Expr, Stmt, Type, Var
from lightrt.compiler.ir.clone import substitute
from lightrt.compiler.ir.operations import FALSE, TRUE, apply, const, fold
from lightrt.compiler.ir.traversal import bodies, rewrite, targets, uses, variables, walk, with_bodies
from lightrt.compiler.passes.dead_code import remove_dead_code


class Turns(NamedTuple):
    """A structured loop, taken apart."""

    loop: ir.For | ir.Loop
    body: Body
    stops: Expr  # after a turn, whether the loop ends early

    def around(self, body: Body) -> Stmt:
        """The same loop, with another body."""
        if self.stops == FALSE:
            return replace(self.loop, body=body)
        done = ir.Label("done")
        return ir.Block(done, (replace(self.loop, body=(*body, ir.If(self.stops, (ir.Exit(done),)))),))


def turns_of(stmt: Stmt) -> Turns | None:
    match stmt:
        case ir.Block(body=(ir.For() | ir.Loop() as loop,)):
            *body, leave = loop.body
            assert isinstance(leave, ir.If)
            return Turns(loop, tuple(body), leave.condition)
        case ir.For() | ir.Loop():
            return Turns(stmt, stmt.body, FALSE)
    return None


def mentions_pointer(expr: Expr) -> bool:
    return any(var.type is Type.PTR for var in variables(expr))


def structured(body: Body, live: Collection[Var]) -> Body:
    """`body` has no Return. The variables that are `live` after it are still defined after it."""
    body, _ = _Structurer().body(remove_dead_code(body, live))
    escaping: dict[Var, None] = {}
    _find_escapes(body, {}, set(), escaping)
    held = {var: replace(var, mutable=True) for var in escaping}
    body = rewrite(rewrite(substitute(body, held), _with_plain_targets), _with_locals_cleared)
    return *body, *(ir.Assign(var, held[var]) for var in held if var in live)


#: The blocks that a body may have left, in order.
_Left = dict[ir.Label, None]


class _Structurer:
    def __init__(self) -> None:
        self._flags: dict[ir.Label, Var] = {}

    def body(self, body: Body) -> tuple[Body, _Left]:
        result: list[Stmt] = []
        for at, stmt in enumerate(body):
            rest = body[at + 1 :]
            if isinstance(stmt, ir.If) and rest and _exits(stmt.then) != _exits(stmt.otherwise):
                arms = (arm if _exits(arm) else arm + rest for arm in (stmt.then, stmt.otherwise))
                stmt, rest = ir.If(stmt.condition, *arms), ()
            statements, left = self._statement(stmt)
            result += statements
            if left:
                guarded, later = self.body(rest)
                guard = [ir.If(apply("not", self._has_left(left)), guarded)] if guarded else []
                return (*result, *guard), left | later
        return tuple(result), {}

    def _statement(self, stmt: Stmt) -> tuple[Body, _Left]:
        match stmt:
            case ir.Exit():
                return (ir.Assign(self._flags[stmt.label], TRUE),), {stmt.label: None}
            case ir.Block():
                flag = self._flags[stmt.label] = Var(stmt.label.name, Type.BOOL, mutable=True)
                body, left = self.body(stmt.body)
                return (ir.Assign(flag, FALSE), *body), {label: None for label in left if label is not stmt.label}
            case ir.If():
                (then, first), (otherwise, second) = map(self.body, bodies(stmt))
                if not mentions_pointer(stmt.condition):
                    return (ir.If(stmt.condition, then, otherwise),), first | second
                holds = Var("holds", Type.BOOL)
                return (ir.Assign(holds, stmt.condition), ir.If(holds, then, otherwise)), first | second
            case ir.For() | ir.Loop():
                body, left = self.body(stmt.body)
                return (Turns(stmt, body, self._has_left(left)).around(body),), left
        return (stmt,), {}

    def _has_left(self, left: _Left) -> Expr:
        return fold("or", (self._flags[label] for label in left), FALSE)


def _exits(body: Body) -> bool:
    return bool(body) and isinstance(body[-1], ir.Exit)


def _find_escapes(body: Body, open_: dict[Var, None], closed: set[Var], escaping: dict[Var, None]) -> None:
    """Finds the variables that are used after the end of the body that defines them."""
    depth = len(open_)
    for stmt in body:
        escaping |= dict.fromkeys(var for var in uses(stmt) if var in closed)
        for nested in bodies(stmt):
            _find_escapes(nested, open_, closed, escaping)
        defined = (var for var in targets(stmt) if not var.mutable)
        if bodies(stmt):
            closed.update(defined)
        else:
            open_ |= dict.fromkeys(defined)
    while len(open_) > depth:
        closed.add(open_.popitem()[0])


def _with_plain_targets(stmt: Stmt) -> Body | None:
    plain = {var: Var(var.name, var.type) for var in targets(stmt) if var.mutable}
    if isinstance(stmt, ir.Assign) or not plain:
        return None
    copies = tuple(map(ir.Assign, plain, plain.values()))
    if isinstance(stmt, ir.For):
        axes = tuple(replace(axis, index=plain.get(axis.index, axis.index)) for axis in stmt.axes)
        return (with_bodies(replace(stmt, axes=axes), lambda body: copies + rewrite(body, _with_plain_targets)),)
    assert plain.keys().isdisjoint(uses(stmt))
    return substitute(stmt, plain), *copies


def _with_locals_cleared(stmt: Stmt) -> Body | None:
    """Flags hide that every path to a read passes an assignment, so the loop would seem to carry these variables."""
    if not isinstance(stmt, ir.For):
        return None
    locals_ = (var for each in walk(stmt.body) for var in targets(each) if var.mutable and var not in stmt.carried)
    cleared = (ir.Assign(var, const(0, var.type)) for var in dict.fromkeys(locals_))
    return (replace(stmt, body=(*cleared, *rewrite(stmt.body, _with_locals_cleared))),)
