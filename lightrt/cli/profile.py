"""`lightrt profile`: runs a script as `python` would, under a Profiler."""

import argparse
import atexit
import contextlib
import json
import os
import signal
import sys
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import TextIO

from lightrt.profiling.compiles import compile_report
from lightrt.profiling.overhead import overhead_report
from lightrt.profiling.profiler import Profiler
from lightrt.profiling.report import Report


def profile_script(options: argparse.Namespace) -> int:
    """Returns the script's exit status, or lets its SystemExit through."""
    profiler = Profiler() if options.trace else Profiler(trace_capacity=0)
    # At exit, the script's threads have been joined and its own exit handlers have run, however it ended.
    # The report has a stream of its own, since the script may rewrap, redirect or close `sys.stdout`.
    stream = os.fdopen(os.dup(sys.stdout.fileno()), "w", encoding=sys.stdout.encoding, errors=sys.stdout.errors)
    atexit.register(_report, profiler, options, os.getpid(), stream)
    profiler.__enter__()
    return _run(options.script)


def _run(argv: list[str]) -> int:
    path = os.path.abspath(argv[0])
    main = sys.modules["__main__"] = ModuleType("__main__")
    main.__file__, main.__loader__ = path, SourceFileLoader("__main__", path)
    sys.argv = argv
    if not sys.flags.safe_path:
        sys.path[0] = str(Path(path).resolve().parent)
    try:
        exec(compile(Path(path).read_bytes(), path, "exec", dont_inherit=True), vars(main))
    except SystemExit:
        raise
    except BaseException as error:
        without_this_frame = error.__traceback__ and error.__traceback__.tb_next
        sys.excepthook(type(error), error.with_traceback(without_this_frame), without_this_frame)
        return 128 + signal.SIGINT if isinstance(error, KeyboardInterrupt) else 1
    return 0


def _report(profiler: Profiler, options: argparse.Namespace, process: int, stream: TextIO) -> None:
    if os.getpid() != process:
        return  # a child that the script forked
    profiler.__exit__()
    reports: dict[str, Report] = {
        "profile": profiler,
        "overhead": overhead_report(specializations=options.specializations),
    }
    if options.compiles:
        reports["compiles"] = compile_report()

    for each in (sys.stdout, sys.__stdout__):
        with contextlib.suppress(OSError, ValueError, AttributeError):  # it has been closed, detached or removed
            each.flush()  # type: ignore[union-attr]
    with contextlib.suppress(BrokenPipeError), stream:  # as in `lightrt profile script.py | head`
        for report in reports.values():
            print(file=stream)
            report.show(stream)
    try:
        _save(reports, profiler, options)
    except OSError as error:
        print(f"lightrt profile: {error}", file=sys.stderr, flush=True)
        os._exit(1)  # an exit handler has no other way to set the status


def _save(reports: dict[str, Report], profiler: Profiler, options: argparse.Namespace) -> None:
    if options.json:
        options.json.write_text(json.dumps({name: report.to_dict() for name, report in reports.items()}, indent=2))
    if options.html:
        options.html.write_text("<!doctype html>\n" + "\n<br>\n".join(report.to_html() for report in reports.values()))
    if options.trace:
        profiler.save_trace(options.trace)
