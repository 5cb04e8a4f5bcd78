"""What needs a process of its own: missing parts, fork, exit, an unknown cupy and AddressSanitizer."""

import subprocess
import textwrap

import pytest

from lightrt.cli.info import describe_installation

from . import fake_driver

TOTAL = """
@lr.kernel
def total(a):
    s = 0
    for i in a:
        s += a[i]
    return s
"""

ASK_FOR_A_GPU = """
import warnings
try:
    lr.init(arch=lr.cuda)
except RuntimeError as error:
    print(error)
with warnings.catch_warnings(record=True) as caught:
    lr.init(arch=lr.gpu)
print(caught[0].message, lr.ndarray(lr.f32, 1), sep="\\n")
lr.sync()
"""


def test_without_cupy(run_script):
    refusal, warning, array = run_script("import sys; sys.modules['cupy'] = None" + ASK_FOR_A_GPU).splitlines()
    assert "pip install lightrt[cuda13]" in refusal
    assert warning == f"lightrt.gpu falls back to the CPU: {refusal}" and "on the CPU" in array


@pytest.mark.usefixtures("driver")
def test_without_a_driver(run_script):
    refusal, warning, array = run_script(ASK_FOR_A_GPU).splitlines()
    assert "driver" in refusal.lower() or "cuInit" in refusal
    assert refusal in warning and "on the CPU" in array


def test_a_forked_child_is_told_to_spawn(run_with_gpu):
    script = """
    import os
    a = gpu.array([1, 2])
    total(a)
    if not os.fork():
        try:
            total(a)
        except RuntimeError as error:
            lr.sync()
            print(error, total(np.arange(3)), flush=True)
        os._exit(0)
    os.wait()
    print(total(a))
    """
    child, parent = run_with_gpu(TOTAL + textwrap.dedent(script)).splitlines()
    assert "'spawn'" in child and child.endswith(" 3") and parent == "3"


def test_nothing_is_lost_at_exit(run_with_gpu):
    script = """
    import sys
    sys.stderr = sys.stdout

    @lr.kernel
    def parting(a):
        print("last words", a[0])
        assert a[0], "never waited for"

    parting(gpu.zeros(1))
    """
    shown = run_with_gpu(script)
    assert shown.startswith("last words 0.0") and "AssertionError" in shown and "never waited for" in shown


def test_the_first_launch_leaves_the_current_stream_alone(run_with_gpu):
    script = "stream = cupy.cuda.Stream().use()\ntotal(gpu.zeros(1))\nprint(cupy.cuda.get_current_stream() is stream)"
    assert run_with_gpu(TOTAL + script) == "True"


def test_an_unknown_cupy_is_read_through_its_public_api(run_with_gpu):
    script = """
    from cupy_backends.cuda import stream
    del stream.__pyx_capi__
    lr._native.cupy_layout_holds = lambda *probe: False
    a = gpu.array(np.arange(12).reshape(3, 4))
    with cupy.cuda.Stream():
        print(total(a[0]), total(a[1]), total(a[::-1, 1]))
    print(*lr.overhead_report().kernels["total"].slow_reasons)
    """
    sums, reasons = run_with_gpu(TOTAL + textwrap.dedent(script)).splitlines()
    assert sums == "6 22 15" and "read cupy's arrays and stream through Python" in reasons


@pytest.mark.usefixtures("driver")
def test_checked_kernels_stay_within_their_arrays_under_a_sanitizer(run_script):
    script = """
    from tests.cuda import fake_driver
    fake_driver.install("-fsanitize=address")
    import cupy
    cupy.cuda.set_allocator(None)  # its pool would hide the end of each array

    def mischief(a, where, bins):
        for i in range(len(where)):
            bins[where[i] % len(bins)] += 1
        for i, j in lr.ndrange(len(a) + where[0], a.shape[1] + where[1]):
            a[i, j] = a[i, j] + 1
        row = a[where[2]]
        for j in row:
            row[j] = 0

    checked = lr.kernel(mischief)
    for where in ([0, 0, -1], [1, 0, 0], [0, 1, 0], [0, 0, 5], [0, 0, -6]):
        checked(cupy.zeros((5, 7)), cupy.asarray(where), cupy.zeros(3, np.uint8))
        try:
            lr.sync()
        except IndexError:
            print("caught", flush=True)
    lr.kernel(check_bounds=False)(mischief)(cupy.zeros((5, 7)), cupy.asarray([1, 0, 0]), cupy.zeros(3, np.uint8))
    lr.sync()
    """
    asked = (subprocess.check_output(["g++", f"-print-file-name={name}"]) for name in ("libasan.so", "libstdc++.so"))
    # The unchecked kernel shows that the sanitizer is watching. Its report is the last thing that the script prints.
    options = "detect_leaks=0:log_path=stdout:exitcode=0"
    shown = run_script(
        script,
        LD_PRELOAD=b" ".join(map(bytes.strip, asked)).decode(),
        LD_LIBRARY_PATH=str(fake_driver.find_in_wheels("lib/libnvrtc.so*").parent),  # the sanitizer's dlopen loses it
        ASAN_OPTIONS=options,
    )
    before, _, report = shown.partition("ERROR: AddressSanitizer")
    assert before.count("caught") == 4 and "heap-buffer-overflow" in report


def test_a_default_stream_for_each_thread_keeps_the_quick_path(run_with_gpu):
    source = """
        from lightrt.backends.cuda import cupy_access
        print(repr(cupy_access.slow_path()), cupy_access.current_stream(0) == cupy.cuda.Stream.ptds.ptr)
    """
    assert run_with_gpu(source, CUPY_CUDA_PER_THREAD_DEFAULT_STREAM="1").split() == ["''", "True"]


def test_info_says_if_cupy_lacks_its_headers(cuda, monkeypatch):
    assert "headers" not in describe_installation()
    monkeypatch.setattr("cuda.pathfinder.find_nvidia_header_directory", lambda name: None)
    assert "without CUDA's headers" in describe_installation()
