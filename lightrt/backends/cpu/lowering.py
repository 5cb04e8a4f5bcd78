"""The statements of the IR as LLVM assembly: one function at a time."""

import contextlib
from collections.abc import Callable, Iterable
from typing import assert_never

from lightrt import _native
from lightrt.backends.cpu import abi, instructions
from lightrt.backends.cpu.assembly import UNLIKELY, Function, literal, llvm_type, memory_type
from lightrt.backends.cpu.schedule import FUEL
from lightrt.compiler import ir
from lightrt.compiler.analysis.special_values import is_special_test, tested_variables
from lightrt.compiler.ir import Expr, Type, Var
from lightrt.compiler.ir.operations import apply, cast, const, from_end, is_below
from lightrt.compiler.ir.traversal import assigned, targets, walk
from lightrt.compiler.passes.arraycode.compensation import compensate_sums
from lightrt.compiler.passes.arraycode.memory_planning import plan_scratch

Access = ir.Load | ir.Store | ir.Update

_MOST_ANALYSED_CHECKS = 32


class Lowering:
    """The function has a `%frame`, and returns a status."""

    def __init__(
        self,
        out: Function,
        fast_math: bool,
        launch_stage: Callable[["Lowering", ir.Stage], None] | None = None,
        concurrent: bool = False,
    ) -> None:
        self.out = out
        self.fast_math = fast_math
        self._launch_stage = launch_stage
        self._concurrent = concurrent  # other threads may be running other iterations
        self._values: dict[Var, str] = {}
        self._inputs: frozenset[Var] = frozenset()
        self._tested: set[Var] = set()  # for NaN or infinity, under fast math
        self._writes_16_bits = False  # see _is_long_shift
        self._cells: dict[Var, str] = {}
        self._labels: dict[ir.Label, str] = {}
        self._carried_floats: list[Var] = []  # from one iteration to the next of the enclosing `while`
        self._is_hot = False  # in a loop, and not in the copy of one that takes its rare iterations
        self._independent_group: str | None = None  # of the accesses in the enclosing loop, if that has no dependences
        self._blocks: str | None = None  # the cell with the list of scratch blocks, if the function may reserve any
        self._fuel = out.cell("i64", str(FUEL))

    # Values

    def expr(self, expr: Expr, is_tested: bool = False) -> str:
        if isinstance(expr, ir.Const):
            return literal(expr)
        if isinstance(expr, Var):
            if expr.mutable:
                return self.out.value(f"load {llvm_type(expr.type)}, ptr {self._cell(expr)}")
            return self._values[expr]
        is_tested = is_tested or (self.fast_math and is_special_test(expr))
        args = [self.expr(arg, is_tested) for arg in expr.args]
        if expr.op == "cast":
            return instructions.conversion(self.out, args[0], expr.args[0].type, expr.type)
        if expr.op == "bitcast":
            return self.out.value(f"bitcast {llvm_type(expr.args[0].type)} {args[0]} to {llvm_type(expr.type)}")
        if self._writes_16_bits and _is_long_shift(expr):
            args[1] = self.out.opaque("i64", args[1])
        operand = expr.type if expr.op == "select" else expr.args[0].type
        op = "sum" if expr.op == "accurate_sum" else expr.op  # its loop has been cut into chunks
        fast = instructions.FAST_MATH_IN_ORDER if is_tested else instructions.FAST_MATH
        return instructions.operation(self.out, op, args, operand, fast * self.fast_math)

    def assign(self, var: Var, value: str) -> Var:
        if var.mutable:
            self.out.do(f"store {llvm_type(var.type)} {value}, ptr {self._cell(var)}")
        else:
            self._values[var] = value
        return var

    def named(self, value: str, type: Type) -> Var:
        """So that an LLVM value can be used in an expression."""
        return self.assign(Var("", type), value)

    def _cell(self, var: Var) -> str:
        # Zeroed, because a test hoisted out of a loop may read a variable that the loop would not have.
        if var not in self._cells:
            self._cells[var] = self.out.cell(llvm_type(var.type), "zeroinitializer")
        return self._cells[var]

    def write_slots(self, block: str, exprs: Iterable[Expr], first: int = 0) -> None:
        for position, expr in enumerate(exprs, first):
            self.out.do(f"store {llvm_type(expr.type)} {self.expr(expr)}, ptr {self.out.slot(block, position)}")

    def read_slots(self, block: str, variables: Iterable[Var], first: int = 0) -> None:
        for position, var in enumerate(variables, first):
            self.assign(var, self.out.value(f"load {llvm_type(var.type)}, ptr {self.out.slot(block, position)}"))

    def read_inputs(self, block: str, inputs: tuple[Var, ...]) -> None:
        """Before anything else."""
        self.read_slots(block, inputs)
        self.out.end_start()
        self._inputs = frozenset(var for var in inputs if not var.mutable)

    # Runtime calls

    def runtime_call(self, number: int) -> str:
        table = self.out.value(f"load ptr, ptr {self.out.slot('%frame', abi.FRAME_RUNTIME_CALLS)}")
        return self.out.value(f"load ptr, ptr {self.out.slot(table, number)}")

    def call_or_return(self, callee: str, arguments: str, failure: int | None = None) -> None:
        """Call something that returns a status, and pass a failure on."""
        status = self.out.value(f"call i32 {callee}({arguments})")
        with self.out.when(self.out.value(f"icmp ne i32 {status}, {abi.STATUS_OK}"), UNLIKELY):
            self.return_(status if failure is None else failure)

    def _leave(self, output: ir.Output, status: int) -> None:
        self.write_slots("%frame", output.slots)
        self.return_(status)

    def return_(self, status: str | int) -> None:
        if self._blocks is None:
            self.out.end_block(f"ret i32 {status}")
        else:
            self.out.do(f"store i32 {status}, ptr {self._status}")
            self.out.end_block(f"br label %{self._exit}")

    # Statements

    def whole_body(self, body: ir.Body) -> None:
        """All that the function does. If that takes scratch memory, every return goes through its release."""
        out, body = self.out, plan_scratch(compensate_sums(body))
        if self.fast_math:
            self._tested = tested_variables(body)
        self._writes_16_bits = any(
            isinstance(x, ir.Store | ir.Update) and x.array.element.bits == 16 for x in walk(body)
        )
        if any(isinstance(stmt, ir.Reserve) for stmt in walk(body)):
            self._blocks, self._status, self._exit = out.cell("ptr", "null"), out.cell("i32"), out.label()
            out.end_block(f"br label %{(start := out.label())}")
            out.place(self._exit)
            blocks = out.value(f"load ptr, ptr {self._blocks}")
            with out.when(out.value(f"icmp ne ptr {blocks}, null")):
                out.do(f"call void {self.runtime_call(abi.RELEASE)}(ptr {blocks})")
            out.end_block(f"ret i32 {out.value(f'load i32, ptr {self._status}')}")
            out.place(start)
        self.body(body)

    def body(self, body: ir.Body) -> None:
        for stmt in body:
            self._statement(stmt)

    def _statement(self, stmt: ir.Stmt) -> None:
        out = self.out
        match stmt:
            case ir.Assign():
                self.assign(stmt.target, self.expr(stmt.value, stmt.target in self._tested))
            case ir.Index():
                self._index(stmt)
            case ir.Modulo():
                self._modulo(stmt)
            case ir.Load():
                self.assign(stmt.target, self._load(stmt.array, self._address(stmt)))
            case ir.Store():
                self._store(stmt.array, self._address(stmt), stmt.value)
            case ir.Update():
                old = self._atomic_update(stmt) if stmt.atomic and self._concurrent else self._update(stmt)
                if stmt.old:
                    self.assign(stmt.old, old)
            case ir.If():
                self._if(stmt)
            case ir.Block():
                after = self._labels[stmt.label] = out.label()
                self.body(stmt.body)
                out.place(after)
            case ir.Exit():
                out.end_block(f"br label %{self._labels[stmt.label]}")
            case ir.For():
                self._for(stmt)
            case ir.Loop():
                self._loop(stmt)
            case ir.Stage():
                assert self._launch_stage, "stages do not nest"
                self._launch_stage(self, stmt)
            case ir.Allocate():
                assert stmt.owner, "scratch memory has been planned"
                self.write_slots("%frame", stmt.extents, abi.ARRAY_EXTENTS)
                details = (stmt.dtype.num, len(stmt.extents), int(stmt.zeroed), int(stmt.fortran))
                self.call_or_return(
                    self.runtime_call(abi.ALLOCATE), "ptr %frame" + "".join(f", i64 {x}" for x in details)
                )
                self.read_slots("%frame", (stmt.owner, stmt.data), abi.ARRAY_OWNER)
            case ir.Stack():
                self.assign(stmt.target, out.cell(f"[{stmt.bytes} x i8], align 64"))
            case ir.Reserve():
                self._reserve(stmt)
            case ir.Collect():
                self.write_slots(roots := out.scratch(len(stmt.roots)), stmt.roots)
                given = f"ptr %frame, i64 {self.expr(stmt.mark)}, ptr {roots}, i64 {len(stmt.roots)}"
                self.assign(stmt.mark, out.value(f"call i64 {self.runtime_call(abi.COLLECT)}({given})"))
            case ir.CallPython():
                self.write_slots("%frame", stmt.site.output.slots)
                self.call_or_return(self.runtime_call(abi.CALL_PYTHON), f"ptr %frame, i64 {stmt.site.number}")
                self.read_slots("%frame", stmt.targets)
            case ir.LinearAlgebra():
                self.write_slots("%frame", stmt.operands)
                routine = f"i64 {_native.LINEAR_ALGEBRA[stmt.routine]}, i64 {stmt.dtype.num}"
                self.call_or_return(self.runtime_call(abi.LINEAR_ALGEBRA), f"ptr %frame, {routine}, ptr %frame")
                self.read_slots("%frame", [stmt.failed])
            case ir.Draw():
                self.write_slots("%frame", stmt.operands)
                self.call_or_return(self.runtime_call(abi.DRAW), f"ptr %frame, i64 {stmt.routine}")
                self.read_slots("%frame", targets(stmt))
            case ir.Seed():
                self.assign(stmt.target, out.value(f"call i64 {self.runtime_call(abi.NEXT_SEED)}()"))
            case ir.Call():
                self._call(stmt)
            case ir.SetState():
                block = out.value(f"load ptr, ptr {out.slot('%frame', _native.FRAME_STATE)}")
                self.write_slots(block, [const(stmt.number + 1)], _native.STATE_VARIABLES + stmt.variable)
                self.write_slots(block, stmt.value.slots, stmt.first_slot)
            case ir.Print():
                self.write_slots("%frame", slots := stmt.site.output.slots)
                given = f"ptr %frame, i64 {stmt.site.number}, i64 {len(slots)}"
                self.call_or_return(self.runtime_call(abi.PRINT), given)
            case ir.Fail():
                self._leave(stmt.site.output, abi.site_status(stmt.site.number))
            case ir.Return():
                self._leave(stmt.output, stmt.number)
            case ir.Safepoint():
                self._safepoint(stmt)
            case ir.Launch() | ir.RawLaunch():
                raise AssertionError("a launch is linked to its code, as a Call, before it is lowered")
            case _:
                assert_never(stmt)

    def _if(self, stmt: ir.If) -> None:
        out = self.out
        then, otherwise, after = out.label(), out.label(), out.label()
        is_cold = bool(stmt.then) and isinstance(stmt.then[-1], ir.Fail | ir.Reserve | ir.Print)
        out.branch(self.expr(stmt.condition), then, otherwise, UNLIKELY * is_cold)
        out.place(then)
        self.body(stmt.then)
        out.end_block(f"br label %{after}")
        out.place(otherwise)
        self.body(stmt.otherwise)
        out.place(after)

    def _for(self, loop: ir.For) -> None:
        [axis], out, outer = loop.axes, self.out, self._independent_group
        # Told that the iterations are independent, LLVM vectorises them with no tests for overlap of its own.
        group = out.module.access_group() if axis.is_independent and not loop.rare else None
        self._independent_group = group or outer
        with out.counting(self.expr(axis.begin), self.expr(axis.end), loop.rare, group) as index:
            self.assign(axis.index, out.opaque("i64", index) if _has_many_exits(loop) else index)
            self._loop_body(loop.body, is_hot=not loop.rare)
        self._independent_group = outer

    def _reserve(self, stmt: ir.Reserve) -> None:
        self.write_slots("%frame", (stmt.data, stmt.size, const(stmt.item_size), *stmt.extents))
        given = f"ptr {self._blocks}, ptr %frame, i64 {len(stmt.extents)}"
        status = self.named(self.out.value(f"call i32 {self.runtime_call(abi.RESERVE)}({given})"), Type.I32)
        self._if(ir.If(apply("ne", status, 0), (ir.Fail(stmt.site),)))
        self.read_slots("%frame", (stmt.data, stmt.size))

    def _loop_body(self, body: ir.Body, is_hot: bool) -> None:
        outer, self._is_hot = self._is_hot, is_hot
        self.body(body)
        self._is_hot = outer

    def _loop(self, loop: ir.Loop) -> None:
        changed, outer = assigned(loop.body), self._carried_floats
        self._carried_floats = [var for var in self._cells if var.type.is_float and var in changed]
        self.out.place(head := self.out.label())
        self._loop_body(loop.body, is_hot=True)
        self.out.end_block(f"br label %{head}, {self.out.module.loop_hint(rare=False)}")
        self._carried_floats = outer

    def _index(self, stmt: ir.Index) -> None:
        """One comparison in the usual case: counting from the end is on the cold side of a branch. Where that wins
        nothing it is left out, since LLVM's time grows faster than the number of branches."""
        if isinstance(stmt.index, ir.Const) or not self._is_hot:
            self.assign(stmt.target, self.expr(from_end(stmt.index, stmt.extent)))
            if stmt.site:
                self._if(ir.If(apply("not", is_below(stmt.target, stmt.extent)), (ir.Fail(stmt.site),)))
            return
        result = self.assign(Var("", Type.I64, mutable=True), self.expr(stmt.index))
        is_odd = apply("not", is_below(result, stmt.extent)) if stmt.site else apply("lt", result, 0)
        with self.out.when(self.expr(is_odd), UNLIKELY):
            self.assign(result, self.expr(apply("add", result, stmt.extent)))
            if stmt.site:
                # An index that was too large has not become right by growing: extents are below 2**63.
                self._if(ir.If(apply("not", is_below(result, stmt.extent)), (ir.Fail(stmt.site),)))
        self.assign(stmt.target, self.expr(result))

    def _modulo(self, stmt: ir.Modulo) -> None:
        """A branch that is nearly always predicted costs less than dividing by a variable, which takes tens of cycles,
        and less than a clamp, which would delay the load or the store that follows."""
        is_clamp = isinstance(stmt.general, ir.Apply) and stmt.general.args[1:2] == (stmt.value,)
        if isinstance(stmt.divisor, ir.Const) and not (is_clamp and self._is_hot):
            self.assign(stmt.target, self.expr(stmt.general))
            return
        result = self.assign(Var("", Type.I64, mutable=True), self.expr(stmt.value))
        is_outside = apply("not", is_below(result, apply("max", stmt.divisor, 0)))
        with self.out.when(self.expr(is_outside), UNLIKELY * is_clamp):
            self.assign(result, self.expr(stmt.general))
        self.assign(stmt.target, self.expr(result))

    def _safepoint(self, stmt: ir.Safepoint) -> None:
        out = self.out
        left = out.value(f"sub i64 {out.value(f'load i64, ptr {self._fuel}')}, {self.expr(stmt.amount)}")
        out.do(f"store i64 {left}, ptr {self._fuel}")
        if stmt.may_poll:
            with out.when(out.value(f"icmp slt i64 {left}, 0"), UNLIKELY):
                self._poll()
                out.do(f"store i64 {FUEL}, ptr {self._fuel}")

    def _poll(self) -> None:
        """No float register survives a call. Left to itself, LLVM may answer that by keeping a loop's variable in
        memory at every iteration, so those are saved here, on the cold side."""
        out = self.out
        saved = {var: out.cell(llvm_type(var.type)) for var in self._carried_floats}
        for var, cell in saved.items():
            out.do(f"store volatile {llvm_type(var.type)} {self.expr(var)}, ptr {cell}")
        self.call_or_return(self.runtime_call(abi.POLL), "ptr %frame")
        for var, cell in saved.items():
            self.assign(var, out.value(f"load volatile {llvm_type(var.type)}, ptr {cell}"))

    def _call(self, stmt: ir.Call) -> None:
        """Through a shim, which LLVM inlines."""
        slots = stmt.arguments.slots
        arguments, results = (self.out.block(len(each)) for each in (slots, stmt.targets))
        for position, slot in enumerate(slots):
            is_fixed = isinstance(slot, Var) and slot in self._inputs
            with self.out.at_start() if is_fixed else contextlib.nullcontext():  # a launch in a loop packs only changes
                self.write_slots(arguments, [slot], position)
        shim = self.out.module.shim(stmt.callee)
        failure = abi.site_status(stmt.site.number) if stmt.site else abi.STATUS_ABANDONED
        self.call_or_return(shim, f"ptr {arguments}, ptr {results}, ptr %frame", failure)
        self.read_slots(results, stmt.targets)

    # Memory

    def _address(self, access: Access) -> str:
        array, out = access.array, self.out
        address = self.expr(array.data)
        for index, stride in zip(access.indices, array.strides, strict=True):
            if isinstance(stride, ir.Const) and stride.value > 0:
                step, count = f"[{stride.value} x i8]", self.expr(index)
            else:
                step, count = "i8", out.value(f"mul nsw i64 {self.expr(index)}, {self.expr(stride)}")
            address = out.value(f"getelementptr inbounds {step}, ptr {address}, i64 {count}")
        return address

    def _load(self, array: ir.Array, address: str) -> str:
        stored = self.out.value(f"load {memory_type(array.element)}, ptr {address}, {self._hints(array)}")
        return self._from_memory(stored, array.element)

    def _store(self, array: ir.Array, address: str, value: Expr) -> None:
        self.out.do(f"store {memory_type(value.type)} {self._for_memory(value)}, ptr {address}, {self._hints(array)}")

    def _hints(self, array: ir.Array) -> str:
        group = self._independent_group
        return _alignment(array) + (f", !llvm.access.group {group}" if group else "")

    def _from_memory(self, stored: str, type: Type) -> str:
        return self.out.value(f"icmp ne i8 {stored}, 0") if type is Type.BOOL else stored

    def _for_memory(self, value: Expr) -> str:
        return self.expr(cast(value, Type.U8) if value.type is Type.BOOL else value)

    def _updated(self, update: ir.Update, old: str) -> Expr:
        element = update.array.element
        return cast(apply(update.op, cast(self.named(old, element), update.operand.type), update.operand), element)

    def _update(self, update: ir.Update) -> str:
        address = self._address(update)
        old = self._load(update.array, address)
        self._store(update.array, address, self._updated(update, old))
        return old

    def _atomic_update(self, update: ir.Update) -> str:
        out, element, address = self.out, update.array.element, self._address(update)
        type, bits = memory_type(element), f"i{element.bits}"
        if element.is_integer and update.op in ("add", "sub", "and", "or", "xor"):
            operand = self.expr(cast(update.operand, element))
            return out.value(f"atomicrmw {update.op} ptr {address}, {type} {operand} monotonic")
        retry, done = out.label(), out.label()
        out.place(retry)
        seen = out.value(f"load atomic {bits}, ptr {address} monotonic, {_alignment(update.array)}")
        old = self._from_memory(out.value(f"bitcast {bits} {seen} to {type}"), element)
        new = out.value(f"bitcast {type} {self._for_memory(self._updated(update, old))} to {bits}")
        outcome = out.value(f"cmpxchg ptr {address}, {bits} {seen}, {bits} {new} monotonic monotonic")
        out.branch(out.value(f"extractvalue {{{bits}, i1}} {outcome}, 1"), done, retry)
        out.place(done)
        return old


def _has_many_exits(loop: ir.For) -> bool:
    """LLVM would work out when each is taken and compare them all, in cubic time, to speed a loop that is rare."""
    return loop.rare and sum(isinstance(stmt, ir.Index) for stmt in walk(loop.body)) > _MOST_ANALYSED_CHECKS


def _alignment(array: ir.Array) -> str:
    return f"align {array.element.bytes if array.aligned else 1}"


def _is_long_shift(expr: ir.Apply) -> bool:
    """LLVM 22 for x86 computes `(a * b) >> k` of 16-bit vectors from a 32-bit product, and then gets bits wrong or
    drops the whole loop. It can do so only if it knows `k`."""
    if expr.op != "shr" or expr.type.bits != 64 or not isinstance(count := expr.args[1], ir.Const):
        return False
    return bool(count.value >= (32 if expr.type is Type.I64 else 17))
