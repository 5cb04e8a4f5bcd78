"""The generators, with Hypothesis making their choices. It favours extremes and repeats, and shrinks a fault."""

import hypothesis

from ..fuzz import program as kernels
from ..fuzz.arrays import program as arrays
from ..fuzz.arrays.trial import check
from ..fuzz.ways import Trial

SETTINGS = {"deadline": None, "database": None, "suppress_health_check": list(hypothesis.HealthCheck)}


@hypothesis.seed(0)
@hypothesis.settings(max_examples=40, **SETTINGS)
@hypothesis.given(hypothesis.strategies.randoms())
def test_a_kernel(rng):
    hypothesis.note(str(program := kernels.generate(0, rng)))
    Trial(program).inline()


@hypothesis.seed(0)
@hypothesis.settings(max_examples=15, **SETTINGS)
@hypothesis.given(hypothesis.strategies.randoms())
def test_a_numpy_program(rng):
    hypothesis.note(str(program := arrays.generate(1, rng)))
    check(program)
