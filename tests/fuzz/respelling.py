"""Rewrites a kernel into another that means the same, since no meaning may hang on how a thing is spelt."""

import ast

_MIRRORED = {ast.Lt: ast.Gt, ast.Gt: ast.Lt, ast.LtE: ast.GtE, ast.GtE: ast.LtE, ast.Eq: ast.Eq, ast.NotEq: ast.NotEq}
_COMMUTES = ast.Add | ast.Mult | ast.BitAnd | ast.BitOr | ast.BitXor
_ALIASED = ("lr", "ti", "np", "math", "min", "max", "abs", "len", "range", "enumerate", "zip", "reversed", "any", "sum")

#: Ways to reach a helper. Each defines `{name}` and says how it is called.
_HELPERS = (
    ("def {name}({parameters}):\n    {body}", "{name}"),
    ("@lr.func\ndef {name}({parameters}):\n    {body}", "{name}"),
    ("@passed_on\ndef {name}({parameters}):\n    {body}", "{name}"),
    ("@PassedOn\n@lr.func\ndef {name}({parameters}):\n    {body}", "{name}"),
    ("def {name}(_, {parameters}):\n    {body}\n{name} = functools.partial({name}, None)", "{name}"),
    ("class {name}:\n    @staticmethod\n    def run({parameters}):\n        {body}", "{name}.run"),
    ("class {name}:\n    def atomic_run(self, {parameters}):\n        {body}\n{name} = {name}()", "{name}.atomic_run"),
    ("def {name}({parameters}):\n    {body}\n{name} = {{'static': {name}}}", "{name}['static']"),
)

_PRELUDE = """
import functools

def passed_on(function):
    @functools.wraps(function)
    def wrapper(*args, **keywords):
        return function(*args, **keywords)
    return wrapper

class PassedOn:
    def __init__(self, function):
        functools.update_wrapper(self, function)

    def __call__(self, *args):
        return self.__wrapped__(*args)
"""


def respell(source, rng, only_names_and_order=False):
    """The module `source`, with its function `kernel` respelt."""
    module = ast.parse(source)
    (kernel,) = (each for each in module.body if getattr(each, "name", "") == "kernel")
    respeller = _Respeller(kernel, rng, only_names_and_order)
    kernel.body = respeller.block(kernel.body)
    at = module.body.index(kernel)
    module.body[at:at] = ast.parse("\n".join([_PRELUDE * (not only_names_and_order), *respeller.made])).body
    return ast.unparse(ast.fix_missing_locations(module)) + "\n"


def _expression(text):
    return ast.parse(text, mode="eval").body


def _names(node, context):
    return [each.id for each in ast.walk(node) if isinstance(each, ast.Name) and isinstance(each.ctx, context)]


def _has_effects(node):
    """An atomic is only ever a statement, or the operand of a cast in one."""
    return "atomic_" in ast.unparse(node)


def _order_picks_the_error(a, b):
    """Whether one may divide by zero, and the other be out of range."""

    def divides(node):
        operations = (each for each in ast.walk(node) if isinstance(each, ast.BinOp))
        return any(
            isinstance(x.op, ast.Mod | ast.FloorDiv) and not isinstance(x.right, ast.Constant) for x in operations
        )

    def subscripts(node):
        return any(isinstance(each, ast.Subscript | ast.Call) for each in ast.walk(node))

    return (divides(a) and subscripts(b)) or (divides(b) and subscripts(a))


class _Respeller(ast.NodeTransformer):
    def __init__(self, kernel, rng, only_names_and_order):
        self.rng, self.chance, self.may_move_code = rng, rng.choice([0.05, 0.15, 0.4]), not only_names_and_order
        self.locals = {
            *_names(kernel, ast.Store),
            *(each.arg for each in ast.walk(kernel) if isinstance(each, ast.arg)),
        }
        self.made = []  # the text of each alias and helper

    def _now(self, moves_code=False):
        return self.rng.random() < self.chance and (self.may_move_code or not moves_code)

    def block(self, statements):
        return self.generic_visit(ast.Module(statements, [])).body

    def _helper(self, node, body):
        """A call that gives `node` the locals that it reads."""
        own = {*_names(node, ast.Store), *(each.arg for each in ast.walk(node) if isinstance(each, ast.arg))}
        parameters = ", ".join(sorted(self.locals.intersection(_names(node, ast.Load)) - own))
        name = f"helper{len(self.made)}"
        definition, callee = (
            each.format(name=name, parameters=parameters, body=body) for each in self.rng.choice(_HELPERS)
        )
        self.made.append(definition)
        return _expression(f"{callee}({parameters})")

    def _maybe_in_a_helper(self, node):
        if not self._now(moves_code=True) or self.rng.random() < 0.5:
            return node
        if self.rng.random() < 0.2:
            return _expression(f"(lambda: {ast.unparse(node)})()")
        return self._helper(node, f"return {ast.unparse(node)}")

    def visit_Call(self, node):
        callee = ast.unparse(node.func)
        if callee != "lr.static":  # a helper's result would be a snapshot there
            self.generic_visit(node)
        if callee.partition(".")[0] in _ALIASED and "(" not in callee and self._now():
            node.func = ast.Name(f"alias{len(self.made)}", ast.Load())
            self.made.append(f"{node.func.id} = {callee}")
        return node

    def visit_BinOp(self, node):
        commutes = isinstance(node.op, _COMMUTES) and not _order_picks_the_error(node.left, node.right)
        self.generic_visit(node)
        if commutes and self._now():
            node.left, node.right = node.right, node.left
        return self._maybe_in_a_helper(node)

    def visit_Compare(self, node):
        self.generic_visit(node)
        if len(node.ops) == 1 and type(node.ops[0]) in _MIRRORED and self._now():
            node = ast.Compare(node.comparators[0], [_MIRRORED[type(node.ops[0])]()], [node.left])
        return self._maybe_in_a_helper(node)

    def visit_If(self, node):
        self.generic_visit(node)
        if self._now(moves_code=True):
            return ast.If(ast.UnaryOp(ast.Not(), node.test), node.orelse or [ast.Pass()], node.body)
        return node

    def visit_AugAssign(self, node):
        if self._now(moves_code=True) and not _has_effects(node):
            old = _expression(ast.unparse(node.target))
            return self.visit(ast.Assign([node.target], ast.BinOp(old, node.op, node.value), lineno=0))
        return self.generic_visit(node)

    def visit_Assign(self, node):
        self.generic_visit(node)
        if isinstance(node.targets[0], ast.Subscript) and self._now(moves_code=True):
            if self.rng.random() < 0.5 and not ast.unparse(node.targets[0]).startswith("u"):  # a local vector is copied
                return ast.Expr(self._helper(node, ast.unparse(node)))
            self.locals.add(name := f"value{len(self.locals)}")
            first = ast.Assign([ast.Name(name, ast.Store())], node.value, lineno=0)
            return [first, ast.Assign(node.targets, ast.Name(name, ast.Load()), lineno=0)]
        return node
