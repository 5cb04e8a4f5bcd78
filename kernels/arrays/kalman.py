"""The linear Kalman filter."""

import numpy as np


def kalman_step(
    x: np.ndarray, P: np.ndarray, z: np.ndarray, F: np.ndarray, Q: np.ndarray, H: np.ndarray, R: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The state's mean `x` and covariance `P`, one step later and after the measurement `z`.

    The state moves by `F` with noise of covariance `Q`, and is measured through `H` with noise of covariance `R`.
    """
    x = F @ x
    P = F @ P @ F.T + Q
    S = H @ P @ H.T + R
    K = P @ H.T @ np.linalg.inv(S)
    x = x + K @ (z - H @ x)
    P = (np.eye(len(x)) - K @ H) @ P
    return x, P
