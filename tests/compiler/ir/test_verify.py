"""The verifier refuses each kind of broken program, and nothing reads an unknown statement as harmless."""

from dataclasses import dataclass, replace

import pytest

from lightrt.compiler import ir
from lightrt.compiler.analysis.effects import effects_of
from lightrt.compiler.ir import Type
from lightrt.compiler.ir.clone import clone
from lightrt.compiler.ir.operations import ONE, TRUE, ZERO, apply, const
from lightrt.compiler.ir.traversal import assigned, reads
from lightrt.compiler.ir.verify import InvalidIR, verify
from lightrt.compiler.passes.checks.proven_checks import drop_proven_checks
from lightrt.compiler.passes.dead_code import remove_dead_code
from lightrt.compiler.pipeline import optimize
from tests.compiler.small_ir import SITE, array, integer, loop, program

a, i, x, done = array("a"), integer("i"), integer("x"), ir.Label("done")
define, use = ir.Assign(x, ONE), ir.Store(a, (ZERO,), x)
sometimes = apply("gt", integer("n"), 0)


def stage(*body):
    return ir.Stage((ir.Axis(integer("k"), ZERO, ONE),), body, (), TRUE)


@pytest.mark.parametrize(
    ("problem", "body"),
    [
        ("x is defined twice", [define, define]),
        ("x is used where it may not be defined", [ir.If(sometimes, (define,)), use]),
        ("x is used where it may not be defined", [loop(i, ONE, define), use]),
        ("x is used where it may not", [ir.Block(done, (ir.If(sometimes, (ir.Exit(done),)), define)), use]),
        ("outside that block", [ir.Block(done, ()), ir.Exit(done)]),
        ("add of i64, f64", [ir.Assign(x, ir.Apply("add", (ONE, const(1, Type.F64)), Type.I64))]),
        ("Store has a f64", [ir.Store(a, (ZERO,), const(1, Type.F64))]),
        ("If has a i64", [ir.If(ONE, ())]),
        ("wrong number of indices", [ir.Store(a, (), ONE)]),
        ("in no buffer", [ir.Store(replace(a, buffers=frozenset()), (ZERO,), ONE)]),
        ("a stage holds a Stage", [stage(stage())]),
        ("a stage is left early", [ir.Block(done, (stage(ir.Exit(done)),))]),
        ("site 5 is not", [ir.Fail(replace(SITE, number=5))]),
    ],
)
def test_a_broken_program_is_refused(problem, body):
    with pytest.raises(InvalidIR, match=f"after a pass: .*{problem}"):
        verify(program(*body), after="a pass")


def test_a_definition_in_the_only_arm_that_goes_on_reaches_what_follows():
    verify(program(ir.If(sometimes, (define,), (ir.Fail(SITE),)), use), after="a pass")
    with pytest.raises(InvalidIR, match="runs off the end"):
        verify(replace(program(), body=(define,)), after="a pass")


@dataclass(frozen=True)
class Novelty:
    value: ir.Expr


@pytest.mark.parametrize("reader", [remove_dead_code, effects_of, clone, drop_proven_checks, reads, assigned])
def test_an_unknown_statement_is_an_error(reader):
    with pytest.raises(AssertionError, match="Novelty"):
        reader((define, Novelty(x)))


def test_the_suite_verifies_after_every_pass(monkeypatch):
    monkeypatch.setattr("lightrt.compiler.pipeline.merge_repeated_checks", lambda body: (define, define, *body))
    with pytest.raises(InvalidIR, match="after merge repeated checks"):
        optimize(program())
