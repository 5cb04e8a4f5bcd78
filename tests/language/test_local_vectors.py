"""Local vectors and matrices that take a computed index, and so live in scratch memory."""

import numpy as np
import pytest

import lightrt as lr

from ..fuzz import local_vectors
from ..support import MEDIUM, report_of

PRIMES = lr.Vector([2, 3, 5, 7, 11, 13, 17, 19])
Stack = lr.types.struct(top=lr.i32, data=lr.types.vector(16, lr.i8))
TAICHI = "import lightrt.taichi as ti\nti.init(ti.cpu)\n"


def walker(size):
    @lr.kernel
    def walk(out):
        for ray in out:
            stack = lr.Vector.zero(lr.i32, size)
            stack[0], top, seen = 1, 1, 0
            while top > 0:
                top -= 1
                node = stack[top]
                seen += 1
                if node < 16 + ray % 2:
                    stack[top], stack[top + 1] = 2 * node, 2 * node + 1
                    top += 2
            out[ray] = seen

    return walk


def test_each_iteration_has_a_stack_of_its_own(device, threads):
    walk, out = walker(64), device.zeros(MEDIUM, np.int32)
    walk(out)
    np.testing.assert_array_equal(device.host(out), 31 + 2 * (np.arange(MEDIUM) % 2))
    assert not report_of(walk).serial_loops


def test_the_code_does_not_grow_with_the_vector():
    small, large = walker(16), walker(1024)
    for walk in (small, large):
        walk(np.zeros(1, np.int32))
    assert len(small.inspect_ir().splitlines()) == len(large.inspect_ir().splitlines())


def test_elimination(device):
    n = 24

    @lr.kernel
    def determinants(matrices, out):
        for s in out:
            A = lr.Matrix.zero(lr.f64, n, n)
            for i in range(n):
                for j in range(n):
                    A[i, j] = matrices[s, i, j]
            product = 1.0
            for k in range(n):
                product *= A[k, k]
                for i in range(k + 1, n):
                    factor = A[i][k] / A[k][k]
                    for j in range(k, n):
                        A[i][j] -= factor * A[k, j]
            out[s] = product

    matrices, out = np.random.default_rng(0).random((5, n, n)) + 3 * np.eye(n), device.zeros(5)
    determinants(device.array(matrices), out)
    np.testing.assert_allclose(device.host(out), np.linalg.det(matrices))
    assert len(determinants.inspect_ir().splitlines()) < 150


def test_it_is_still_a_value():
    def bumped(v, k):
        for j in range(k):
            v[j] += 10
        return v

    @lr.kernel
    def copies(k):
        v = lr.Vector.zero(int, 6)
        v[k] = 1
        w, pair = v, (v, v)
        v[k + 1] = 2
        u = bumped(v, k)
        w[k - 1] = 3
        return v, w, u, pair[1]

    expected = [[0, 0, 1, 2, 0, 0], [0, 3, 1, 0, 0, 0], [10, 10, 1, 2, 0, 0], [0, 0, 1, 0, 0, 0]]
    assert [each.to_list() for each in copies(2)] == expected


def test_a_store_widens_it_unless_its_type_is_declared():
    @lr.kernel
    def stores(n):
        v, s = lr.Vector([0, 0, 0, 0, 0]), Stack()
        for k in range(n):
            v[k] = k / 2
            s.data[s.top] = 127 + k
            s.top += 1
        return v, s.data[:3]

    assert repr([each.to_list() for each in stores(2)]) == "[[0.0, 0.5, 0.0, 0.0, 0.0], [127, -128, 0]]"


def test_indices_are_checked_and_count_from_the_end(define):
    kernel = define("i, j", "A = lr.Matrix.zero(int, 4, 5)\nA[i, j] = 7\nreturn A[3, 4]")
    assert (kernel(-1, -1), kernel(0, 4)) == (7, 0)
    for i, j in [(4, 0), (0, 5), (0, -6)]:
        with pytest.raises(IndexError, match=r"'A' with shape \(4, 5\)"):
            kernel(i, j)


def test_a_wrong_index_that_is_not_checked_stays_inside():
    @lr.kernel(check_bounds=False)
    def overrun(n):
        v = lr.Vector.one(int, 8)
        for k in range(3, n):
            v[k] += k
        return v, v[n * n]

    v, outside = overrun(100_000)
    assert (v.to_list(), outside) == ([1, 1, 1, 4, 5, 6, 7, 8], 1)


def test_one_with_no_value_raises_and_is_never_copied(define):
    kernel = define(
        "k",
        """
        if k > 0:
            v = lr.Vector.zero(int, 8)
            v[k] = 1
        for j in range(k + 2):
            v[j] = 0.5
        return v[1]
        """,
    )
    assert kernel(1) == 0.5
    with pytest.raises(UnboundLocalError):
        kernel(0)


def test_a_table_is_filled_once_outside_the_loop(device):
    @lr.kernel
    def look_up(keys, weights, out):
        for i in keys:
            out[keys[i]] += PRIMES[keys[i]] * weights[7 - keys[i]]

    keys, out = np.arange(MEDIUM) % 8, device.zeros(8, np.int64)
    look_up(device.array(keys), lr.Vector(list(range(8))), out)
    np.testing.assert_array_equal(device.host(out), np.bincount(keys) * PRIMES.to_numpy() * np.arange(8)[::-1])
    before, _, inside = look_up.inspect_ir().partition("parallel")
    assert inside and "select" not in inside and before.count("empty(") == 2


def test_a_reduction_into_it_is_parallel_before_and_after_a_computed_store(device):
    @lr.kernel
    def totals(x, k):
        v = lr.Vector.zero(lr.f64, 6)
        v[k] = 100
        for i in x:
            v += x[i]
        v[k + 1] = -1
        for i in x:
            v[0] += x[i]
        return v

    assert totals(device.array(np.ones(50)), 1).to_list() == [100, 150, -1, 50, 50, 50]
    assert not report_of(totals).serial_loops


def test_a_computed_store_into_one_from_outside_keeps_the_loop_in_order(define):
    body = "counts = lr.Vector.zero(int, 8)\nfor i in {}:\n    counts[keys[i]] += 1\nreturn counts"
    in_order, keys = define("keys", body.format("range(len(keys))")), np.arange(MEDIUM) % 8
    assert in_order(keys).to_list() == np.bincount(keys).tolist()
    assert "'counts' carries a value" in report_of(in_order).serial_loops[0].reason
    with pytest.raises(lr.CompileError, match="'counts' carries a value"):
        define("keys", body.format("keys"))(keys)


def test_a_batch_has_no_memory_and_keeps_it_in_registers():
    @lr.batch
    def counted(n):
        v = lr.Vector.zero(int, 8)
        for k in range(n):
            v[k % 8] += PRIMES[k % 8]
        return v[1]

    assert counted(10) == 6


def test_taichis_templates_and_methods_change_it_in_place(load_module):
    module = load_module(
        """
        @ti.dataclass
        class Stack:
            top: ti.i32
            data: ti.types.vector(512, ti.i32)

            @ti.func
            def push(self, value):
                self.data[self.top] = value
                self.top += 1

        @ti.func
        def swap(v: ti.template(), i, j):
            v[i], v[j] = v[j], v[i]

        @ti.func
        def peek(v, i):
            return v[i]

        @ti.kernel
        def reverse(out: ti.types.ndarray(), n: int):
            for row in out:
                s = Stack()
                for k in range(n):
                    s.push(k + row + 0.5)
                for k in range(n // 2):
                    swap(s.data, k, n - 1 - k)
                for k in range(n):
                    out[row] = 10 * out[row] + peek(s.data, k)
        """,
        prelude=TAICHI,
    )
    module.reverse(out := np.zeros(2, np.int32), 4)
    assert out.tolist() == [3210, 4321]
    assert len(module.reverse.inspect_ir().splitlines()) < 100


@pytest.mark.parametrize("seed", range(24))
def test_generated_kernels_agree_with_registers(seed):
    print(program := local_vectors.generate(seed))
    local_vectors.check(program)


@pytest.mark.parametrize("seed", range(0, 24, 4))
def test_generated_kernels_agree_with_registers_on_the_gpu(cuda, seed):
    print(program := local_vectors.generate(seed))
    local_vectors.check(program, cuda)
