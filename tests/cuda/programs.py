"""Programs whose speed on a GPU depends on the back end, for `make cuda-counts` and the benchmarks."""

import numpy as np

import lightrt as lr


def axpy_2d(a, x, y):
    for i, j in y:
        y[i, j] += a * x[i, j]


def double_3d(x, y):
    for i, j, k in y:
        y[i, j, k] = 2 * x[i, j, k]


def five_point_declared(x, y):
    for i, j in lr.ndrange((1, x.shape[0] - 1), (1, x.shape[1] - 1)):
        y[i, j] = x[i - 1, j] + x[i + 1, j] + x[i, j - 1] + x[i, j + 1] - 4 * x[i, j]


def five_point_nest(x, y):
    for i in range(1, x.shape[0] - 1):
        for j in range(1, x.shape[1] - 1):
            y[i, j] = x[i - 1, j] + x[i + 1, j] + x[i, j - 1] + x[i, j + 1] - 4 * x[i, j]


def five_point_slices(x, y):
    y[1:-1, 1:-1] = x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:] - 4 * x[1:-1, 1:-1]


def _seven_points(x, i, j, k):
    around = x[i - 1, j, k] + x[i + 1, j, k] + x[i, j - 1, k] + x[i, j + 1, k] + x[i, j, k - 1] + x[i, j, k + 1]
    return around - 6 * x[i, j, k]


def seven_point_declared(x, y):
    for i, j, k in lr.ndrange((1, x.shape[0] - 1), (1, x.shape[1] - 1), (1, x.shape[2] - 1)):
        y[i, j, k] = _seven_points(x, i, j, k)


def seven_point_nest(x, y):
    for i in range(1, x.shape[0] - 1):
        for j in range(1, x.shape[1] - 1):
            for k in range(1, x.shape[2] - 1):
                y[i, j, k] = _seven_points(x, i, j, k)


def seven_point_slices(x, y):
    planes, rows = x[:-2, 1:-1, 1:-1] + x[2:, 1:-1, 1:-1], x[1:-1, :-2, 1:-1] + x[1:-1, 2:, 1:-1]
    y[1:-1, 1:-1, 1:-1] = planes + rows + x[1:-1, 1:-1, :-2] + x[1:-1, 1:-1, 2:] - 6 * x[1:-1, 1:-1, 1:-1]


def brighten(image, out):
    for channel in range(image.shape[0]):
        for i in range(image.shape[1]):
            for j in range(image.shape[2]):
                out[channel, i, j] = 2 * image[channel, i, j]


def add_twice(x, y):
    turns = 0
    while turns < 2:
        for i in range(len(x)):
            y[i] += x[i]
        turns += 1


def add_up(x, out):
    for i in range(len(x)):
        out[0] += x[i]


def row_sums(x, out):
    for i in range(x.shape[0]):
        out[i] = 0
        for j in range(x.shape[1]):
            out[i] += x[i, j]


def sum_along_0(x, out):
    out[:] = x.sum(axis=0)


def sum_along_1(x, out):
    out[:] = x.sum(axis=1)


def five_statements(a, b, c):
    a += b
    b *= 2
    c[:] = a + b
    a -= c
    b[:] = np.abs(a) + c


def histogram(keys, weights, bins):
    for i in keys:
        bins[keys[i]] += weights[i]


def extremes(keys, weights, bins):
    for i in keys:
        lr.atomic_min(bins[keys[i]], weights[i])
        lr.atomic_max(bins[keys[i] + 1], weights[i])


@lr.kernel
def dot(a, b):
    total = 0.0
    for i in a:
        total += a[i] * b[i]
    return total


@lr.kernel
def axpy(factor, a, b):
    for i in a:
        b[i] += factor * a[i]


def hundred_turns(a, b):
    for _ in range(100):
        axpy(dot(a, b), a, b)
