"""Fixtures: the device under test, the thread count, real source files and fresh processes."""

import contextlib
import importlib.util
import itertools
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

from .cuda.gpu import Cuda
from .temporary_cache import use_a_temporary_cache

os.environ.setdefault("LIGHTRT_VERIFY_IR", "1")  # before the compiler is imported, here or in a child process
pytest.register_assert_rewrite("tests.oracle", "tests.support")

PRELUDE = "import cmath\nimport math\nimport numpy as np\nimport lightrt as lr\n"
_serial_numbers = itertools.count()


class Cpu:
    """Where a test's arrays live. Another device needs only these methods."""

    def array(self, values, dtype=None):
        """Place a copy of `values` on the device. Take views of the result, not of `values`."""
        return np.array(values, dtype)

    def zeros(self, shape, dtype=np.float64):
        return np.zeros(shape, dtype)

    def broadcast(self, array, shape):
        return np.broadcast_to(array, shape)

    def host(self, array):
        """Read a device array back."""
        return np.array(array)

    def sync(self):
        """Wait for all launches, and raise any error that one has deferred."""


def pytest_addoption(parser):
    parser.addoption("--no-guard-stubs", action="store_true", help="launch through the C loops, as off x86-64")


def pytest_configure(config):
    if config.option.no_guard_stubs:
        importlib.import_module("lightrt._native").allow_guard_stubs(False)
    use_a_temporary_cache(config)
    config.addinivalue_line("markers", "cuda: runs on a GPU, or on the fake driver if there is none")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    def is_repeat(item):
        """The number of CPU threads means nothing to a GPU."""
        chosen = item.callspec.params if hasattr(item, "callspec") else {}
        return chosen.get("device") == "cuda" and chosen.get("threads", 1) != 1

    items[:] = itertools.filterfalse(is_repeat, items)
    for item in items:
        if "cuda" in item.fixturenames:
            item.add_marker("cuda")


@pytest.fixture(scope="session")
def _gpu():
    if not importlib.util.find_spec("cupy"):
        pytest.skip("cupy is not installed")
    return Cuda()


@pytest.fixture
def cuda(_gpu):
    yield _gpu
    _gpu.sync()  # an error that the test never saw is its failure, not the next one's


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def device(request):
    return Cpu() if request.param == "cpu" else request.getfixturevalue("cuda")


@pytest.fixture
def allocating(device):
    """Fields are allocated on the device under test."""
    import lightrt as lr

    lr.init(lr.cpu if isinstance(device, Cpu) else lr.cuda)
    yield device
    lr.init(lr.cpu)


@pytest.fixture
def raises(device):
    """`pytest.raises` for errors found while a kernel runs, which a device may report late."""

    @contextlib.contextmanager
    def raises(kind, **options):
        with pytest.raises(kind, **options) as caught:
            yield caught
            device.sync()

    return raises


@pytest.fixture(autouse=True)
def _clean_runtime():
    """Give each test an empty report, and undo its choice of thread count."""
    import lightrt as lr

    lr.reset_overhead()
    before = lr.get_num_threads()
    yield
    lr.set_num_threads(before)


@pytest.fixture(params=[1, 4], ids=["1-thread", "4-threads"])
def threads(request):
    import lightrt as lr

    lr.set_num_threads(request.param)
    return request.param


@pytest.fixture(scope="session")
def load_module(tmp_path_factory):
    """Write source text to a file of its own, after the usual imports, and import it."""
    folder = tmp_path_factory.mktemp("modules")

    def load_module(source, prelude=PRELUDE):
        path = folder / f"generated_{next(_serial_numbers)}.py"
        path.write_text(prelude + textwrap.dedent(source), encoding="utf-8")
        spec = importlib.util.spec_from_file_location(path.stem, path)
        module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    return load_module


@pytest.fixture(scope="session")
def define(load_module):
    """Make a kernel named `subject` from the text of its parameters and of its body."""

    def define(parameters, body):
        body = textwrap.indent(textwrap.dedent(body).strip("\n"), "    ")
        return load_module(f"@lr.kernel\ndef subject({parameters}):\n{body}\n").subject

    return define


@pytest.fixture
def run_script(tmp_path):
    """Run source text in a new interpreter, which must succeed, and return what it printed."""

    def run_script(source, *, prelude=PRELUDE, as_file=True, **environment):
        source = prelude + textwrap.dedent(source)
        script = tmp_path / "script.py"
        script.write_text(source, encoding="utf-8")
        inherited = {name: value for name, value in os.environ.items() if name != "LIGHTRT_NUM_THREADS"}
        inherited["LIGHTRT_CACHE_DIR"] = str(tmp_path / "cache")
        search_path = [str(Path(__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
        done = subprocess.run(
            [sys.executable, *([script] if as_file else ["-c", source])],
            env=inherited | {"PYTHONPATH": os.pathsep.join(search_path)} | environment,
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, f"exit status {done.returncode}\n{done.stdout}\n{done.stderr}"
        return done.stdout.strip()

    return run_script
