"""A parallel stage: its body becomes a function of a range, which native/exec/stage.c runs inline or on the pool."""

import itertools

from lightrt.backends.cpu import abi, schedule
from lightrt.backends.cpu.lowering import Lowering
from lightrt.compiler import ir
from lightrt.compiler.analysis.cost import total_trips
from lightrt.compiler.analysis.workload import workload
from lightrt.compiler.ir import Expr, Type, Var
from lightrt.compiler.ir.operations import ONE, TRUE, ZERO, all_of, apply, const, select
from lightrt.compiler.ir.traversal import assigned, reads, walk
from lightrt.compiler.passes.arraycode.compensation import add_back, add_exactly
from lightrt.compiler.passes.arraycode.flattening import flatten

#: Work that is over before the launcher could decide anything about it.
_TRIVIAL_WORK = 1024

#: A reduction is cut into at most this many blocks, each with at least half this much work. Neither depends on the
#: number of threads, so neither does the rounding of a sum.
_MOST_BLOCKS = 128
_LEAST_BLOCK_WORK = 16384

#: The results of the blocks are on the stack, so a loop with very many reductions has fewer blocks.
_MOST_PARTIALS = 4096

_BODY_PARAMETERS = "ptr noalias %captured, ptr %frame, i64 %begin, i64 %end, ptr noalias %partials"


def launch_stage(host: Lowering, stage: ir.Stage) -> None:
    load = workload(stage)
    work = load.total
    decision, stage = flatten(stage, schedule.STRIP)
    host.body(decision)
    stage, iterations_to_a_row = schedule.by_rows(stage)
    axes, body = stage.axes, stage.body
    out, index = host.out, host.out.module.stages
    out.module.stages += 1

    begin, end = Var("begin", Type.I64), Var("end", Type.I64)
    ranged = schedule.stage_body(stage, begin, end)
    private = assigned(ranged) | {begin, end} | {each.private for each in stage.reductions}
    captured = [var for var in dict.fromkeys(reads(ranged)) if var not in private]

    def outline(concurrent: bool) -> str:
        function = out.module.define(f"stage{index}{'_shared' * concurrent}", _BODY_PARAMETERS, internal=True)
        inside = Lowering(function, host.fast_math, concurrent=concurrent)
        inside.read_slots("%captured", captured)
        inside.assign(begin, "%begin")
        inside.assign(end, "%end")
        inside.whole_body(tuple(ir.Assign(each.private, each.identity) for each in stage.reductions) + ranged)
        inside.write_slots("%partials", (each.private for each in stage.reductions))
        inside.return_(abi.STATUS_OK)
        return function.symbol

    alone = outline(concurrent=False)
    has_atomics = any(isinstance(stmt, ir.Update) and stmt.atomic for stmt in walk(body))
    shared = outline(concurrent=True) if has_atomics else alone

    environment = out.block(len(captured))
    host.write_slots(environment, captured)
    most_blocks = min(_MOST_BLOCKS, max(_MOST_PARTIALS // max(len(stage.reductions), 1), 2))
    partials = out.scratch(most_blocks * len(stage.reductions))
    trips = host.named(host.expr(total_trips(axes)), Type.I64)
    least_block = _least_block(load.typical * iterations_to_a_row)
    is_one_block = apply("le", trips, least_block) if stage.reductions else TRUE
    is_trivial = all_of([is_one_block, apply("le", work, _TRIVIAL_WORK)])
    blocks = host.assign(Var("blocks", Type.I64, mutable=True), "1")

    direct, through_launcher, after = out.label(), out.label(), out.label()
    out.branch(host.expr(apply("le", trips, 1) if load.irregular else is_trivial), direct, through_launcher)
    out.place(direct)
    host.call_or_return(alone, f"ptr {environment}, ptr %frame, i64 0, i64 {host.expr(trips)}, ptr {partials}")
    out.end_block(f"br label %{after}")

    out.place(through_launcher)
    block: Expr = ZERO
    if stage.reductions:
        block = host.named(host.expr(_block_length(trips, least_block, most_blocks)), Type.I64)
        host.assign(blocks, host.expr(_divide_up(trips, block)))
    if_safe = out.value(f"select i1 {host.expr(stage.independent)}, ptr {shared}, ptr null")
    pointers = [host.named(each, Type.PTR) for each in (alone, if_safe, environment, partials)]
    members = [*pointers[:3], trips, work, const(load.irregular), block, const(len(stage.reductions))]
    members += pointers[3], const(index)  # in the order of Stage in native/exec/abi.h
    description = out.block(len(members))
    host.write_slots(description, members)
    host.call_or_return(host.runtime_call(abi.RUN_STAGE), f"ptr %frame, ptr {description}")

    out.place(after)
    if stage.reductions:
        _combine(host, stage.reductions, partials, blocks)


def _least_block(work_per_iteration: int) -> int:
    """A power of two."""
    return 1 << max(_LEAST_BLOCK_WORK // work_per_iteration, 1).bit_length() - 1


def _divide_up(count: Expr, divisor: Expr) -> Expr:
    return apply("add", apply("quot", apply("sub", count, 1), divisor), 1)


def _block_length(trips: Expr, least: int, most_blocks: int) -> Expr:
    """Blocks are equal and even in number, so that threads get the same data as in a loop that has no reduction."""
    pairs = apply("min", apply("max", _divide_up(trips, const(2 * least)), 1), most_blocks // 2)
    unit = const(schedule.VECTOR_MULTIPLE if least >= 4 * schedule.VECTOR_MULTIPLE else 1)
    halved = apply("mul", _divide_up(_divide_up(trips, apply("mul", pairs, 2)), unit), unit)
    return select(apply("le", trips, least), const(least), halved)


def _combine(host: Lowering, reductions: tuple[ir.Reduction, ...], partials: str, blocks: Var) -> None:
    """In the order of the blocks."""
    out = host.out
    totals = [Var("total", each.total.type, mutable=True) for each in reductions]
    host.read_slots(partials, totals)
    errors = {
        total: Var("error", total.type, mutable=True)
        for each, total in zip(reductions, totals, strict=True)
        if each.op == "accurate_sum"
    }
    host.body(tuple(ir.Assign(error, const(0, error.type)) for error in errors.values()))
    with out.counting(host.expr(ONE), host.expr(blocks), rare=True) as block:
        row = out.slot(partials, out.value(f"mul i64 {block}, {len(reductions)}"))
        parts = [Var("part", total.type) for total in totals]
        host.read_slots(row, parts)
        for each, total, part in zip(reductions, totals, parts, strict=True):
            strict = {"sum": "add", "product": "mul"}.get(each.op, each.op)
            step = (ir.Assign(total, apply(strict, total, part)),)
            host.body(add_exactly(total, part, errors[total]) if total in errors else step)
    host.body(tuple(itertools.starmap(add_back, errors.items())))
    for each, total in zip(reductions, totals, strict=True):
        host.assign(each.total, host.expr(total))
