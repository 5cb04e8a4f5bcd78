"""A load and a store of one element become an update, unless something else needs the old value."""

import pytest

from lightrt.compiler import ir
from lightrt.compiler.ir.operations import apply, const
from lightrt.compiler.passes.updates import find_updates
from tests.compiler.small_ir import Interpreter, array, found, integer, loop, valid

KEYS, BINS = array("keys"), array("bins")


def counting(stored_at=lambda key: key, between=lambda old: (), order=ir.Order.DECLARED):
    i, key, again, old = map(integer, ("i", "key", "again", "old"))
    body = (
        ir.Load(key, KEYS, (i,)),
        ir.Load(old, BINS, (key,)),
        *between(old),
        ir.Load(again, KEYS, (i,)),
        ir.Store(BINS, (stored_at(again),), apply("add", const(1), old)),
    )
    return (loop(i, KEYS.extents[0], *body, order=order),)


def test_the_same_place_is_known_by_its_value():
    body = valid(find_updates(counting()))
    assert found(ir.Update, body) and not found(ir.Store, body)
    assert Interpreter({KEYS: [1, 0, 1], BINS: [0, 0]}).run(body).elements(BINS) == [1, 2]


@pytest.mark.parametrize(
    "body",
    [
        counting(stored_at=lambda key: apply("add", key, 1)),
        counting(between=lambda old: [ir.Store(BINS, (const(0),), const(9))]),
        counting(between=lambda old: [ir.Assign(integer("last", mutable=True), old)]),
        counting(order=ir.Order.TRUSTED),
    ],
    ids=["another place", "a store between", "another use", "Taichi's loop"],
)
def test_anything_else_stays_a_store(body):
    assert not found(ir.Update, find_updates(body))
