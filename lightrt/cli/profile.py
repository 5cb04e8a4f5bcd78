"""`lightrt profile`: runs a script under a Profiler."""

import argparse

from lightrt.cli import script
from lightrt.profiling.compiles import compile_report
from lightrt.profiling.overhead import overhead_report
from lightrt.profiling.profiler import Profiler
from lightrt.profiling.report import Report


def profile_script(options: argparse.Namespace) -> int:
    profiler = Profiler() if options.trace else Profiler(trace_capacity=0)

    def finish() -> dict[str, Report]:
        profiler.__exit__()
        overhead = overhead_report(specializations=options.specializations)
        return {"profile": profiler, "overhead": overhead} | (
            {"compiles": compile_report()} if options.compiles else {}
        )

    def save_trace() -> None:
        if options.trace:
            profiler.save_trace(options.trace)

    return script.run(options, profiler.__enter__, finish, save_trace)
