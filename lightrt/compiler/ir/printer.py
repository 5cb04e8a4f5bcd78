"""The IR as text, for reading. It leaves out hints and the bits of a NaN, so it is no key for compiled code."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import assert_never

from lightrt.compiler import ir
from lightrt.compiler.ir.operations import OPERATIONS
from lightrt.compiler.ir.traversal import bodies, operands, targets


def format_program(program: ir.Program) -> str:
    printer = _Printer()
    inputs = ", ".join(printer.target(var) for var in program.inputs)
    header = f"kernel({inputs}){' fast_math' if program.options.fast_math else ''}:"
    lines = list(printer.body(program.body, "    "))
    return "\n".join([header, *printer.arrays, *lines])


class _Printer:
    def __init__(self) -> None:
        self.arrays: list[str] = []
        self._names: dict[object, str] = {}
        self._uses: Counter[str] = Counter()

    def name(self, named: ir.Var | ir.Array | ir.Label) -> str:
        if named not in self._names:
            earlier = self._uses[named.name]
            self._uses[named.name] += 1
            self._names[named] = f"{named.name}#{earlier}" if earlier else named.name
        return self._names[named]

    def target(self, var: ir.Var) -> str:
        return f"{self.name(var)}: {var.type}"

    def targets(self, stmt: ir.Stmt) -> str:
        return ", ".join(map(self.target, targets(stmt)))

    def expr(self, expr: ir.Expr) -> str:
        if isinstance(expr, ir.Var):
            return self.name(expr)
        if isinstance(expr, ir.Const):
            plain = expr.type in (ir.Type.BOOL, ir.Type.I64, ir.Type.F64)
            return repr(expr.value) if plain else f"{expr.value!r}_{expr.type}"
        if symbol := OPERATIONS[expr.op].symbol:
            return f"({self.expr(expr.args[0])} {symbol} {self.expr(expr.args[1])})"
        return f"{expr.type if expr.op == 'cast' else expr.op}({self.exprs(expr.args)})"

    def exprs(self, exprs: Iterable[ir.Expr]) -> str:
        return ", ".join(map(self.expr, exprs))

    def element(self, access: ir.Load | ir.Store | ir.Update) -> str:
        array = access.array
        if array not in self._names:
            self.arrays.append(
                f"    array {self.name(array)}: {array.element} at {self.expr(array.data)}, "
                f"strides [{self.exprs(array.strides)}]{'' if array.aligned else ', unaligned'}"
            )
        return f"{self.name(array)}[{self.exprs(access.indices)}]"

    def site(self, site: ir.Site) -> str:
        return f"{site.purpose}@{site.number}({self.exprs(site.output.slots)})"

    def axes(self, axes: Iterable[ir.Axis]) -> str:
        return ", ".join(f"{self.name(a.index)} in {self.expr(a.begin)}..{self.expr(a.end)}" for a in axes)

    def body(self, body: ir.Body, indent: str) -> Iterator[str]:
        for stmt in body:
            yield indent + self.heading(stmt)
            for position, nested in enumerate(bodies(stmt)):
                if position and nested:
                    yield indent + "else:"
                yield from self.body(nested, indent + "    ")

    def heading(self, stmt: ir.Stmt) -> str:
        match stmt:
            case ir.Assign():
                return f"{self.target(stmt.target)} = {self.expr(stmt.value)}"
            case ir.Index():
                check = f" or fail {self.site(stmt.site)}" if stmt.site else ""
                return f"{self.target(stmt.target)} = index({self.exprs((stmt.index, stmt.extent))}){check}"
            case ir.Modulo():
                return f"{self.target(stmt.target)} = modulo({self.exprs((stmt.value, stmt.divisor, stmt.general))})"
            case ir.Load():
                return f"{self.target(stmt.target)} = {self.element(stmt)}"
            case ir.Store():
                return f"{self.element(stmt)} = {self.expr(stmt.value)}"
            case ir.Update():
                old = f"{self.target(stmt.old)} = " if stmt.old else ""
                atomic = "atomic " if stmt.atomic else ""
                return f"{old}{atomic}update {self.element(stmt)} {stmt.op} {self.expr(stmt.operand)}"
            case ir.If():
                return f"if {self.expr(stmt.condition)}:"
            case ir.Block():
                return f"block {self.name(stmt.label)}:"
            case ir.Exit():
                return f"exit {self.name(stmt.label)}"
            case ir.For():
                return f"for {self.axes(stmt.axes)}:{' rare' * stmt.rare}"
            case ir.Loop():
                return "loop:"
            case ir.Stage():
                reduced = "".join(
                    f", {self.target(each.total)} = {each.op} of {self.name(each.private)}" for each in stmt.reductions
                )
                return f"parallel {self.axes(stmt.axes)} if {self.expr(stmt.independent)}{reduced}:"
            case ir.Allocate():
                how = f"{'zeros' if stmt.zeroed else 'empty'}{'_fortran' if stmt.fortran else ''}"
                return f"{self.targets(stmt)} = {how}([{self.exprs(stmt.extents)}], {stmt.dtype})"
            case ir.Stack():
                return f"{self.targets(stmt)} = stack({stmt.bytes})"
            case ir.Reserve():
                return f"{self.targets(stmt)} = reserve([{self.exprs(stmt.extents)}], {stmt.item_size})"
            case ir.Collect():
                return f"collect all but ({self.exprs(stmt.roots)})"
            case ir.CallPython():
                return f"({self.targets(stmt)}) = {self.site(stmt.site)}"
            case ir.LinearAlgebra():
                return f"{self.targets(stmt)} = {stmt.routine}({self.exprs(stmt.operands)})"
            case ir.Draw():
                return f"({self.targets(stmt)}) = draw@{stmt.routine}({self.exprs(stmt.operands)})"
            case ir.Seed():
                return f"{self.target(stmt.target)} = seed()"
            case ir.Call():
                call = f"{stmt.callee}({self.exprs(stmt.arguments.slots)})"
                return f"({self.targets(stmt)}) = call {call}" + (
                    f" or fail {self.site(stmt.site)}" if stmt.site else ""
                )
            case ir.Launch():
                given = ", ".join(f"[{self.exprs(each.slots)}]" for each in stmt.arguments)
                return f"({self.targets(stmt)}) = launch {stmt.program.name}({given})"
            case ir.RawLaunch():
                return f"launch {stmt.kernel.name}({self.exprs(operands(stmt))})"
            case ir.SetState():
                return (
                    f"set {stmt.name}@{stmt.variable}.{stmt.number}.{stmt.first_slot}({self.exprs(stmt.value.slots)})"
                )
            case ir.Print():
                return self.site(stmt.site)
            case ir.Fail():
                return f"fail {self.site(stmt.site)}"
            case ir.Return():
                return f"return@{stmt.number}({self.exprs(stmt.output.slots)})"
            case ir.Safepoint():
                return f"safepoint {self.expr(stmt.amount)}"
        assert_never(stmt)
