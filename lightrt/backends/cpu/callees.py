"""The machine code with which a batch launches a kernel. native/launch/batch.c is its other half."""

import itertools

from lightrt import _native
from lightrt.backends.cpu import abi
from lightrt.backends.cpu.assembly import UNLIKELY, Function
from lightrt.compiler import ir
from lightrt.compiler.ir.outputs import context_slots
from lightrt.compiler.ir.traversal import targets

_serial_numbers = itertools.count()


class LinkedLaunch(ir.Callee):
    """The code of a launched program, as a batch calls it. It keeps that code alive."""

    def __init__(self, program: ir.Program, callee: _native.Callee, fails_later: bool) -> None:
        """With `fails_later`, as on a GPU, the launch says which it is before it runs."""
        self._fails_later = fails_later
        self._name = program.name
        self._context_slots = len(program.inputs)
        self._result_slots = [len(result.slots) for result in program.results]
        self._callee = callee
        self._number = next(_serial_numbers)

    def __str__(self) -> str:
        return f"launch {self._name}#{self._number}"

    def call(self, launch: ir.Launch) -> ir.Call:
        """The shim takes the program's context and then the number of the launch."""
        context = (slot for each in launch.arguments for slot in context_slots(each))
        return ir.Call(targets(launch), self, ir.Output("tuple", (*context, launch.number)), None)

    def write_shim(self, out: Function, name: str) -> None:
        module, (*data, entry_at, run_timed_at, explain_failure_at) = out.module, self._callee.addresses()
        callee, countdown, code = (
            module.import_data(f"{name}_{part}", address)
            for part, address in zip(("callee", "countdown", "code"), data, strict=True)
        )
        entry = module.import_function(f"{name}_entry", entry_at, "i32", ["ptr"] * 2)
        run_timed = module.import_function("run_timed", run_timed_at, "i32", ["ptr"] * 3)
        explain_failure = module.import_function("explain", explain_failure_at, "void", ["ptr", "ptr", "i32", "i64"])
        outcome, timed, untimed, after = out.cell("i32"), out.label(), out.label(), out.label()
        number = out.value(f"load i64, ptr {out.slot('%arguments', self._context_slots)}")
        if self._fails_later:
            out.do(f"store ptr {callee}, ptr {out.slot('%frame', _native.FRAME_ORIGIN)}")
            out.do(f"store i64 {number}, ptr {out.slot('%frame', _native.FRAME_ORIGIN + 1)}")

        left = out.value(f"sub i64 {out.value(f'load atomic i64, ptr {countdown} monotonic, align 8')}, 1")
        out.branch(out.value(f"icmp sle i64 {left}, 0"), timed, untimed, UNLIKELY)
        out.place(timed)
        status = out.value(f"call i32 {run_timed}(ptr {callee}, ptr %arguments, ptr %frame)")
        out.do(f"store i32 {status}, ptr {outcome}")
        out.end_block(f"br label %{after}")

        out.place(untimed)
        out.do(f"store atomic i64 {left}, ptr {countdown} monotonic, align 8")
        running = out.slot("%frame", _native.FRAME_CODE)
        batch = out.value(f"load ptr, ptr {running}")
        out.do(f"store ptr {code}, ptr {running}")
        out.do(f"store i32 {out.value(f'call i32 {entry}(ptr %arguments, ptr %frame)')}, ptr {outcome}")
        out.do(f"store ptr {batch}, ptr {running}")

        out.place(after)
        if self._fails_later:  # the batch may have stages of its own
            out.do(f"store ptr null, ptr {out.slot('%frame', _native.FRAME_ORIGIN)}")
        status = out.value(f"load i32, ptr {outcome}")
        with out.when(out.value(f"icmp slt i32 {status}, {abi.STATUS_OK}"), UNLIKELY):
            out.do(f"call void {explain_failure}(ptr {callee}, ptr %frame, i32 {status}, i64 {number})")
            out.end_block(f"ret i32 {abi.STATUS_ABANDONED}")
        out.do(f"store i64 {out.value(f'sext i32 {status} to i64')}, ptr %results")
        positions = (position for count in self._result_slots for position in range(count))
        for target, position in enumerate(positions, 1):
            slot = out.value(f"load i64, ptr {out.slot('%frame', position)}")
            out.do(f"store i64 {slot}, ptr {out.slot('%results', target)}")
        out.end_block(f"ret i32 {abi.STATUS_OK}")
