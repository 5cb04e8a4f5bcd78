"""python -m tests.fuzz: compares generated kernels, then generated calls, and prints a reproduction of each fault."""

import argparse
import collections
import faulthandler
import importlib.util
import itertools
import os
import random
import sys
import time
import traceback

os.environ["LIGHTRT_CACHE_MB"] = "0"  # no program comes twice

from .. import call_generator
from ..cuda.gpu import Cuda
from . import local_vectors
from .program import generate
from .ways import Trial


def _options():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("--seed", type=int, default=random.randrange(10**9), help="of the first kernel (default: any)")
    parser.add_argument("--kernels", type=int, help="how many (default: 1000, or as many as --minutes allows)")
    parser.add_argument("--minutes", type=float, help="stop generating kernels after this long")
    parser.add_argument("--calls", type=int, default=100_000, help="of warm kernels (default: %(default)s)")
    parser.add_argument("--batch-every", type=int, default=3, metavar="N", help="one seed in N is run in a batch too")
    parser.add_argument("--cuda-every", type=int, default=10, metavar="N", help="one in N on CUDA too; 0 for none")
    parser.add_argument("--longest", type=int, default=10**6, metavar="N", help="skip kernels of over N characters")
    return parser.parse_args()


def _programs(options):
    count = options.kernels if options.kernels is not None or options.minutes else 1000
    deadline = time.monotonic() + 60 * (options.minutes or float("inf"))
    short = (each for each in map(generate, itertools.count(options.seed)) if each.length <= options.longest)
    return itertools.takewhile(lambda _: time.monotonic() < deadline, itertools.islice(short, count))


def _try(program, options, gpu, counts):
    seed = program.seed
    in_batch, on_gpu = seed % options.batch_every == 0, gpu and seed % options.cuda_every == 0
    try:
        trial = Trial(program)
        counts["Python and inline"] += 1
        trial.inline()
        counts["4 threads"] += 1
        counts["4 threads, workers woken"] += trial.parallel()
        if in_batch:
            counts["batch"] += 1
            trial.batch()
        if on_gpu and program.suits_a_gpu:
            counts["CUDA"] += 1
            trial.cuda(gpu)
            if in_batch:
                counts["CUDA batch"] += 1
                trial.batch(gpu)
        counts["captures changed"] += trial.recaptured()
        if seed % 5 == 0:  # a family of its own, which is what a fault then prints
            counts["local vectors"] += 1
            local_vectors.check(program := local_vectors.generate(seed), gpu if on_gpu else None)
    except Exception:
        counts["faults"] += 1
        every = f"--batch-every {options.batch_every} --cuda-every {options.cuda_every}"
        again = f'make fuzz ARGS="--seed {seed} --kernels 1 --calls 0 {every}"'
        print(f"FAULT: {again}\n{program}\n{traceback.format_exc()}", flush=True)


def main():
    faulthandler.enable()
    options, counts = _options(), collections.Counter()
    gpu = Cuda() if options.cuda_every and importlib.util.find_spec("cupy") else None
    print(f"from seed {options.seed}, {'with' if gpu else 'without'} CUDA", flush=True)
    for done, program in enumerate(_programs(options), 1):
        # If the process crashes, the name of this frame in its traceback gives the seed.
        _try.__code__ = _try.__code__.replace(co_name=f"seed {program.seed}")
        _try(program, options, gpu, counts)
        if done % 100 == 0:
            print(f"to seed {program.seed}: {dict(counts)}", flush=True)
    print(f"kernels: {dict(counts)}", flush=True)
    if options.calls:
        print(f"calls: {call_generator.run(options.seed, options.calls)}")
    return bool(counts["faults"])


sys.exit(main())
