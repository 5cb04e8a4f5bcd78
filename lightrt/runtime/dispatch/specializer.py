"""What happens when a launch finds no code: check the call, compile for it, and hand the result to the launcher."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from lightrt import _native
from lightrt.compiler import ir
from lightrt.compiler.definition import Launchable
from lightrt.compiler.errors import CompileError, Location
from lightrt.compiler.frontend.core.translator import Recording
from lightrt.compiler.frontend.guards.guards import Assumption, assume_kind
from lightrt.compiler.frontend.guards.inputs import Leaf
from lightrt.compiler.frontend.routes.choice import route_of
from lightrt.compiler.frontend.routes.request import Request
from lightrt.compiler.frontend.routes.route import Route, SlowPath
from lightrt.compiler.frontend.translate import Translation, translate
from lightrt.compiler.library_call import counters_in
from lightrt.compiler.source import definition_site
from lightrt.profiling.passes import timed_compile, timed_pass
from lightrt.profiling.records import Cause, KernelRecord, SerialLoop, SpecializationRecord
from lightrt.runtime.build import linking, numba_access
from lightrt.runtime.dispatch import arguments, placement
from lightrt.runtime.dispatch.compile_lock import compiling
from lightrt.runtime.dispatch.recompiles import MOST_TEMPLATE_VALUES, Recompiles
from lightrt.runtime.interop import array_import

if TYPE_CHECKING:
    from lightrt.runtime.build.building import Listed
    from lightrt.runtime.build.cache import CodeCache

MOST_SPECIALIZATIONS = 4096
_MANY_INPUTS = 32


class Specializer:
    def __init__(self, subject: Launchable) -> None:
        self._subject = subject
        self._name = subject.name
        self._recompiles = Recompiles()
        self._listings: list[tuple[str, str, Listed]] = []  # signature, IR and code
        self._programs: set[str] = set()  # the IR of each
        self._warnings: set[tuple[str, int]] = set()
        self._record = KernelRecord(self._name, owner=self)

    def serve(self, launcher: _native.Launcher, args: Mapping[str, Any]) -> None:
        with compiling:
            if launcher._serves(tuple(args.values())):
                return  # another thread got here first
            with timed_compile(self._record.compile_scope) as passes, numba_access.using_numbas_internals():
                record = self._specialize(launcher, args)
            self._record.add(record, passes)

    def program_for(self, args: Mapping[str, Any]) -> ir.Program:
        """As the front end writes it. Nothing is built or launched."""
        with compiling:
            return self._translate(args, route_of(self._subject)).program

    def listing(self, show: Callable[[str, "Listed"], str]) -> str:
        """What `show` makes of the IR and the code of each specialisation, under its signature."""
        if not self._listings:
            raise RuntimeError(f"{self._name} has no code of its own to show; launch it first")
        return "\n\n".join(
            f"# {self._name}({signature})\n{show(text, code).rstrip()}" for signature, text, code in self._listings
        )

    def _specialize(self, launcher: _native.Launcher, args: Mapping[str, Any]) -> SpecializationRecord:
        kinds = [assume_kind(name, value) for name, value in args.items()]
        type_keys = tuple(map(_native.type_key_of, args.values()))
        record = self._record.new_specialization(", ".join(f"{each.path}: {each.description}" for each in kinds))
        route, translation = route_of(self._subject), None
        try:
            with timed_pass("front end"):
                translation = self._translate(args, route)
            route = translation.route
        except SlowPath as slow_path:
            record.slow_path, function = slow_path.description, slow_path.function
        record.route, record.route_reason = route.name, route.reason
        for (name, value), type_key in zip(args.items(), type_keys, strict=True):
            if _native.type_key_of(value) != type_key:  # the code would be filed under calls that it does not fit
                raise RuntimeError(f"{self._name}: parameter {name!r} was changed in place while the kernel compiled")

        assumptions = kinds + (translation.captures.assumptions if translation else [])
        reason = record.reason = self._recompiles.explain(assumptions)
        if len(self._recompiles) >= MOST_SPECIALIZATIONS:
            problem = f"{self._name} has {MOST_SPECIALIZATIONS:,} specialisations, which is the limit, and {reason}"
            raise CompileError(problem, definition_site(self._subject.function))

        if translation:
            steps, leaves = tuple(translation.captures.steps), tuple(translation.captures.inputs.leaves)
            code, on_out_of_range = self._compile(translation, record), self._range_handler(translation)
        else:
            if self._subject.dispatcher:
                numba_access.prepare_dispatcher(self._subject.dispatcher, args.values())
            steps, leaves = (), tuple(Leaf(_native.PACK_REFERENCE, at) for at in range(len(args)))
            code, on_out_of_range = linking.python_code(function, len(args)), None
        types = tuple(map(type, args.values()))
        made = _native.Specialization(type_keys, types, steps, leaves, code, record.counters, on_out_of_range)
        launcher._install(made)
        self._recompiles.add(assumptions)
        return record

    def call_dispatcher(self, reason: str, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Any:
        with self._record.slow_path(f"went through numba's dispatcher: {reason}"):
            return self._subject.dispatcher(*args, **kwargs)

    def _translate(self, args: Mapping[str, Any], first_route: Route) -> Translation:
        for name, value in args.items() if first_route.follows_annotations else ():
            annotation = self._subject.definition.annotations.get(name)
            arguments.check_argument(self._name, name, value, annotation, self._subject.dialect.rules)
        changed = self._recompiles.changed
        request = Request(self._subject, args, changed, numba_access.FOREIGN_COMPILER, array_import.importer_of)
        translation = translate(request)
        assumptions = translation.captures.assumptions
        self._warn_of_megamorphic(assumptions)
        if self._recompiles.learn_changes(assumptions):
            translation = translate(request)
        arguments.check_writable(self._name, translation)
        array_import.note_uses(self._name, translation, self._subject.dialect.rules.own_gradients)
        for message, location in translation.warnings:
            self._warn(message, location)
        return translation

    def _compile(self, translation: Translation, record: SpecializationRecord) -> _native.Code:
        from lightrt.runtime.build.building import build  # imports LLVM
        from lightrt.runtime.build.cache import CodeCache

        gpu = placement.device_of(self._name, translation)
        program, recording = translation.program, translation.recording
        if recording:
            program = replace(program, inputs=(*program.inputs, *recording.stacks, recording.budget))
        built = build(program, gpu, self._record.label, code_cache := CodeCache())
        if gpu is not None:
            array_import.follow_streams(built.native, gpu, translation)
        if (state := translation.captures.state).assignments:
            variables = translation.captures.describe_state()
            linking.keep_state(built.native, state.slot_count, variables, state.assignments)
        if recording:
            self._record_on_tapes(translation, recording, built.native, gpu, code_cache)
        for message, location in built.warnings:
            self._warn(message, location)
        record.device = "CPU" if gpu is None else f"GPU {gpu}"
        record.slow_path, record.sites = built.slow_path or array_import.slow_path(translation.captures), built.sites
        record.library_calls = tuple(counters_in(translation.program))
        record.array_lines, record.causes = built.array_lines, frozenset(_causes(translation))
        record.serial_loops = tuple(SerialLoop(each.location.line, each.reason) for each in built.serial_loops)
        record.was_compiled = built.text not in self._programs
        self._programs.add(built.text)
        record.came_from_disk = code_cache.came_from_disk
        self._listings.append((record.signature, built.text, built.code))
        return built.native

    def _record_on_tapes(
        self, translation: Translation, recording: Recording, code: _native.Code, gpu: int | None, cache: "CodeCache"
    ) -> None:
        from lightrt.runtime.build.building import build  # imports LLVM

        forward = translation.program
        inputs = (*forward.inputs, *recording.stacks, *recording.shadows, *recording.seeds)
        program = replace(forward, inputs=inputs, body=recording.reverse, results=(recording.adjoints,))
        reverse = build(program, gpu, self._record.label, cache).native
        if gpu is not None:
            array_import.follow_streams(reverse, gpu, translation)
        counts = len(forward.inputs), len(forward.results), len(recording.seeds)
        _native.make_recording(code, reverse, _native.ON_CPU if gpu is None else gpu, *counts, recording.arrays)

    def _range_handler(self, translation: Translation) -> Callable[[int, object, tuple[Any, ...]], Any]:
        inputs = translation.captures.inputs
        leaves = {leaf.position: (inputs.references[leaf.position].path, leaf) for leaf in inputs.leaves}

        def handle(position: int, value: object, args: tuple[Any, ...]) -> Any:
            path, leaf = leaves[position]
            if self._subject.dispatcher:
                return self.call_dispatcher(f"parameter {path!r} is beyond int64", args, {})
            raise arguments.range_error(self._name, path, leaf, value)

        return handle

    def _warn_of_megamorphic(self, assumptions: list[Assumption]) -> None:
        for path in self._recompiles.newly_megamorphic(assumptions):
            message = (
                f"{self._name}: {path!r} has taken more than {MOST_TEMPLATE_VALUES} values, and each needed a "
                "compile. Pass what varies as an ordinary argument"
            )
            self._warn(message, definition_site(self._subject.function))

    def _warn(self, message: str, location: Location) -> None:
        key = message, 0 if message.startswith(f"{self._name}: ") else location.line  # of the whole kernel, or a line
        if key not in self._warnings:
            warnings.warn_explicit(message, UserWarning, location.filename, location.line)
            self._warnings.add(key)


def _causes(translation: Translation) -> Iterator[Cause]:
    fetches = {step.fetch for step in translation.captures.steps}
    if _native.FETCH_BORROWED in fetches:
        yield "imports arrays"
    elif fetches - {_native.FETCH_SELF, _native.FETCH_STORED, _native.FETCH_TUPLE_ITEM}:
        yield "captures"
    if len(translation.captures.inputs.leaves) >= _MANY_INPUTS:
        yield "many inputs"
    if any(result.items or result.ndim for result in translation.program.results):
        yield "returns objects"
