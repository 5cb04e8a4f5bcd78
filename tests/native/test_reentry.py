"""Python can run in the middle of a launch: in a property, an array importer, a signal handler or another thread."""

import warnings

import numpy as np
import pytest

import lightrt as lr

from ..producers import ArrayInterface


def set_in_place(array, name, value):
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # from numpy 2.5
        setattr(array, name, value)


class Meddler(ArrayInterface):
    """Gives the array `[1]` by each way that runs Python, and first does its mischief, once."""

    def __init__(self):
        self.one, self.mischief = np.ones(1, np.uint8), []

    @property
    def array(self):
        while self.mischief:
            self.mischief.pop()()
        return self.one


class Owner:
    def __init__(self, meddler):
        self.meddler = meddler

    def __getitem__(self, key):
        return self.meddler.array

    array = property(lambda self: self.meddler.array)


@pytest.mark.parametrize("source", ["owner.array", "owner['key']", "owner.meddler"])
@pytest.mark.parametrize("target", ["a", "owner.held"])
@pytest.mark.parametrize("is_last_hit", [True, False])
def test_an_array_that_changes_after_its_check_is_seen_as_it_is(define, source, target, is_last_hit):
    fill = define("a, owner", f"out = {target}\nfor i in out:\n    out[i] = {source}[0]")
    owner, memory = Owner(Meddler()), np.zeros(64)

    def launch(array):
        owner.held = array
        fill(array, owner)

    launch(np.zeros(1, np.uint8))
    launch(np.zeros(1))
    if not is_last_hit:
        launch(np.zeros(1, np.uint8))
    part = memory[:4]
    owner.meddler.mischief.append(lambda: set_in_place(part, "dtype", np.uint8))
    launch(part)
    assert part.tolist() == [1] * 32 and not memory[4:].any()

    part = memory[32:]
    owner.meddler.mischief.append(lambda: part.setflags(write=False))
    with pytest.raises(ValueError, match="read-only"):
        launch(part)
    assert not part.any()


def test_an_argument_that_changes_during_the_compile_spoils_no_later_launch():
    @lr.kernel
    def fill(a, owner):
        for i in a:
            a[i] = owner.array[0]

    owner, a = Owner(Meddler()), np.zeros(4)
    owner.meddler.mischief.append(lambda: set_in_place(a, "dtype", np.uint8))
    with pytest.raises(RuntimeError, match="'a' was changed in place"):
        fill(a, owner)
    fill(a, owner)
    fill(b := np.zeros(4), owner)
    assert a.tolist() == [1] * 32 and b.tolist() == [1] * 4


ENDLESS = """
import gc, os, signal, sys, threading, time
import numpy as np
import lightrt as lr

@lr.kernel
def roots(n):
    s = 0.0
    for i in range(n):
        s += np.sqrt(i)
    return s

HOURS = 10**13
expected = roots(10**6)
"""


def test_a_child_forked_by_a_signal_handler_does_not_wait_for_the_parents_workers(run_script):
    script = """
    def fork(*_):
        if child := os.fork():
            os._exit(os.waitpid(child, 0)[1] != 0)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(20)

    signal.signal(signal.SIGALRM, fork)
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    try:
        roots(HOURS)
    except RuntimeError as error:
        print(error, roots(10**6) == expected)
    """
    output = run_script(script, prelude=ENDLESS, LIGHTRT_NUM_THREADS="4")
    assert "forked during a launch" in output and output.endswith("True")


def test_the_process_exits_cleanly_while_daemon_threads_run_kernels(run_script):
    script = """
    class SlowToGo:
        def __del__(self, sleep=time.sleep):
            sleep(0.3)  # by now a thread that asks for the GIL is ended

    sys.modules['lingering'] = SlowToGo()
    threading.stack_size(64 << 20)  # too large for glibc to keep once its thread has gone
    for _ in range(4):
        threading.Thread(target=roots, args=[HOURS], daemon=True).start()
        time.sleep(0.012)
    print("leaving")
    """
    assert run_script(script, prelude=ENDLESS, LIGHTRT_NUM_THREADS="3") == "leaving"


def test_a_fork_waits_while_another_thread_unloads_a_batch(run_script):
    script = """
    from llvmlite.binding import ffi

    def twice(n):
        return roots(n) + roots(n)

    def drop_a_batch():
        dropped = lr.batch(twice)
        dropped(1)
        ffi.register_lock_callback(linger, lambda: None)
        del dropped
        gc.collect()

    def linger():
        if not is_in_llvm.is_set():
            is_in_llvm.set()
            time.sleep(0.2)

    is_in_llvm = threading.Event()
    threading.Thread(target=drop_a_batch).start()
    assert is_in_llvm.wait(60)
    if child := os.fork():
        print(os.waitpid(child, 0)[1])
    else:
        signal.alarm(20)
        os._exit(lr.batch(twice)(2) != 2)
    """
    assert run_script(script, prelude=ENDLESS) == "0"
