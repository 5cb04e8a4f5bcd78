"""python -m tests.fuzz.arrays: compares generated numpy programs with numpy, and prints how to repeat each fault."""

import argparse
import collections
import faulthandler
import functools
import itertools
import os
import random
import sys
import time

os.environ["LIGHTRT_CACHE_MB"] = "0"  # no program comes twice

from ...cuda.gpu import Cuda
from .program import FAMILIES, generate
from .shrinking import shrink
from .trial import Fault, as_kernel, check

#: Shrinking costs compiles, so only the first faults of each kind get it.
SHRUNK = 3


def _options():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz.arrays", description=__doc__)
    parser.add_argument("--seed", type=int, default=random.randrange(10**9), help="of the first program (default: any)")
    parser.add_argument("--programs", type=int, help="how many (default: 1000, or as many as --minutes allows)")
    parser.add_argument("--minutes", type=float, help="stop generating programs after this long")
    parser.add_argument("--cuda", action="store_true", help="run on a GPU, or on the fake driver, and not on the CPU")
    parser.add_argument("--only", nargs="+", choices=FAMILIES, metavar="FAMILY", help=f"of: {', '.join(FAMILIES)}")
    parser.add_argument("--lines", type=int, default=5, help="of a program, at most (default: %(default)s)")
    parser.add_argument("--lenient", action="store_true", help="never pass strict=True")
    return parser.parse_args()


def _seeds(options):
    count = options.programs if options.programs is not None or options.minutes else 1000
    deadline = time.monotonic() + 60 * (options.minutes or float("inf"))
    seeds = itertools.islice(itertools.count(options.seed), count)
    return itertools.takewhile(lambda _: time.monotonic() < deadline, seeds)


def _command(seed, options):
    flags = (
        ["--lines", str(options.lines)]
        + ["--cuda"] * options.cuda
        + ["--lenient"] * options.lenient
        + (["--only", *options.only] if options.only else [])
    )
    return " ".join([f"python -m tests.fuzz.arrays --seed {seed} --programs 1", *flags])


def _try(seed, options, gpu, counts, faults):
    program = generate(seed, families=options.only or FAMILIES, most_lines=options.lines)
    if gpu and gpu.fake_driver and program.calls_a_library:
        counts["skipped, as the fake driver cannot run cupy's kernels"] += 1
        return
    counts["programs"] += 1
    run = functools.partial(
        check, gpu=gpu, decorate=lambda function, strict: as_kernel(function, strict and not options.lenient)
    )
    try:
        outcomes = run(program)
    except Fault as fault:
        faults[fault.kind].append(seed)
        print(f"FAULT: {_command(seed, options)}", flush=True)
        program, shown = shrink(program, fault, run) if len(faults[fault.kind]) <= SHRUNK else (program, fault)
        print(program, *shown.__notes__, shown, "", sep="\n", flush=True)
    else:
        counts["launches that agree"] += len(outcomes)
        counts["of which raise"] += sum(outcome.error is not None for outcome in outcomes)


def main():
    faulthandler.enable()
    options, counts, faults = _options(), collections.Counter(), collections.defaultdict(list)
    gpu = Cuda() if options.cuda else None
    print(f"from seed {options.seed}, on {'CUDA' if gpu else 'the CPU'}", flush=True)
    try:
        for done, seed in enumerate(_seeds(options), 1):
            # If the process crashes, the name of this frame in its traceback gives the seed.
            _try.__code__ = _try.__code__.replace(co_name=f"seed {seed}")
            _try(seed, options, gpu, counts, faults)
            if done % 100 == 0:
                print(f"to seed {seed}: {dict(counts)}, {sum(map(len, faults.values()))} faults", flush=True)
    finally:
        print(f"{dict(counts)}, {sum(map(len, faults.values()))} faults")
        for kind, seeds in sorted(faults.items(), key=lambda item: -len(item[1])):
            print(f"{len(seeds):6}  {kind}: seeds {', '.join(map(str, seeds[:8]))}{', ...' * (len(seeds) > 8)}")
    return bool(faults)


sys.exit(main())
