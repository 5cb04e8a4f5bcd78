"""A random-walk Metropolis sampler, as plain numpy with one decorator: `python -m kernels.metropolis`.

It proposes a normal step, and takes it with probability min(1, p(proposal) / p(here)). The chain's distribution then
tends to p, which is here a normal one whose neighbouring coordinates are correlated.
"""

import time

import numpy as np

import lightrt as lr


def log_density(x, precision):
    return -0.5 * x @ precision @ x


@lr.kernel
def sample(rng, x, precision, width, steps):
    """Returns the chain, and the share of proposals that it took."""
    chain, taken = np.empty((steps, len(x))), 0
    here = log_density(x, precision)
    for k in range(steps):
        proposal = x + width * rng.standard_normal(len(x))
        there = log_density(proposal, precision)
        if np.log(rng.random()) < there - here:
            x, here = proposal, there
            taken += 1
        chain[k] = x
    return chain, taken / steps


def covariance(dimensions: int) -> np.ndarray:
    places = np.arange(dimensions)
    return 0.5 ** np.abs(places[:, None] - places)


def main() -> None:
    wanted = covariance(5)
    problem = np.zeros(5), np.linalg.inv(wanted), 0.8
    sample(np.random.default_rng(0), *problem, 1)
    for name, function in ("numpy", sample.__wrapped__), ("lightrt", sample):
        start = time.perf_counter()
        chain, share = function(np.random.default_rng(0), *problem, 200_000)
        seconds, error = time.perf_counter() - start, np.abs(np.cov(chain.T) - wanted).max()
        print(f"{name:8}{seconds:7.3f} s, {share:.1%} taken, covariance right to {error:.3f}")


if __name__ == "__main__":
    main()
