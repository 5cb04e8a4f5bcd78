"""The numpy programs in kernels/arrays compute what they claim to."""

import numpy as np
import pytest
import scipy.integrate
import scipy.linalg
import scipy.signal
import scipy.spatial
import scipy.special
from numpy.testing import assert_allclose

from kernels.arrays import PROGRAMS, gravity, kalman, linear, lorenz, navier_stokes, network, stencils


def arguments_of(function):
    (program,) = (program for program in PROGRAMS if program.function is function)
    return program.arguments(program.small)


def test_lorenz96_follows_scipys_integrator():
    x, _, _ = arguments_of(lorenz.lorenz96)

    def slope(_, x):
        return [(x[(i + 1) % len(x)] - x[i - 2]) * x[i - 1] - x[i] + 8 for i in range(len(x))]

    expected = scipy.integrate.solve_ivp(slope, (0, 0.2), x, "DOP853", rtol=1e-12, atol=1e-12).y[:, -1]
    assert_allclose(lorenz.lorenz96(x, 0.001, 200), expected, atol=1e-7)


def test_a_kalman_step_is_the_product_of_two_gaussians():
    x, P, z, F, Q, H, R = arguments = arguments_of(kalman.kalman_step)
    prior, noise = scipy.linalg.inv(F @ P @ F.T + Q), scipy.linalg.inv(R)
    precision = prior + H.T @ noise @ H
    mean, spread = kalman.kalman_step(*arguments)
    assert_allclose(spread @ precision, np.eye(len(x)), atol=1e-12)
    assert_allclose(precision @ mean, prior @ F @ x + H.T @ noise @ z)


def test_cavity_flow_settles_on_the_known_vortex():
    n = 24
    u, v, p = np.zeros((n + 1, n + 2)), np.zeros((n + 2, n + 1)), np.zeros((n + 2, n + 2))
    navier_stokes.cavity_flow(u, v, p, 0.01, 0.01, 1500, 10)
    # No net flow crosses any line from wall to wall.
    assert_allclose(u[:, 1:-1].mean(axis=1), 0, atol=1e-5)
    assert_allclose(v[1:-1, :].mean(axis=0), 0, atol=1e-5)
    # The extremes on the two centre lines of the usual benchmark, at a Reynolds number of 100.
    assert_allclose([u[n // 2].min(), v[:, n // 2].min(), v[:, n // 2].max()], [-0.21, -0.25, 0.18], atol=0.01)


def test_n_body_conserves_momentum_and_energy():
    position, velocity, mass, softening, _, _ = arguments_of(gravity.n_body)

    def potential():
        first, second = np.triu_indices(len(mass), 1)
        return -np.sum(mass[first] * mass[second] / np.hypot(scipy.spatial.distance.pdist(position), softening))

    momentum, kinetic = mass @ velocity, 0.5 * np.einsum("i,ij,ij", mass, velocity, velocity)
    energy = kinetic + potential()
    later = gravity.n_body(position, velocity, mass, softening, 0.002, 500)
    assert later != pytest.approx(kinetic, rel=0.01)
    assert later + potential() == pytest.approx(energy, rel=1e-4)
    assert_allclose(mass @ velocity, momentum, atol=1e-14)


def test_conv_net_matches_scipys_correlation():
    images, *layers, weights, bias = arguments = arguments_of(network.conv_net)
    for hidden, probabilities in zip(images, network.conv_net(*arguments), strict=True):
        for filters, offsets in (layers[:2], layers[2:]):
            maps = [scipy.signal.correlate(hidden, each, "valid") for each in np.moveaxis(filters, 3, 0)]
            active = (np.dstack(maps) + offsets).clip(0)
            hidden = np.max([active[i::2, j::2] for i in (0, 1) for j in (0, 1)], axis=0)
        assert probabilities.dtype == np.float32
        assert_allclose(probabilities, scipy.special.softmax(hidden.ravel() @ weights + bias), rtol=1e-4)


def lowest_mode(*shape):
    """A product of half sine waves, which diffusion only scales, and the cosine of each one's step in phase."""
    mode = np.ones(())
    for extent in shape:
        mode = np.multiply.outer(mode, np.sin(np.linspace(0, np.pi, extent)))
    return mode, np.cos(np.pi / (np.array(shape) - 1))


def test_jacobi_2d_damps_a_mode_by_its_eigenvalue():
    mode, cosines = lowest_mode(9, 12)
    a = mode.copy()
    stencils.jacobi_2d(a, mode.copy(), 5)
    assert_allclose(a, mode * (0.2 + 0.4 * cosines.sum()) ** 10, atol=1e-14)


def test_heat_3d_damps_a_mode_by_its_eigenvalue():
    mode, cosines = lowest_mode(6, 7, 8)
    u = mode.copy()
    stencils.heat_3d(u, 0.125, 10)
    assert_allclose(u, mode * (1 - 0.25 * (1 - cosines).sum()) ** 10, atol=1e-14)


def test_fdtd_2d_rings_at_the_frequency_of_the_box():
    ex, ey, hz, courant, source = arguments_of(stencils.fdtd_2d)
    n, m = hz.shape
    hz[:] = mode = np.outer(np.cos(np.pi * (np.arange(n) + 0.5) / n), np.cos(np.pi * (np.arange(m) + 0.5) / m))
    stencils.fdtd_2d(ex, ey, hz, courant, np.zeros(30))
    half_step = np.arcsin(courant * np.hypot(np.sin(np.pi / (2 * n)), np.sin(np.pi / (2 * m))))
    assert_allclose(hz, mode * np.cos(61 * half_step) / np.cos(half_step), atol=1e-13)
    # Only the source changes the flux through the box.
    stencils.fdtd_2d(ex, ey, hz, courant, source)
    assert hz.sum() == pytest.approx(source.sum())


def test_gemver_matches_blas():
    alpha, beta, A, u1, v1, u2, v2, y, z = arguments = arguments_of(linear.gemver)
    blas = scipy.linalg.blas
    updated = blas.dger(1.0, u2, v2, a=blas.dger(1.0, u1, v1, a=A))
    x, w = linear.gemver(*arguments)
    assert_allclose(A, updated)
    assert_allclose(x, blas.dgemv(beta, updated, y, 1.0, z, trans=1))
    assert_allclose(w, blas.dgemv(alpha, updated, x))


def test_atax_scales_a_singular_vector():
    A, _ = arguments_of(linear.atax)
    _, values, vectors = scipy.linalg.svd(A)
    assert_allclose(linear.atax(A, vectors[0]), values[0] ** 2 * vectors[0])


def test_trisolv_matches_scipy():
    L, b = arguments_of(linear.trisolv)
    assert_allclose(linear.trisolv(L, b), scipy.linalg.solve_triangular(L, b, lower=True))


def test_cholesky_matches_scipy():
    (A,) = arguments_of(linear.cholesky)
    assert_allclose(linear.cholesky(A), scipy.linalg.cholesky(A, lower=True))


def test_durbin_solves_the_yule_walker_equations():
    (r,) = arguments_of(linear.durbin)
    assert_allclose(scipy.linalg.toeplitz(r[:-1]) @ linear.durbin(r), r[1:])


def test_covariance_matches_numpys():
    (data,) = arguments_of(linear.covariance)
    assert_allclose(linear.covariance(data), np.cov(data, rowvar=False))
