"""The inverse problems in kernels/ have the gradients that numpy finds, and their losses fall."""

import numpy as np
import pytest

import lightrt as lr
from kernels import material_point, spring_chain, steering
from kernels.adam import Adam
from kernels.material_point import Fluid


def mismatch_in_numpy(k, start, seen, steps):
    x, v, frames = start.astype(k.dtype), np.zeros(len(start), k.dtype), []
    for _ in seen:
        for _ in range(steps):
            stretch = np.diff(x)
            v[1:-1] += spring_chain.DT * np.diff(k * (stretch + stretch**3))
            x += spring_chain.DT * v
        frames.append(x.copy())
    return np.mean((frames - seen) ** 2)


def test_the_chain_has_the_gradient_of_a_complex_step():
    truth, start = spring_chain.problem(9)
    k, rest = truth[::-1].copy(), (start, spring_chain.watch(truth, start, 3, 20), 20)
    loss, gradient = lr.value_and_grad(spring_chain.mismatch)(k, *rest)
    assert loss == pytest.approx(mismatch_in_numpy(k, *rest), rel=1e-10)
    expected = [mismatch_in_numpy(k + 1e-30j * unit, *rest).imag * 1e30 for unit in np.eye(len(k))]
    np.testing.assert_allclose(gradient, expected, rtol=1e-9)


def test_one_launch_recovers_the_stiffnesses():
    _, losses, truth, k = spring_chain.demonstrate(spring_chain.fit_batch, 64, 200)
    assert losses[-1] < 1e-6 * losses[0]
    np.testing.assert_allclose(k, truth, atol=1e-3)


def miss_in_numpy(throw, start, size, steps):
    fluid = Fluid(size)
    fluid.position.from_numpy(start)
    fluid.velocity.from_numpy(throw)
    material_point.reference(fluid, steps)
    offsets = fluid.position.to_numpy().astype(float) - steering.CENTRE
    return np.mean((np.linalg.norm(offsets, axis=1) - steering.RADIUS) ** 2) + np.sum(offsets.mean(0) ** 2)


def test_the_fluid_has_the_gradient_of_finite_differences():
    size, steps, h = 8, 25, 0.01
    fluid, rng = Fluid(size), np.random.default_rng(0)
    start = fluid.position.to_numpy()
    throw = 5 * (start.mean(0) - start) - np.float32(1)  # squeezed and into the corner, so pressure and walls both act
    loss, gradient = lr.value_and_grad(steering.miss)(throw, fluid, start, steps)
    assert loss == pytest.approx(miss_in_numpy(throw, start, size, steps), rel=1e-5)
    for direction in (gradient / abs(gradient).max(), *rng.normal(size=(3, *throw.shape)).astype(np.float32)):
        ahead, behind = (miss_in_numpy(throw + step * direction, start, size, steps) for step in (h, -h))
        scale = float(np.linalg.norm(gradient) * np.linalg.norm(direction))
        assert np.vdot(gradient, direction) == pytest.approx((ahead - behind) / (2 * h), abs=2e-3 * scale)


def test_the_fluid_is_steered_towards_the_ring():
    losses, *_ = steering.demonstrate(steering.steer, 8, 40)
    assert losses[-1] < 0.2 * losses[0]


def test_adam_first_moves_by_its_rate():
    values = np.zeros(3)
    Adam(values, rate=0.5).step(np.array([1e3, -1e-3, 0.0]))
    np.testing.assert_allclose(values, [-0.5, 0.5, 0])


@pytest.mark.parametrize(("module", "optimise"), [(spring_chain, spring_chain.fit), (steering, steering.steer)])
def test_the_picture_is_drawn(module, optimise):
    figure = pytest.importorskip("matplotlib.figure").Figure()
    outcome = module.demonstrate(optimise, 8, 3)
    module.draw(outcome, figure)
    [curve] = (axes.lines[0] for axes in figure.axes if axes.get_xlabel() == "round")
    assert len(curve.get_ydata()) == 3
