"""What each kernel must compute, in numpy. The empty Python calls take their signatures from here."""

import numpy as np

DECAY = 0.5
OFFSET = 3.0
WEIGHTS = np.linspace(1, 2, 8, dtype=np.float32)


def empty_1(a):
    pass


def empty_6(a, b, c, d, e, f):
    pass


def empty_24(a, b, c, d, e, f, g, h, i, j, k, m, n, p, q, r, s, t, u, v, w, x, y, z):
    pass


def add_6(a, b, c, d, e, f):
    a[:] = b + c + d + e + f


def add_first_6(a, b, c, d, e, f):
    a[0] += b[0] + c[0] + d[0] + e[0] + f[0]


def add_24(a, b, c, d, e, f, g, h, i, j, k, m, n, p, q, r, s, t, u, v, w, x, y, z):
    a[0] = sum(array[0] for array in (b, c, d, e, f, g, h, i, j, k, m, n, p, q, r, s, t, u, v, w, x, y, z))


def fill_ones(a):
    a[:] = 1


def saxpy(a, x, y):
    y += a * x


def saxpy_default(x, y, a=2.0):
    y += a * x


def axpy(a, x, y):
    y[:] = a * x + y


def captured_numbers(x):
    x[:] = DECAY * x + OFFSET


def captured_array(x):
    x += WEIGHTS


def template_number(a, value):
    a[0] = value


def template_tuple(a, pair):
    a[0] = pair[0] * pair[1]


def template_function(a, function):
    a[0] = function(a[1])


def stencil(u, out):
    out[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]) - u[1:-1, 1:-1]


def total(x):
    return x.sum(dtype=np.float64)
