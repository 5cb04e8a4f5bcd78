"""`lightrt advise`, from end to end. Each script works for a fixed time, so its functions are found on any machine."""

import json
import os
import pty
import textwrap

import pytest

from ..support import assert_names

HEAD = """\
import collections, time
import numpy as np

def a_while():
    end = time.process_time() + 0.5
    while time.process_time() < end:
        yield from range(100)
"""

SMOOTH = """
    def smooth(u):
        for _ in range(20):
            u[1:-1] = (u[2:] + u[:-2]) / 2
"""


@pytest.fixture
def advise(command, tmp_path):
    def advise(source, *options, status=0, **streams):
        (tmp_path / "main.py").write_text(HEAD + textwrap.dedent(source))
        done = command("advise", "--json", "advice.json", *options, "main.py", **streams)
        assert done.returncode == status and not done.stderr
        return done.stdout, json.loads((tmp_path / "advice.json").read_text())["advice"]["functions"]

    return advise


def line_in(tmp_path, text, file="main.py"):
    return next(n for n, line in enumerate((tmp_path / file).read_text().splitlines(), 1) if text in line)


def test_the_script_runs_once_and_its_function_is_found(advise, tmp_path):
    (tmp_path / "model.py").write_text(
        textwrap.dedent(
            """
            import numpy as np
            print("imported", file=open("imports.txt", "a"))

            class Walker:
                def __init__(self):
                    self.log, self.rng = open("log.txt", "a"), np.random.default_rng()
                    self.x, self.steps = np.ones(3), 0

                def step(self, scale, *, drag=0.5):
                    if self.steps < 0:
                        print("never")
                    for _ in range(10):
                        self.x = drag * self.x + scale * self.rng.normal(size=3)
                    self.steps += 1
            """
        )
    )
    printed, [first, *_] = advise(
        """
        from model import Walker
        walker = Walker()
        walker.log.write("begun")
        for _ in a_while():
            walker.step(2.0)
        print("steps", walker.steps)
        raise SystemExit(5)
        """,
        status=5,
    )
    assert (first["function"], first["line"]) == ("Walker.step", line_in(tmp_path, "def step", "model.py"))
    assert first["decorator"] and first["checked"] and first["gain"] > 1.5 and first["share"] > 0.5
    assert printed.startswith(f"steps {first['calls']}\n") and printed.count("steps") == 1
    assert_names(printed, "Walker.step", f"{first['calls']:,}", first["decorator"])
    assert [(tmp_path / name).read_text() for name in ("imports.txt", "log.txt")] == ["imported\n", "begun"]


def test_a_loop_over_values_is_advised_a_batch(advise):
    _, [only] = advise(
        """
        def total(order, weights):
            s = 0.0
            for k in order:
                s += k * weights[order[k]]
            return s

        order, weights = np.random.permutation(200), np.random.rand(200)
        for _ in a_while():
            total(order, weights)
        """
    )
    assert (only["function"], only["decorator"]) == ("total", "@lr.batch")


def test_the_line_in_the_way_is_named_and_the_function_is_not_run(advise, tmp_path):
    printed, [only] = advise(
        """
        def record(u):
            for _ in range(20):
                u[1:-1] = (u[2:] + u[:-2]) / 2
            history.append(u[0])

        u, history = np.ones(9), collections.deque(maxlen=3)
        for _ in a_while():
            record(u)
        """
    )
    assert (only["decorator"], only["obstacle"]["line"]) == (None, line_in(tmp_path, "history.append"))
    assert "history.append(u[0])" in printed


def test_a_trial_writes_no_file(advise, tmp_path):
    printed, [only] = advise(
        f"""
        class Rod:
            @property
            def rate(self):
                with open({str(tmp_path / "reads.txt")!r}, "a") as file:
                    file.write(".")
                return 0.5

        def smooth(rod, u):
            rate = rod.rate
            for _ in range(200):
                u[1:-1] = (u[2:] + u[:-2]) * rate

        for _ in a_while():
            smooth(Rod(), np.ones(9))
        """
    )
    assert len((tmp_path / "reads.txt").read_text()) == only["calls"]
    assert "writes to" in printed


def test_a_wrong_answer_is_not_advised(advise):
    _, [only] = advise(
        """
        def brightness(pixels):
            total = 0.0
            for i in range(1, len(pixels)):
                total += (pixels[i] + pixels[i - 1]) / 2  # which wraps in numpy
            return total

        np.seterr(over="ignore")
        for _ in a_while():
            brightness(np.full(100, 200, np.uint8))
        """
    )
    assert only["decorator"] is None and "the result differs" in only["obstacle"]["reason"]


def test_njit_dispatch_is_found(advise):
    printed, [first, *_] = advise(
        """
        import numba

        @numba.njit
        def bump(a, b, c):
            a[0] += 1

        a = np.zeros(1)
        bump(a, a, a)
        end = 2 * time.process_time()  # as long again as numba has taken
        while time.process_time() < end:
            for _ in range(10_000):
                bump(a, a, a)
        print(int(a[0]))
        """
    )
    assert (first["function"], first["calls"], first["decorator"]) == ("bump", int(printed.split()[0]), "@lr.kernel")
    assert "above @njit" in printed


def test_a_loop_at_the_top_level_is_pointed_out(advise, tmp_path):
    _, [only] = advise("u = np.ones(9)\nfor _ in a_while():\n    u[1:-1] = np.sqrt(u[2:] + u[:-2]) / 2")
    assert (only["function"], only["line"]) == ("<module>", line_in(tmp_path, "np.sqrt"))


def test_text_processing_gets_no_advice(advise):
    printed, functions = advise(
        """
        def shout(text):
            return " ".join(sorted(word.upper() for word in text.split()))

        for _ in a_while():
            shout("some words " * 100)
        """
    )
    assert not functions and "No advice" in printed


@pytest.mark.parametrize(
    ("array", "options", "reason"),
    [("np.ones(5_000_000)", (), "over 32 MB"), ("np.ones(9)", ("--time-limit", "0.05"), "over 0.05 s")],
)
def test_limits_are_stated(advise, array, options, reason):
    source = f"""
        def smooth(whole):
            u = whole[:9]
            for _ in range(20):
                u[1:-1] = (u[2:] + u[:-2]) / 2

        u = {array}
        for _ in a_while():
            smooth(u)
        """
    printed, [only] = advise(source, *options)
    assert only["decorator"] is None and reason in printed


def test_a_terminal_is_shown_progress(advise, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    screen, terminal = pty.openpty()
    advise(SMOOTH + "    for _ in a_while():\n        smooth(np.ones(9))", stderr=terminal)
    assert b"trying smooth" in os.read(screen, 1 << 16)
    os.close(screen), os.close(terminal)


def test_functions_with_no_loop_or_call_are_found_and_a_new_result_type_is_noted(advise):
    printed, functions = advise(
        """
        def kick(x, v):
            v += 0.01 * (-x - 0.1 * v - x * x * x - 0.01 * v * v * v)

        def energy(x, v):
            return np.sum(v * v) + np.sum(x * x)

        def main(x, v):
            for _ in a_while():
                kick(x, v)
                energy(x, v)

        main(np.ones(9), np.ones(9))
        """
    )
    caveats = {each["function"]: each["caveat"] for each in functions if each["decorator"]}
    assert caveats == {"kick": None, "energy": "it will return a Python number in place of numpy's float64"}
    assert caveats["energy"] in printed


def test_a_function_of_python_ints_is_never_left_to_wrap(advise):
    _, [only] = advise(
        """
        def triangle(n):
            total = 0
            for k in range(n):
                total += k * k % 7
            return total

        for _ in a_while():
            triangle(500)
        """
    )
    assert only["decorator"] == "@lr.batch"
