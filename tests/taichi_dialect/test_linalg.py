"""ti.linalg. Printed forms, the use of the lower triangle and the answers of `info` are those of Taichi 1.7.4."""

import sys

import numpy as np
import pytest
import scipy.io
import scipy.sparse
import scipy.sparse.linalg

import lightrt as lr
import lightrt.taichi as ti
from lightrt.taichi.linalg import (
    LinearOperator,
    MatrixFreeBICGSTAB,
    MatrixFreeCG,
    SparseCG,
    SparseMatrix,
    SparseMatrixBuilder,
    SparseSolver,
)

from ..support import report_of


def sparse(rows, dtype=np.float32):
    return SparseMatrix(sm=scipy.sparse.csc_array(np.array(rows, dtype)))


def dense(matrix):
    return matrix.matrix.toarray()


def holding(make, values, dtype=ti.f32):
    made = make(dtype, np.shape(values))
    made.from_numpy(np.array(values))
    return made


def chain(n):
    """The matrix that `assemble` builds."""
    return 3 * np.eye(n) - np.eye(n, k=1) - np.eye(n, k=-1) - np.diag(np.isin(range(n), (0, n - 1)))


@ti.func
def connect(A, i, j):
    A[i, i] += 1
    A[i, j] -= ti.u8(1)


@ti.kernel
def assemble(A: ti.types.sparse_matrix_builder(), n: int):
    for i in range(n):
        A[ti.Vector([i, i])] += 1.0
        if i > 0:
            connect(A, i, i - 1)
            connect(A, i - 1, i)


# The builder


@pytest.mark.parametrize("dtype", [ti.f32, ti.f64])
def test_a_builder_sums_its_triplets_and_is_emptied(on_device, dtype):
    builder = SparseMatrixBuilder(6, 6, 26, dtype)
    for _ in range(2):
        assemble(builder, 6)
        matrix = builder.build()
        assert matrix.dtype is dtype
        np.testing.assert_array_equal(dense(matrix), chain(6))
    assert not dense(builder.build()).any()


def test_threads_lose_no_triplet_and_new_builders_need_no_compile():
    lr.set_num_threads(4)
    for n in 200_000, 100_000, 300_000:
        builder = SparseMatrixBuilder(n, n, 5 * n)
        assemble(builder, n)
        matrix = builder.build()
        assert matrix.matrix.nnz == 3 * n - 2
        np.testing.assert_array_equal(matrix @ np.ones(n), 1)
    assert report_of(assemble).compiles <= 1
    assert not report_of(assemble).serial_loops


def test_a_builder_may_be_a_member_or_a_template():
    @ti.data_oriented
    class System:
        def __init__(self):
            self.builder = SparseMatrixBuilder(2, 3, 8)

        @ti.kernel
        def fill(self, other: ti.template()):
            self.builder[1, 2] += 4
            other[0, 0] -= 0.5

    system = System()
    system.fill(system.builder)
    np.testing.assert_array_equal(dense(system.builder.build()), [[-0.5, 0, 0], [0, 0, 4]])


def test_a_full_builder_writes_nothing_more_and_says_so(on_device):
    builder = SparseMatrixBuilder(1000, 1000, 26)
    assemble(builder, 1000)
    with pytest.raises(RuntimeError, match="4996 triplets, but its max_num_triplets is 26"):
        builder.build()
    assemble(builder, 6)
    np.testing.assert_array_equal(dense(builder.build())[:6, :6], chain(6))


@pytest.mark.parametrize(("i", "j"), [(2, 0), (0, 3), (-1, 0), (0, -1)])
def test_an_entry_outside_the_matrix_is_an_error(i, j):
    @ti.kernel
    def add(A: ti.types.sparse_matrix_builder(), i: ti.i64, j: ti.i64):
        A[i, j] += 1

    builder = SparseMatrixBuilder(2, 3, 4)
    add(builder, i, j)
    with pytest.raises(IndexError, match=rf"\[{i}, {j}\] is outside a matrix of shape \(2, 3\)"):
        builder.build()


def test_a_builder_takes_nothing_but_sums():
    def assign(A):
        A[0, 0] = 1

    def read(A) -> float:
        return A[0, 0]

    def scale(A):
        A[0, 0] *= 2

    def too_many(A):
        A[0, 0, 0] += 2

    cases = (assign, "only be updated"), (read, "only be updated"), (scale, r"only \+= and -="), (too_many, "two ind")
    for function, message in cases:
        with pytest.raises(lr.CompileError, match=message) as caught:
            ti.kernel(function)(SparseMatrixBuilder(1, 1, 1))
        assert "A[0" in str(caught.value)


def test_triplets_and_matrices_print_as_in_taichi(capsys):
    @ti.kernel
    def fill(A: ti.types.sparse_matrix_builder()):
        A[0, 0] += 1 / 3
        A[0, 0] -= 1
        A[1, 0] += 1e-7
        A[0, 1] += 1234567

    builder = SparseMatrixBuilder(2, 3, 100)
    fill(builder)
    builder.print_triplets()
    print(builder.build())
    assert capsys.readouterr().out.splitlines() == [
        "n=2, m=3, num_triplets=4 (max=100)",
        "[0, 0] = 0.33333334",
        "[0, 0] = -1",
        "[1, 0] = 1e-07",
        "[0, 1] = 1234567",
        "[  -0.6667, 1.235e+06,         0]",
        "[    1e-07,         0,         0]",
    ]


# Matrices


def test_operators_are_those_of_dense_matrices():
    a, b = np.array([[[1, 0, 2], [0, 3, 0]], [[4, 5, 0], [0, -3, 6]]])
    A, B = sparse(a), sparse(b)
    results = A + B, A - B, A * B, A * 0.5, 2 * A, np.float64(3) * A, A.transpose(), A @ B.transpose()
    for result, expected in zip(results, (a + b, a - b, a * b, a / 2, 2 * a, 3 * a, a.T, a @ b.T), strict=True):
        assert (result.dtype, result.shape, (result.n, result.m)) == (ti.f32, expected.shape, expected.shape)
        np.testing.assert_array_equal(dense(result), expected)
    alias = A
    A += B
    A -= 2.0 * B
    np.testing.assert_array_equal(dense(alias), a - b)


@pytest.mark.filterwarnings("error")
def test_elements_are_read_and_written():
    A = SparseMatrix(2, 3)
    transposed = A.transpose()
    A[1, 2] = 0.5
    A[1, 2] += 1
    assert (A[1, 2], A[0, 0], transposed[2, 1]) == (1.5, 0, 0)
    with pytest.raises(IndexError):
        A[2, 0]


def test_an_ndarray_is_answered_with_an_ndarray(on_device):
    A, solver = sparse([[2, 1], [1, 3]]), SparseSolver()
    solver.compute(A)
    for operate, given, expected in (A.__matmul__, [1, 2], [4, 7]), (solver.solve, [4, 7], [1, 2]):
        for vector in np.array(given), np.array(given)[:, None], holding(ti.field, given):
            np.testing.assert_allclose(operate(vector), np.float32(expected), 1e-6, strict=True)
        result = operate(vector := holding(ti.ndarray, given))
        assert (type(result), repr(result)) == (type(vector), repr(vector))
        np.testing.assert_allclose(result.to_numpy(), expected, 1e-6)


def test_a_matrix_comes_from_triplets_and_goes_to_a_file(tmp_path):
    triplets = ti.Vector.ndarray(3, ti.f32, 4)
    triplets.from_numpy(np.array([[0, 1, 2], [1, 0, 2], [1, 1, 0.25], [1, 1, 0.5]]))
    A = SparseMatrix(n=2, m=2)
    A.build_from_ndarray(triplets)
    A.mmwrite(tmp_path / "A.txt")
    assert (tmp_path / "A.txt").read_text().startswith("%%MatrixMarket matrix coordinate real general")
    np.testing.assert_array_equal(scipy.io.mmread(tmp_path / "A.txt").toarray(), [[0, 2], [2, 0.75]])


# Solvers


@pytest.mark.parametrize("dtype", [ti.f32, ti.f64])
@pytest.mark.parametrize("kind", ["LLT", "LDLT", "LU"])
def test_one_solver_follows_new_values_and_new_patterns(kind, dtype):
    random, solver = np.random.default_rng(0), SparseSolver(dtype, kind)
    for n in 30, 30, 12:
        pattern = random.random((n, n)) < 0.1
        for _ in range(3):
            given, b = random.uniform(-1, 1, (n, n)) * pattern + 8 * np.eye(n), random.random(n)
            meant = given if kind == "LU" else np.tril(given) + np.tril(given, -1).T
            solver.factorize(sparse(given, dtype))
            np.testing.assert_allclose(meant @ solver.solve(b), b, atol=20 * np.finfo(dtype).eps)
            assert solver.info() is True


@pytest.mark.parametrize("kind", ["LLT", "LU"])
def test_the_order_of_a_pattern_is_found_once(kind, monkeypatch):
    calls, splu = [], scipy.sparse.linalg.splu

    def counting(matrix, options):
        factors = splu(matrix, options=options)
        calls.append((options["ColPerm"] != "NATURAL", factors.L.nnz))
        return factors

    monkeypatch.setattr(scipy.sparse.linalg, "splu", counting)
    grid, solver = SparseMatrix(sm=scipy.sparse.kronsum(chain(20), chain(20))), SparseSolver(ti.f64, kind)
    for scale in 1.0, 2.0, 3.0:
        solver.analyze_pattern(scale * grid)
        solver.factorize(scale * grid)
    fill = calls[0][1]
    assert calls == [(True, fill), (False, fill), (False, fill)]


@pytest.mark.parametrize(
    ("rows", "successes"),
    [
        ([[4, 9], [1, 3]], "LLT LDLT LU"),
        ([[1, 2], [2, 1]], "LDLT LU"),
        ([[0, 1], [1, 0]], "LDLT LU"),  # Taichi's LDLT cannot pivot, and fails
        ([[1, 1], [1, 1]], ""),
        ([[0, 0], [0, 0]], ""),
    ],
)
def test_info_says_whether_the_matrix_suits_the_solver(rows, successes):
    for kind in "LLT", "LDLT", "LU":
        solver = SparseSolver(solver_type=kind)
        solver.compute(sparse(np.eye(2)))
        solver.compute(sparse(rows))
        assert solver.info() is (kind in successes.split())
        if not successes:
            with pytest.warns(RuntimeWarning, match="singular"):
                assert np.isnan(solver.solve(np.ones(2))).all()


@pytest.mark.parametrize(
    ("options", "taichis", "converges"),
    [
        ({"max_iter": 0}, [0, 0], False),
        ({"max_iter": 1}, [20.652174, 55.072468], False),
        ({"max_iter": 2}, [9.090908, 63.636368], True),
        ({"atol": 0.3}, [20.652174, 55.072468], True),
        ({"x0": np.array([9.0, 64]), "atol": 0.01}, [9, 64], True),
    ],
)
def test_sparse_cg_takes_taichis_steps(options, taichis, converges):
    x, has_converged = SparseCG(sparse([[4, 1], [1, 3]]), holding(ti.ndarray, [100, 200]), **options).solve()
    assert has_converged is converges
    assert x.dtype == np.float32
    np.testing.assert_allclose(x, taichis, 1e-5)


def stencil(drift):
    @ti.kernel
    def apply(v: ti.template(), product: ti.template()):
        for i, j in v:
            below = v[i - 1, j] if i > 0 else 0
            above = v[i + 1, j] if i < v.shape[0] - 1 else 0
            product[i, j] = (3 + j) * v[i, j] - (1 + drift) * below - above

    return LinearOperator(apply)


@pytest.mark.parametrize(("solve", "drift"), [(MatrixFreeCG, 0), (MatrixFreeBICGSTAB, 0.5)])
def test_matrix_free_solvers_converge_or_say_that_they_have_not(on_device, solve, drift, capsys):
    wanted, A = np.random.default_rng(1).random((9, 3)), stencil(drift)
    b, x = ti.field(ti.f64, (9, 3)), holding(ti.field, np.ones((9, 3)), ti.f64)
    A.matvec(holding(ti.field, wanted, ti.f64), b)
    assert solve(A, b, x, maxiter=2, quiet=False) is False
    assert [line.split()[1] for line in capsys.readouterr().out.splitlines()[:3]] == ["Initial", "Iter", "Iter"]
    assert solve(A, b, x, tol=1e-13, maxiter=27) is True
    np.testing.assert_allclose(x.to_numpy(), wanted, atol=1e-12)
    assert solve(A, b, x, maxiter=0) is True
    assert report_of(A._matvec).compiles == 1


@pytest.mark.parametrize("solve", [MatrixFreeCG, MatrixFreeBICGSTAB])
def test_matrix_free_solvers_survive_a_breakdown(solve):
    b, x = holding(ti.field, [1, 2]), ti.field(ti.f32, 2)
    assert solve(LinearOperator(lambda v, product: product.fill(0)), b, x) is False
    assert solve(LinearOperator(lambda v, product: product.fill(np.nan)), b, ti.field(ti.f32, 2)) is False
    assert solve(LinearOperator(lambda v, product: product.copy_from(v)), b, x, tol=0) is True
    assert x.to_numpy().tolist() == [1, 2]


@pytest.mark.parametrize(
    ("use", "error", "message"),
    [
        (lambda: SparseMatrixBuilder(2, 2, 2, ti.i32), TypeError, "f32 or f64"),
        (lambda: SparseMatrix(2, storage_format="rows"), ValueError, "col_major"),
        (lambda: SparseMatrix(2) + SparseMatrix(3), ValueError, r"\(2, 2\) and \(3, 3\)"),
        (lambda: SparseMatrix(2) @ SparseMatrix(3), ValueError, r"\(2, 2\) and \(3, 3\)"),
        (lambda: SparseMatrix(2) @ np.ones(3), ValueError, "vector of 2 numbers"),
        (lambda: SparseMatrix(2) @ [1, 2], TypeError, "got list"),
        (lambda: SparseMatrix(2).build_from_ndarray(ti.ndarray(ti.f32, 4)), ValueError, "triplets"),
        (lambda: SparseSolver(solver_type="QR"), ValueError, "'QR'"),
        (lambda: SparseSolver().solve(np.ones(2)), RuntimeError, "before solve"),
        (lambda: SparseSolver().compute(SparseMatrix(2, 3)), ValueError, "square"),
        (lambda: SparseSolver().analyze_pattern(SparseMatrix(2, dtype=ti.f64)), TypeError, "holds float64"),
        (lambda: MatrixFreeCG(None, ti.field(ti.f32, 2), ti.field(ti.f64, 2)), TypeError, "one dtype"),
        (lambda: MatrixFreeCG(None, ti.field(ti.f32, 2), ti.field(ti.f32, 3)), ValueError, "one shape"),
        (lambda: MatrixFreeCG(None, np.ones(2), np.ones(2)), TypeError, "fields of numbers"),
    ],
)
def test_bad_input_is_named(use, error, message):
    with pytest.raises(error, match=message):
        use()


def test_without_scipy_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "scipy.sparse", None)
    with pytest.raises(ModuleNotFoundError, match=r"pip install .*\[linalg\]"):
        SparseMatrixBuilder(2, 2, 2).build()
