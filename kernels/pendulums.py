"""A Gym-style environment, as plain numpy with one decorator: `python -m kernels.pendulums`.

Each of its pendulums is a rod on a motor that is too weak to lift it, so it has to be swung up. With the angle taken
from the top,

    angle'' = 3 g / (2 l) sin(angle) + 3 torque / (m l^2)

An episode ends after a fixed number of steps, or when the rod spins too fast, and that pendulum then starts again.
"""

import time

import numpy as np

import lightrt as lr

GRAVITY, LENGTH, MASS = 9.81, 1.0, 1.0


class Pendulums:
    dt, most_torque, most_speed, episode_steps = 0.05, 2.0, 9.0, 200

    def __init__(self, count: int, seed: int = 0) -> None:
        self.rng = np.random.default_rng(seed)
        self.angle = self.rng.uniform(-np.pi, np.pi, count)
        self.speed = np.zeros(count)
        self.age = np.zeros(count, np.int64)
        self.t, self.episodes = 0.0, 0

    def observe(self):
        return np.stack([np.cos(self.angle), np.sin(self.angle), self.speed], axis=1)

    @lr.kernel
    def step(self, actions):
        """Returns the observations, the rewards, which episodes have ended, and a dict of figures."""
        torque = np.clip(actions, -self.most_torque, self.most_torque)
        from_top = (self.angle + np.pi) % (2 * np.pi) - np.pi
        rewards = -(from_top**2 + 0.1 * self.speed**2 + 0.001 * torque**2)

        push = 1.5 * GRAVITY / LENGTH * np.sin(self.angle) + 3 * torque / (MASS * LENGTH**2)
        self.speed = self.speed + self.dt * push
        self.angle = self.angle + self.dt * self.speed
        self.age += 1
        self.t += self.dt

        done = (self.age >= self.episode_steps) | (np.abs(self.speed) > self.most_speed)
        if done.any():
            ended = int(done.sum())
            self.angle[done] = self.rng.uniform(-np.pi, np.pi, ended)
            self.speed[done] = 0.0
            self.age[done] = 0
            self.episodes += ended
        return self.observe(), rewards, done, {"episodes": self.episodes}


def swing_up(observations: np.ndarray) -> np.ndarray:
    """Pumps in the energy that the top needs, and balances there."""
    cos, sin, speed = observations.T
    excess = speed**2 / 2 + 1.5 * GRAVITY / LENGTH * (cos - 1)
    return np.where(cos > 0.9, -10 * sin - 2 * speed, -excess * speed)


def main() -> None:
    for name, step in ("numpy", Pendulums.step.__wrapped__), ("lightrt", Pendulums.step):
        world, spent, total = Pendulums(16), [], 0.0
        observations = world.observe()
        for _ in range(2000):
            actions, start = swing_up(observations), time.perf_counter()
            observations, rewards, _, info = step(world, actions)
            spent.append(time.perf_counter() - start)
            total += rewards.sum()
        print(f"{name:8}{1e6 * np.median(spent):6.1f} us a step, {total / info['episodes']:7.1f} reward an episode")


if __name__ == "__main__":
    main()
