"""Generated numpy programs, as kernels and in numpy. `python -m tests.fuzz.arrays` searches further."""

import pytest

import lightrt as lr

from ..fuzz.arrays.program import FAMILIES, generate
from ..fuzz.arrays.trial import check


@pytest.mark.parametrize("seed", range(200))
def test_the_cpu_agrees_with_numpy(seed):
    lr.set_num_threads(4)
    print(program := generate(seed))
    check(program)


@pytest.mark.parametrize("seed", range(20))
def test_the_gpu_agrees_with_numpy(cuda, seed):
    # A library call is cupy's there, whose kernels the fake driver cannot run.
    families = [family for family in FAMILIES if family != "library" or not cuda.fake_driver]
    print(program := generate(seed, families=families))
    check(program, cuda)
