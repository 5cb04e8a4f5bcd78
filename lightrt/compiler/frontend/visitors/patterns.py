"""`match`, as the chain of `if`s that it stands for. A pattern is made of constants, captures, `|` and tuples."""

import ast

from lightrt.compiler.frontend.assignment.targets import assign
from lightrt.compiler.frontend.core.branches import branch
from lightrt.compiler.frontend.core.constants import items_of
from lightrt.compiler.frontend.core.conversions import truth
from lightrt.compiler.frontend.core.scalars import from_truth, is_scalar, scalar
from lightrt.compiler.frontend.core.snapshots import snapshot
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.model import syntax
from lightrt.compiler.frontend.model.values import NONE, Static, Tensor, Value
from lightrt.compiler.frontend.objects import dicts
from lightrt.compiler.frontend.visitors.expressions import compared
from lightrt.compiler.ir import Expr, Type
from lightrt.compiler.ir.operations import FALSE, TRUE, all_of, fold


def translate_match(tx: Translator, node: ast.Match) -> None:
    if tx.rules.constant_objects:
        raise tx.unsupported("the `match` statement")
    tx.suits_numba = True
    subject = dicts.as_shared(snapshot(tx, tx.evaluate(node.subject)))

    def from_case(position: int) -> Value:
        if position == len(node.cases):
            return NONE
        case, captured = node.cases[position], dict[str, Value]()

        def with_guard() -> Value:
            for name, value in captured.items():
                assign(tx, ast.Name(name), value)
            return from_truth(tx.condition(case.guard)) if case.guard else Static(True)

        def run() -> Value:
            for name, value in captured.items():  # again, so that they are not merged with other cases' values
                assign(tx, ast.Name(name), value)
            with tx.setting(is_conditional=True):
                tx.execute(case.body)
            return NONE

        holds = _matches(tx, case.pattern, subject, captured)
        if case.guard:
            holds = truth(tx, branch(tx, holds, with_guard, lambda: Static(False), node))
        return branch(tx, holds, run, lambda: from_case(position + 1), node)

    from_case(0)


def _matches(tx: Translator, pattern: ast.pattern, subject: Value, captured: dict[str, Value]) -> Expr:
    match pattern:
        case ast.MatchValue(constant):
            return truth(tx, compared(tx, ast.Eq(), subject, tx.evaluate(constant)))
        case ast.MatchSingleton(constant):
            is_other = is_scalar(subject) and not (scalar(tx, subject).type is Type.BOOL and scalar(tx, subject).weak)
            return FALSE if is_other else truth(tx, compared(tx, ast.Is(), subject, Static(constant)))
        case ast.MatchAs(inner, name):
            captured |= {name: subject} if name else {}
            return _matches(tx, inner, subject, captured) if inner else TRUE
        case ast.MatchOr(options) if not syntax.assigned_names(pattern):
            return fold("or", [_matches(tx, each, subject, captured) for each in options], FALSE)
        case ast.MatchSequence(parts) if not isinstance(subject, Tensor):
            items = items_of(tx, subject)
            if not any(isinstance(each, ast.MatchStar) for each in parts):
                if items is None or len(items) != len(parts):
                    return FALSE
                return all_of([_matches(tx, part, item, captured) for part, item in zip(parts, items, strict=True)])
    raise tx.unsupported(f"the pattern `{ast.unparse(pattern)}`")
