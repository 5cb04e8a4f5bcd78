"""The route of a function that holds what the kernel language lacks: numba compiles it whole.

numba freezes what a function captures. So before a plain function is handed over, each captured name and
attribute is replaced: arrays and changing numbers by a hidden argument, helpers by versions treated alike,
and everything else by a constant that the launcher guards (see frozen.py for one that can change inside).
"""

import ast
import copy
from dataclasses import dataclass, field
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from lightrt.compiler.definition import definition_of
from lightrt.compiler.errors import CompileError, ForeignCompileError, Location
from lightrt.compiler.foreign import is_foreign
from lightrt.compiler.frontend.calls import foreign_calls
from lightrt.compiler.frontend.calls.inlining import surroundings
from lightrt.compiler.frontend.core.constants import items_of, known_value
from lightrt.compiler.frontend.core.scalars import is_scalar
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.guards.objects import is_library_code, is_random_source
from lightrt.compiler.frontend.model import syntax
from lightrt.compiler.frontend.model.descriptions import describe
from lightrt.compiler.frontend.model.values import Composite, RandomSource, Static, Tuple, Value, View
from lightrt.compiler.frontend.routes import frozen
from lightrt.compiler.frontend.routes.request import Request
from lightrt.compiler.frontend.routes.route import Route

_HIDDEN = "_lightrt_captured"

_WARNING = (
    "{}: this line is not in the kernel language, so numba compiles the whole function, and its meaning is numba's. "
    "Put @numba.njit beneath @lr.kernel to say that this is wanted"
)

_OTHER_GENERATOR = (
    "numba compiles this function, so `{}` draws from numba's own generator, which np.random.seed sets only if it is "
    "called in such a function"
)


class NumbaRoute(Route):
    name = "numba"

    def __init__(self, chosen_by: CompileError) -> None:
        self.reason = chosen_by._brief
        self._chosen_by = chosen_by

    def translate(self, tx: Translator, request: Request, arguments: dict[str, Value]) -> None:
        lifter = _Lifter(tx, self._chosen_by)
        for name, value in arguments.items():
            if _is_kernels_own(value):
                raise lifter.mixed(f"parameter {name!r}, {describe(value)},", tx.location)
        known = {name: value for name, value in arguments.items() if not _is_data(value)}
        lifted = lifter.lift(Static(request.subject.function), known, arguments)
        passed = [lifter.as_data(value) for name, value in arguments.items() if name not in lifted.known]
        hidden: list[Value] = [Tuple(tuple(lifter.hidden))] * lifted.captures
        lifter.guard_frozen()
        tx.warnings.append((_WARNING.format(request.subject.name), self._chosen_by._location))
        tx.location = self._chosen_by._location  # for a failure of numba's that names no line
        try:
            foreign_calls.return_call(tx, lifted.jitted, hidden + passed, request.in_batch)
        except ForeignCompileError as error:
            error.add_note(f"numba was asked to because {self._chosen_by}")
            raise
        finally:
            lifter.refuse_loops_over_arrays()


def _is_lightrts_own(value: object) -> bool:
    is_ours = str(getattr(value, "__module__", "")).partition(".")[0] == "lightrt"
    return is_ours and not (definition_of(value) or is_foreign(value))


def _is_kernels_own(value: Value) -> bool:
    return isinstance(value, Composite) and not isinstance(value, RandomSource)


def _is_data(value: Value) -> bool:
    return not isinstance(value, Static) or is_scalar(value)


@dataclass
class _Lifted:
    known: dict[str, Value]  # parameters that were resolved at compile time, and are gone
    namespace: dict[str, Any] = field(default_factory=dict)
    loops: dict[int, Location] = field(default_factory=dict)  # its `for` statements, by line
    captures: bool = True  # whether it takes the hidden argument; assumed while it may be calling itself
    jitted: Any = None
    waiting: list[tuple[dict[str, Any], str]] = field(default_factory=list)  # recursive callers


class _Lifter:
    def __init__(self, tx: Translator, chosen_by: CompileError) -> None:
        self.tx = tx
        self.hidden: list[Value] = []
        self._chosen_by = chosen_by
        self._frozen: dict[str, object] = {}
        self._attributes: set[str] = set()  # every one that the lifted functions name
        self._lifted: dict[object, _Lifted] = {}
        self._in_progress: dict[FunctionType, _Lifted | None] = {}

    def lift(self, helper: Static, known: dict[str, Value], arguments: dict[str, Value]) -> _Lifted:
        function: FunctionType = helper.value
        # Two paths to one function may lead to different closures at the next launch, so each has its own version.
        key = (function, helper.reference, *(getattr(each, "reference", None) for each in known.values()))
        if earlier := self._lifted.get(key) or (None if arguments else self._in_progress.get(function)):
            return earlier
        source = self.tx.source_of(function)
        node = _as_plain_definition(source.node)
        self._attributes.update(part.attr for part in ast.walk(node) if isinstance(part, ast.Attribute))
        reassigned = {name for stmt in node.body for name in syntax.assigned_names(ast.Module([stmt], []))}
        lifted = self._lifted[key] = _Lifted({name: known[name] for name in known if name not in reassigned})

        rewriter = _Rewriter(self, lifted, helper, node, arguments)
        self._in_progress[function] = None if arguments else lifted
        node.body = [rewriter.visit(stmt) for stmt in node.body]
        self._in_progress[function] = None
        lifted.captures = rewriter.uses_hidden
        if arguments:  # the kernel itself, which is given every argument by position
            names = [name for name in arguments if name not in lifted.known]
        else:
            names = [each.arg for each in node.args.posonlyargs + node.args.args if each.arg not in lifted.known]
        node.args.args = [ast.arg(name) for name in [_HIDDEN] * lifted.captures + names]
        node.args.posonlyargs, node.args.kwonlyargs = [], [] if arguments else node.args.kwonlyargs
        node.args.kw_defaults = [None] * len(node.args.kwonlyargs)

        defined: dict[str, FunctionType] = {}
        module = ast.fix_missing_locations(ast.Module([node], []))
        lifted.namespace["__name__"] = function.__module__
        try:
            exec(compile(module, source.filename, "exec"), lifted.namespace, defined)
        except SyntaxError as error:  # a `nonlocal` has lost the function that it referred to
            location = source.locate(error.lineno or node.lineno)
            raise CompileError(f"numba cannot compile {function.__qualname__!r}: {error.msg}", location) from None
        plain = defined[node.name]
        plain.__qualname__ = function.__qualname__
        if not arguments and (function.__defaults__ or function.__kwdefaults__):
            plain.__defaults__, plain.__kwdefaults__ = (
                known_value(self.tx, self.tx.captures.attribute(helper, name))
                for name in ("__defaults__", "__kwdefaults__")
            )
            defaults = (*(plain.__defaults__ or ()), *(plain.__kwdefaults__ or {}).values())
            self.freeze(defaults, f"the defaults of {function.__qualname__}")
        dialect = self.tx.dialect
        lifted.jitted = self.tx.foreign.jit(plain, dialect.check_bounds, dialect.build.fast_math)
        for namespace, name in lifted.waiting:
            namespace[name] = lifted.jitted
        return lifted

    def as_data(self, value: Value) -> Value:
        items = items_of(self.tx, value)
        if items is None and isinstance(value, Static) and value.reference:
            self.freeze(value.value, value.reference.path)
        return value if items is None else Tuple(tuple(map(self.as_data, items)))

    def freeze(self, value: Any, name: str) -> Any:
        """Notes an object that numba will compile in."""
        if frozen.can_change(value):
            self._frozen[name if self._frozen.get(name, value) is value else f"{name} {len(self._frozen)}"] = value
        return value

    def guard_frozen(self) -> None:
        for name, value in self._frozen.items():
            frozen.guard_contents(self.tx, value, name, self._attributes)

    def mixed(self, form: str, location: Location) -> CompileError:
        chosen_by = self._chosen_by
        error = CompileError(
            f"{chosen_by._message}. Such a function is given to numba, but this one cannot be: {form} on line "
            f"{location.line} (`{location.text}`) has its meaning only in the kernel language. "
            f"Rewrite line {chosen_by.lineno} on single elements, or split the function in two",
            chosen_by._location,
        )
        error.__suppress_context__ = True
        return error

    def refuse_loops_over_arrays(self) -> None:
        """numba would give `for i in a` values. Only its types show every array that is looped over."""
        for lifted in self._lifted.values():
            for line in self.tx.foreign.lines_that_iterate_arrays(lifted.jitted):
                if line in lifted.loops:
                    raise self.mixed("the loop over an array's indices", lifted.loops[line]) from None


def _as_plain_definition(original: ast.FunctionDef | ast.Lambda) -> ast.FunctionDef:
    """A copy with no decorator, annotation or default, none of which could be evaluated again."""
    node = copy.deepcopy(original)
    [plain] = ast.parse("def function(): pass").body
    assert isinstance(plain, ast.FunctionDef)
    plain.body = node.body if isinstance(node, ast.FunctionDef) else [ast.copy_location(ast.Return(node.body), node)]
    plain.args, plain.name = node.args, getattr(node, "name", "function")
    plain.args.defaults = []
    for part in ast.walk(plain.args):
        if isinstance(part, ast.arg):
            part.annotation = None
    return ast.copy_location(plain, node)


class _Rewriter(ast.NodeTransformer):
    def __init__(
        self,
        lifter: _Lifter,
        lifted: _Lifted,
        helper: Static,
        node: ast.FunctionDef,
        arguments: dict[str, Value],
    ) -> None:
        self.uses_hidden = False
        self._lifter, self._lifted, self._cx, self._arguments = lifter, lifted, lifter.tx, arguments
        self._source = self._cx.source_of(helper.value)
        self._outer = surroundings(self._cx, helper.value, helper.reference, None).lookup
        self._locals = set(syntax.assigned_names(node))

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.stmt):
            self._cx.location = self._source.locate(node.lineno)
        if isinstance(node, ast.expr) and (value := self._resolve(node)) is not None:
            return ast.copy_location(self._stand_in(value, node), node)
        outer = self._locals
        if isinstance(node, syntax.OWN_SCOPE):
            self._locals = outer | set(syntax.assigned_names(node))
        visited = super().visit(node)
        self._locals = outer
        return visited

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        node.annotation = ast.Constant(None)
        return self.generic_visit(node)

    def visit_For(self, node: ast.For) -> ast.AST:
        self._lifted.loops[node.iter.lineno] = self._cx.location
        is_parameter = isinstance(node.iter, ast.Name) and isinstance(self._arguments.get(node.iter.id), View)
        if is_parameter or isinstance(self._resolve(node.iter), View):
            raise self._lifter.mixed("the loop over an array's indices", self._cx.location)
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        callee = self._lift(self._resolve(node.func))
        self.generic_visit(node)
        if callee and callee.captures:
            self.uses_hidden = True
            node.args.insert(0, ast.Name(_HIDDEN, ast.Load()))
        return node

    def _resolve(self, node: ast.expr) -> Value | None:
        """The value of a path that starts outside the function, or None for anything else."""
        if not isinstance(getattr(node, "ctx", None), ast.Load):
            return None
        if isinstance(node, ast.Name):
            return self._lifted.known.get(node.id) or (None if node.id in self._locals else self._outer(node.id))
        owner = self._resolve(node.value) if isinstance(node, ast.Attribute | ast.Subscript) else None
        if not isinstance(owner, Static) or is_scalar(owner):
            return None
        try:
            if isinstance(node, ast.Attribute) and not isinstance(owner.value, str | list | dict | np.void):
                return self._cx.captures.attribute(owner, node.attr)
            if isinstance(node, ast.Subscript) and isinstance(owner.value, dict | list | tuple | np.void):
                return self._cx.captures.item(owner, node.slice.value) if isinstance(node.slice, ast.Constant) else None
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise self._cx.error(f"`{ast.unparse(node)}` raises {error!r}") from None
        return None

    def _lift(self, value: Value | None) -> _Lifted | None:
        if not isinstance(value, Static):
            return None
        captures, known = self._cx.captures, dict[str, Value]()
        if isinstance(value.value, MethodType):
            receiver, value = captures.attribute(value, "__self__"), captures.attribute(value, "__func__")
            assert isinstance(value, Static)
            known = {getattr(value.value, "__wrapped__", value.value).__code__.co_varnames[0]: receiver}
        if definition_of(value.value) and not isinstance(value.value, FunctionType):
            value = captures.attribute(value, "__wrapped__")
            assert isinstance(value, Static)
        if not isinstance(value.value, FunctionType) or is_library_code(value.value):
            return None
        with self._cx.setting(location=self._cx.location):
            return self._lifter.lift(value, known, {})

    def _stand_in(self, value: Value, node: ast.expr) -> ast.expr:
        if _is_kernels_own(value) or (isinstance(value, Static) and _is_lightrts_own(value.value)):
            raise self._lifter.mixed(f"`{ast.unparse(node)}`", self._cx.location)
        if not isinstance(value, Static) or isinstance(value.value, list | tuple):
            self.uses_hidden = True
            self._lifter.hidden.append(self._lifter.as_data(value))
            return ast.Subscript(ast.Name(_HIDDEN, ast.Load()), ast.Constant(len(self._lifter.hidden) - 1), ast.Load())
        if is_random_source(getattr(value.value, "__self__", None)):
            self._cx.warnings.append((_OTHER_GENERATOR.format(ast.unparse(node)), self._cx.location))
        namespace = self._lifted.namespace
        name = ast.unparse(node)  # no identifier, but a fine key, and what numba's messages should say
        if helper := self._lift(value):
            namespace[name] = helper.jitted
            helper.waiting.append((namespace, name))
        else:
            namespace[name] = self._lifter.freeze(known_value(self._cx, value), name)
        return ast.Name(name, ast.Load())
