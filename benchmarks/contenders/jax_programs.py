"""The programs of kernels/arrays as a JAX user would write them: pure functions, with `scan` or `fori_loop` for loops.

Each returns the program's result, and the new value of every argument that the original updates in place.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from benchmarks.harness.timing import Statement
from benchmarks.harness.work import Work
from kernels.arrays.navier_stokes import divergence, laplacian

jax.config.update("jax_enable_x64", True)
# Every run is waited for, so handing it to another thread would only add to its time.
jax.config.update("jax_cpu_enable_async_dispatch", False)

Ported = tuple[Any, dict[str, Array]]
Arrays = tuple[Array, ...]


def contender(work: Work, alone: bool) -> Statement:
    """Counts are compiled in, and the other arguments are already JAX's arrays when the clock starts."""
    work.restore()
    counts = {name: value for name, value in work.values.items() if isinstance(value, int)}
    inputs = {name: jnp.asarray(value) for name, value in work.values.items() if name not in counts}
    port = globals()[work.kernel]
    kernel = jax.jit(lambda *values: port(**dict(zip(inputs, values, strict=True)), **counts))

    class Call(Statement):
        def outcome(self) -> tuple[Any, Any]:
            result, updated = jax.tree.map(np.asarray, super().outcome()[0])
            return result, tuple((work.arrays | updated).values())

    names = {"kernel": kernel, "wait": jax.block_until_ready, **inputs}
    return Call(f"wait(kernel({', '.join(inputs)}))", names, consumes_inputs=alone)


def lorenz96(x: Array, dt: Array, steps: int) -> Ported:
    def slope(x: Array) -> Array:
        return (jnp.roll(x, -1) - jnp.roll(x, 2)) * jnp.roll(x, 1) - x + 8.0

    def step(x: Array, _: None) -> tuple[Array, None]:
        k1 = slope(x)
        k2 = slope(x + 0.5 * dt * k1)
        k3 = slope(x + 0.5 * dt * k2)
        k4 = slope(x + dt * k3)
        return x + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4), None

    return lax.scan(step, x, length=steps)[0], {}


def kalman_step(x: Array, P: Array, z: Array, F: Array, Q: Array, H: Array, R: Array) -> Ported:
    x = F @ x
    P = F @ P @ F.T + Q
    K = P @ H.T @ jnp.linalg.inv(H @ P @ H.T + R)
    return (x + K @ (z - H @ x), (jnp.eye(len(x)) - K @ H) @ P), {}


def cavity_flow(u: Array, v: Array, p: Array, nu: Array, dt: Array, steps: int, sweeps: int) -> Ported:
    h = 1 / (len(p) - 2)

    def step(_: Array, state: Arrays) -> Arrays:
        u, v, p = state
        u = u.at[:, 0].set(-u[:, 1]).at[:, -1].set(2 - u[:, -2])
        v = v.at[0].set(-v[1]).at[-1].set(-v[-2])
        uu = (0.5 * (u[1:, 1:-1] + u[:-1, 1:-1])) ** 2
        vv = (0.5 * (v[1:-1, 1:] + v[1:-1, :-1])) ** 2
        uv = 0.25 * (u[:, 1:] + u[:, :-1]) * (v[1:, :] + v[:-1, :])
        u = u.at[1:-1, 1:-1].add(dt * (nu * laplacian(u, h) - (uu[1:] - uu[:-1] + jnp.diff(uv[1:-1], axis=1)) / h))
        v = v.at[1:-1, 1:-1].add(dt * (nu * laplacian(v, h) - (jnp.diff(vv) + jnp.diff(uv[:, 1:-1], axis=0)) / h))
        source = divergence(u, v, h) * (h**2 / dt)

        def sweep(_: Array, p: Array) -> Array:
            return jnp.pad(0.25 * (p[2:, 1:-1] + p[:-2, 1:-1] + p[1:-1, 2:] + p[1:-1, :-2] - source), 1, "edge")

        p = lax.fori_loop(0, sweeps, sweep, p)
        u = u.at[1:-1, 1:-1].subtract(dt / h * (p[2:-1, 1:-1] - p[1:-2, 1:-1]))
        v = v.at[1:-1, 1:-1].subtract(dt / h * (p[1:-1, 2:-1] - p[1:-1, 1:-2]))
        return u, v, p

    u, v, p = lax.fori_loop(0, steps, step, (u, v, p))
    return None, {"u": u, "v": v, "p": p}


def n_body(position: Array, velocity: Array, mass: Array, softening: Array, dt: Array, steps: int) -> Ported:
    def accelerations(position: Array) -> Array:
        separation = position[None, :, :] - position[:, None, :]
        distance = jnp.sqrt((separation**2).sum(axis=2) + softening**2)
        return ((mass / distance**3)[:, :, None] * separation).sum(axis=1)

    def step(_: Array, state: Arrays) -> Arrays:
        position, velocity, acceleration = state
        velocity += 0.5 * dt * acceleration
        position += dt * velocity
        acceleration = accelerations(position)
        return position, velocity + 0.5 * dt * acceleration, acceleration

    position, velocity, _ = lax.fori_loop(0, steps, step, (position, velocity, accelerations(position)))
    return 0.5 * jnp.sum(mass[:, None] * velocity**2), {"position": position, "velocity": velocity}


def conv_net(
    images: Array, filters1: Array, bias1: Array, filters2: Array, bias2: Array, weights: Array, bias3: Array
) -> Ported:
    hidden = images
    for filters, bias in ((filters1, bias1), (filters2, bias2)):
        hidden = lax.conv_general_dilated(hidden, filters, (1, 1), "VALID", dimension_numbers=("NHWC", "HWIO", "NHWC"))
        hidden = lax.reduce_window(jax.nn.relu(hidden + bias), -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
    return jax.nn.softmax(hidden.reshape(len(images), -1) @ weights + bias3), {}


def jacobi_2d(a: Array, b: Array, steps: int) -> Ported:
    def average(a: Array) -> Array:
        return 0.2 * (a[1:-1, 1:-1] + a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:])

    def step(_: Array, state: Arrays) -> Arrays:
        a, b = state
        b = b.at[1:-1, 1:-1].set(average(a))
        return a.at[1:-1, 1:-1].set(average(b)), b

    a, b = lax.fori_loop(0, steps, step, (a, b))
    return None, {"a": a, "b": b}


def heat_3d(u: Array, rate: Array, steps: int) -> Ported:
    def step(_: Array, u: Array) -> Array:
        inside = u[1:-1, 1:-1, 1:-1]
        along_x = u[2:, 1:-1, 1:-1] - 2 * inside + u[:-2, 1:-1, 1:-1]
        along_y = u[1:-1, 2:, 1:-1] - 2 * inside + u[1:-1, :-2, 1:-1]
        along_z = u[1:-1, 1:-1, 2:] - 2 * inside + u[1:-1, 1:-1, :-2]
        return u.at[1:-1, 1:-1, 1:-1].set(inside + rate * (along_x + along_y + along_z))

    return None, {"u": lax.fori_loop(0, steps, step, u)}


def fdtd_2d(ex: Array, ey: Array, hz: Array, courant: Array, source: Array) -> Ported:
    n, m = hz.shape

    def step(state: Arrays, value: Array) -> tuple[Arrays, None]:
        ex, ey, hz = state
        ex += jnp.pad(courant * (hz[:, 1:] - hz[:, :-1]), ((0, 0), (1, 1)))
        ey -= jnp.pad(courant * (hz[1:, :] - hz[:-1, :]), ((1, 1), (0, 0)))
        hz += courant * (ex[:, 1:] - ex[:, :-1] - ey[1:, :] + ey[:-1, :])
        return (ex, ey, hz.at[n // 2, m // 2].add(value)), None

    (ex, ey, hz), _ = lax.scan(step, (ex, ey, hz), source)
    return None, {"ex": ex, "ey": ey, "hz": hz}


def gemver(
    alpha: Array, beta: Array, A: Array, u1: Array, v1: Array, u2: Array, v2: Array, y: Array, z: Array
) -> Ported:
    A += jnp.outer(u1, v1) + jnp.outer(u2, v2)
    x = beta * (y @ A) + z
    return (x, alpha * (A @ x)), {"A": A}


def atax(A: Array, x: Array) -> Ported:
    return (A @ x) @ A, {}


# A slice's length must be a constant in JAX, so these three work on whole rows, of which the unfinished part is zero.


def trisolv(L: Array, b: Array) -> Ported:
    def row(i: Array, x: Array) -> Array:
        return x.at[i].set((b[i] - L[i] @ x) / L[i, i])

    return lax.fori_loop(0, len(b), row, jnp.zeros_like(b)), {}


def cholesky(A: Array) -> Ported:
    def column(j: Array, L: Array) -> Array:
        rest = A[:, j] - L @ L[j]
        return L.at[:, j].set(jnp.where(jnp.arange(len(A)) >= j, rest / jnp.sqrt(rest[j]), 0))

    return lax.fori_loop(0, len(A), column, jnp.zeros_like(A)), {}


def durbin(r: Array) -> Ported:
    def order(k: Array, state: Arrays) -> Arrays:
        phi, variance = state
        flipped = jnp.roll(phi[::-1], k)
        reflection = (r[k + 1] - flipped @ r[1:]) / variance
        return (phi - reflection * flipped).at[k].set(reflection), variance * (1 - reflection**2)

    return lax.fori_loop(0, len(r) - 1, order, (jnp.zeros(len(r) - 1), r[0]))[0], {}


def covariance(data: Array) -> Ported:
    centred = data - data.mean(axis=0)
    return centred.T @ centred / (len(data) - 1), {}
