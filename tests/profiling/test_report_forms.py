"""Text, terminal, HTML and JSON."""

import contextlib
import io
import json
import re
from collections import Counter

import numpy as np
import pytest
from rich.cells import cell_len
from rich.text import Text

import lightrt as lr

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
