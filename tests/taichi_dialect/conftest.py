import numpy as np
import pytest

import lightrt.taichi as ti


@pytest.fixture
def on_device(device):
    """Taichi's fields are allocated on the device under test."""
    ti.init(arch=ti.cpu if isinstance(device.zeros(1), np.ndarray) else ti.cuda, enable_fallback=False)
    yield device
    ti.reset()


@pytest.fixture
def default_options():
    """For a test that calls `ti.init`."""
    yield
    ti.reset()
