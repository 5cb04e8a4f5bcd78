"""Small programs written directly as IR, and an interpreter for them, so that a pass is tested with no back end."""

import itertools

import numpy as np

from lightrt.compiler import ir
from lightrt.compiler.errors import Location
from lightrt.compiler.ir import Type, Var
from lightrt.compiler.ir.operations import OPERATIONS, ZERO, const, product_of
from lightrt.compiler.ir.outputs import numbers_output
from lightrt.compiler.ir.traversal import assigned, reads, walk
from lightrt.compiler.ir.verify import verify

HERE = Location("small.py", 1, "small", "")
SITE = ir.Site(0, "IndexError", numbers_output(), print)
RETURN = ir.Return(0, ir.Output("constant"))
_positions = itertools.count()


def integer(name, mutable=False):
    return Var(name, Type.I64, mutable)


def array(name, rank=1, element=Type.I64):
    """A dense argument."""
    extents = tuple(integer(f"{name}.shape{axis}") for axis in range(rank))
    strides = tuple(product_of(extents[axis + 1 :], const(element.bytes)) for axis in range(rank))
    return ir.Array(
        name, element, Var(name, Type.PTR), extents, strides, True, frozenset([ir.Buffer(next(_positions))])
    )


def loop(index, end, *body, begin=ZERO, order=ir.Order.PYTHON):
    return ir.For((ir.Axis(index, begin, end),), body, order, HERE)


def temporary(name, *extents):
    """A scratch array, and the statement that allocates it."""
    data, buffer = Var(name, Type.PTR), ir.Buffer(object())
    strides = tuple(product_of(extents[axis + 1 :], const(8)) for axis in range(len(extents)))
    made = ir.Array(name, Type.I64, data, extents, strides, True, frozenset([buffer]))
    return made, ir.Allocate(None, data, buffer, np.dtype(np.int64), extents, False, False, SITE)


def array_loop(target, element, **marks):
    """target[i] = element(i), where that gives the loads and then the value."""
    i = integer("i")
    *loads, value = element(i)
    axes = (ir.Axis(i, ZERO, target.extents[0], is_independent=True),)
    return ir.For(axes, (*loads, ir.Store(target, (i,), value)), ir.Order.INDEPENDENT, HERE, **marks)


def producer(name, extent, element):
    made, allocation = temporary(name, extent)
    return made, (allocation, array_loop(made, element, defines=made))


def mapped(source, change=lambda x: x, at=lambda i: i):
    """An `element` for the two functions above."""

    def element(i):
        x = integer("x")
        return ir.Load(x, source, (at(i),)), change(x)

    return element


def checked_load(target, source, index):
    at = integer("at")
    return ir.Index(at, index, source.extents[0], SITE), ir.Load(target, source, (at,))


def program(*body, **options):
    """Its inputs are the immutable variables that it never assigns."""
    defined = assigned(body)
    inputs = tuple(dict.fromkeys(var for var in reads(body) if not var.mutable and var not in defined))
    ending = () if body and isinstance(body[-1], ir.Return) else (RETURN,)
    result = (*body, *ending)[-1].output
    return ir.Program("small", HERE, inputs, (*body, *ending), (result,), (SITE,), ir.BuildOptions(**options))


def valid(body):
    verify(program(*body), after="the pass under test")
    return body


def found(kind, body):
    return [stmt for stmt in walk(body) if isinstance(stmt, kind)]


class Failed(Exception):
    pass


class _Leave(Exception):
    pass


class Interpreter:
    """Runs integer programs over lists, and counts the statements of each kind that it runs."""

    def __init__(self, lists, **numbers):
        """`lists` maps each array to its elements in memory order, or to those and its shape."""
        self.memory, self.counts = {}, {}
        self._named = dict(numbers)
        self._values, self._stack, self._blocks = {}, {}, itertools.count(100)
        for number, (each, given) in enumerate(lists.items(), 1):
            elements, shape = given if isinstance(given, tuple) else (given, [len(given)])
            self._values |= {each.data: number << 20, **dict(zip(each.extents, shape, strict=True))}
            self.memory |= {(number << 20) + 8 * at: value for at, value in enumerate(elements)}

    def elements(self, of):
        return [value for address, value in self.memory.items() if address >> 20 == self.value(of.data) >> 20]

    def value(self, expr):
        if isinstance(expr, ir.Const):
            return expr.value
        if isinstance(expr, Var):
            return self._values[expr] if expr in self._values else self._named.get(expr.name, 0)
        args = [self.value(arg) for arg in expr.args]
        return args[2 - args[0]] if expr.op == "select" else self._apply(expr.op, args, expr.type)

    def _apply(self, op, args, type):
        op = {"sum": "add", "offset": "add", "likely": "cast"}.get(op, op)
        result = args[0] if op == "cast" else OPERATIONS[op].fold(*args)
        return const(result, type).value

    def _new_block(self, size):
        """Its elements are None until they are stored, so computing with one fails."""
        start = next(self._blocks) << 20
        self.memory |= dict.fromkeys(range(start, start + size, 8))
        return start

    def _address(self, access):
        steps = zip(access.indices, access.array.strides, strict=True)
        return self.value(access.array.data) + sum(self.value(index) * self.value(stride) for index, stride in steps)

    def run(self, body):
        for stmt in body:
            self.counts[type(stmt)] = self.counts.get(type(stmt), 0) + 1
            self._statement(stmt)
        return self

    def _statement(self, stmt):
        values = self._values
        match stmt:
            case ir.Assign(target, value) | ir.Modulo(target, general=value):
                values[target] = self.value(value)
            case ir.Index():
                index, extent = self.value(stmt.index), self.value(stmt.extent)
                if not -extent <= index < extent:
                    raise Failed(index)
                values[stmt.target] = index % extent
            case ir.Load():
                values[stmt.target] = self.memory[self._address(stmt)]
            case ir.Allocate():
                values[stmt.data] = self._new_block(8 * self.value(product_of(stmt.extents)))
            case ir.Stack():
                values[stmt.target] = self._stack.get(stmt) or self._stack.setdefault(stmt, self._new_block(stmt.bytes))
            case ir.Reserve():
                values[stmt.size] = stmt.item_size * self.value(product_of(stmt.extents))
                values[stmt.data] = self._new_block(values[stmt.size])
            case ir.Store():
                assert self._address(stmt) in self.memory
                self.memory[self._address(stmt)] = self.value(stmt.value)
            case ir.Update():
                args = [self.memory[self._address(stmt)], self.value(stmt.operand)]
                self.memory[self._address(stmt)] = self._apply(stmt.op, args, stmt.operand.type)
            case ir.If():
                self.run(stmt.then if self.value(stmt.condition) else stmt.otherwise)
            case ir.Block():
                try:
                    self.run(stmt.body)
                except _Leave as leave:
                    if leave.args[0] is not stmt.label:
                        raise
            case ir.Exit():
                raise _Leave(stmt.label)
            case ir.Loop():
                while True:
                    self.run(stmt.body)
            case ir.For() | ir.Stage():
                reductions = getattr(stmt, "reductions", ())
                values |= {each.private: each.identity.value for each in reductions}
                for point in itertools.product(*(range(self.value(a.begin), self.value(a.end)) for a in stmt.axes)):
                    values |= zip((axis.index for axis in stmt.axes), point, strict=True)
                    self.run(stmt.body)
                values |= {each.total: values[each.private] for each in reductions}
            case _:
                assert isinstance(stmt, ir.Return), stmt
