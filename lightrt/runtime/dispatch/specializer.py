"""What happens when a launch finds no code: check the call, compile for it, and hand the result to the launcher."""

import warnings
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from lightrt import _native
from lightrt.compiler.definition import Launchable
from lightrt.compiler.errors import ArgumentMisuse, CompileError, ForeignCompileError, Location, Unsupported
from lightrt.compiler.frontend.guards.captures import Assumption, Leaf, assume_kind, is_number
from lightrt.compiler.frontend.model.values import describe_object
from lightrt.compiler.frontend.routes import lifting
from lightrt.compiler.frontend.routes.request import Request
from lightrt.compiler.frontend.translate import Translation, route_of, translate
from lightrt.compiler.source import definition_site
from lightrt.language.storage import unwrapped
from lightrt.profiling.passes import timed_compile, timed_pass
from lightrt.profiling.records import KernelRecord, SerialLoop, SpecializationRecord
from lightrt.runtime.build import linking, numba_access
from lightrt.runtime.dispatch import arguments
from lightrt.runtime.dispatch.compile_lock import compiling
from lightrt.runtime.dispatch.recompiles import MOST_TEMPLATE_VALUES, Recompiles
from lightrt.runtime.interop import array_import, raw_kernels

if TYPE_CHECKING:
    from lightrt.runtime.build.building import Listed

MOST_SPECIALIZATIONS = 4096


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
            with timed_compile(self._record.compile_scope) as passes:
                record = self._specialize(launcher, args)
            self._record.add(record, passes)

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
        request = Request(
            self._subject.function,
            self._subject.definition,
            self._subject.dialect,
            args,
            self._recompiles.changed,
            numba_access.FOREIGN_COMPILER,
            array_import.importer_of,
        )
        raw, dispatcher = self._subject.raw, self._subject.dispatcher
        with timed_pass("front end"):
            translation = (self._adopt_raw if raw else self._adopt if dispatcher else self._translate)(request, record)
        for (name, value), type_key in zip(args.items(), type_keys, strict=True):
            if _native.type_key_of(value) != type_key:  # the code would be filed under calls that it does not fit
                raise RuntimeError(f"{self._name}: parameter {name!r} was changed in place while the kernel compiled")
        assumptions = kinds + (translation.captures.assumptions if translation else [])
        reason = record.reason = self._recompiles.explain(assumptions)
        if len(self._recompiles) >= MOST_SPECIALIZATIONS:
            problem = f"{self._name} has {MOST_SPECIALIZATIONS:,} specialisations, which is the limit, and {reason}"
            raise CompileError(problem, definition_site(self._subject.function))

        if translation:
            steps, leaves = tuple(translation.captures.steps), tuple(translation.captures.leaves)
            code, on_out_of_range = self._compile(translation, record), self._range_handler(translation)
        else:
            if dispatcher:
                numba_access.prepare_dispatcher(dispatcher, args.values())
            steps, leaves = (), tuple(Leaf(_native.PACK_REFERENCE, at) for at in range(len(args)))
            code, on_out_of_range = linking.python_code(dispatcher or raw_kernels.through_cupy(raw), len(args)), None
        types = tuple(map(type, args.values()))
        launcher._install(
            _native.Specialization(type_keys, types, steps, leaves, code, record.counters, on_out_of_range)
        )
        self._recompiles.add(assumptions)
        return record

    def call_dispatcher(self, reason: str, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Any:
        with self._record.slow_path(f"went through numba's dispatcher: {reason}"):
            return self._subject.dispatcher(*args, **kwargs)

    def _translate(self, request: Request, record: SpecializationRecord) -> Translation:
        for name, value in request.arguments.items():
            arguments.check_argument(self._name, name, value, self._subject.definition.annotations.get(name))
        translation = self._translate_once(request, record)
        assumptions = translation.captures.assumptions
        self._warn_of_megamorphic(assumptions)
        if self._recompiles.learn_changes(assumptions):
            translation = self._translate_once(request, record)
        arguments.check_writable(self._name, translation)
        for message, location in translation.warnings:
            self._warn(message, location)
        return translation

    def _translate_once(self, request: Request, record: SpecializationRecord) -> Translation:
        try:
            return translate(request)
        except Unsupported as error:
            chosen_by = error
        if any(map(arguments.is_on_gpu, request.arguments.values())):
            chosen_by.add_note("With numpy arrays such a function is given to numba, which cannot compile for a GPU")
            raise chosen_by
        record.route, record.route_reason = "numba", chosen_by._brief
        return translate(request, lifting.numpy_style(chosen_by))

    def _adopt(self, request: Request, record: SpecializationRecord) -> Translation | None:
        """None if only numba's dispatcher can serve the call."""
        record.route, record.route_reason = "numba", "it is an njit function"
        for name, value in request.arguments.items():
            if arguments.is_on_gpu(value):
                remedy = "decorate the plain function with lightrt.kernel, or pass numpy arrays"
                raise TypeError(f"{self._name} is an njit function, but parameter {name!r} is on a GPU; {remedy}")
        try:
            for name, value in request.arguments.items():
                if not _can_pack(value):
                    raise _NeedsDispatcher(f"parameter {name!r} is {describe_object(value)}")
            return translate(request, route_of(self._subject))
        except ForeignCompileError as error:
            numbas_own = error.__context__
        except (_NeedsDispatcher, Unsupported, ArgumentMisuse) as error:
            record.slow_path = f"went through numba's dispatcher: {getattr(error, '_message', error)}"
            return None
        assert numbas_own
        raise numbas_own

    def _adopt_raw(self, request: Request, record: SpecializationRecord) -> Translation | None:
        """None if only cupy can serve the call."""
        record.route, record.route_reason = "cupy", "it is a RawKernel"
        reason = raw_kernels.reason_for_cupy(request.arguments["args"])
        if not reason:
            try:
                translation = translate(request, route_of(self._subject))
            except Unsupported as error:
                reason = error._message
            except ArgumentMisuse as error:
                raise TypeError(f"{self._name}: {error._message}") from None
            else:
                arguments.check_writable(self._name, translation)
                return translation
        record.slow_path = f"went through cupy: {reason}"
        return None

    def _compile(self, translation: Translation, record: SpecializationRecord) -> _native.Code:
        from lightrt.runtime.build.building import build  # imports LLVM
        from lightrt.runtime.build.cache import CodeCache

        gpu = arguments.device_of(self._name, translation)
        built = build(translation.program, self._subject, gpu, self._record.label, code_cache := CodeCache())
        if gpu is not None:
            array_import.follow_streams(built.native, gpu, translation)
        for message, location in built.warnings:
            self._warn(message, location)
        record.device = "CPU" if gpu is None else f"GPU {gpu}"
        record.slow_path, record.sites = built.slow_path or array_import.slow_path(translation.captures), built.sites
        record.serial_loops = tuple(SerialLoop(each.location.line, each.reason) for each in built.serial_loops)
        record.was_compiled = built.text not in self._programs
        self._programs.add(built.text)
        record.came_from_disk = code_cache.came_from_disk
        self._listings.append((record.signature, built.text, built.code))
        return built.native

    def _range_handler(self, translation: Translation) -> Callable[[int, object, tuple[Any, ...]], Any]:
        captures = translation.captures
        leaves = {leaf.position: (captures.references[leaf.position].path, leaf) for leaf in captures.leaves}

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
        if (message, location.line) not in self._warnings:
            warnings.warn_explicit(message, UserWarning, location.filename, location.line)
            self._warnings.add((message, location.line))


class _NeedsDispatcher(Exception):
    pass


def _can_pack(value: object) -> bool:
    """Exact types only: numba gives subclasses, named tuples and enums types of their own."""
    if type(value) is tuple:
        return all(map(_can_pack, value))
    is_exact_number = is_number(value) and type(value).__module__ in ("builtins", "numpy")
    return value is None or is_exact_number or _native.array_flags(unwrapped(value)) is not None
