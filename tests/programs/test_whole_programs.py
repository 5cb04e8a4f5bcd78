"""The environment and the sampler in kernels/ do what their plain functions do."""

import numpy as np

from kernels import metropolis
from kernels.pendulums import Pendulums, swing_up


def test_the_pendulums_follow_numpy_and_swing_up():
    ours, numpys = Pendulums(16), Pendulums(16)
    ours.episode_steps = numpys.episode_steps = 30  # short, since rounding grows at the top
    observations = numpys.observe()
    for _ in range(70):
        actions = swing_up(observations)
        *actual, info = ours.step(actions)
        *expected, wanted = Pendulums.step.__wrapped__(numpys, actions)
        for pair in zip(actual, expected, strict=True):
            np.testing.assert_allclose(*pair, atol=1e-9, strict=True)
        observations = expected[0]
        assert (info, ours.t) == (wanted, numpys.t)
    assert ours.rng.random() == numpys.rng.random()

    world = Pendulums(16)
    observations = world.observe()
    for _ in range(190):
        observations, *_ = world.step(swing_up(observations))
    assert np.median(observations[:, 0]) > 0.99


def test_the_sampler_follows_numpy_and_finds_the_covariance():
    wanted = metropolis.covariance(5)
    problem = np.zeros(5), np.linalg.inv(wanted), 0.8
    chain, _ = metropolis.sample(np.random.default_rng(1), *problem, 400_000)
    np.testing.assert_array_equal(
        chain[:500], metropolis.sample.__wrapped__(np.random.default_rng(1), *problem, 500)[0]
    )
    np.testing.assert_allclose(np.cov(chain.T), wanted, atol=0.05)
