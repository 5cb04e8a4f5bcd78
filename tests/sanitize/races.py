"""Several threads run stages.c on the pool: `python -m tests.sanitize.races LIBRARY SECONDS`."""

import concurrent.futures
import ctypes
import random
import sys
import time

import lightrt as lr
from lightrt import _native

TRIPS = 1 << 14
CALLERS = 3


def raise_index(index):
    raise IndexError(index)


def launcher_for(library):
    entry, integer = ctypes.cast(library.entry, ctypes.c_void_p).value, (_native.BOX_INT, 0, None)
    code = _native.Code(entry, (integer,), ((integer, raise_index),), 1, library)
    leaves = ((_native.PACK_PY_INT, 0, 0, 0, TRIPS),)
    launcher = _native.Launcher(("failing",), 0, 1, {})
    launcher._install(
        _native.Specialization((_native.type_key_of(0),), (int,), (), leaves, code, _native.Counters(0), None)
    )
    return launcher


def keep_launching(launcher, deadline):
    jobs = 0
    while time.monotonic() < deadline:
        lr.set_num_threads(random.randint(2, 8))
        failing = random.choice([TRIPS, random.randrange(TRIPS)])
        try:
            assert launcher(failing) == 2 * TRIPS and failing == TRIPS
        except IndexError as error:
            assert error.args == (failing,)
        time.sleep(random.choice([0, 0, 0, 0.002]))  # now and then the workers fall asleep
        jobs += 1
    return jobs


if __name__ == "__main__":
    arguments = launcher_for(ctypes.CDLL(sys.argv[1])), time.monotonic() + float(sys.argv[2])
    with concurrent.futures.ThreadPoolExecutor(CALLERS) as threads:
        callers = [threads.submit(keep_launching, *arguments) for _ in range(CALLERS)]
    print("jobs:", sum(each.result() for each in callers))
