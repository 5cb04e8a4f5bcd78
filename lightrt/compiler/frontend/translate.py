"""Translates a function for the arguments of one call."""

import ast
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from types import FunctionType
from typing import Any

import numpy as np

from lightrt.compiler import ir
from lightrt.compiler.definition import Launchable
from lightrt.compiler.errors import ArgumentMisuse, CompileError, ForeignCompileError, Location, PastLimit, Unsupported
from lightrt.compiler.frontend.arrays.annotations import as_annotated
from lightrt.compiler.frontend.arrays.outputs import output_of
from lightrt.compiler.frontend.calls import inlining
from lightrt.compiler.frontend.core.conversions import snapshot
from lightrt.compiler.frontend.core.merges import MergeSlots
from lightrt.compiler.frontend.core.randomness import Stream
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.guards.captures import Captures, UnusableObject
from lightrt.compiler.frontend.model.values import Reference, Static, Value
from lightrt.compiler.frontend.routes import lifting, raw
from lightrt.compiler.frontend.routes.request import Request, Route
from lightrt.compiler.frontend.visitors import expressions, statements
from lightrt.compiler.ir.operations import ZERO
from lightrt.compiler.limits import MOST_CALLEES, MOST_LAUNCH_WORDS
from lightrt.compiler.source import Source, definition_site, source_of

__all__ = ["Request", "Translation", "translate"]


@dataclass(frozen=True)
class Translation:
    program: ir.Program
    captures: Captures
    written: Mapping[int, Location]  # the launch's values that the kernel stores into, and where
    warnings: Sequence[tuple[str, Location]]


def from_source(tx: Translator, request: Request, arguments: dict[str, Value]) -> None:
    """The usual route: the function is in the kernel language."""

    def on_return(value: Value) -> None:
        tx.return_(output_of(tx, as_annotated(tx, value, request.definition.annotations.get("return"))))

    source = tx.source_of(request.function)
    tx.scope = inlining.open_scope(tx, source, inlining.surroundings(tx, request.function, None, request.definition))
    tx.scope.definition, tx.scope.on_return = request.definition, on_return
    tx.scope.bindings = {name: snapshot(tx, value, name) for name, value in arguments.items()}
    inlining.run_body(tx, source.node)


def route_of(subject: Launchable) -> Route:
    if subject.raw:
        return raw.adopted(subject.raw)
    return lifting.adopted(subject.dispatcher) if subject.dispatcher else from_source


def translate(request: Request, route: Route = from_source) -> Translation:
    sources: dict[FunctionType, Source] = {}

    def attempt(all_constant: bool) -> Translation:
        return _until_settled(
            lambda merge_slots: _FunctionTranslator(
                request, request.new_captures(all_constant), merge_slots, sources, []
            ).run(route)
        )

    try:
        return attempt(all_constant=False)
    except ForeignCompileError:
        raise
    except PastLimit:
        if not request.changed:
            raise  # it is not for want of a number that an earlier launch had as a constant
    except CompileError:
        pass  # something computed from a captured number may be needed at compile time, or as a literal
    return attempt(all_constant=True)


def _until_settled(translate_with: Callable[[MergeSlots], Translation]) -> Translation:
    """Types only widen, so this ends."""
    merge_slots = MergeSlots()
    while True:
        try:
            translation = translate_with(merge_slots)
        except PastLimit:
            raise
        except CompileError:
            if merge_slots.settle():
                raise
        else:
            if merge_slots.settle():
                return translation


class _FunctionTranslator(Translator):
    def __init__(
        self,
        request: Request,
        captures: Captures,
        merge_slots: MergeSlots,
        sources: dict[FunctionType, Source],
        callees: list[Launchable],
    ) -> None:
        if request.dialect.follows is not None:
            known = captures.cell(request.dialect.follows, "the options of init")
            assert isinstance(known, Static) and known.reference
            captures.specialize(known.reference)
        super().__init__(
            definition_site(request.function), request.dialect.current, captures, merge_slots, request.foreign
        )
        self._request = request
        self._sources = sources
        self._callees = callees  # translated so far, for the outermost batch
        self._callers: tuple[FunctionType, ...] = ()  # the batches that lead here

    def evaluate(self, node: ast.expr) -> Value:
        return expressions.evaluate(self, node)

    def condition(self, node: ast.expr) -> ir.Expr:
        return expressions.condition(self, node)

    def execute(self, nodes: Sequence[ast.stmt], /) -> None:
        statements.execute(self, nodes)

    def inline(self, function: Any, /, *args: Value, **keywords: Value) -> Value:
        return inlining.inline_internal(self, function, args, keywords)

    def source_of(self, function: FunctionType) -> Source:
        if function not in self._sources:
            is_helper = function is not self._request.function
            self._sources[function] = source_of(function, self.location if is_helper else None)
        return self._sources[function]

    def translate_callee(
        self, callee: Launchable, arguments: dict[str, Value]
    ) -> tuple[ir.Program, Mapping[int, Location]]:
        callers = (*self._callers, self._request.function)
        if callee.function in callers:
            raise self.error(f"{callee.name!r} launches itself; write the recursion as a loop")
        self._callees.append(callee)
        if len(self._callees) > MOST_CALLEES:
            problem = f"a batch holds at most {MOST_CALLEES:,} different launches, with those of the batches in it"
            raise PastLimit(f"{problem}; launch in a run-time loop", self.location)
        request = replace(self._request, function=callee.function, definition=callee.definition, dialect=callee.dialect)

        def attempt(route: Route, merge_slots: MergeSlots) -> Translation:
            translator = _FunctionTranslator(request, self.captures, merge_slots, self._sources, self._callees)
            translator._callers, translator.is_callee = callers, True
            return translator.run(route, arguments)

        try:
            try:
                translation = _until_settled(functools.partial(attempt, route_of(callee)))
            except Unsupported as error:
                if callee.dispatcher or callee.raw:
                    raise self.error(f"a batch cannot launch {callee.name!r}: {error._message}") from None
                translation = attempt(lifting.numpy_style(error), MergeSlots())
        except CompileError as error:
            error.add_note(f"launched by the batch {self.location.kernel!r}\n{self.location}")
            raise
        self.warnings += translation.warnings
        return translation.program, translation.written

    def run(self, route: Route, arguments: dict[str, Value] | None = None) -> Translation:
        """With no `arguments`, they are those of the request. A translator runs once."""
        try:
            return self._run(route, arguments)
        finally:
            vars(self).clear()  # its scopes refer back to it, and would keep the caller's arguments alive

    def _run(self, route: Route, arguments: dict[str, Value] | None) -> Translation:
        self.stream = Stream()
        with self.nested() as body:
            try:
                if arguments is None:
                    arguments = {each.path: self._argument(each) for each in self._request.references()}
                elif route is from_source:
                    arguments = {name: self._from_batch(name, value) for name, value in arguments.items()}
                self.emit(ir.Assign(self.launched, ZERO))
                route(self, self._request, arguments)
            except RecursionError:
                raise self.error("this is nested too deeply to compile; split it into statements") from None
            except UnusableObject as error:
                raise self.misuse(str(error)) from None
        if len(self.captures.steps) + len(self.captures.inputs) > MOST_LAUNCH_WORDS:
            problem = f"the arguments and captured values take over {MOST_LAUNCH_WORDS:,} words, which is the limit"
            raise PastLimit(f"{problem}; gather them into arrays", definition_site(self._request.function))
        with self.nested() as start:
            if self.stream.is_used:
                self.emit(ir.Seed(seed := ir.Var("seed", ir.Type.U64)))
                self.stream.start(self, seed, ZERO)
        program = ir.Program(
            self._request.function.__qualname__,
            tuple(self.captures.inputs),
            start.body + body.body,
            tuple(self.results),
            tuple(self.sites),
            self.dialect.fast_math,
        )
        return Translation(program, self.captures, self.written, self.warnings)

    def _from_batch(self, name: str, value: Value) -> Value:
        """A batch has converted the plain numbers. The rest is converted here, as it is in a direct call."""
        annotation = self._request.definition.annotations.get(name)
        return value if isinstance(annotation, np.dtype | type) else self._as_parameter(name, value)

    def _argument(self, reference: Reference) -> Value:
        annotation = self._request.definition.annotations.get(reference.path)
        if isinstance(annotation, np.dtype | type):
            return self.captures.number(reference, *self.dialect.dtype_meant_by(annotation))
        if annotation is None and type(reference.value) in (float, complex):
            return self.captures.number(reference, *self.dialect.dtype_meant_by(type(reference.value)))
        return self._as_parameter(reference.path, self.captures.argument(reference))

    def _as_parameter(self, name: str, value: Value) -> Value:
        try:
            return as_annotated(self, value, self._request.definition.annotations.get(name))
        except ArgumentMisuse:
            raise
        except CompileError as error:
            raise self.misuse(f"parameter {name!r}: {error._message}") from None
