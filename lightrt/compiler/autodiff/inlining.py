"""Replaces a launch by the body of its program, so that one transformation sees all that a batch does."""

from dataclasses import replace

from lightrt.compiler import ir
from lightrt.compiler.errors import CompileError
from lightrt.compiler.ir import Body, Stmt, Var
from lightrt.compiler.ir.clone import clone
from lightrt.compiler.ir.operations import const
from lightrt.compiler.ir.outputs import context_slots
from lightrt.compiler.ir.traversal import rewrite, targets, walk
from lightrt.compiler.pipeline import simplified


def inlined(launch: ir.Launch, sites: list[ir.Site], as_outermost: bool = True) -> Body:
    """The program's sites are added to `sites`. Its array code has been fused, and is not fused again."""
    program = launch.program
    if any(isinstance(stmt, ir.RawLaunch) for stmt in program.body):
        raise CompileError(f"{program.name!r} is a RawKernel, which has no derivative", launch.location)
    body = simplified(program)

    # Each copy has variables of its own, and its mutable ones start from zero at each launch.
    inputs = {var: replace(var) for var in program.inputs}
    locals_ = {var: replace(var) for stmt in walk(body) for var in targets(stmt) if var.mutable}
    given = dict(zip(inputs, (slot for each in launch.arguments for slot in context_slots(each)), strict=True))
    constants = {var: slot for var, slot in given.items() if isinstance(slot, ir.Const)}
    held = {var: replace(var, mutable=True) for var in targets(launch)}
    start = [*map(ir.Assign, inputs.values(), given.values()), *map(_zeroed, (*locals_.values(), *held.values()))]
    end, first_site = ir.Label("launched"), len(sites)
    sites += (replace(site, number=first_site + site.number) for site in program.sites)

    def visit(stmt: Stmt) -> Body | None:
        match stmt:
            case ir.Return(number, output):
                results = map(ir.Assign, map(held.__getitem__, launch.results[number]), output.slots)
                return *results, ir.Assign(held[launch.which], const(number)), ir.Exit(end)
            case ir.For():
                order = stmt.order if program.options.parallel else ir.Order.SERIAL
                return (replace(stmt, body=rewrite(stmt.body, visit), order=order, defines=None),)
            case ir.Store():
                return (replace(stmt, is_local=False),)  # a copy of its pointer may be kept for the reverse sweep
            case ir.Seed():
                return (replace(stmt, is_kept=True),)  # a plain launch draws it, though a derivative may not need it
            case ir.Launch():
                return inlined(stmt, sites)
        site = getattr(stmt, "site", None)
        return site and (replace(stmt, site=replace(site, number=first_site + site.number)),)

    body = clone(body, {**inputs, **constants, **locals_})
    if as_outermost and not program.options.is_batch:
        body = rewrite(body, _marked_as_outermost)
    body = rewrite(body, visit)
    return *start, ir.Block(end, body), *map(ir.Assign, held, held.values())


def _zeroed(var: Var) -> Stmt:
    return ir.Assign(var, const(0, var.type))


def _marked_as_outermost(stmt: Stmt) -> Body | None:
    """What a kernel's outermost loop declares still holds when that loop comes to stand inside a batch's."""
    if isinstance(stmt, ir.For):
        return (replace(stmt, as_outermost=True),)
    return (stmt,) if isinstance(stmt, ir.Loop) else None
