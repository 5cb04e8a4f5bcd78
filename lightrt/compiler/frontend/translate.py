"""Translates a function for the arguments of one call.

A translation is tried again in four cases, from the innermost out: with what it has learnt of its state and of the
types in its merge slots, until they settle; with every captured number as a constant; with every property read before
the launch; and on the route that its own falls back to.
"""

import ast
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from types import FunctionType
from typing import Any

import numpy as np

from lightrt.compiler import ir
from lightrt.compiler.definition import Launchable
from lightrt.compiler.errors import CompileError, ForeignCompileError, Location, PastLimit, Unsupported
from lightrt.compiler.frontend.arrays.annotations import as_parameter
from lightrt.compiler.frontend.calls import inlining, resolution, surrogates
from lightrt.compiler.frontend.core.merges import MergeSlots, Retranslate
from lightrt.compiler.frontend.core.randomness import Stream
from lightrt.compiler.frontend.core.translator import Recording, Translator
from lightrt.compiler.frontend.guards.captures import Captures
from lightrt.compiler.frontend.guards.objects import UnusableObject
from lightrt.compiler.frontend.guards.state import Identity, Variable
from lightrt.compiler.frontend.model.values import Reference, Static, Value
from lightrt.compiler.frontend.objects import state
from lightrt.compiler.frontend.routes.choice import route_of
from lightrt.compiler.frontend.routes.request import Request
from lightrt.compiler.frontend.routes.route import Route, SlowPath
from lightrt.compiler.frontend.visitors import expressions, statements
from lightrt.compiler.ir.operations import ZERO
from lightrt.compiler.limits import MOST_CALLEES, MOST_LAUNCH_WORDS
from lightrt.compiler.source import Source, definition_site, source_of
from lightrt.language.storage import gpu_of, is_array

__all__ = ["Request", "Translation", "translate"]


@dataclass(frozen=True)
class Translation:
    program: ir.Program
    route: Route
    captures: Captures
    written: Mapping[ir.Buffer, Location]  # what the kernel stores into, and where it first does
    warnings: Sequence[tuple[str, Location]]
    early_reads: Sequence[tuple[str, Location]]
    has_set_state: bool
    recording: Recording | None


def translate(request: Request) -> Translation:
    """Raises SlowPath for a call that only Python can serve."""
    sources: dict[FunctionType, Source] = {}

    def on_route(route: Route) -> Translation:
        has_getters = False

        def attempt(all_constant: bool, inlines_getters: bool) -> Translation:
            learnt: dict[Identity, Variable] = {}

            def once(slots: MergeSlots) -> Translation:
                nonlocal has_getters
                captures = request.new_captures(all_constant, learnt)
                try:
                    translator = _FunctionTranslator(request, captures, slots, sources, [])
                    translator.inlines_getters = inlines_getters
                    return translator.run(route)
                finally:
                    has_getters |= captures.has_inlined_getters
                    slots.has_learnt |= not captures.state.is_settled

            return _until_settled(once)

        def with_constants_if_needed(inlines_getters: bool) -> Translation:
            try:
                return attempt(False, inlines_getters)
            except ForeignCompileError:
                raise
            except PastLimit:
                if not request.changed:
                    raise  # it is not for want of a number that an earlier launch had as a constant
            except CompileError:
                pass  # something computed from a captured number may be needed at compile time, or as a literal
            return attempt(True, inlines_getters)

        try:
            return with_constants_if_needed(inlines_getters=True)
        except CompileError:
            if not has_getters:  # whose value may be needed at compile time
                raise
        return with_constants_if_needed(inlines_getters=False)

    return _on_first_route(request, on_route)


def _on_first_route(request: Request, translate_on: Callable[[Route], Translation]) -> Translation:
    next_: Route | BaseException = route_of(request.subject)
    while isinstance(route := next_, Route):
        route.check(request)
        try:
            return translate_on(route)
        except CompileError as error:
            next_ = route.fall_back(error, request)
    try:
        raise route
    finally:
        del route, next_  # a cycle through the traceback would keep the caller's arguments alive


def _until_settled(translate_with: Callable[[MergeSlots], Translation]) -> Translation:
    """Types only widen, so this ends. An error counts only if it was met with the final types."""
    merge_slots = MergeSlots()
    while True:
        try:
            translation = translate_with(merge_slots)
        except Retranslate:
            merge_slots.settle()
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
        subject = request.subject
        if subject.dialect.follows is not None:
            known = captures.cell(subject.dialect.follows, "the options of init")
            assert isinstance(known, Static) and known.reference
            captures.specialize(known.reference)
        dialect = replace(subject.dialect.current, strict=request.is_strict)
        super().__init__(definition_site(subject.function), dialect, captures, merge_slots, request.foreign)
        self._request, self._subject = request, subject
        self.derivative_order = request.derivative_order
        self._sources = sources
        self._callees = callees  # translated so far, for the outermost batch
        self._callers: tuple[Launchable, ...] = ()  # the batches that lead here
        self._given_state: Callable[[str], Value] | None = None  # by the batch that launches it

    def evaluate(self, node: ast.expr) -> Value:
        return expressions.evaluate(self, node)

    def condition(self, node: ast.expr) -> ir.Expr:
        return expressions.condition(self, node)

    def execute(self, nodes: Sequence[ast.stmt], /) -> None:
        statements.execute(self, nodes)

    def inline(self, function: Any, /, *args: Value, **keywords: Value) -> Value:
        return inlining.inline_internal(self, function, args, keywords)

    def call(self, callee: Value, args: list[Value], keywords: dict[str, Value], name: str) -> Value:
        return resolution.call(self, callee, args, keywords, name)

    def initial_value(self, name: str) -> Value | None:
        if name not in self.captures.state.variables:
            return None
        return self._given_state(name) if self._given_state else state.initial_value(self, name)

    def source_of(self, function: FunctionType) -> Source:
        if function not in self._sources:
            is_helper = function is not self._subject.function
            self._sources[function] = source_of(function, self.location if is_helper else None)
        return self._sources[function]

    def translate_callee(
        self, callee: Launchable, arguments: dict[str, Value], state: Callable[[str], Value]
    ) -> ir.Program:
        callers = (*self._callers, self._subject)
        if callee in callers:
            raise self.error(f"{callee.name!r} launches itself; write the recursion as a loop")
        self._callees.append(callee)
        if len(self._callees) > MOST_CALLEES:
            problem = f"a batch holds at most {MOST_CALLEES:,} different launches, with those of the batches in it"
            raise PastLimit(f"{problem}; launch in a run-time loop", self.location)
        request = replace(
            self._request, subject=callee, arguments={}, in_batch=True, in_strict_batch=self.dialect.strict
        )
        request = replace(request, derivative_order=self.derivative_order)

        def attempt(route: Route, merge_slots: MergeSlots) -> Translation:
            translator = _FunctionTranslator(request, self.captures, merge_slots, self._sources, self._callees)
            translator._callers, translator._given_state = callers, state
            translator.inlines_getters = self.inlines_getters
            return translator.run(route, arguments)

        try:
            try:
                translation = _on_first_route(request, lambda route: _until_settled(functools.partial(attempt, route)))
            except SlowPath as reason:
                raise self.error(f"a batch cannot launch {callee.name!r}: {reason}") from None
        except CompileError as error:
            if not self._subject.derivative:
                error.add_note(f"launched by the batch {self.location.kernel!r}\n{self.location}")
            raise
        self.warnings += translation.warnings
        (self.warnings if self.has_written else self.early_reads).extend(translation.early_reads)
        self.has_set_state |= translation.has_set_state
        self.written = {**translation.written, **self.written}
        return translation.program

    def run(self, route: Route, arguments: dict[str, Value] | None = None) -> Translation:
        """With no `arguments`, they are those of the request. A translator runs once."""
        state_, outer = self.captures.state, self.captures.state.current
        state_.current = functools.partial(state.read, self)
        try:
            return self._run(route, arguments)
        except CompileError as error:
            if type(error) is CompileError and self.suits_numba and not (self.rules.never_numba or state_.learnt):
                raise Unsupported(error._message, error._location) from None
            raise
        finally:
            state_.current = outer
            vars(self).clear()  # its scopes refer back to it, and would keep the caller's arguments alive

    def _run(self, route: Route, arguments: dict[str, Value] | None) -> Translation:
        self.stream = Stream()
        with self.nested() as body:
            try:
                if arguments is None:
                    arguments = {each.path: self._argument(each) for each in self._request.references()}
                self.emit(ir.Assign(self.launched, ZERO))
                route.translate(self, self._request, arguments)
            except RecursionError:
                raise self.error("this is nested too deeply to compile; split it into statements") from None
            except UnusableObject as error:
                raise self.misuse(str(error)) from None
        if self.assumed_cpu and self.captures.inputs.are_on_gpu():
            self.merge_slots.is_on_gpu = True
            raise Retranslate
        arrays = (each.value for each in self.captures.inputs.references.values() if is_array(each.value))
        if self.captures.has_inlined_getters and len(set(map(gpu_of, arrays))) > 1:
            raise self.error("a property reads an array that is on another device")
        if self.holds_array_code and self.doubtful_loops:
            problem, location = self.doubtful_loops[0]
            raise CompileError(
                f"{problem}. Beside array code that is an error, since numpy's loop gives values", location
            )
        if (
            len(self.captures.steps) + len(self.captures.inputs.wholes) + self.captures.state.slot_count
            > MOST_LAUNCH_WORDS
        ):
            problem = f"the arguments and captured values take over {MOST_LAUNCH_WORDS:,} words, which is the limit"
            raise PastLimit(f"{problem}; gather them into arrays", definition_site(self._subject.function))
        with self.nested() as start:
            if self.stream.is_used:
                self.emit(ir.Seed(seed := ir.Var("seed", ir.Type.U64)))
                self.stream.start(self, seed, ZERO)
        program = ir.Program(
            self._subject.name,
            definition_site(self._subject.function),
            tuple(self.captures.inputs.wholes),
            start.body + surrogates.with_loads_stopped(self, body.body),
            tuple(self.results),
            tuple(self.sites),
            self.dialect.build,
        )
        return Translation(
            program,
            route,
            self.captures,
            self.written,
            self.warnings,
            self.early_reads,
            self.has_set_state,
            self.recording,
        )

    def _argument(self, reference: Reference) -> Value:
        annotation = self._subject.definition.annotations.get(reference.path)
        if isinstance(annotation, np.dtype | type):
            return self.captures.inputs.number(reference, *self.dialect.dtype_meant_by(annotation))
        if annotation is None and type(reference.value) in (float, complex):
            return self.captures.inputs.number(reference, *self.dialect.dtype_meant_by(type(reference.value)))
        return as_parameter(self, reference.path, self.captures.argument(reference), annotation)
