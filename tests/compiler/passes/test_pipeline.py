"""Each optimisation reaches a real kernel: none can be left out of the pipeline unnoticed."""

import numpy as np

import lightrt as lr
from lightrt.backends.cpu.lowering import Lowering
from lightrt.compiler import ir
from tests.compiler.small_ir import found


def ir_of(function, *args, **options):
    kernel = lr.kernel(function, **options)
    kernel(*args)
    return kernel.inspect_ir()


def test_proven_and_repeated_checks_and_dead_code_are_gone():
    def gather(a, keys, out):
        for i in keys:
            unused = np.sqrt(a[keys[i]])  # noqa: F841
            k = keys[i]
            out[k] = out[k] * out[k] + 1

    text = ir_of(gather, np.ones(3), np.arange(3), np.ones(3))
    assert text.count("or fail") == 2  # one for a, and one for out
    assert "sqrt" not in text and "parallel" in text


def test_fast_math_accumulates_a_row_in_a_register():
    def add_rows(sums, rows):
        for i in range(len(rows)):
            for j in range(rows.shape[1]):
                sums[i] += rows[i, j]

    assert "sum(" in ir_of(add_rows, np.zeros(2), np.ones((2, 3)), fast_math=True)
    assert "sum(" not in ir_of(add_rows, np.zeros(2), np.ones((2, 3)))


def test_the_cpu_back_end_hoists_checks_and_flattens(monkeypatch):
    def scale(a, b):
        for i, j in a:
            a[i, j] = 2 * b[i, j]

    bodies = []
    lower = Lowering.body
    monkeypatch.setattr(Lowering, "body", lambda self, body: (bodies.append(body), lower(self, body))[1])
    lr.kernel(scale)(np.ones((2, 3)), np.ones((2, 3)))
    statements = [stmt for body in bodies for stmt in body]
    assert any(isinstance(stmt, ir.Assign) and stmt.target.name == "is_flat" for stmt in statements)
    loops = [stmt for stmt in statements if isinstance(stmt, ir.For) and not found(ir.For, stmt.body)]
    assert {bool(found(ir.Index, each.body)) for each in loops if not each.rare} == {False}
