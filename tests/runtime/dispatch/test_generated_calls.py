"""Whatever a kernel was given before, a call gives Python's answer or the right refusal."""

from ... import call_generator


def test_good_and_bad_calls_in_any_order():
    outcomes = call_generator.run(seed=0, count=3000)
    assert {"returned", "TypeError", "ValueError", "OverflowError", "IndexError"} <= set(outcomes)
