"""Every program, with seeded arguments of any size. A size is the main extent: a length, a side or a batch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from kernels.arrays import gravity, kalman, linear, lorenz, navier_stokes, network, stencils

Arguments = tuple[Any, ...]


@dataclass(frozen=True)
class Program:
    function: Callable[..., Any]
    builder: Callable[[Generator, int], Arguments]
    small: int  # A size for tests.
    large: int  # A size at which numpy takes about 10 ms on one core.

    @property
    def name(self) -> str:
        return self.function.__name__

    def arguments(self, size: int, seed: int = 0) -> Arguments:
        """New arrays at each call, with the same contents for the same size and seed."""
        return self.builder(np.random.default_rng(seed), size)


def _positive_definite(rng: Generator, n: int) -> np.ndarray:
    root = rng.normal(size=(n, n))
    return root @ root.T / n + np.eye(n)


def _ring(rng: Generator, n: int) -> Arguments:
    return rng.normal(2.0, 3.0, n), 0.01, 20


def _tracking(rng: Generator, states: int) -> Arguments:
    measured = max(1, states // 2)
    x, P, z = rng.normal(size=states), _positive_definite(rng, states), rng.normal(size=measured)
    F = np.eye(states) + 0.1 * rng.normal(size=(states, states)) / states**0.5
    H = rng.normal(size=(measured, states)) / states**0.5
    return x, P, z, F, 0.01 * _positive_definite(rng, states), H, _positive_definite(rng, measured)


def _fluid_at_rest(rng: Generator, n: int) -> Arguments:
    nu = 0.01
    dt = min(0.2 / (nu * n**2), nu)  # Within the limits of stability for diffusion and for central advection.
    return np.zeros((n + 1, n + 2)), np.zeros((n + 2, n + 1)), np.zeros((n + 2, n + 2)), nu, dt, 5, 20


def _bodies(rng: Generator, n: int) -> Arguments:
    return rng.normal(size=(n, 3)), 0.3 * rng.normal(size=(n, 3)), rng.uniform(0.5, 1.5, n) / n, 0.1, 0.01, 4


def _images_and_layers(rng: Generator, batch: int) -> Arguments:
    def layer(*shape: int) -> Arguments:
        weights = rng.normal(0, (shape[-1] / np.prod(shape)) ** 0.5, shape)
        return weights.astype(np.float32), rng.normal(0, 0.1, shape[-1]).astype(np.float32)

    images = rng.random((batch, 22, 22, 3), np.float32)
    return images, *layer(3, 3, 3, 8), *layer(3, 3, 8, 16), *layer(4 * 4 * 16, 10)


# The grids and matrices below are not square where they need not be, so that swapped axes cannot pass.


def _two_plates(rng: Generator, n: int) -> Arguments:
    plate = rng.random((n, n + 3))
    return plate, plate.copy(), 10


def _block(rng: Generator, n: int) -> Arguments:
    return rng.random((n, n + 1, n + 2)), 0.125, 10


def _metal_box(rng: Generator, n: int) -> Arguments:
    m = n + 3
    return np.zeros((n, m + 1)), np.zeros((n + 1, m)), rng.normal(size=(n, m)), 0.5, np.sin(0.3 * np.arange(20))


def _rank_two_update(rng: Generator, n: int) -> Arguments:
    m = n + 3
    return 1.5, 1.2, rng.normal(size=(n, m)), *(rng.normal(size=length) for length in (n, m, n, m, n, m))


def _matrix_and_vector(rng: Generator, n: int) -> Arguments:
    return rng.normal(size=(n, n + 3)), rng.normal(size=n + 3)


def _triangular_system(rng: Generator, n: int) -> Arguments:
    L = np.tril(rng.uniform(-1 / n, 1 / n, (n, n)))
    np.fill_diagonal(L, rng.uniform(1, 2, n))
    return L, rng.normal(size=n)


def _autocovariances(rng: Generator, order: int) -> Arguments:
    series = rng.normal(size=4 * order)
    return (np.array([series[lag:] @ series[: len(series) - lag] for lag in range(order + 1)]) / len(series),)


def _observations(rng: Generator, variables: int) -> Arguments:
    return (rng.normal(3.0, 2.0, (4 * variables, variables)),)


PROGRAMS = (
    Program(lorenz.lorenz96, _ring, small=40, large=10_000),
    Program(kalman.kalman_step, _tracking, small=4, large=260),
    Program(navier_stokes.cavity_flow, _fluid_at_rest, small=8, large=100),
    Program(gravity.n_body, _bodies, small=7, large=110),
    Program(network.conv_net, _images_and_layers, small=2, large=48),
    Program(stencils.jacobi_2d, _two_plates, small=9, large=260),
    Program(stencils.heat_3d, _block, small=6, large=38),
    Program(stencils.fdtd_2d, _metal_box, small=8, large=210),
    Program(linear.gemver, _rank_two_update, small=7, large=900),
    Program(linear.atax, _matrix_and_vector, small=7, large=2_600),
    Program(linear.trisolv, _triangular_system, small=9, large=2_000),
    Program(linear.cholesky, lambda rng, n: (_positive_definite(rng, n),), small=9, large=420),
    Program(linear.durbin, _autocovariances, small=9, large=800),
    Program(linear.covariance, _observations, small=5, large=380),
)
