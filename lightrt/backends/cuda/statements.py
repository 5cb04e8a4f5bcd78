"""The statements of the IR as CUDA C++: one function at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from lightrt.backends.cuda.expressions import expression
from lightrt.backends.cuda.memory import ALIGNMENT
from lightrt.backends.cuda.normalize import with_explicit_failures
from lightrt.compiler import ir
from lightrt.compiler.ir import Expr, Var
from lightrt.compiler.ir.operations import apply, cast, from_end, is_below, select

Access = ir.Load | ir.Store | ir.Update

#: Updates that the hardware does on 32- and 64-bit integers, whatever their sign and the width of the operand.
_BITWISE_ATOMICS = ("add", "and", "or", "xor")


class _Iteration(NamedTuple):
    place: str = "0"  # in Python's order
    on_failure: str = "return;"
    narrow_arrays: frozenset[ir.Array] = frozenset()  # see grid.py


class Function:
    """It has a `launch`. Its variables are all declared at the top, where no `goto` can cross them."""

    def __init__(self) -> None:
        self._iteration = _Iteration()
        self._lines: list[str] = []
        self._arrays: list[str] = []  # their declarations
        self._depth = 1
        self._names: dict[Var, str] = {}
        self._labels: dict[ir.Label, str] = {}

    def lines(self) -> list[str]:
        return [*(f"    {var.type} {name} = 0;" for var, name in self._names.items()), *self._arrays, *self._lines]

    def line(self, text: str) -> None:
        self._lines.append("    " * self._depth + text)

    @contextmanager
    def braces(self, heading: str) -> Iterator[None]:
        self.line(f"{heading} {{")
        self._depth += 1
        yield
        self._depth -= 1
        self.line("}")

    @contextmanager
    def in_iteration(self, place: str, on_failure: str, narrow_arrays: frozenset[ir.Array]) -> Iterator[None]:
        self._iteration = _Iteration(place, on_failure, narrow_arrays)
        yield
        self._iteration = _Iteration()

    def name(self, var: Var) -> str:
        return self._names.setdefault(var, f"v{len(self._names)}")

    def expr(self, expr: Expr) -> str:
        return expression(expr, self.name)

    def assign(self, var: Var, value: str) -> None:
        self.line(f"{self.name(var)} = {value};")

    def body(self, body: ir.Body) -> None:
        for stmt in body:
            self._statement(stmt)

    def _statement(self, stmt: ir.Stmt) -> None:
        match stmt:
            case ir.Assign():
                self.assign(stmt.target, self.expr(stmt.value))
            case ir.Index(site=None):
                self.assign(stmt.target, self.expr(from_end(stmt.index, stmt.extent)))
            case ir.Index():
                self.body(with_explicit_failures((stmt,)))
            case ir.Modulo():
                is_plain = is_below(stmt.value, apply("max", stmt.divisor, 0))
                self.assign(stmt.target, self.expr(select(is_plain, stmt.value, stmt.general)))
            case ir.Load():
                self.assign(stmt.target, self._load(stmt))
            case ir.Store():
                self._store(stmt, stmt.value)
            case ir.Update():
                self._update(stmt)
            case ir.If():
                with self.braces(f"if ({self.expr(stmt.condition)})"):
                    self.body(stmt.then)
                if stmt.otherwise:
                    with self.braces("else"):
                        self.body(stmt.otherwise)
            case ir.Block():
                # Not by the number of labels: the two versions of a loop share theirs.
                label = self._labels[stmt.label] = f"after{len(self._lines)}_{len(self._labels)}"
                self.body(stmt.body)
                self.line(f"{label}:;")
            case ir.Exit():
                self.line(f"goto {self._labels[stmt.label]};")
            case ir.For():
                [axis] = stmt.axes
                index, begin, end = map(self.expr, (axis.index, axis.begin, axis.end))
                with self.braces(f"for ({index} = {begin}; {index} < {end}; {index}++)"):
                    self.body(stmt.body)
            case ir.Loop():
                with self.braces("for (;;)"):
                    self.body(stmt.body)
            case ir.Stack():
                memory = f"local{len(self._arrays)}"
                self._arrays.append(f"    alignas({ALIGNMENT}) char {memory}[{max(stmt.bytes, 1)}];")
                self.assign(stmt.target, memory)
            case ir.Reserve():
                count = " * ".join([f"f64({stmt.item_size})", *map(self.expr, stmt.extents)])
                with self.braces(f"if (!blocks.reserve({self.name(stmt.data)}, {self.name(stmt.size)}, {count}))"):
                    self._statement(ir.Fail(stmt.site))
            case ir.Print():
                self.line(f"log_print(launch, {self._site(stmt.site)});")
            case ir.Fail():
                self.line(f"record_failure(launch, {self._iteration.place}, {self._site(stmt.site)});")
                self.line(self._iteration.on_failure)
            case _:
                raise AssertionError(f"{type(stmt).__name__} is the host's to run")

    def _site(self, site: ir.Site) -> str:
        return ", ".join([str(site.number), *map(self.expr, site.output.slots)])

    # Memory

    def _address(self, access: Access) -> str:
        array, steps = access.array, zip(access.indices, access.array.strides, strict=True)
        if array in self._iteration.narrow_arrays:
            shift = array.element.bytes.bit_length() - 1
            terms = (f"i32({self.expr(i)}) * i32({self.expr(apply('shr', by, shift))})" for i, by in steps)
            return f"ptr(({array.element} *){self.expr(array.data)} + ({' + '.join(terms) or 0}))"
        return " + ".join([self.expr(array.data), *(f"{self.expr(i)} * {self.expr(by)}" for i, by in steps)])

    def _load(self, access: Access) -> str:
        return f"load{'_unaligned' * (not access.array.aligned)}<{access.array.element}>({self._address(access)})"

    def _store(self, access: Access, value: Expr) -> None:
        self.line(f"store{'_unaligned' * (not access.array.aligned)}({self._address(access)}, {self.expr(value)});")

    def _update(self, update: ir.Update) -> None:
        element, old = update.array.element, update.old or Var("old", update.array.element)
        seen = Var("seen", element) if update.atomic else old
        new = cast(apply(update.op, cast(seen, update.operand.type), update.operand), element)
        if not update.atomic:
            self.assign(old, self._load(update))
            self._store(update, new)
            return
        address = self._address(update)
        op, operand = ("add", apply("neg", update.operand)) if update.op == "sub" else (update.op, update.operand)
        is_word = element.is_integer and element.bits >= 32 and operand.type.is_integer
        is_wider = operand.type.least <= element.least and element.most <= operand.type.most
        if is_word and op in _BITWISE_ATOMICS:
            call = f"atomic_{op}<{bool(update.old):d}>({address}, u{element.bits}({self.expr(operand)}))"
        elif is_word and op in ("min", "max") and is_wider:
            call = f"atomic_extreme<{bool(update.old):d}, {element}, {op == 'min':d}>({address}, {self.expr(operand)})"
        elif element.is_float and op == "add":
            call = f"atomic_sum<{bool(update.old):d}>({address}, {self.expr(cast(operand, element))})"
        else:
            change = f"[&]({element} value) {{ {self.name(seen)} = value; return {self.expr(new)}; }}"
            call = f"change_atomically<{element}>({address}, {change})"
        self.assign(old, f"{element}({call})")
