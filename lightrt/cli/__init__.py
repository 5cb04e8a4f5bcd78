"""The `lightrt` command. Each subcommand is imported when it is chosen, so that a script starts soon."""

import argparse
import contextlib
from collections.abc import Sequence
from pathlib import Path


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="lightrt")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("info", help="show versions, threads, devices and the cache")
    cache = commands.add_parser("cache", help="manage the disk cache of compiled code")
    cache.add_subparsers(dest="action", required=True).add_parser("clear", help="remove every entry")
    run = commands.add_parser("run", help="run a Taichi program, so that `import taichi` gives lightrt.taichi")
    run.add_argument("--frames", type=_count, metavar="N", help="end the program when it has shown N frames")
    run.add_argument("--save", type=Path, metavar="FOLDER", help="write each frame there as a PNG")
    run.add_argument("--debug", action="store_true", help="check indices and assertions, whatever ti.init says")
    profile = commands.add_parser("profile", help="run a script, and report on its launches")
    profile.add_argument("--specializations", action="store_true", help="give each specialisation a row")
    profile.add_argument("--compiles", action="store_true", help="also show the passes of each compile")
    profile.add_argument("--trace", type=_output, metavar="PATH", help="also write a trace for Perfetto")
    advise = commands.add_parser("advise", help="run a script, and find the functions that a decorator would speed up")
    advise.add_argument(
        "--time-limit",
        type=_seconds,
        default=60,
        metavar="SECONDS",
        help="for each function's trial (default: %(default)s)",
    )
    for command in (profile, advise):
        command.add_argument("--json", type=_output, metavar="PATH", help="also write the reports as JSON")
        command.add_argument("--html", type=_output, metavar="PATH", help="also write the reports as HTML")
    for command in (run, profile, advise):
        command.add_argument("-m", dest="is_module", action="store_true", help="run a module, as python -m does")
        # As one argument, so that argparse leaves the script's own options and `--` alone.
        command.add_argument("script", nargs=argparse.PARSER, metavar="script.py", help="the script and its arguments")

    options = parser.parse_args(argv)
    if options.command == "info":
        from lightrt.cli.info import describe_installation

        print(describe_installation())
        return 0
    if options.command == "cache":
        from lightrt.cli.cache import clear_cache

        return clear_cache()
    if not (options.is_module or Path(options.script[0]).is_file()):
        commands.choices[options.command].error(f"cannot open {options.script[0]!r}: no such file")
    if options.command == "run":
        from lightrt.cli.run import run_script  # imports the dialect

        try:
            options.save = options.save and _made_folder(options.save)
        except OSError as error:
            run.error(f"cannot make the folder {str(options.save)!r}: {error.strerror}")
        return run_script(options)
    if options.command == "profile":
        from lightrt.cli.profile import profile_script

        return profile_script(options)
    from lightrt.cli.advise import advise_on_script  # imports cloudpickle

    return advise_on_script(options)


def _count(text: str) -> int:
    if not (text.isdecimal() and int(text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def _made_folder(path: Path) -> Path:
    """Absolute, since the script may change directory."""
    path.mkdir(parents=True, exist_ok=True)
    return path.absolute()


def _seconds(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < float(text) < 1e6:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a positive number of seconds, below a million")


def _output(text: str) -> Path:
    """Absolute, since the script may change directory, and checked now rather than after a long run."""
    path = Path(text).absolute()
    if not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"there is no directory {str(path.parent)!r}")
    if path.is_dir():
        raise argparse.ArgumentTypeError(f"{text!r} is a directory; name a file")
    return path
