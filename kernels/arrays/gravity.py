"""Point masses under their own softened gravity, with G = 1. Every pair is formed by broadcasting."""

import numpy as np


def accelerations(position: np.ndarray, mass: np.ndarray, softening: float) -> np.ndarray:
    separation = position[None, :, :] - position[:, None, :]
    distance = np.sqrt((separation**2).sum(axis=2) + softening**2)
    pull = mass / distance**3
    return (pull[:, :, None] * separation).sum(axis=1)


def n_body(
    position: np.ndarray, velocity: np.ndarray, mass: np.ndarray, softening: float, dt: float, steps: int
) -> float:
    """Advance by the leapfrog method, and return the kinetic energy."""
    acceleration = accelerations(position, mass, softening)
    for _ in range(steps):
        velocity += 0.5 * dt * acceleration
        position += dt * velocity
        acceleration = accelerations(position, mass, softening)
        velocity += 0.5 * dt * acceleration
    return 0.5 * np.sum(mass[:, None] * velocity**2)
