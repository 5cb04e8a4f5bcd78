"""A Gym-style environment, under an agent that logs each episode."""

import logging

import numpy as np


class CartPole:
    def __init__(self):
        self.rng = np.random.default_rng(0)
        self.reset()

    def reset(self):
        self.state = self.rng.uniform(-0.05, 0.05, 4)
        return self.state

    def step(self, action):
        _, speed, angle, spin = self.state
        push = ((10.0 if action else -10.0) + 0.05 * spin**2 * np.sin(angle)) / 1.1
        torque = (9.8 * np.sin(angle) - np.cos(angle) * push) / (0.5 * (4 / 3 - np.cos(angle) ** 2 / 11))
        rates = np.array([speed, push - 0.05 * torque * np.cos(angle) / 1.1, spin, torque])
        self.state = np.clip(self.state + 0.02 * rates + self.rng.normal(0, 1e-3, 4), -10, 10)
        return self.state, 1.0, abs(self.state[2]) > 0.2


def train(episodes):
    env = CartPole()
    for episode in range(episodes):
        state, total, done = env.reset(), 0.0, False
        while not done:
            state, reward, done = env.step(int(state[2] > 0))
            total += reward
        logging.info("episode %d earned %f", episode, total)


train(5000)
