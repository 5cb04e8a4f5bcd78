"""python -m tests.fuzz.gradients: checks the gradients of generated programs, and prints how to repeat each fault."""

import argparse
import collections
import faulthandler
import gc
import os
import random
import signal
import sys
import time
import traceback

os.environ["LIGHTRT_CACHE_MB"] = "0"  # no program comes twice

from ...cuda.gpu import Cuda
from .program import generate
from .trial import check

#: A program that takes this many seconds of CPU is taken to hang, and ends the run as a crash would.
_PATIENCE = 180


def _options():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz.gradients", description=__doc__)
    parser.add_argument("--seed", type=int, default=random.randrange(10**9), help="of the first program (default: any)")
    parser.add_argument("--programs", type=int, default=1000, help="how many (default: %(default)s)")
    parser.add_argument("--minutes", type=float, default=float("inf"), help="stop after this long")
    parser.add_argument("--size", type=int, default=2, help="of a program, from 1 (default: %(default)s)")
    parser.add_argument("--cuda", action="store_true", help="run on a GPU, or on the fake driver, and not on the CPU")
    return parser.parse_args()


def _try(seed, size, gpu):
    program = generate(seed, size)
    if gpu and not program.suits_a_gpu:
        return {"programs left out, as they need the CPU": 1}
    try:
        return {"programs": 1} | check(program, gpu)
    except Exception:
        command = f"python -m tests.fuzz.gradients --seed {seed} --programs 1 --size {size}{' --cuda' * bool(gpu)}"
        print(f"FAULT: {command}\n{program}\n{traceback.format_exc()}", flush=True)
        return {"programs": 1, "faults": 1}


def main():
    faulthandler.enable()
    faulthandler.register(signal.SIGPROF, chain=True)
    gc.set_threshold(50_000)  # compiling makes many objects, and few cycles
    options, counts = _options(), collections.Counter(faults=0)
    gpu, deadline = Cuda() if options.cuda else None, time.monotonic() + 60 * options.minutes
    print(f"from seed {options.seed}, on {'CUDA' if gpu else 'the CPU'}", flush=True)
    for done, seed in enumerate(range(options.seed, options.seed + options.programs), 1):
        # If the process crashes, the name of this frame in its traceback gives the seed.
        _try.__code__ = _try.__code__.replace(co_name=f"seed {seed}")
        signal.setitimer(signal.ITIMER_PROF, _PATIENCE)
        counts.update(_try(seed, options.size, gpu))
        is_late = time.monotonic() > deadline
        if is_late or done % 100 == 0 or done == options.programs:
            print(f"to seed {seed}: {dict(counts)}", flush=True)
        if is_late:
            break
    return bool(counts["faults"])


sys.exit(main())
