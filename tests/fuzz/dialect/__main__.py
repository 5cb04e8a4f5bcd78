"""python -m tests.fuzz.dialect: compares generated Taichi programs with Taichi, and prints each fault."""

import argparse
import os
import random
import sys
import traceback

os.environ["LIGHTRT_CACHE_MB"] = "0"  # no program comes twice

import numpy as np

from .grammar import generate
from .trial import our_answer, taichis_answers


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz.dialect", description=__doc__)
    parser.add_argument("--seed", type=int, default=random.randrange(10**9), help="of the first program (default: any)")
    parser.add_argument("--programs", type=int, default=200, help="how many (default: %(default)s)")
    options, faults, skipped = parser.parse_args(), 0, 0
    seeds = range(options.seed, options.seed + options.programs)
    for seed, expected in zip(seeds, taichis_answers(seeds), strict=True):
        if expected is None:
            skipped += 1
            continue
        try:
            for place, pair in enumerate(zip(our_answer(seed), expected, strict=True)):
                np.testing.assert_array_equal(*pair, f"in result {place}")
        except Exception:
            faults += 1
            print(f"FAULT: {parser.prog} --seed {seed} --programs 1\n{generate(seed)}\n{traceback.format_exc()}")
    print(f"{len(seeds) - skipped} programs, {faults} faults, and {skipped} on which Taichi aborts")
    return bool(faults)


sys.exit(main())
