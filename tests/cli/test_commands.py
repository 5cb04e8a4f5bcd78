"""`lightrt profile` and `info`, and how a script is run and ended."""

import json
import signal

import pytest

import lightrt as lr

from ..support import assert_names

REPORTS = [("profile", "Total"), ("advise", "No advice")]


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


@pytest.mark.parametrize(("name", "report"), REPORTS)
def test_a_module_runs_as_under_python_m(command, tmp_path, name, report):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/__init__.py").write_text("VERSION = 3")
    (tmp_path / "app/__main__.py").write_text(
        "import sys\nfrom . import VERSION\nprint(__name__, __spec__.name, VERSION, sys.argv)\nsys.exit(4)"
    )
    done = command(name, "-m", "app", "-m", "--json")
    assert (done.returncode, done.stderr) == (4, "") and report in done.stdout
    assert done.stdout.startswith(f"__main__ app.__main__ 3 {[str(tmp_path / 'app/__main__.py'), '-m', '--json']}\n")


def test_a_missing_module_is_named(command):
    done = command("profile", "-m", "absent")
    assert (done.returncode, done.stderr) == (1, "ModuleNotFoundError: No module named 'absent'\n")


@pytest.mark.parametrize(("name", "report"), REPORTS)
@pytest.mark.parametrize(
    ("number", "status", "cleans_up"), [(signal.SIGINT, 130, True), (signal.SIGTERM, -signal.SIGTERM, False)]
)
def test_a_signal_ends_the_script_as_ever_and_leaves_a_report(
    command, tmp_path, name, report, number, status, cleans_up
):
    (tmp_path / "main.py").write_text(
        "import signal\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored\n"
        f"print('began')\ntry:\n    signal.raise_signal({number:d})\nfinally:\n    print('cleaned up')"
    )
    done = command(name, "main.py")
    assert done.returncode == status and done.stdout.startswith("began\n") and done.stdout.count(report) == 1
    assert ("cleaned up" in done.stdout) == cleans_up


def test_a_terminated_worker_makes_no_report(command, tmp_path):
    (tmp_path / "main.py").write_text(
        "import os, signal\nif not os.fork():\n    signal.raise_signal(signal.SIGTERM)\nprint(os.wait()[1])"
    )
    done = command("profile", "main.py")
    assert done.stdout.startswith(f"{signal.SIGTERM:d}\n") and done.stdout.count("Total") == 1
