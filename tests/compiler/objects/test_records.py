"""Structured arrays, by field."""

import textwrap

import numpy as np
import pytest

import lightrt as lr

FIELDS = [("id", "i2"), ("x", "f8"), ("v", "f4", 2), ("inner", [("z", "c16"), ("on", "?")]), ("name", "U3")]


def bodies(align=False, fields=FIELDS):
    made = np.zeros(4, np.dtype(fields, align=align))
    made["id"], made["x"], made["v"] = range(4), [0.5, 1.5, 2.5, 3.5], np.arange(8).reshape(4, 2)
    return made


@pytest.mark.parametrize(
    "body",
    [
        "for i in range(len(a)):\n    a[i]['x'] += a[i]['v'][1]",
        "a['x'] += a['v'].sum(axis=1)\na['id'] = 7\nreturn a['x'].max()",
        "p = a[-1]\np['x'] = 9\np['v'] *= 2\np['inner']['z'] = 1j\nreturn a['x'][-1]",
        "a[1:3]['id'] = a[:2]['id']\na['x'][a['id'] > 0] = 0\nreturn a.shape[0]",
        "a[0]['inner'] = (2j, True)\na[1:]['inner'] = a[0]['inner']",
    ],
)
def test_as_numpy(load_module, body):
    function = load_module(f"def subject(a):\n{textwrap.indent(body, '    ')}\n").subject
    kernel = lr.kernel(function, strict=True)
    for make in (bodies, lambda: bodies(align=True)[::-1], lambda: bodies(fields=FIELDS[::-1])):
        ours, numpys = make(), make()
        assert kernel(ours) == function(numpys)
        np.testing.assert_array_equal(ours, numpys)


def test_a_batch_passes_records_and_loops_over_them():
    @lr.kernel
    def drift(a):
        for i in a:
            a[i].x += 1

    @lr.batch
    def run(a):
        drift(a[2:])
        return sum(each["x"] for each in a), a["x"]

    total, column = run(a := bodies())
    assert total == 10
    assert np.shares_memory(column, a)
    np.testing.assert_array_equal(column, [0.5, 1.5, 3.5, 4.5])


def test_bad_uses_are_named():
    with pytest.raises(lr.CompileError, match="no field 'y'; it has id, x"):
        lr.kernel(lambda a: a["y"])(bodies())
    with pytest.raises(lr.CompileError, match="'name' is of <U3"):
        lr.kernel(lambda a: a["name"])(bodies())
    with pytest.raises(IndexError, match="index 4"):
        lr.kernel(lambda a: a[4]["x"])(bodies())
