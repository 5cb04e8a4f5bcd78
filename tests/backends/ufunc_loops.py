"""Shared by the tests and the benchmarks of the elementary functions."""

import lightrt as lr


def loop_over(function, **options):
    """A kernel that takes a ufunc's inputs and then its output."""

    def unary(x, out):
        for i in x:
            out[i] = function(x[i])

    def binary(x, y, out):
        for i in x:
            out[i] = function(x[i], y[i])

    return lr.kernel(unary if function.nin == 1 else binary, **options)
