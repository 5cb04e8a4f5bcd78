"""`lightrt advise`: runs a script as it is, and then tries a decorator on each of its busiest functions."""

import argparse
import contextlib
import sys

from lightrt.advisor import findings
from lightrt.advisor.report import AdviceReport
from lightrt.advisor.watching import Watcher
from lightrt.cli import script
from lightrt.profiling.drawing.page import printable


def advise_on_script(options: argparse.Namespace) -> int:
    watcher, progress_stream = Watcher(), script.own_copy(sys.stderr)

    def finish() -> dict[str, AdviceReport]:
        observed = watcher.stop()
        from rich.console import Console
        from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

        waiting, tried = findings.candidates(observed, watcher.seconds), list[findings.Finding]()
        progress = Progress(
            BarColumn(),
            MofNCompleteColumn(),
            TextColumn("trying {task.description}", markup=False),
            console=Console(file=progress_stream),
            auto_refresh=False,  # that needs a thread, which cannot start at exit
            transient=True,
            disable=not (waiting and progress_stream.isatty()),
        )
        with contextlib.suppress(KeyboardInterrupt), progress_stream, progress:
            task = progress.add_task("", total=len(waiting))
            for each in waiting:
                progress.update(task, description=printable(each.code.co_qualname), completed=len(tried), refresh=True)
                tried.append(findings.try_out(each, watcher.seconds, options.time_limit))
        ranked = findings.ranked([*tried, *findings.loops_at_top_level(observed, watcher.ticks)])
        return {"advice": AdviceReport(ranked, watcher.seconds, untried=len(waiting) - len(tried))}

    return script.run(options, watcher.start, finish)
