import pytest


@pytest.fixture
def driver(cuda):
    """For the tests that watch or upset the driver, which only the fake one allows."""
    return cuda.fake_driver or pytest.skip("this needs the fake driver")


@pytest.fixture
def run_with_gpu(cuda, run_script):
    """`run_script`, where `gpu` is the device and `cupy` is imported."""

    def run_with_gpu(source, **options):
        prelude = "import numpy as np, lightrt as lr\nfrom tests.cuda.gpu import Cuda\ngpu = Cuda()\nimport cupy\n"
        return run_script(source, prelude=prelude, **options)

    return run_with_gpu
