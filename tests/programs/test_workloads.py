"""The workloads agree with numpy, directly and as batches, and with the mathematics that they come from."""

import math
import runpy
import sys

import numpy as np
import pytest

from kernels import cart_pole, cavity, conjugate_gradients, jacobi, wave
from kernels.workloads import WORKLOADS


def assert_same_run(function, reference, steps, state):
    copy = {name: np.copy(value) if isinstance(value, np.ndarray) else value for name, value in state.items()}
    results, expected = function(steps, **state), reference(steps, **copy)
    for name in state:
        np.testing.assert_allclose(state[name], copy[name], rtol=1e-9, atol=1e-9, err_msg=name)
    for pair in zip(results or (), expected or (), strict=True):
        np.testing.assert_allclose(*pair, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("workload", WORKLOADS.values(), ids=WORKLOADS)
@pytest.mark.parametrize("form", ["direct", "batch"])
def test_agrees_with_numpy(workload, form, threads):
    # An odd count leaves buffers swapped, and the largest size is worth sharing among threads.
    for size, steps in ((1, 3), (9, 0), (9, 7), (150, 12)):
        assert_same_run(getattr(workload, form), workload.reference, steps, workload.problem(size))


@pytest.mark.parametrize("size", [1, 64, 4096])
def test_fallen_poles_restart_as_in_numpy(size):
    state = cart_pole.problem(size) | {"gains": np.zeros(4)}
    assert_same_run(cart_pole.advance_batch, cart_pole.reference, 50, state)
    assert state["reward"].max() < 50


def test_a_wave_resumes_from_what_it_returned():
    whole, parts = wave.problem(12), wave.problem(12)
    expected, *_ = wave.advance_batch(12, **whole)
    for steps in (5, 7):
        parts["u"], parts["older"], parts["t"] = wave.advance_batch(steps, **parts)
    np.testing.assert_array_equal(parts["u"], expected)


def test_a_standing_wave_keeps_its_shape_and_frequency():
    state, mode, steps = wave.problem(40), jacobi.solution(40), 333
    state["speed"][:], state["damping"][:], state["source"][:] = 1, 0, 0
    dt, h = state["dt"], state["h"]
    # The scheme's dispersion relation, which tends to pi sqrt(2) as the grid is refined.
    frequency = 2 / dt * math.asin(math.sqrt(2) * dt / h * math.sin(math.pi * h / 2))
    state["u"][:], state["older"][:] = mode, mode * math.cos(frequency * dt)
    u, _, t = wave.advance_batch(steps, **state)
    np.testing.assert_allclose(u, mode * math.cos(frequency * t), atol=1e-11)


def test_each_sweep_shrinks_the_error_by_the_spectral_radius():
    state, exact, sweeps = jacobi.problem(20), jacobi.solution(20), 101
    p, _ = jacobi.relax_batch(sweeps, **state)
    np.testing.assert_allclose(exact - p, exact * math.cos(math.pi * state["h"]) ** sweeps, atol=1e-12)


def test_conjugate_gradients_need_one_iteration_for_each_eigenvalue():
    state = conjugate_gradients.problem(15)
    x, y = np.indices((15, 15)) + 1
    modes = [np.sin(k * np.pi * x / 16) * np.sin(m * np.pi * y / 16) for k, m in ((1, 1), (4, 7), (12, 9))]
    state["b"][1:-1, 1:-1] = sum(modes)
    iterations, norm = conjugate_gradients.solve_batch(1000, **state)
    assert iterations == len(modes)
    assert norm <= state["tolerance"]
    np.testing.assert_allclose(conjugate_gradients.product(state["x"]), sum(modes), atol=1e-10)


def test_the_cavity_settles_into_an_incompressible_vortex():
    state = cavity.problem(16)
    cavity.advance_batch(3000, **state)
    assert np.abs(cavity.divergence(state["u"], state["v"], state["h"])).max() < 1e-8
    centre_line = state["u"][8, 1:-1]
    # What the lid drags along must come back underneath.
    assert centre_line[-1] > 0.5 and (centre_line[:10] < 0).all()
    assert centre_line.sum() == pytest.approx(0, abs=1e-8)


def test_a_cart_and_its_pole_gain_the_momentum_of_the_push():
    state, steps = cart_pole.problem(64) | {"gains": np.zeros(4), "dt": 1e-5}, 5000
    cart_pole.advance_batch(steps, **state)
    momentum = cart_pole.TOTAL_MASS * state["velocity"] + cart_pole.MOMENT * state["spin"] * np.cos(state["angle"])
    np.testing.assert_allclose(momentum, state["force"] * steps * state["dt"], rtol=1e-6)


def test_the_policy_balances_every_pole():
    state = cart_pole.problem(64)
    cart_pole.advance_batch(2000, **state)
    assert (state["reward"] == 2000).all()


@pytest.mark.parametrize("line", [*WORKLOADS, "jacobi --direct"])
def test_command_ends_with_the_report(line, monkeypatch, capsys):
    name, *options = line.split()
    monkeypatch.setattr(sys, "argv", [name, "--size", "6", "--steps", "5", *options])
    runpy.run_path(sys.modules[f"kernels.{name}"].__file__, run_name="__main__")
    assert "launches" in capsys.readouterr().out
