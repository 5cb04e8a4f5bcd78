"""What the front end is asked to translate."""

import contextlib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

from lightrt.compiler.definition import Launchable
from lightrt.compiler.foreign import ForeignCompiler
from lightrt.compiler.frontend.guards.captures import Captures
from lightrt.compiler.frontend.guards.compound_captures import CompoundCaptures
from lightrt.compiler.frontend.guards.objects import UnusableObject, borrow
from lightrt.compiler.frontend.guards.state import Identity, Variable
from lightrt.compiler.frontend.model.values import Reference
from lightrt.compiler.ir import Type
from lightrt.language import types
from lightrt.language.storage import ArrayImporter, gpu_of, unwrapped
from lightrt.language.taped_floats import TapedFloat


@dataclass(frozen=True)
class Request:
    subject: Launchable
    arguments: Mapping[str, Any]  # by parameter, in order, each of a kind that its annotation accepts
    changed: Collection[str]  # the paths of captured numbers that have not stayed constant
    foreign: ForeignCompiler
    importer_of: Callable[[object], ArrayImporter | None]
    in_batch: bool = False  # a batch launches it, so its arguments are values of that batch, and none is listed here
    in_strict_batch: bool = False
    derivative_order: int = 0  # how many times its caller will have it differentiated

    @property
    def is_strict(self) -> bool:
        return self.subject.dialect.strict or self.in_strict_batch

    def references(self) -> list[Reference]:
        def is_template(name: str) -> bool:
            is_receiver = self.subject.dialect.rules.static_self and name == "self"
            return is_receiver or isinstance(self.subject.definition.annotations.get(name), types.template)

        return [
            Reference(position, name, value, name, is_template(name))
            for position, (name, value) in enumerate(self.arguments.items())
        ]

    def new_captures(self, all_constant: bool, learnt: dict[Identity, Variable]) -> Captures:
        def is_changing(reference: Reference) -> bool:
            """Whether a number, or each number of a tuple, is passed at every launch rather than compiled in."""
            value, path = reference.value, reference.path
            if isinstance(value, TapedFloat) or (reference.is_argument and not reference.is_template):
                return True
            if all_constant or (type(value) is int and not Type.I64.least <= value <= Type.I64.most):
                return False
            if reference.parameter is not None and not reference.is_template:
                return True  # reached through an argument, it differs from call to call
            has_changed = any(path[:end] in self.changed for end, mark in enumerate(path + "[") if mark == "[")
            return has_changed and type(value) is not bool  # a bool has only two values to compile for

        return CompoundCaptures(len(self.arguments), is_changing, self.importer_of, learnt)

    def is_on_gpu(self, value: object) -> bool:
        if isinstance(value, tuple):
            return any(map(self.is_on_gpu, value))
        with contextlib.suppress(UnusableObject):
            value = borrow(importer, value) if (importer := self.importer_of(value)) else value
        return gpu_of(unwrapped(value)) is not None
