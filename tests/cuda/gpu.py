"""The GPU that tests and benchmarks use: a real one if there is one, and otherwise the fake driver."""

import ctypes
import functools
import subprocess
import sys

import numpy as np

from . import fake_driver

#: The driver's functions that make the host wait.
WAITS = ("cuStreamSynchronize", "cuCtxSynchronize", "cuEventSynchronize")

_PROBE = "import ctypes, sys; sys.exit(ctypes.CDLL('libcuda.so.1').cuInit(0))"


@functools.cache
def is_real():
    """Asks in another process, since a driver that has been loaded cannot make way for the fake one."""
    return subprocess.run([sys.executable, "-S", "-c", _PROBE], capture_output=True).returncode == 0


class Cuda:
    """See Cpu in tests/conftest.py. It uses none of cupy's kernels, which the fake driver cannot run."""

    def __init__(self, driver=None):
        """`driver` is the fake one, for a caller that has installed it in its own way."""
        self.fake_driver = driver or (None if is_real() else fake_driver.install())
        import cupy

        import lightrt

        self.cupy = cupy
        self.sync = lightrt.sync

    def array(self, values, dtype=None):
        values = np.array(values, dtype)
        placed = self.cupy.empty(values.shape, values.dtype, "F" if np.isfortran(values) else "C")
        placed.set(values)
        return placed

    def zeros(self, shape, dtype=np.float64):
        return self.cupy.zeros(shape, dtype)

    def broadcast(self, array, shape):
        return self.cupy.broadcast_to(array, shape)

    def host(self, array):
        assert isinstance(array, self.cupy.ndarray)
        self.sync()
        if not array.size:
            return np.empty(array.shape, array.dtype)
        reaches = [(extent - 1) * stride for extent, stride in zip(array.shape, array.strides, strict=True)]
        below = -sum(reach for reach in reaches if reach < 0)
        span = np.empty(sum(map(abs, reaches)) + array.itemsize, np.uint8)
        (array.data - below).copy_to_host(ctypes.c_void_p(span.ctypes.data), span.size)
        return np.array(np.ndarray(array.shape, array.dtype, span, below, array.strides))
