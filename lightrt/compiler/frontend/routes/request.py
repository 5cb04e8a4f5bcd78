"""What the front end is asked to translate."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from lightrt.compiler.definition import Definition, Dialect
from lightrt.compiler.foreign import ForeignCompiler
from lightrt.compiler.frontend.core.translator import Translator
from lightrt.compiler.frontend.guards.captures import Captures
from lightrt.compiler.frontend.guards.compound_captures import CompoundCaptures
from lightrt.compiler.frontend.model.values import Reference, Value
from lightrt.compiler.ir import Type
from lightrt.language import types
from lightrt.language.storage import ArrayImporter


@dataclass(frozen=True)
class Request:
    function: FunctionType
    definition: Definition
    dialect: Dialect
    arguments: Mapping[str, Any]  # by parameter, in order, each of a kind that its annotation accepts
    changed: Collection[str]  # the paths of captured numbers that have not stayed constant
    foreign: ForeignCompiler
    importer_of: Callable[[object], ArrayImporter | None]

    def references(self) -> list[Reference]:
        def is_template(name: str) -> bool:
            is_receiver = self.dialect.is_taichi and name == "self"
            return is_receiver or isinstance(self.definition.annotations.get(name), types.template)

        return [
            Reference(position, name, value, name, is_template(name))
            for position, (name, value) in enumerate(self.arguments.items())
        ]

    def new_captures(self, all_constant: bool) -> Captures:
        def is_changing(reference: Reference) -> bool:
            """Whether a number, or each number of a tuple, is passed at every launch rather than compiled in."""
            value, path = reference.value, reference.path
            if reference.is_argument and not reference.is_template:
                return True
            if all_constant or (type(value) is int and not Type.I64.least <= value <= Type.I64.most):
                return False
            if reference.parameter is not None and not reference.is_template:
                return True  # reached through an argument, it differs from call to call
            has_changed = any(path[:end] in self.changed for end, mark in enumerate(path + "[") if mark == "[")
            return has_changed and type(value) is not bool  # a bool has only two values to compile for

        return CompoundCaptures(len(self.arguments), is_changing, self.importer_of)


#: Emits the body of a program, given its arguments by name. It ends by returning.
Route = Callable[[Translator, Request, dict[str, Value]], None]
