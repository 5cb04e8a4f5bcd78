"""A kernel keeps nothing alive that its user has dropped, and works at either end of a process's life."""

import gc
import weakref

import numpy as np

import lightrt as lr


class Body:
    def __init__(self, dimensions):
        self.position = np.zeros(dimensions)

    def dimensions(self):
        return len(self.position)

    @lr.kernel
    def move(self):
        for axis in lr.static(range(self.dimensions())):
            self.position[axis] += 1


def test_a_static_call_does_not_keep_its_object():
    for dimensions in (2, 3, 2):  # a new object may lie where the last did
        body = Body(dimensions)
        body.move()
        assert body.position.tolist() == [1] * dimensions
        position = weakref.ref(body.position)
        del body
        gc.collect()
        assert position() is None


def test_a_fork_in_the_middle_of_the_first_import(run_script):
    output = run_script("""
        import os, signal, sys, threading, time

        importing = threading.Event()

        class Slow:
            def find_spec(self, name, *_):
                if name == "lightrt.compiler.definition":
                    importing.set()
                    time.sleep(0.3)

        sys.meta_path.insert(0, Slow())
        threading.Thread(target=lambda: lr.kernel).start()
        importing.wait()
        if not (child := os.fork()):
            signal.alarm(60)
            os._exit(lr.kernel(lambda x: x + 1)(6))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """)
    assert output == "7"


def test_the_first_compile_may_come_at_exit(run_script):
    output = run_script("""
        import atexit, os

        os.dup2(1, 2)
        square = lr.kernel(lambda x: x * x, cache=False)
        atexit.register(lambda: print(square(3)))
    """)
    assert output == "9"
