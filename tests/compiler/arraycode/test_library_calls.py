"""What lightrt does not fuse, numpy or scipy does, on that line alone."""

import json
import pickle
import warnings

import numpy as np
import pytest
import scipy.linalg
import scipy.special
import scipy.stats

import lightrt as lr
from tests.support import line_of, report_of, sample


def mixed(a, n):
    counts, edges = np.histogram(a * 2, bins=n)
    spectrum = np.abs(np.fft.rfft(np.sort(a, axis=None)))
    values = np.linalg.eigh(np.cov(a)).eigenvalues
    return (
        counts + edges[1:],
        spectrum,
        np.median(a),
        values,
        scipy.special.gamma(a / 50 + 1),
        scipy.linalg.expm(a[:, :3] / 99),
    )


def test_the_results_are_the_librarys_own_and_the_report_lists_each_call():
    kernel = lr.kernel(mixed)
    for a, n in (sample((3, 8)), 4), (sample((3, 11), seed=1), 7):
        for actual, expected in zip(kernel(a, n), mixed(a, n), strict=True):
            np.testing.assert_allclose(actual, expected, rtol=1e-14)
    row = report_of(kernel)
    assert row.route == "lightrt"
    calls = {each.function: each for each in row.library_calls}
    assert {"numpy.histogram", "numpy.sort", "numpy.fft.rfft", "scipy.special.gamma"} <= calls.keys()
    assert (calls["numpy.cov"].line, calls["numpy.cov"].calls) == (line_of(mixed, "np.cov"), 2)
    assert calls["numpy.cov"].total_ns > 0

    report = lr.overhead_report()
    assert "numpy.histogram" in str(report) and "numpy.histogram" in json.dumps(report.to_dict())
    merged = lr.merge_reports([report, pickle.loads(pickle.dumps(report))]).kernels["mixed"]
    assert {each.calls for each in merged.library_calls} == {4}
    lr.reset_overhead()
    kernel(a, n)
    assert {each.calls for each in report_of(kernel).library_calls} == {1}


def test_strict_refuses_a_library_call_and_the_numba_route_with_the_line():
    def listed(a):
        items = [a[0]]
        items.append(a[1])
        return items[1]

    with pytest.raises(lr.CompileError, match=r"numpy\.histogram.*strict") as caught:
        lr.kernel(mixed, strict=True)(sample((3, 8)), 4)
    assert caught.value.lineno == line_of(mixed, "np.histogram")
    with pytest.raises(lr.CompileError, match="append"):
        lr.kernel(listed, strict=True)(np.ones(2))
    lenient = lr.kernel(mixed)
    with pytest.raises(lr.CompileError, match="strict"):
        lr.batch(strict=True)(lambda a: lenient(a, 4))(sample((3, 8)))


def test_a_call_may_write_its_arguments_and_return_views_of_them():
    def change(a):
        t = a * 2
        before = a + 1
        a.sort()
        np.put(t, [0], -1)
        left, right = np.split(a, 2)
        right += left
        return t, before

    ours, numpys = sample(8), sample(8)
    np.testing.assert_array_equal(lr.kernel(change)(ours), change(numpys))
    np.testing.assert_array_equal(ours, numpys)


def test_the_librarys_error_names_the_line():
    @lr.kernel
    def halves(a):
        return np.split(a, 2)[0]

    halves(np.ones(4))
    with pytest.raises(ValueError, match="equal division") as caught:
        halves(np.ones(5))
    assert f"line {line_of(halves, 'np.split')}" in caught.value.__notes__[0]


def test_a_result_of_another_kind_than_was_compiled_for_is_an_error():
    @lr.kernel
    def spectrum(a):
        return np.linalg.eigvals(a)

    assert spectrum(np.eye(2)).tolist() == [1, 1]
    with pytest.raises(TypeError, match=r"complex128.*compiled for a 1-D float64 array"):
        spectrum(np.array([[0.0, 1], [-1, 0]]))


def test_a_result_that_may_be_complex_is_real_unless_the_argument_is_complex():
    @lr.kernel
    def roots(p):
        return np.sort(np.roots(p))

    np.testing.assert_allclose(roots(np.array([1.0, -3, 2])), np.array([1.0, 2]), strict=True)
    np.testing.assert_allclose(np.abs(roots(np.array([1, 0, 4], complex)).imag), [2, 2])


def test_an_empty_result_takes_the_dtype_that_was_compiled_for():
    @lr.kernel
    def weigh(bins, weights):
        return np.bincount(bins, weights)

    assert weigh(np.array([1, 1]), np.array([0.5, 2])).tolist() == [0, 2.5]
    np.testing.assert_array_equal(weigh(np.zeros(0, int), np.zeros(0)), np.zeros(0), strict=True)


def test_concatenation_by_subscript_and_a_distributions_methods_are_library_calls():
    def subject(w, n):
        return np.r_[0, w, 1:n], np.c_[w, 2 * w], scipy.stats.norm.cdf(w, scale=n)

    kernel = lr.kernel(subject)
    for w, n in (sample(3) / 50, 4), (sample(5) / 50, 2):
        for actual, expected in zip(kernel(w, n), subject(w, n), strict=True):
            np.testing.assert_array_equal(actual, expected, strict=True)
    assert (report_of(kernel).route, len(report_of(kernel).library_calls)) == ("lightrt", 3)


def test_errstate_silences_the_library_calls_inside_it_and_no_others():
    @lr.kernel
    def subject(a, again):
        with np.errstate(invalid="ignore", divide="ignore"):
            quiet = np.modf(1 / a)[1] + np.corrcoef(a, a)[0, 1]
        if again:
            quiet += np.corrcoef(a, a)[0, 1]
        return quiet

    with warnings.catch_warnings(action="error"):
        assert np.isnan(subject(np.zeros(3), False)).all()
    with pytest.warns(RuntimeWarning, match="invalid"):
        subject(np.zeros(3), True)


def test_errstate_that_would_raise_is_refused():
    @lr.kernel(strict=True)
    def subject(a):
        with np.errstate(divide="raise"):
            return 1 / a

    with pytest.raises(lr.CompileError, match="errstate"):
        subject(np.zeros(3))


def test_compiling_runs_nothing_that_the_user_could_see(tmp_path):
    path, seen = str(tmp_path / "saved.npy"), []

    def note(row):
        seen.append(row)
        return row

    for function in (lambda a: np.save(path, a)), (lambda a: np.apply_along_axis(note, 0, a)):
        with pytest.raises(lr.CompileError):
            lr.kernel(function, strict=False)(np.ones(3))
    assert not seen and not list(tmp_path.iterdir())
