"""The stages of a program as one file of CUDA C++."""

import functools
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from importlib import resources

from lightrt import _native
from lightrt.backends.cuda.expressions import literal, operation
from lightrt.backends.cuda.grid import Grid
from lightrt.backends.cuda.issuing import DeviceStage
from lightrt.backends.cuda.memory import THREAD
from lightrt.backends.cuda.runtime_calls import slot_type
from lightrt.backends.cuda.sharing import SHARED
from lightrt.backends.cuda.statements import Function
from lightrt.compiler import ir
from lightrt.compiler.analysis.effects import effects_of
from lightrt.compiler.ir import Type, Var
from lightrt.compiler.ir.operations import TRUE, ZERO, all_of, apply, product_of, trip_count
from lightrt.compiler.ir.traversal import rewrite, walk
from lightrt.compiler.passes.arraycode.compensation import compensate_sums

#: What the prelude must agree on with the launcher.
_CONSTANTS = (
    "BLOCK_THREADS", "FRAME_VALUES", "HEADER_SLOTS", "LOG_SLOTS", "PARTIAL_SLOTS", "SHARED_SLOTS", "STATUS_BYTES",
    "WORKSPACE_BYTES",
)  # fmt: skip

#: A reduction with at most this many statements waits mostly for memory, so it should have several loads in flight.
_SMALL_BODY = 16


def stage_name(number: int) -> str:
    return f"stage{number}"


@functools.cache
def prelude() -> str:
    constants = "".join(f"#define {name} {getattr(_native, name)}\n" for name in _CONSTANTS)
    return constants + resources.files(__package__).joinpath("prelude.cuh").read_text()


def write_source(stages: Sequence[DeviceStage]) -> str:
    return "\n".join([prelude(), *(_kernel(stage_name(number), stage) for number, stage in enumerate(stages))])


def _kernel(name: str, stage: DeviceStage) -> str:
    out = Function()
    out.line("const Launch launch = given.launch;")
    out.line("if (has_stopped(launch)) return;")
    out.assign(SHARED, "ptr(launch.workspace->shared)")
    for number, var in enumerate(stage.parameters):
        out.assign(var, f"{var.type}(given.p{number})")
    out.body(stage.before)
    if stage.guard != TRUE:
        out.line(f"if (!{out.expr(stage.guard)}) return;")
    if stage.grid:
        _grid_loop(out, stage.grid)
        _reduce(out, stage.grid.stage.reductions)
        if stage.serial and effects_of(stage.grid.stage.body).may_fail:
            out.line("if (has_failed(launch)) return;")
    out.body(_accurate(stage.serial))
    out.body(stage.after)

    members = "".join(f" {slot_type(var.type)} p{number};" for number, var in enumerate(stage.parameters))
    return "\n".join(
        [
            f"struct {name}_arguments {{ Launch launch;{members} }};",
            f'static_assert(sizeof({name}_arguments) == 8 * (HEADER_SLOTS + {len(stage.parameters)}), "a slot each");',
            f'extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) {name}(const {name}_arguments given) {{',
            *out.lines(),
            "}\n",
        ]
    )


def _accurate(body: ir.Body) -> ir.Body:
    """A sum that one thread makes alone would otherwise be far less accurate than numpy's."""

    def with_one_axis(stmt: ir.Stmt) -> ir.Body | None:
        if not isinstance(stmt, ir.For) or len(stmt.axes) == 1:
            return None
        return (replace(stmt, axes=stmt.axes[:1], body=rewrite((replace(stmt, axes=stmt.axes[1:]),), with_one_axis)),)

    return compensate_sums(rewrite(body, with_one_axis))


def _grid_loop(out: Function, grid: Grid) -> None:
    """A loop for each dimension, as grid.py describes. If the iterations are not independent, thread 0 takes all."""
    stage, counter = grid.stage, "u32" if grid.is_narrow else "u64"
    begins, lengths = ({axis: Var(name, Type.I64) for axis in stage.axes} for name in ("begin", "length"))
    for axis in stage.axes:
        out.body((ir.Assign(begins[axis], axis.begin), ir.Assign(lengths[axis], trip_count(axis.begin, axis.end))))
    out.body((ir.Assign(independent := Var("independent", Type.BOOL), stage.independent),))
    out.body(tuple(ir.Assign(each.private, each.identity) for each in stage.reductions))
    has_cells = any(isinstance(stmt, ir.Reserve) for stmt in walk(stage.body))
    if has_cells:
        out.assign(THREAD, "i64(thread_number())")
        out.line("HeapBlocks blocks;")
    apart = out.name(independent)
    if not grid.is_narrow:
        is_full = out.expr(all_of(apply("gt", length, 0) for length in lengths.values()))
        out.line(f"if (!{is_full} || !({apart} || thread_number() == 0)) goto done;")

    place: ir.Expr = ZERO
    for axis in stage.axes:
        place = apply("add", apply("mul", place, lengths[axis]), apply("sub", axis.index, begins[axis]))
    # Out of the written order, this thread may yet come to a failure that Python would have met first.
    on_failure = "goto done;" if grid.keeps_order else "goto next;"

    with ExitStack() as loops, out.in_iteration(out.expr(place), on_failure, grid.narrow_arrays):
        for name, axes in grid.loops:
            count = f"{counter}({out.expr(product_of(lengths[axis] for axis in axes))})"
            start, step = f"{counter} {name} = FIRST({name}, {apart})", f"{counter}(STEP({name}, {apart}))"
            if name == grid.loops[-1][0] and stage.reductions and sum(1 for _ in walk(stage.body)) <= _SMALL_BODY:
                # Only a loop that is counted in advance unrolls with no exit between its loads.
                out.line("#pragma unroll 4")
                heading = f"for ({start}, left = turns_left({name}, {step}, {count}); left; left--, {name} += {step})"
            else:
                out.line("#pragma unroll 1")
                heading = f"for ({start}; {name} < {count}; {name} += {step})"
            loops.enter_context(out.braces(heading))
            out.line(f"{counter} {name}_rest = {name};")
            for axis in reversed(axes):
                steps = f"{name}_rest" if axis is axes[0] else f"peel({name}_rest, {out.name(lengths[axis])})"
                out.assign(axis.index, f"{out.name(begins[axis])} + i64({steps})")
        if has_cells:
            out.line("blocks.release();")
        out.body(_accurate(stage.body))
        out.line("next:;")
    out.line("done:;")


def _reduce(out: Function, reductions: tuple[ir.Reduction, ...]) -> None:
    """Each block folds its threads' values, and the last to finish folds the blocks'. One thread goes on."""
    if not reductions:
        return
    folds = []
    for number, each in enumerate(reductions):
        type = each.private.type
        folds.append(f"[]({type} a, {type} b) {{ return {operation(each.op, ['a', 'b'], type)}; }}")
        out.line(f"publish_partial(launch, {number}, {out.name(each.private)}, {folds[-1]});")
    out.line("if (!is_last_block(launch)) return;")
    for number, (each, fold) in enumerate(zip(reductions, folds, strict=True)):
        out.assign(each.total, f"fold_partials(launch, {number}, {literal(each.identity)}, {fold})")
    out.line("if (thread_in_block() != 0) return;")
