"""Writes LLVM assembly. No name or string of the user's ever appears in it."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from lightrt.compiler import ir
from lightrt.compiler.ir import Type

PREFIX = "lightrt"  # of every symbol of ours
UNLIKELY = "!prof !0"

#: Fast math would otherwise estimate reciprocal roots, which gains little and does not even get 1 / sqrt(1) right.
#: A large frame touches each page on its way down, so it cannot step over the guard of a stack that is too small.
_ATTRIBUTES = 'nounwind "reciprocal-estimates"="none" "probe-stack"="inline-asm"'

#: The group of attributes that depend on the processor. jit.py defines it.
TUNING = "#0"

#: LLVM avoids AVX-512's full width by default, since it lowers the clock. Long arithmetic gains far more than that.
_WIDE_VECTORS = '"prefer-vector-width"="512"'

_METADATA = """
!0 = !{!"branch_weights", i32 1, i32 2000}
!1 = !{!"llvm.loop.vectorize.width", i32 1}
!2 = !{!"llvm.loop.interleave.count", i32 1}
!3 = !{!"llvm.loop.unroll.disable"}
!4 = !{!"llvm.loop.align", i32 32}
!5 = !{!"llvm.loop.isvectorized", i32 1}
!6 = !{!"llvm.loop.vectorize.followup_epilogue", !3, !5}
"""
_FIRST_FREE_NODE = 7


def llvm_type(type: Type) -> str:
    return {Type.BOOL: "i1", Type.F32: "float", Type.F64: "double", Type.PTR: "ptr"}.get(type) or f"i{type.bits}"


def memory_type(type: Type) -> str:
    return "i8" if type is Type.BOOL else llvm_type(type)


def literal(constant: ir.Const) -> str:
    if constant.type.is_float:
        return "0x" + struct.pack(">d", constant.value).hex().upper()  # a float is written as the equal double
    if constant.type is Type.BOOL:
        return "true" if constant.value else "false"
    return "null" if constant.type is Type.PTR and not constant.value else str(constant.value)


def literal_value(text: str) -> float | None:
    """The float that `literal` wrote as this text, if it did."""
    return struct.unpack(">d", bytes.fromhex(text[2:]))[0] if text.startswith("0x") else None


class Module:
    def __init__(self) -> None:
        self.stages = 0
        self.stack_words = 0  # in the blocks of all its functions
        self.imports: dict[str, int] = {}  # by symbol
        self.shims: dict[Any, str] = {}  # by the function of an ir.Call
        self.njit_callees: list[Any] = []
        self._declarations: dict[str, str] = {}
        self._kept: dict[str, None] = {}  # an ordered set of symbols
        self._functions: list[Function] = []
        self._nodes: list[str] = []

    def declare(self, name: str, result: str, parameters: list[str], attributes: str = "") -> str:
        self._declarations[name] = f"declare {result} @{name}({', '.join(parameters)}) {attributes}"
        return f"@{name}"

    def keep(self, symbol: str) -> None:
        """Stop LLVM from dropping a declaration that nothing uses yet."""
        self._kept[symbol] = None
        table = f"[{len(self._kept)} x ptr] [{', '.join(f'ptr {each}' for each in self._kept)}]"
        self._declarations["llvm.compiler.used"] = (
            f'@llvm.compiler.used = appending global {table}, section "llvm.metadata"'
        )

    def import_function(self, name: str, address: int, result: str, parameters: list[str]) -> str:
        """The loader supplies the address, so the code is the same in every process."""
        self.imports[f"{PREFIX}_{name}"] = address
        return self.declare(f"{PREFIX}_{name}", result, parameters)

    def import_data(self, name: str, address: int) -> str:
        self.imports[symbol := f"{PREFIX}_{name}"] = address
        self._declarations[symbol] = f"@{symbol} = external global [0 x i64]"
        return f"@{symbol}"

    def define_table(self, symbol: str, words: list[int]) -> None:
        """Of constants that LLVM must load from here, and not fold into their users."""
        table = f"[{len(words)} x i64] [{', '.join(f'i64 {word}' for word in words)}]"
        self._declarations[symbol] = f"{symbol} = private externally_initialized constant {table}"

    def define(self, name: str, parameters: str, internal: bool, inline: bool = False) -> "Function":
        symbol = f"@{PREFIX}_{name}"
        inlining = "alwaysinline" if inline else "noinline" * internal
        header = f"define {'internal ' * internal}i32 {symbol}({parameters}) {_ATTRIBUTES} {TUNING} {inlining}"
        return self.add_function(symbol, header)

    def add_function(self, symbol: str, header: str) -> "Function":
        self._functions.append(Function(self, symbol, header))
        return self._functions[-1]

    def shim(self, callee: Any) -> str:
        """The function through which an ir.Call reaches `callee`: ours if it can write one, or else numba's."""
        if callee not in self.shims:
            if hasattr(callee, "write_shim"):
                name = f"call{len(self.shims)}"
                out = self.define(name, "ptr %arguments, ptr %results, ptr %frame", internal=True, inline=True)
                callee.write_shim(out, name)
                self.shims[callee] = out.symbol
            else:
                self.njit_callees.append(callee)
                self.shims[callee] = self.declare(callee.shim_name(PREFIX), "i32", ["ptr"] * 3)
        return self.shims[callee]

    def access_group(self) -> str:
        node = f"!{_FIRST_FREE_NODE + len(self._nodes)}"
        self._nodes.append(f"{node} = distinct !{{}}")
        return node

    def loop_hint(self, rare: bool, independent: str | None = None) -> str:
        """A rare loop is neither vectorised nor unrolled. Any other starts where the processor starts decoding,
        and what its vectors leave over is not unrolled, which would cost every row a dozen more counters."""
        node = f"!{_FIRST_FREE_NODE + len(self._nodes)}"
        parallel = f', !{{!"llvm.loop.parallel_accesses", {independent}}}' if independent else ""
        self._nodes.append(f"{node} = distinct !{{{node}, {'!1, !2, !3' if rare else '!4, !6'}{parallel}}}")
        return f"!llvm.loop {node}"

    def __str__(self) -> str:
        return "\n".join([*map(str, self._functions), *self._declarations.values(), _METADATA, *self._nodes])


class Function:
    def __init__(self, module: Module, symbol: str, header: str) -> None:
        self.module = module
        self.symbol = symbol
        self._header = header
        self._allocations: list[str] = []
        self._start: list[str] = []
        self._lines: list[str] = []
        self._count = 0
        self._scratch_words = 0
        self._may_vectorize = False  # the loop that is being written

    def _fresh(self, stem: str) -> str:
        self._count += 1
        return f"{stem}{self._count}"

    def do(self, instruction: str) -> None:
        self._lines.append(instruction)

    def value(self, instruction: str) -> str:
        name = self._fresh("%v")
        self._lines.append(f"{name} = {instruction}")
        return name

    def cell(self, type: str, initial: str | None = None) -> str:
        name = self._fresh("%m")
        self._allocations.append(f"{name} = alloca {type}")
        if initial is not None:
            self._allocations.append(f"store {type} {initial}, ptr {name}")
        return name

    def prefer_wide_vectors(self) -> None:
        """For the sake of the loop that is being written, if any. LLVM can only be told for a whole function."""
        if self._may_vectorize and _WIDE_VECTORS not in self._header:
            self._header += f" {_WIDE_VECTORS}"

    def opaque(self, type: str, value: str) -> str:
        """The same value, of which LLVM knows nothing."""
        self.do(f"store volatile {type} {value}, ptr {(cell := self.cell(type))}")
        return self.value(f"load volatile {type}, ptr {cell}")

    def block(self, words: int) -> str:
        self.module.stack_words += words
        return self.cell(f"[{words} x i64]")

    def scratch(self, words: int) -> str:
        """The one block that every caller shares, so it keeps nothing for later."""
        self.module.stack_words += max(words - self._scratch_words, 0)
        self._scratch_words = max(words, self._scratch_words)
        return "%scratch"

    @contextmanager
    def at_start(self) -> Iterator[None]:
        """Go back to just after `end_start`, to write what need be done only once."""
        lines, self._lines = self._lines, self._start
        yield
        self._lines = lines

    def end_start(self) -> None:
        self._start, self._lines = self._lines, []

    def slot(self, block: str, position: int | str) -> str:
        return self.value(f"getelementptr inbounds i64, ptr {block}, i64 {position}")

    def label(self) -> str:
        return self._fresh("b")

    def place(self, label: str) -> None:
        """Fall through to `label`, and go on from there."""
        self._lines += f"br label %{label}", f"{label}:"

    def end_block(self, terminator: str) -> None:
        """What follows is unreachable until a label is placed, but must still be in a block."""
        self._lines += terminator, f"{self.label()}:"

    def branch(self, condition: str, if_true: str, if_false: str, hint: str = "") -> None:
        self.end_block(f"br i1 {condition}, label %{if_true}, label %{if_false}{', ' * bool(hint)}{hint}")

    @contextmanager
    def when(self, condition: str, hint: str = "") -> Iterator[None]:
        then, after = self.label(), self.label()
        self.branch(condition, then, after, hint)
        self.place(then)
        yield
        self.place(after)

    @contextmanager
    def counting(self, begin: str, end: str, rare: bool, independent: str | None = None) -> Iterator[str]:
        counter, head = self.cell("i64"), self.label()
        self.do(f"store i64 {begin}, ptr {counter}")
        with self.when(self.value(f"icmp slt i64 {begin}, {end}")):
            self.place(head)
            index, after = self.value(f"load i64, ptr {counter}"), self.label()
            outer, self._may_vectorize = self._may_vectorize, not rare
            yield index
            self._may_vectorize = outer
            following = self.value(f"add nsw i64 {index}, 1")
            self.do(f"store i64 {following}, ptr {counter}")
            self.branch(
                self.value(f"icmp slt i64 {following}, {end}"), head, after, self.module.loop_hint(rare, independent)
            )
            self.place(after)

    def __str__(self) -> str:
        allocations = f"%scratch = alloca [{self._scratch_words} x i64]", *self._allocations
        return "\n".join([f"{self._header} {{", "entry:", *allocations, *self._start, *self._lines, "unreachable", "}"])
