"""What the compiler needs of functions that are pickled by value, beyond what Python needs to run them."""

import ast
import contextlib
import functools
import gc
import importlib
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import FunctionType, ModuleType
from typing import Any

from lightrt import _native
from lightrt.compiler.errors import CompileError
from lightrt.compiler.source import CARRIED_FILES, SourceFile, nested_code, source_of


@dataclass
class PickledSources:
    """The source files of the functions that share the globals of `member`, and names that only the text uses."""

    member: FunctionType
    files: list[SourceFile] = field(default_factory=list)
    values: dict[str, object] = field(default_factory=dict)
    modules: dict[str, str] = field(default_factory=dict)  # by their own names, since pickle refuses a module

    def pack(self, function: FunctionType) -> None:
        source = source_of(function)
        if (file := SourceFile(source.filename, [source.lines])) not in self.files:
            self.files.append(file)
        for name in sorted(_names_in_local_annotations(source.node) & function.__globals__.keys()):
            if isinstance(value := function.__globals__[name], ModuleType):
                self.modules[name] = value.__name__
            else:
                self.values[name] = value

    def unpack(self) -> None:
        names = self.member.__globals__
        carried = names.setdefault(CARRIED_FILES, [])
        carried += [file for file in self.files if file not in carried]
        modules = {name: importlib.import_module(module) for name, module in self.modules.items() if name not in names}
        for name, value in (self.values | modules).items():
            names.setdefault(name, value)


def pickled_sources_of(root: FunctionType) -> list[PickledSources]:
    by_globals: dict[int, PickledSources] = {}
    for function in _functions_by_value(root):
        with contextlib.suppress(CompileError):  # it has no source, and a launch that needs it will say so
            by_globals.setdefault(id(function.__globals__), PickledSources(function)).pack(function)
    return list(by_globals.values())


def is_named(value: object, module: str, name: str) -> bool:
    """Whether pickle would find `value` under this dotted name."""
    found = functools.reduce(lambda owner, part: getattr(owner, part, None), name.split("."), sys.modules.get(module))
    return found is value


def _names_in_local_annotations(definition: ast.AST) -> set[str]:
    """Python never evaluates these, so the bytecode that a pickler reads has no trace of them."""
    annotations = (node.annotation for node in ast.walk(definition) if isinstance(node, ast.AnnAssign))
    return {node.id for annotation in annotations for node in ast.walk(annotation) if isinstance(node, ast.Name)}


def _functions_by_value(root: FunctionType) -> Iterator[FunctionType]:
    """Those that cloudpickle would meet on its way from `root`, but for another kernel's, which brings its own."""
    seen: dict[int, object] = {}
    pending: list[object] = [root]
    while pending:
        value = pending.pop()
        if id(value) in seen or isinstance(value, _native.Launcher) or _goes_by_name(value):
            continue
        seen[id(value)] = value
        if isinstance(value, FunctionType):
            yield value
            names = {name for code in nested_code(value.__code__) for name in code.co_names}
            pending += (value.__globals__[name] for name in sorted(names & value.__globals__.keys()))
            pending += value.__closure__, value.__defaults__, value.__kwdefaults__
        else:
            pending += filter(gc.is_tracked, gc.get_referents(value))


def _goes_by_name(value: Any) -> bool:
    """cloudpickle's rule."""
    if isinstance(value, ModuleType):
        module, is_found = value.__name__, value.__name__ in sys.modules
    elif isinstance(value, FunctionType | type):
        module, is_found = value.__module__, is_named(value, value.__module__, value.__qualname__)
    else:
        return False
    registered: set[str] = getattr(sys.modules.get("cloudpickle"), "list_registry_pickle_by_value", set)()
    return is_found and not any(f"{module}.".startswith(f"{each}.") for each in ("__main__", *registered))
