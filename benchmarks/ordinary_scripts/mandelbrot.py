"""Escape times in plain Python floats, with a small helper for each point."""

import numpy as np


def escape_time(a, b, limit):
    x = y = 0.0
    for turn in range(limit):
        x, y = x * x - y * y + a, 2 * x * y + b
        if x * x + y * y > 4:
            return turn
    return limit


def render(image, limit):
    rows, columns = image.shape
    for i in range(rows):
        for j in range(columns):
            image[i, j] = escape_time(3 * j / columns - 2, 2 * i / rows - 1, limit)


image = np.zeros((300, 450), np.int32)
for limit in (100, 150, 200):
    render(image, limit)
    print(image.sum())
