"""What makes a program valid. The tests run this after the front end and after every pass.

- An immutable variable has one definition, and every path to a use goes through it. A mutable one starts as zero.
- The operands of each operation and statement have the types that it takes.
- An Exit leaves a block that encloses it, and a Site or a Return is one of the program's.
- Stages do not nest, are left only by failing, and hold nothing that needs the launching thread.
- Every array says which buffers it may be in.
- No path runs off the end of the program.
"""

import os

from lightrt.compiler import ir
from lightrt.compiler.ir import Body, Expr, Stmt, Type, Var
from lightrt.compiler.ir.operations import OPERATIONS
from lightrt.compiler.ir.outputs import context_slots, parts_of
from lightrt.compiler.ir.traversal import bounds, leaves_early, operands, targets, walk

#: Verifying makes a compile slower, so it is done only on request.
_IS_ENABLED = bool(os.environ.get("LIGHTRT_VERIFY_IR"))

#: The immutable variables that every path to here has defined, or None if no path leads here.
_Defined = set[Var] | None


class InvalidIR(AssertionError):
    """A fault of the compiler's, never of the user's program."""


def checked(program: ir.Program, after: str) -> ir.Program:
    """The program, verified if LIGHTRT_VERIFY_IR is set. `after` names the pass that made it."""
    if _IS_ENABLED:
        verify(program, after)
    return program


def verify(program: ir.Program, after: str) -> None:
    try:
        verifier = _Verifier(program)
        _require(verifier.body(program.body, set(program.inputs)) is None, "a path runs off the end")
    except InvalidIR as problem:
        raise InvalidIR(f"the IR of {program.name} is invalid after {after}: {problem}") from None


def _require(holds: object, problem: str) -> None:
    if not holds:
        raise InvalidIR(problem)


class _Verifier:
    def __init__(self, program: ir.Program) -> None:
        self._program = program
        self._seen: set[Var | ir.Label] = set(program.inputs)
        self._at_exits: dict[ir.Label, list[_Defined]] = {}  # of the enclosing blocks

    def body(self, body: Body, defined: _Defined) -> _Defined:
        """Changes `defined` in place."""
        for stmt in body:
            if defined is None:
                break
            for expr in operands(stmt):
                _check_expression(expr, defined)
            _check_types(stmt)
            defined = self._statement(stmt, defined)
        return defined

    def _define(self, stmt: Stmt, defined: set[Var]) -> set[Var]:
        for var in targets(stmt):
            _require(var.mutable or var not in self._seen, f"{var.name} is defined twice")
            self._seen.add(var)
            defined.add(var)
        return defined

    def _statement(self, stmt: Stmt, defined: set[Var]) -> _Defined:
        if site := getattr(stmt, "site", None):
            _require(site.number < len(self._program.sites), f"site {site.number} is not the program's")
        match stmt:
            case ir.If():
                return _meet([self.body(stmt.then, set(defined)), self.body(stmt.otherwise, set(defined))])
            case ir.Block():
                _require(stmt.label not in self._seen, f"the label {stmt.label.name} is used twice")
                self._seen.add(stmt.label)
                self._at_exits[stmt.label] = []
                return _meet([self.body(stmt.body, defined), *self._at_exits.pop(stmt.label)])
            case ir.Exit():
                _require(stmt.label in self._at_exits, f"an exit from {stmt.label.name} is outside that block")
                self._at_exits[stmt.label].append(defined)
            case ir.Loop():
                self.body(stmt.body, defined)
            case ir.For():
                self.body(stmt.body, self._define(stmt, set(defined)))
                return defined
            case ir.Stage():
                _check_stage(stmt)
                totals = {each.total for each in stmt.reductions}
                self.body(stmt.body, self._define(stmt, set(defined)) - totals)
                return defined | totals
            case ir.Return():
                results = self._program.results
                _require(stmt.number < len(results), f"result {stmt.number} is not the program's")
                _require(len(stmt.output.slots) == len(results[stmt.number].slots), "a result has the wrong length")
            case ir.Fail():
                pass
            case _:
                return self._define(stmt, defined)
        return None


def _meet(paths: list[_Defined]) -> _Defined:
    arriving = [each for each in paths if each is not None]
    return set.intersection(*arriving) if arriving else None


def _check_stage(stage: ir.Stage) -> None:
    _require(not leaves_early(stage.body), "a stage is left early")
    for stmt in walk(stage.body):
        needs_launcher = isinstance(stmt, ir.Stage | ir.CallPython | ir.Launch | ir.RawLaunch | ir.Seed)
        needs_launcher |= isinstance(stmt, ir.SetState | ir.Draw)
        needs_launcher |= isinstance(stmt, ir.Print) and any(part.buffers for part in parts_of(stmt.site.output))
        needs_launcher |= isinstance(stmt, ir.Allocate) and stmt.owner is not None
        _require(not needs_launcher, f"a stage holds a {type(stmt).__name__}")


def _check_expression(expr: Expr, defined: set[Var]) -> None:
    if isinstance(expr, Var):
        _require(expr.mutable or expr in defined, f"{expr.name} is used where it may not be defined")
    elif not isinstance(expr, ir.Const):
        _require(isinstance(expr, ir.Apply) and expr.op in OPERATIONS, "an expression is of an unknown kind")
        for arg in expr.args:
            _check_expression(arg, defined)
        if not _is_well_typed(expr):
            raise InvalidIR(f"{expr.op} of {', '.join(str(arg.type) for arg in expr.args)} cannot give {expr.type}")


def _is_well_typed(expr: ir.Apply) -> bool:
    types = [arg.type for arg in expr.args]
    match expr.op:
        case "cast":
            return len(types) == 1
        case "bitcast":
            return [each.bits for each in types] == [expr.type.bits]
        case "select":
            return types == [Type.BOOL, expr.type, expr.type]
        case "offset":
            return [*types, expr.type] == [Type.PTR, Type.I64, Type.PTR]
    return len(set(types)) == 1 and expr.type is (Type.BOOL if OPERATIONS[expr.op].gives_bool else types[0])


def _check_types(stmt: Stmt) -> None:
    def require(type: Type, *exprs: Expr) -> None:
        for expr in exprs:
            if expr.type is not type:
                raise InvalidIR(f"{stmt.__class__.__name__} has a {expr.type} where it takes a {type}")

    if isinstance(stmt, ir.Load | ir.Store | ir.Update):
        array = stmt.array
        _require(array.buffers, f"the array {array.name} is in no buffer")
        _require(len(stmt.indices) == len(array.strides), f"the array {array.name} has the wrong number of indices")
        require(Type.PTR, array.data)
        require(Type.I64, *stmt.indices, *array.strides)
        require(array.element, *([stmt.value] if isinstance(stmt, ir.Store) else targets(stmt)))
    match stmt:
        case ir.Assign():
            require(stmt.target.type, stmt.value)
        case ir.Index():
            require(Type.I64, stmt.target, stmt.index, stmt.extent)
        case ir.Modulo() | ir.Safepoint():
            require(Type.I64, *targets(stmt), *operands(stmt))
        case ir.If():
            require(Type.BOOL, stmt.condition)
        case ir.For() | ir.Stage():
            require(Type.I64, *bounds(stmt.axes), *(axis.index for axis in stmt.axes))
        case ir.Allocate() | ir.Reserve():
            require(Type.I64, *stmt.extents)
        case ir.Launch():
            given = [slot.type for each in stmt.arguments for slot in context_slots(each)]
            _require(given == [var.type for var in stmt.program.inputs], "a launch does not fit its program's inputs")
