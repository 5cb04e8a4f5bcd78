"""Tracks a point with a Kalman filter that is a class."""

import numpy as np


class Tracker:
    def __init__(self, dt):
        self.F = np.eye(4) + dt * np.eye(4, k=2)
        self.H = np.eye(2, 4)
        self.Q, self.R = 0.01 * np.eye(4), 0.5 * np.eye(2)
        self.x, self.P = np.zeros(4), np.eye(4)

    def update(self, z):
        x, P = self.F @ self.x, self.F @ self.P @ self.F.T + self.Q
        K = P @ self.H.T @ np.linalg.inv(self.H @ P @ self.H.T + self.R)
        self.x = x + K @ (z - self.H @ x)
        self.P = (np.eye(4) - K @ self.H) @ P


tracker = Tracker(0.1)
for z in np.random.default_rng(0).normal(size=(100_000, 2)):
    tracker.update(z)
print(tracker.x.round(3))
