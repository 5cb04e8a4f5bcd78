"""The passes that every back end wants, in order."""

from collections.abc import Callable
from dataclasses import replace

from lightrt.compiler import ir
from lightrt.compiler.ir import Body
from lightrt.compiler.ir.verify import checked
from lightrt.compiler.passes.accumulators import accumulate_in_registers
from lightrt.compiler.passes.arraycode.copies import propagate_copies
from lightrt.compiler.passes.arraycode.fusion import fuse
from lightrt.compiler.passes.arraycode.garbage import collect_garbage
from lightrt.compiler.passes.arraycode.interchange import interchange_loops
from lightrt.compiler.passes.arraycode.versioning import version_loops
from lightrt.compiler.passes.checks.nest_checks import hoist_nest_checks
from lightrt.compiler.passes.checks.proven_checks import drop_proven_checks
from lightrt.compiler.passes.checks.repeated_checks import merge_repeated_checks
from lightrt.compiler.passes.dead_code import remove_dead_code
from lightrt.compiler.passes.gpu.device_scalars import keep_scalars_on_device
from lightrt.compiler.passes.gpu.split_reductions import split_reductions
from lightrt.compiler.passes.gpu.statement_fusion import fuse_statements
from lightrt.compiler.passes.launch_fusion import fuse_launches
from lightrt.compiler.passes.parallel.parallelize import SerialLoop, parallelize
from lightrt.compiler.passes.updates import find_updates
from lightrt.profiling.passes import timed_pass


def optimize(program: ir.Program, on_gpu: bool = False) -> tuple[ir.Program, list[SerialLoop]]:
    """Also says why the loops that matter are not parallel, where they are not."""
    options, serial_loops = program.options, list[SerialLoop]()

    def run(name: str, rewrite: Callable[[Body], Body]) -> None:
        nonlocal program
        with timed_pass(name):
            program = checked(replace(program, body=rewrite(program.body)), after=name)

    checked(program, after="the front end")
    run("drop proven checks", drop_proven_checks)
    run("remove dead code", remove_dead_code)
    run("find updates", find_updates)
    before = program.body
    run("fuse", fuse)
    run("version loops", version_loops)
    if program.body is not before:
        run("propagate copies", propagate_copies)
    run("remove dead code", remove_dead_code)
    if options.is_batch:
        run("fuse launches", lambda body: fuse_launches(body, simplified))
    if on_gpu and options.is_batch:
        run("keep scalars on the device", lambda body: remove_dead_code(keep_scalars_on_device(body)))
    if on_gpu and options.parallel:
        run("fuse statements", lambda body: remove_dead_code(fuse_statements(body)))
    if not on_gpu:
        run("hoist the checks of nests", hoist_nest_checks)
    run("parallelize", lambda body: parallelize(body, options, on_gpu, serial_loops.append))
    if on_gpu:
        with timed_pass("split reductions"):
            program = checked(split_reductions(program), after="split reductions")
    else:
        run("interchange loops", interchange_loops)
    run("merge repeated checks", merge_repeated_checks)
    if options.fast_math:
        run("accumulate in registers", accumulate_in_registers)
    if not on_gpu:  # there scratch memory makes garbage too, so the back end does this once it has planned that
        run("collect garbage", collect_garbage)
    return program, serial_loops


def simplified(program: ir.Program) -> Body:
    """As far as `optimize` takes it before it looks for parallel loops."""
    return remove_dead_code(
        propagate_copies(version_loops(fuse(find_updates(remove_dead_code(drop_proven_checks(program.body))))))
    )
