"""Generated Taichi programs. Taichi's answers are recorded as checksums, so that the tests do not need it."""

import importlib.util
import json
from pathlib import Path

import pytest

from ..fuzz.dialect.trial import digest, our_answer, taichis_answers

RECORDED = json.loads(Path(__file__).with_name("generated.json").read_text())


@pytest.mark.parametrize("seed", range(len(RECORDED)))
def test_a_generated_program_gives_taichis_answer(seed):
    assert digest(our_answer(seed)) == RECORDED[seed], f"python -m tests.fuzz.dialect --seed {seed} --programs 1"


@pytest.mark.skipif(not importlib.util.find_spec("taichi"), reason="taichi is not installed")
def test_the_recorded_checksums_are_of_taichis_answers():
    taichis = [digest(answer) for answer in taichis_answers(range(len(RECORDED)))]
    assert taichis == RECORDED, f"generated.json should hold {taichis}"
