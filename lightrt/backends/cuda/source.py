"""The stages of a program as one file of CUDA C++."""

import functools
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from importlib import resources

from lightrt import _native
from lightrt.backends.cuda.expressions import literal, operation
from lightrt.backends.cuda.issuing import DeviceStage
from lightrt.backends.cuda.memory import THREAD
from lightrt.backends.cuda.runtime_calls import slot_type
from lightrt.backends.cuda.sharing import SHARED
from lightrt.backends.cuda.statements import Function
from lightrt.compiler import ir
from lightrt.compiler.analysis.affine import LoopFacts
from lightrt.compiler.analysis.dependence import Access
from lightrt.compiler.ir import Type, Var
from lightrt.compiler.ir.operations import TRUE, ZERO, apply, product_of, trip_count
from lightrt.compiler.ir.traversal import rewrite, walk
from lightrt.compiler.passes.compensation import compensate_sums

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
    if isinstance(stage.work, ir.Stage):
        _grid_loop(out, replace(stage.work, body=_accurate(stage.work.body)))
        _reduce(out, stage.work.reductions)
    else:
        out.body(_accurate(stage.work))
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


def _grid_loop(out: Function, stage: ir.Stage) -> None:
    """Thread t takes iterations t, t + threads, and so on. If they are not independent, thread 0 takes them all."""
    begins, lengths = ([Var(name, Type.I64) for _ in stage.axes] for name in ("begin", "length"))
    independent, trips = Var("independent", Type.BOOL), Var("trips", Type.I64)
    for axis, begin, length in zip(stage.axes, begins, lengths, strict=True):
        out.body((ir.Assign(begin, axis.begin), ir.Assign(length, trip_count(axis.begin, axis.end))))
    out.body((ir.Assign(independent, stage.independent), ir.Assign(trips, product_of(lengths))))
    out.body(tuple(ir.Assign(each.private, each.identity) for each in stage.reductions))
    has_cells = any(isinstance(stmt, ir.Reserve) for stmt in walk(stage.body))
    if has_cells:
        out.assign(THREAD, "i64(thread_number())")
        out.line("HeapBlocks blocks;")

    def set_indices(order: Sequence[int]) -> None:
        out.line("u64 rest = k;")
        for axis in reversed(order[1:]):
            out.assign(stage.axes[axis].index, f"{out.name(begins[axis])} + peel(rest, {out.name(lengths[axis])})")
        out.assign(stage.axes[order[0]].index, f"{out.name(begins[order[0]])} + i64(rest)")

    place: ir.Expr = ZERO
    for axis, begin, length in zip(stage.axes, begins, lengths, strict=True):
        place = apply("add", apply("mul", place, length), apply("sub", axis.index, begin))
    out.iteration, out.on_failure = out.expr(place), "goto done;"
    written_order, order = list(range(len(stage.axes))), _coalescing_order(stage)
    apart, count = out.name(independent), f"u64({out.name(trips)})"

    start = f"k = first_iteration({apart}, {count}), step = iteration_step({apart})"
    if stage.reductions and sum(1 for _ in walk(stage.body)) <= _SMALL_BODY:
        # Only a loop that is counted in advance unrolls with no exit between its loads.
        out.line("#pragma unroll 4")
        heading = f"for (u64 {start}, left = ({count} - k + step - 1) / step; left > 0; left--, k += step)"
    else:
        heading = f"for (u64 {start}; k < {count}; k += step)"
    with out.braces(heading):
        if has_cells:
            out.line("blocks.release();")
        if order == written_order:
            set_indices(order)
            out.body(stage.body)
        else:
            with out.braces(f"if ({apart})"):
                set_indices(order)
            with out.braces("else"):
                set_indices(written_order)
            # This thread may yet come to a failure that Python would have met first.
            out.on_failure = f"if ({apart}) goto next; else goto done;"
            out.body(stage.body)
            out.line("next:;")
    out.line("done:;")


def _coalescing_order(stage: ir.Stage) -> list[int]:
    """The axes, with last the one along which most accesses are dense: neighbouring threads differ in that one."""
    facts, votes = LoopFacts(stage.axes, stage.body), Counter[Var]()
    for access in walk(stage.body):
        if isinstance(access, Access):
            for index, stride in zip(access.indices, access.array.strides, strict=True):
                if isinstance(stride, ir.Const) and (form := facts.affine(index)):
                    votes.update(form.slopes.keys())
    written = list(range(len(stage.axes)))
    fastest = max(written, key=lambda axis: (votes[stage.axes[axis].index], axis))
    return written if fastest == written[-1] else sorted(written, key=lambda axis: -abs(axis - fastest))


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
    out.line("if (threadIdx.x != 0) return;")
