"""Text, terminal, HTML and JSON, and the command line."""

import contextlib
import io
import json
import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from rich.cells import cell_len
from rich.text import Text

import lightrt as lr

from ..support import assert_names

NAME = "<img src=x> [bold]:smile: & \x1b[2J\n"


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(params=["profile", "overhead", "compiles"])
def report(request):
    def function():
        pass

    function.__qualname__ = NAME
    with lr.Profiler() as profiler, profiler.timeit(NAME):
        lr.kernel(function)()
    return {"profile": profiler, "overhead": lr.overhead_report(), "compiles": lr.compile_report()}[request.param]


@pytest.mark.parametrize("columns", ["40", "200"])
def test_names_stay_text_in_every_form(report, columns, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", columns)
    monkeypatch.setenv("TERM", "xterm")
    pipe, terminal = io.StringIO(), Terminal()
    report.show(pipe)
    report.show(terminal)
    assert pipe.getvalue() == f"{report}\n" and pipe.getvalue().isascii()
    assert r"<img src=x> [bold]:smile: & \x1b[2J\n" in str(report) and "\x1b" not in str(report)
    assert "\x1b[1m" in terminal.getvalue() and "\x1b[2J" not in terminal.getvalue()
    assert "\N{HORIZONTAL ELLIPSIS}" not in terminal.getvalue()
    assert "&lt;img src=x&gt;" in report._repr_html_() and "<img" not in report._repr_html_()
    assert json.dumps(NAME) in report.to_json()
    assert capsys.readouterr() == ("", "")


@pytest.fixture(scope="module")
def busy_reports():
    @lr.kernel
    def 长_and_rather_long_name_of_a_kernel(a):
        a[0] += 1

    with lr.Profiler() as profiler, profiler.timeit("a scope with a name of several words"):
        lr.batch(lambda a: 长_and_rather_long_name_of_a_kernel(a))(np.zeros(1))
        长_and_rather_long_name_of_a_kernel.map([(np.zeros(1),)] * 2000)
    return profiler, lr.overhead_report(specializations=True), lr.compile_report()


@pytest.mark.parametrize("columns", [30, 60, 80, 100, 120, 250])
def test_a_terminal_of_any_width_gets_every_figure(busy_reports, columns, monkeypatch):
    def figures(text):
        return Counter(re.findall(r"[0-9]", text))

    monkeypatch.setenv("COLUMNS", str(columns))
    monkeypatch.setenv("TERM", "xterm")
    for report in busy_reports:
        whole = str(report)
        report.show(shown := Terminal())
        with contextlib.redirect_stdout(Terminal()):
            printed = str(report)
        for text in (Text.from_ansi(shown.getvalue()).plain, printed):
            assert max(map(cell_len, text.splitlines())) <= columns
            assert figures(text) >= figures(whole)


def test_rich_is_imported_only_to_draw(run_script):
    assert run_script("import sys; lr.overhead_report().to_dict(); print('rich' in sys.modules)") == "False"


@pytest.fixture
def command(tmp_path):
    def command(*arguments):
        environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
        line = [sys.executable, "-m", "lightrt", *arguments]
        return subprocess.run(line, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=120)

    return command


def test_profile_runs_a_script_as_python_would(command, tmp_path):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/neighbour.py").write_text("import lightrt as lr\n@lr.kernel\ndef idle():\n    pass\n")
    (tmp_path / "app/main.py").write_text(
        "import os, sys, threading, neighbour\n"
        "print(__name__, sys.argv)\n"
        "os.chdir('app')\n"
        "threading.Timer(0.05, neighbour.idle).start()\n"
    )
    outputs = ["--json", "r.json", "--html", "r.html", "--trace", "t.json", "--compiles"]
    done = command("profile", *outputs, "app/main.py", "--json", "-h", "x")
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("__main__ ['app/main.py', '--json', '-h', 'x']\n")
    assert_names(done.stdout, "idle", "exact", "front end")
    assert json.loads((tmp_path / "r.json").read_text())["overhead"]["kernels"]["idle"]["launches"] == 1
    assert all("idle" in (tmp_path / name).read_text() for name in ("r.html", "t.json"))


@pytest.mark.parametrize(("source", "status"), [("raise SystemExit(7)", 7), ("1 / 0", 1), ("def", 1)])
def test_profile_reports_on_a_script_that_fails(command, tmp_path, source, status):
    (tmp_path / "fails.py").write_text(source)
    done = command("profile", "fails.py")
    assert done.returncode == status
    assert "Total" in done.stdout
    assert ("fails.py" in done.stderr) == (status == 1) and "profile.py" not in done.stderr


def test_a_missing_script_is_a_usage_error(command):
    done = command("profile", "absent.py")
    assert (done.returncode, done.stdout) == (2, "")
    assert "absent.py" in done.stderr


def test_an_output_that_cannot_be_written_is_refused_before_the_script_runs(command, tmp_path):
    (tmp_path / "main.py").write_text("print('ran')")
    done = command("profile", "--json", ".", "main.py")
    assert (done.returncode, done.stdout) == (2, "")
    assert "is a directory" in done.stderr


def test_info(command):
    assert_names(command("info").stdout, lr.__version__, "numba", "threads", "devices", "cache")


def test_profile_reports_whatever_the_script_does_to_stdout(command, tmp_path):
    (tmp_path / "main.py").write_text(
        "import io, sys\nsys.stdout = io.TextIOWrapper(sys.stdout.detach())\nprint('ran')"
    )
    done = command("profile", "main.py")
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("ran\n") and "Total" in done.stdout


def test_a_file_that_can_no_longer_be_written_fails_after_the_report(command, tmp_path):
    (tmp_path / "results").mkdir()
    (tmp_path / "main.py").write_text("import os\nos.rmdir('results')")
    done = command("profile", "--html", "results/report.html", "main.py")
    assert done.returncode == 1 and "Total" in done.stdout and "report.html" in done.stderr
