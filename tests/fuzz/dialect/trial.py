"""Runs a generated Taichi program on Taichi and on lightrt.taichi."""

import json
import os
import random
import subprocess
import sys
import zlib

import lightrt.taichi as ti

from ..respelling import respell
from .grammar import generate
from .oracle import run


def taichis_answers(seeds):
    """One for each seed. It is None for a program on which Taichi's compiler aborts."""
    settings = {"TI_SKIP_VERSION_CHECK": "ON", "LD_PRELOAD": ""}  # Taichi cannot be loaded under a sanitizer
    while seeds:
        command = [sys.executable, "-m", "tests.fuzz.dialect.oracle", str(seeds.start), str(seeds.stop)]
        with subprocess.Popen(command, env=os.environ | settings, stdout=subprocess.PIPE, text=True) as oracle:
            for line in oracle.stdout:
                if line.startswith("[["):
                    yield json.loads(line)
                    seeds = seeds[1:]
        if seeds:
            assert oracle.returncode < 0, f"Taichi refuses the program of seed {seeds.start}"
            yield None
            seeds = seeds[1:]


def our_answer(seed):
    """Three seeds in four have fast math, as Taichi's programs do unless they say otherwise."""
    ti.init(ti.cpu, fast_math=seed % 4 != 0, enable_fallback=False)
    try:
        return run(respell(generate(seed), random.Random(seed), only_names_and_order=True), ti, f"<program {seed}>")
    finally:
        ti.reset()


def digest(answer):
    """Of all but the signs of zeros, which fast math may ignore."""
    return zlib.crc32(json.dumps(answer).replace("-0.0,", "0.0,").replace("-0.0]", "0.0]").encode())
