"""How long code takes, roughly, in the units of Operation.cost."""

from lightrt.compiler import ir
from lightrt.compiler.ir import Apply, Body, Const, Expr, Stmt
from lightrt.compiler.ir.operations import OPERATIONS, product_of, trip_count
from lightrt.compiler.ir.traversal import bodies, operands, walk

#: A loop of at most this many iterations will be unrolled, so its checks belong to the loop around it.
SHORT_LOOP = 16

#: About as many threads as the largest GPUs run at once.
FULL_GPU = 1 << 18

#: Of calling a helper, and of a batch's launching a kernel that turns out to be short.
_CALL_COST, _LAUNCH_COST = 50, 1000
_CALLS = ir.Call | ir.Print | ir.LinearAlgebra | ir.Draw


def is_short(loop: ir.For) -> bool:
    return all(
        isinstance(axis.begin, Const)
        and isinstance(axis.end, Const)
        and axis.end.value - axis.begin.value <= SHORT_LOOP
        for axis in loop.axes
    )


def has_long_loop(body: Body) -> bool:
    return any(
        isinstance(stmt, ir.Loop | ir.Stage) or (isinstance(stmt, ir.For) and not is_short(stmt)) for stmt in walk(body)
    )


def arithmetic_cost(*exprs: Expr) -> int:
    cost, pending = 0, list(exprs)
    while pending:
        if isinstance(expr := pending.pop(), Apply):
            cost += OPERATIONS[expr.op].cost
            pending += expr.args
    return cost


def _own_cost(stmt: Stmt) -> int:
    if isinstance(stmt, ir.Assign):
        return arithmetic_cost(stmt.value)
    cost = arithmetic_cost(*operands(stmt)) + 1
    is_launch = isinstance(stmt, ir.CallPython) or (isinstance(stmt, ir.Call) and stmt.site is None)
    return cost + (_LAUNCH_COST if is_launch else _CALL_COST * isinstance(stmt, _CALLS))


def weight(body: Body, long_trips: int = 0) -> int:
    """The cost of running `body` once, if each loop of unknown length runs `long_trips` times."""
    total = 1
    for stmt in body:
        total += _own_cost(stmt)
        if not (inner := bodies(stmt)):
            continue
        trips = long_trips if isinstance(stmt, ir.For | ir.Loop | ir.Stage) else 1
        if isinstance(stmt, ir.For) and is_short(stmt):
            count = total_trips(stmt.axes)
            assert isinstance(count, ir.Const)
            trips = count.value
        if trips:
            total += trips * sum(weight(nested, long_trips) for nested in inner if nested)
    return total


def total_trips(axes: tuple[ir.Axis, ...]) -> Expr:
    return product_of(trip_count(axis.begin, axis.end) for axis in axes)
