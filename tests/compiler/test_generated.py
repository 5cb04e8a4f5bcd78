"""Generated kernels, run in every way and compared. `make fuzz` searches further; see tests/fuzz."""

import pytest

from ..fuzz.program import generate
from ..fuzz.ways import Trial

SEEDS = range(200)


@pytest.mark.parametrize("seed", SEEDS)
def test_every_way_on_the_cpu_agrees_with_python(seed):
    print(program := generate(seed))
    trial = Trial(program)
    trial.inline()
    trial.parallel()
    if seed % 4 == 0:
        trial.batch()
    trial.recaptured()


@pytest.mark.parametrize("seed", [seed for seed in SEEDS[::3] if generate(seed).suits_a_gpu])
def test_the_gpu_agrees_with_python(cuda, seed):
    print(program := generate(seed))
    trial = Trial(program)
    trial.cuda(cuda)
    if seed % 4 == 0:
        trial.batch(cuda)


def test_state_that_changes_in_a_branch_which_only_a_later_translation_finds_to_be_nested():
    Trial(generate(2290)).batch()
