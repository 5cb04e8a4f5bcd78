"""Rewrites a program so that each of its operations goes through a watcher, which is the global `_watcher`."""

import ast
import functools
import operator

import numpy as np

from . import rounding, scope

_OPERATORS = {
    ast.Add: ("add", "add"), ast.Sub: ("subtract", "sub"), ast.Mult: ("multiply", "mul"),
    ast.Div: ("divide", "truediv"), ast.FloorDiv: ("floor_divide", "floordiv"), ast.Mod: ("remainder", "mod"),
    ast.Pow: ("power", "pow"), ast.MatMult: ("matmul", "matmul"), ast.BitAnd: ("bitwise_and", "and"),
    ast.BitOr: ("bitwise_or", "or"), ast.BitXor: ("bitwise_xor", "xor"), ast.LShift: ("left_shift", "lshift"),
    ast.RShift: ("right_shift", "rshift"), ast.USub: ("negative", "neg"), ast.UAdd: ("positive", "pos"),
    ast.Invert: ("invert", "invert"), ast.Lt: ("less", "lt"), ast.LtE: ("less_equal", "le"),
    ast.Gt: ("greater", "gt"), ast.GtE: ("greater_equal", "ge"), ast.Eq: ("equal", "eq"),
    ast.NotEq: ("not_equal", "ne"),
}  # fmt: skip

#: What an operation costs numpy, in elements, whatever its size.
_OVERHEAD = 200


class Watcher:
    """Runs operations, which it knows by numpy's names. With `noise`, it moves each result as rounding might."""

    def __init__(self, noise=None):
        self.noise = noise
        self.work = 0  # Roughly, the elements that have been computed.

    def call(self, name, function, /, *operands, **options):
        scope.check_operands(name, operands)
        target = operands[0] if name.endswith(".at") else options.pop("out", None)
        if name.endswith(".at"):
            before = target.copy()
            function(*operands)
            return self._done(name, (before, operands[2]), {}, target)
        result = self._done(name, operands, options, function(*operands, **options))
        if target is None:
            return result
        function(*operands, **options, out=target)  # For its errors.
        target[...] = result
        return self._done("copy", (), {}, target)

    def method(self, name, owner, /, *operands, **options):
        return self.call(
            name, lambda owner, *rest, **named: getattr(owner, name)(*rest, **named), owner, *operands, **options
        )

    def operate(self, name, special, *operands):
        scope.check_operator(name, operands)
        return self.call(name, getattr(operator, f"__{special}__"), *operands)

    def update(self, name, special, target, value):
        if not isinstance(target, np.ndarray):
            return self.operate(name, special, target, value)
        before, value = target.copy(), _snapshot(value)
        scope.check_operands(name, (before, value))
        getattr(operator, f"__i{special}__")(target, value)
        return self._done(name, (before, value), {}, target)

    def load(self, array, index):
        scope.check_masks(array, index if isinstance(index, tuple) else (index,))
        return self._done("getitem", (), {}, array[index])

    def store(self, value, array, index):
        """The value is read before anything is written, which numpy itself does not do for every overlap."""
        scope.check_store(array, index, value)
        array[index] = _snapshot(value)

    def _done(self, name, operands, options, result):
        if isinstance(result, np.ndarray | np.generic):
            self.work += _OVERHEAD + result.size
            scope.check_result(name, operands, options, result)
            if self.noise and result.dtype.kind in "fc":
                return rounding.disturb(name, operands, result, self.noise)
        return result


def _snapshot(value):
    return value.copy() if isinstance(value, np.ndarray) else value


def _watch(method, *arguments, keywords=()):
    arguments = [ast.Constant(each) if isinstance(each, str) else each for each in arguments]
    return ast.Call(ast.Attribute(ast.Name("_watcher", ast.Load()), method, ast.Load()), arguments, list(keywords))


def _index(node):
    return ast.Subscript(ast.parse("np.s_", mode="eval").body, node.slice, ast.Load())


class _Rewriter(ast.NodeTransformer):
    def visit_BinOp(self, node):
        self.generic_visit(node)
        return _watch("operate", *_OPERATORS[type(node.op)], node.left, node.right)

    def visit_UnaryOp(self, node):
        self.generic_visit(node)
        return node if isinstance(node.op, ast.Not) else _watch("operate", *_OPERATORS[type(node.op)], node.operand)

    def visit_Compare(self, node):
        self.generic_visit(node)
        return _watch("operate", *_OPERATORS[type(node.ops[0])], node.left, *node.comparators)

    def visit_Call(self, node):
        path = _dotted(node.func)
        self.generic_visit(node)
        if path.startswith("np.") or path == "abs":
            return _watch("call", path.removeprefix("np."), node.func, *node.args, keywords=node.keywords)
        if isinstance(node.func, ast.Attribute):
            return _watch("method", node.func.attr, node.func.value, *node.args, keywords=node.keywords)
        return node

    def visit_Subscript(self, node):
        self.generic_visit(node)
        return _watch("load", node.value, _index(node)) if isinstance(node.ctx, ast.Load) else node

    def visit_Assign(self, node):
        self.generic_visit(node)
        if isinstance(target := node.targets[0], ast.Subscript):
            return ast.Expr(_watch("store", node.value, target.value, _index(target)))
        return node

    def visit_AugAssign(self, node):
        """A target's array and index are evaluated twice, which is harmless as they never call a helper."""
        self.generic_visit(node)
        target, names = node.target, _OPERATORS[type(node.op)]
        if isinstance(target, ast.Name):
            return ast.Assign([target], _watch("update", *names, ast.Name(target.id, ast.Load()), node.value))
        updated = _watch("update", *names, _watch("load", target.value, _index(target)), node.value)
        return ast.Expr(_watch("store", updated, target.value, _index(target)))


def _dotted(node):
    if isinstance(node, ast.Attribute):
        return f"{_dotted(node.value)}.{node.attr}"
    return getattr(node, "id", "")


@functools.lru_cache(maxsize=1024)
def watched(source, mode="exec"):
    tree = _Rewriter().visit(ast.parse(source, mode=mode))
    return compile(ast.fix_missing_locations(tree), "<watched>", mode)
