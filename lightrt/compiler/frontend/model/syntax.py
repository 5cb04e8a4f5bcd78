"""Questions that a function's syntax alone can answer."""

import ast
import functools

OWN_SCOPE = (ast.FunctionDef, ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)

#: An unrolled loop or an inlined helper asks the same questions again and again.
_remembered = functools.lru_cache(maxsize=8192)


@_remembered
def in_scope(node: ast.AST) -> tuple[ast.AST, ...]:
    """The nodes beneath `node`, without the insides of those that have names of their own."""
    found = []

    def visit(parent: ast.AST) -> None:
        for child in ast.iter_child_nodes(parent):
            found.append(child)
            if not isinstance(child, OWN_SCOPE):
                visit(child)

    visit(node)
    return tuple(found)


@_remembered
def assigned_names(node: ast.AST) -> tuple[str, ...]:
    names = []
    for each in in_scope(node):
        if isinstance(each, ast.Name) and not isinstance(each.ctx, ast.Load):
            names.append(each.id)
        elif isinstance(each, ast.FunctionDef | ast.MatchAs):
            names += filter(None, [each.name])
        elif isinstance(each, ast.arg):
            names.append(each.arg)
        elif isinstance(each, ast.alias):
            names.append(each.asname or each.name.partition(".")[0])
    return tuple(dict.fromkeys(names))


@_remembered
def names_changed_in_part(node: ast.AST) -> tuple[str, ...]:
    """Those with an item or an attribute that is assigned."""
    names = (_root_of_change(each) for each in in_scope(node))
    return tuple(dict.fromkeys(filter(None, names)))


def _root_of_change(node: ast.AST) -> str | None:
    match node:
        case ast.Subscript(ctx=ast.Store()) | ast.Attribute(ctx=ast.Store()):
            changed: ast.expr = node
        case ast.Call(func=ast.Attribute(value=changed, attr="fill" | "update")):
            pass
        case _:
            return None
    root = root_of(changed)
    return root.id if root else None


def root_of(node: ast.expr) -> ast.Name | None:
    """The name that a chain of subscripts and attributes starts from."""
    while isinstance(node, ast.Subscript | ast.Attribute):
        node = node.value
    return node if isinstance(node, ast.Name) else None


@_remembered
def is_repeatable(node: ast.expr) -> bool:
    """Whether evaluating it changes nothing."""
    return not any(isinstance(part, ast.Call | ast.NamedExpr) for part in ast.walk(node))


@_remembered
def text_of(node: ast.AST) -> str:
    return ast.unparse(node)


@_remembered
def first_parameter(node: ast.FunctionDef | ast.Lambda) -> ast.Name:
    return ast.Name([*node.args.posonlyargs, *node.args.args][0].arg, ast.Load())


@_remembered
def is_generator(node: ast.AST) -> bool:
    return any(isinstance(part, ast.Yield | ast.YieldFrom) for part in in_scope(node))


@_remembered
def names_assigned_midway(node: ast.AST) -> frozenset[str]:
    """By := or by a method whose result is used, in the middle of some larger expression."""
    statements = {each.value for each in in_scope(node) if isinstance(each, ast.Expr)}
    names = (
        each.target.id if isinstance(each, ast.NamedExpr) else _root_of_change(each)
        for each in in_scope(node)
        if isinstance(each, ast.NamedExpr | ast.Call) and each not in statements
    )
    return frozenset(filter(None, names))


def updated_names(node: ast.AST) -> set[str]:
    """The names that are given a value computed from their own."""
    names = set()
    for each in in_scope(node):
        if isinstance(each, ast.AugAssign) and (root := root_of(each.target)):
            names.add(root.id)
        elif isinstance(each, ast.Assign):
            used = {part.id for part in ast.walk(each.value) if isinstance(part, ast.Name)}
            names |= used.intersection(assigned_names(each))
    return names


@_remembered
def names_only_augmented(node: ast.AST) -> frozenset[str]:
    """Those that are assigned by `+=` and its kin, and in no other way."""
    augmented = {each.target for each in in_scope(node) if isinstance(each, ast.AugAssign)}
    stored = [each for each in in_scope(node) if isinstance(each, ast.Name) and not isinstance(each.ctx, ast.Load)]
    return frozenset({each.id for each in stored} - {each.id for each in stored if each not in augmented})


@_remembered
def is_rebound(node: ast.AST, name: str) -> bool:
    """Whether the function gives this name another object. `+=` changes a list in place."""
    stored = (each for each in in_scope(node) if isinstance(each, ast.Name) and not isinstance(each.ctx, ast.Load))
    return any(each.id == name for each in stored) and name not in names_only_augmented(node)


@_remembered
def outer_names(node: ast.AST) -> frozenset[str]:
    """Those that a function declares global or nonlocal."""
    return frozenset(
        name for each in in_scope(node) if isinstance(each, ast.Global | ast.Nonlocal) for name in each.names
    )


@_remembered
def names_assigned_by_inner_functions(node: ast.AST) -> frozenset[str]:
    inner = (each for each in in_scope(node) if isinstance(each, ast.FunctionDef))
    return frozenset(
        name for each in inner for part in ast.walk(each) if isinstance(part, ast.Nonlocal) for name in part.names
    )


@_remembered
def returns_early(node: ast.AST) -> bool:
    return any(isinstance(each, ast.Return) and each not in getattr(node, "body", ()) for each in in_scope(node))


@_remembered
def is_never_shared(node: ast.AST, name: str) -> bool:
    """Whether the function only looks into the container that has this name, or returns it."""
    harmless: set[ast.AST] = set()
    for each in in_scope(node):
        match each:
            case ast.Subscript(value=used) | ast.Attribute(value=used) | ast.keyword(arg=None, value=used):
                harmless.add(used)
            case ast.Compare(comparators=[used]) | ast.If(test=used) | ast.Call(ast.Name("len" | "dict"), [used]):
                harmless.add(used)
            case ast.Return():
                harmless.update([part for part in ast.walk(each) if isinstance(part, ast.Name) and part.id == name][:1])
    uses = (each for each in ast.walk(node) if isinstance(each, ast.Name) and each.id == name)
    return all(each in harmless for each in uses if isinstance(each.ctx, ast.Load))


@_remembered
def names_in_inner_calls(node: ast.AST) -> frozenset[ast.AST]:
    """The nodes beneath each call that is not a statement by itself."""
    statements = {each.value for each in in_scope(node) if isinstance(each, ast.Expr)}
    calls = (each for each in in_scope(node) if isinstance(each, ast.Call) and each not in statements)
    return frozenset(part for call in calls for part in ast.walk(call) if isinstance(part, ast.Name))
