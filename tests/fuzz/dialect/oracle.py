"""python -m tests.fuzz.dialect.oracle FIRST STOP: prints Taichi's answer for each seed, as a line of JSON.

Taichi has a process of its own, since its LLVM and ours cannot share one.
"""

import json
import linecache
import sys

import numpy as np

from .grammar import generate


def run(source, ti, filename):
    linecache.cache[filename] = (0, None, source.splitlines(keepends=True), filename)
    exec(compile(source, filename, "exec"), module := {"ti": ti, "np": np, "__name__": "generated"})
    return module["run"]()


if __name__ == "__main__":
    import taichi

    for seed in range(*map(int, sys.argv[1:])):
        taichi.init(taichi.cpu, fast_math=False, offline_cache=False, log_level=taichi.ERROR, cpu_max_num_threads=1)
        print(json.dumps(run(generate(seed), taichi, f"<program {seed}>")), flush=True)
