"""A rod that cools, with the whole time loop in one function that is called once."""

import numpy as np


def cool(u, rate, steps):
    for _ in range(steps):
        u[1:-1] += rate * (u[2:] - 2 * u[1:-1] + u[:-2])
    return u.max()


def main():
    rod = np.zeros(100)
    rod[40:60] = 1
    print(f"hottest: {cool(rod, 0.001, 600_000):.4f}")


if __name__ == "__main__":
    main()
