"""The passes that every back end wants, in order."""

from dataclasses import replace

from lightrt.compiler import ir
from lightrt.compiler.passes.accumulators import accumulate_in_registers
from lightrt.compiler.passes.check_hoisting import drop_proven_checks
from lightrt.compiler.passes.dead_code import remove_dead_code
from lightrt.compiler.passes.parallelize import SerialLoop, parallelize
from lightrt.compiler.passes.repeated_checks import merge_repeated_checks
from lightrt.profiling.passes import timed_pass


def optimize(program: ir.Program, parallel: bool, on_gpu: bool = False) -> tuple[ir.Program, list[SerialLoop]]:
    with timed_pass("drop proven checks"):
        body = drop_proven_checks(program.body)
    with timed_pass("remove dead code"):
        body = remove_dead_code(body)
    with timed_pass("parallelize"):
        body, serial_loops = parallelize(body, parallel, on_gpu)
    with timed_pass("merge repeated checks"):
        body = merge_repeated_checks(body)
    if program.fast_math:
        with timed_pass("accumulate in registers"):
            body = accumulate_in_registers(body)
    return replace(program, body=body), serial_loops
