"""Runs a script or a module as `python` would, and reports on it however it ends."""

import argparse
import atexit
import contextlib
import importlib.util
import json
import os
import signal
import sys
from collections.abc import Callable, Mapping
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType, TracebackType
from typing import Any, TextIO

from lightrt.compiler.errors import CompileError
from lightrt.profiling.report import Report


def run(
    options: argparse.Namespace,
    start: Callable[[], object],
    finish: Callable[[], Mapping[str, Report]],
    save_more: Callable[[], None] = lambda: None,
) -> int:
    """Returns the script's exit status, or lets its SystemExit through. `finish` gives the reports, by their keys in
    the JSON."""
    stream, process = own_copy(sys.stdout), os.getpid()

    def report() -> None:
        if os.getpid() == process:  # and not a child that the script forked
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            _flush_scripts_output()
            _publish(finish(), stream, options, save_more)

    def terminate(number: int, _frame: object) -> None:
        """The script dies as it would have, with no `finally` and no exit handler."""
        try:
            report()
        finally:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)

    def leave_child_alone() -> None:
        if signal.getsignal(signal.SIGTERM) is terminate:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)

    # At exit, the script's threads have been joined and its own exit handlers have run.
    atexit.register(report)
    if signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
        signal.signal(signal.SIGTERM, terminate)
        os.register_at_fork(after_in_child=leave_child_alone)
    start()
    return execute(options.script, options.is_module)


def own_copy(stream: TextIO) -> TextIO:
    """The script may rewrap, redirect or close the original."""
    return os.fdopen(os.dup(stream.fileno()), "w", encoding=stream.encoding, errors=stream.errors)


def execute(argv: list[str], is_module: bool, prepare: Callable[[], None] = lambda: None) -> int:
    """Returns the exit status, or lets a SystemExit through. `prepare` is called once `sys.path` is the script's."""
    main = sys.modules["__main__"] = ModuleType("__main__")
    sys.argv = argv
    if not sys.flags.safe_path:
        sys.path[0] = os.getcwd() if is_module else str(Path(argv[0]).resolve().parent)
    prepare()
    try:
        exec(_load_module(main, argv) if is_module else _load_file(main, os.path.abspath(argv[0])), vars(main))
    except SystemExit:
        raise
    except BaseException as error:
        traceback = error.__traceback__
        while traceback and traceback.tb_frame.f_globals is globals():
            traceback = traceback.tb_next
        if isinstance(error, CompileError):
            _end_at_launch(traceback)
        sys.excepthook(type(error), error.with_traceback(traceback), traceback)
        return 128 + signal.SIGINT if isinstance(error, KeyboardInterrupt) else 1
    return 0


def _end_at_launch(traceback: TracebackType | None) -> None:
    """The message shows the kernel's line, and the compiler's own frames would only bury it."""
    while traceback and (inner := traceback.tb_next):
        if inner.tb_frame.f_globals.get("__name__", "").startswith("lightrt.runtime."):
            traceback.tb_next = None
        traceback = traceback.tb_next


def _load_file(main: ModuleType, path: str) -> CodeType:
    main.__file__, main.__loader__ = path, SourceFileLoader("__main__", path)
    return compile(Path(path).read_bytes(), path, "exec", dont_inherit=True)


def _load_module(main: ModuleType, argv: list[str]) -> CodeType:
    """runpy would take `__main__` away again when the module's code returns, while its threads may still need it."""
    name, spec = argv[0], importlib.util.find_spec(argv[0])
    if spec and spec.submodule_search_locations is not None:
        spec = importlib.util.find_spec(name := f"{name}.__main__")
    loader: Any = spec and spec.loader
    code: CodeType | None = loader and loader.get_code(name)
    if not (spec and code):
        raise ModuleNotFoundError(f"No module named {name!r}", name=name)
    main.__file__ = argv[0] = str(spec.origin)
    main.__spec__, main.__loader__, main.__package__ = spec, loader, spec.parent
    return code


def _flush_scripts_output() -> None:
    for each in (sys.stdout, sys.__stdout__):
        # It may have been closed, detached or removed, or a signal may have come in the middle of a write.
        with contextlib.suppress(OSError, ValueError, AttributeError, RuntimeError):
            each.flush()  # type: ignore[union-attr]


def _publish(
    reports: Mapping[str, Report], stream: TextIO, options: argparse.Namespace, save_more: Callable[[], None]
) -> None:
    with contextlib.suppress(BrokenPipeError), stream:  # as in `lightrt profile script.py | head`
        for report in reports.values():
            print(file=stream)
            report.show(stream)
    try:
        if options.json:
            options.json.write_text(json.dumps({name: each.to_dict() for name, each in reports.items()}, indent=2))
        if options.html:
            options.html.write_text("<!doctype html>\n" + "\n<br>\n".join(each.to_html() for each in reports.values()))
        save_more()
    except OSError as error:
        print(f"lightrt {options.command}: {error}", file=sys.stderr, flush=True)
        os._exit(1)  # an exit handler has no other way to set the status
