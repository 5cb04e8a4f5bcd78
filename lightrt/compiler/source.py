"""Finds the source that a function was defined from, which may no longer be what its file holds."""

import __future__

import ast
import contextlib
import dis
import functools
import linecache
import sys
import warnings
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from types import CodeType, FrameType, FunctionType
from typing import NamedTuple

from lightrt.compiler.errors import CompileError, Location
from lightrt.compiler.private_names import with_private_names

FunctionNode = ast.FunctionDef | ast.Lambda

#: Every text seen under each file name, the one seen last at the end.
_versions: dict[str, list[list[str]]] = {}

#: Names a list of SourceFiles among a function's attributes or its globals. They go wherever it is pickled to by
#: value, where there may be no such file, and where cloudpickle may have dropped even the file's name.
CARRIED_FILES = "_lightrt_files"


class SourceFile(NamedTuple):
    filename: str
    versions: list[list[str]]


#: By the id of a function's code: its file as it was when the module ran. Two versions can differ in ways that bytecode
#: does not show, such as the annotation of a local.
_files_by_code: dict[int, SourceFile] = {}


@dataclass(frozen=True)
class Source:
    node: FunctionNode
    filename: str
    name: str
    lines: list[str]

    def locate(self, line: int, caller: Location | None = None) -> Location:
        text = self.lines[line - 1].strip() if line <= len(self.lines) else ""
        return Location(self.filename, line, self.name, text, caller)


def remember_file_of(function: FunctionType) -> None:
    """Keep the text of the function's file as it is now, before an editor can change it."""
    file = _read_file_of(function)
    vars(function).setdefault(CARRIED_FILES, [file])
    frame: FrameType | None = sys._getframe()
    while frame := frame and frame.f_back:  # the plain functions of a module that is being run have this text too
        if frame.f_code.co_name == "<module>" and frame.f_code.co_filename == file.filename:
            if id(frame.f_code) not in _files_by_code:
                for code in nested_code(frame.f_code):
                    _note_file(code, file)
            break


def _note_file(code: CodeType, file: SourceFile) -> None:
    _files_by_code[id(code)] = file
    weakref.finalize(code, _files_by_code.pop, id(code), None).atexit = False


def _files_of(function: FunctionType) -> Iterator[SourceFile]:
    yield from vars(function).get(CARRIED_FILES, ())
    yield from filter(None, [_files_by_code.get(id(function.__code__))])
    yield from function.__globals__.get(CARRIED_FILES, ())
    yield _read_file_of(function)


def _read_file_of(function: FunctionType) -> SourceFile:
    filename = function.__code__.co_filename
    linecache.checkcache(filename)
    lines = linecache.getlines(filename, function.__globals__)
    versions = _versions.setdefault(filename, [])
    for each in [lines] if lines else reversed(list(_texts_at_hand(function))):
        versions[:] = *(other for other in versions if other != each), each
    return SourceFile(filename, list(versions))


def _texts_at_hand(function: FunctionType) -> Iterator[list[str]]:
    """For code that has no file: strings that a caller holds, as one that runs `exec` or IPython's %%time does,
    those in IPython's history, and the program of `python -c`. The likeliest come first. A wrong guess does no harm,
    since every text is checked against the code."""
    name, candidates = function.__code__.co_name, list[object]()
    frame: FrameType | None = sys._getframe()
    while frame := frame and frame.f_back:
        candidates += frame.f_locals.values()
    for cell in reversed(function.__globals__.get("_ih", ())):
        if module := "run_cell_magic" in cell and _parse(cell):
            candidates += (each.value for each in ast.walk(module) if isinstance(each, ast.Constant))
    for text in (*candidates, *sys.orig_argv):
        if type(text) is str and ("lambda" if name == "<lambda>" else f"def {name}") in text:
            yield text.splitlines(keepends=True)


def definition_site(function: FunctionType) -> Location:
    code = function.__code__
    text = linecache.getline(code.co_filename, code.co_firstlineno).strip()
    return Location(code.co_filename, code.co_firstlineno, function.__qualname__, text)


def source_of(function: FunctionType, caller: Location | None = None) -> Source:
    code = function.__code__
    # IPython's %autoreload compiles an edited function by itself, so its code may have the wrong line.
    for is_at_its_line in (True, False):
        for file in _files_of(function):
            for lines in reversed(file.versions):
                if node := _find_definition("".join(lines), code, is_at_its_line):
                    return Source(node, file.filename, function.__qualname__, lines)
    if _versions[code.co_filename] and not code.co_filename.startswith("<"):
        problem = (
            f"the file of {function.__qualname__!r} no longer holds the code that was imported. "
            "Reload the module, or decorate the function with lightrt.func, which keeps its source"
        )
    else:
        problem = (
            f"the source of {function.__qualname__!r} is not available, as happens with exec and the plain "
            "REPL. Define it in a file or a plain cell, or put @lr.func above it, which keeps its source"
        )
    raise CompileError(problem, caller or definition_site(function))


@functools.lru_cache(maxsize=32)
def _parse(text: str) -> ast.Module | None:
    with warnings.catch_warnings(), contextlib.suppress(SyntaxError, ValueError):
        warnings.simplefilter("ignore")  # the import has already given them
        return ast.parse(text)
    return None


@functools.lru_cache(maxsize=1024)  # every kernel that calls a helper asks for it again
def _find_definition(text: str, code: CodeType, is_at_its_line: bool) -> FunctionNode | None:
    module, line = _parse(text), code.co_firstlineno
    for statement in module.body if module else ():
        if is_at_its_line and not _first_line(statement) <= line <= (statement.end_lineno or 0):
            continue
        candidates = [
            (node, owner)
            for node, owner in _definitions(statement, line if is_at_its_line else None)
            if (_first_line(node) == line if is_at_its_line else isinstance(node, ast.FunctionDef))
            and getattr(node, "name", "<lambda>") == code.co_name
            and _encloses(node, code)
        ]
        if candidates and not (is_at_its_line and _was_rewritten_by_pytest(code)):
            twins = _lines_of_twins(statement, code)
            candidates = [(node, owner) for node, owner in candidates if _first_line(node) in twins]
        if candidates:
            return with_private_names(*candidates[-1])  # the innermost, where lambdas nest on one line
    return None


def _definitions(node: ast.AST, line: int | None, owner: str = "") -> Iterator[tuple[FunctionNode, str]]:
    """The functions in `node`, outer ones first, each with the name of the nearest class around it. With a `line`, the
    statements that do not span it are skipped, so finding a method does not mean reading its whole class."""
    if isinstance(node, FunctionNode):
        yield node, owner
    for child in ast.iter_child_nodes(node):
        if line is None or not isinstance(child, ast.stmt) or _first_line(child) <= line <= (child.end_lineno or 0):
            yield from _definitions(child, line, node.name if isinstance(node, ast.ClassDef) else owner)


def _first_line(node: ast.stmt | ast.expr) -> int:
    return min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))


def _encloses(node: FunctionNode, code: CodeType) -> bool:
    """Tells apart the lambdas of one line."""
    if isinstance(node, ast.FunctionDef):
        return True
    body = node.body
    return all(
        (body.lineno, body.col_offset) <= (line, start) and (last, end) <= (body.end_lineno, body.end_col_offset)
        for line, last, start, end in code.co_positions()
        if line and last and start and end
    )


def _was_rewritten_by_pytest(code: CodeType) -> bool:
    return any(name.startswith("@py") for each in nested_code(code) for name in each.co_names + each.co_varnames)


def nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)


def _lines_of_twins(statement: ast.stmt, code: CodeType) -> set[int]:
    """Where the statement defines a function that does what `code` does."""
    compiled = _compiled(statement, code.co_flags & __future__.annotations.compiler_flag)
    namesakes = (each for each in nested_code(compiled) if each.co_name == code.co_name)
    return {x.co_firstlineno for x in namesakes if x == code or _fingerprint(x) == _fingerprint(code)}


@functools.lru_cache(maxsize=256)  # a class is compiled once for all its methods
def _compiled(statement: ast.stmt, flags: int) -> CodeType:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        return compile(ast.Module([statement], []), "<kernel>", "exec", flags, dont_inherit=True)  # type: ignore[no-any-return]


# How Python calls `module.function(...)` depends on the imports around a definition, so these say nothing.
_INCIDENTAL = {"PUSH_NULL", "EXTENDED_ARG", "NOP"}


def _fingerprint(code: CodeType) -> list[object]:
    """What a function does, without what depends on the rest of its file."""
    instructions = [each for each in dis.get_instructions(code) if each.opname not in _INCIDENTAL]
    offsets = [each.offset for each in instructions]
    summary: list[object] = [code.co_varnames]
    for each in instructions:
        if isinstance(each.argval, CodeType):
            summary.append(_fingerprint(each.argval))
        elif each.opcode in dis.hasjrel:
            summary.append((each.opname, sum(offset < each.argval for offset in offsets)))
        elif each.opname == "KW_NAMES":  # which `dis` does not look up before 3.12
            summary.append(code.co_consts[each.arg or 0])
        else:
            argument = sorted(map(repr, each.argval)) if isinstance(each.argval, frozenset) else repr(each.argval)
            summary.append((each.opname.replace("LOAD_METHOD", "LOAD_ATTR"), argument))
    return summary
