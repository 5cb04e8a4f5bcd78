"""Real torch tensors."""

import gc
import sys
import warnings
import weakref

import numpy as np
import pytest

import lightrt as lr
from lightrt.runtime.interop import torch_access

from ...support import DTYPES, assert_names, report_of

torch = pytest.importorskip("torch")


def copy(source, target):
    for i in source:
        target[i] = source[i]


@pytest.fixture(params=["private layout", "public checks", "no exchange table"])
def warm_copy(request):
    """A kernel that has met plain tensors, by each of the ways in which they may be read."""
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "public checks":
            patch.setattr(torch_access, "_find_offsets", lambda: torch_access._NO_OFFSETS)
        elif request.param == "no exchange table":
            patch.delattr(torch.Tensor, "__dlpack_c_exchange_api__")
        torch_access._exchange.cache_clear()
        kernel = lr.kernel(copy)
        for dtype in (torch.float32, torch.complex64):
            for step in (1, 2):
                kernel(torch.ones(2 * step, dtype=dtype)[::step], torch.zeros(2, dtype=dtype))
        yield kernel
    torch_access._exchange.cache_clear()


class Wrapper(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @classmethod
    def __torch_dispatch__(cls, function, types, args, kwargs):
        raise NotImplementedError


class Shifted(torch.Tensor):
    def __getitem__(self, index):
        return super().__getitem__(index + 1)


UNUSABLE = {
    "detach": lambda: torch.ones(2, requires_grad=True),
    "gradients": lambda: torch.ones(2, requires_grad=True) * 2,
    "resolve_conj": lambda: torch.ones(2, dtype=torch.complex64).conj(),
    "resolve_neg": lambda: torch.ones(2, dtype=torch.complex64).conj().imag,
    "sparse": lambda: torch.ones(2).to_sparse(),
    "meta": lambda: torch.ones(2, device="meta"),
    ("bfloat16", "BFloat16", "dtype"): lambda: torch.ones(2, dtype=torch.bfloat16),
    "stands": lambda: torch._efficientzerotensor(2),
    "plain": lambda: torch.Tensor._make_wrapper_subclass(Wrapper, (2,)),
    "as_subclass": lambda: torch.ones(2).as_subclass(Shifted),
}


@pytest.mark.parametrize("cause", UNUSABLE, ids=str)
def test_a_tensor_that_is_more_than_its_memory_is_refused(warm_copy, cause):
    bad = UNUSABLE[cause]()
    target = torch.zeros(2, dtype=bad.dtype if bad.is_complex() else torch.float32)
    with pytest.raises(TypeError) as caught:
        warm_copy(bad, target)
    assert_names(caught.value, "copy", "source", cause)
    assert not target.any()


def test_each_launch_sees_the_tensor_as_it_is_now(warm_copy):
    base, target = torch.arange(4.0), torch.zeros(4)
    view = base[2:]
    warm_copy(view, target)
    assert target.tolist() == [2, 3, 0, 0]
    base.requires_grad_()
    with pytest.raises(TypeError, match="gradients"):
        warm_copy(view, target)
    source = torch.ones(1)
    warm_copy(source, target)
    warm_copy(source.resize_(4).fill_(7), target)
    assert target.tolist() == [7] * 4


def test_parameters_inference_tensors_and_empty_ones(warm_copy):
    with torch.inference_mode():
        target = torch.zeros(2)
        warm_copy(torch.nn.Parameter(torch.ones(2), requires_grad=False), target)
        warm_copy(torch.empty(0), target)
    assert target.tolist() == [1, 1]


def test_under_torch_func(warm_copy):
    with pytest.raises(TypeError, match="source"):
        torch.vmap(lambda row: warm_copy(row, torch.zeros(2)) or row)(torch.ones(3, 2))


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype(dtype):
    source = torch.from_numpy(np.arange(6).astype(dtype))
    target = torch.zeros(3, 2, dtype=source.dtype)
    lr.kernel(copy)(source[::2], target[:, 1])
    assert target.tolist() == [[0, each] for each in source[::2].tolist()]


def test_a_warm_launch_runs_no_python_and_keeps_nothing():
    kernel, frames = lr.kernel(copy), []
    source, target = torch.ones(2), torch.zeros(3)[1:]
    kernel(source, target)
    sys.setprofile(lambda frame, event, _: event == "call" and frames.append(frame))
    kernel(source, target)
    sys.setprofile(None)
    assert not frames
    alive = weakref.ref(source)
    del source
    gc.collect()
    assert alive() is None


def test_slow_checks_are_reported(monkeypatch):
    @lr.kernel
    def subject(a):
        a[0] = 1

    monkeypatch.setattr(torch_access, "_find_offsets", lambda: torch_access._NO_OFFSETS)
    torch_access._exchange.cache_clear()
    for _ in range(3):
        subject(torch.zeros(1))
    torch_access._exchange.cache_clear()
    assert "through Python" in str(report_of(subject))


def test_a_returned_view_outlives_the_tensors_hold_on_its_memory():
    @lr.kernel
    def whole_and_tail(a):
        return a, a[1:]

    tensor = torch.arange(100_000.0)
    whole, tail = whole_and_tail(tensor)
    assert whole is tensor
    tail[0] = -1
    assert tensor[1] == -1
    tensor.data = torch.zeros(1)
    torch.ones(100_000)
    assert tail[-1] == 99_999


@pytest.mark.cuda
def test_cuda_tensors_run_on_torchs_current_stream():
    with warnings.catch_warnings(action="ignore"):
        if not torch.cuda.is_available():
            pytest.skip("torch has no GPU")
    if not hasattr(torch.Tensor, "__dlpack_c_exchange_api__"):
        pytest.skip("this torch has no exchange table")
    kernel, graph = lr.kernel(copy), torch.cuda.CUDAGraph()
    source, target = torch.ones(1000, device="cuda"), torch.zeros(1000, device="cuda")
    kernel(source, torch.zeros_like(source))
    with torch.cuda.graph(graph):
        kernel(source, target)
    assert not target.any()
    graph.replay()
    assert target.all()


def test_an_optimisers_step_under_no_grad():
    @lr.kernel
    def descend(w, rate):
        w -= rate * w.grad

    w = torch.nn.Parameter(torch.ones(2))
    (w * w).sum().backward()
    stale = (w * w).sum()
    with torch.no_grad():
        descend(w, 0.25)
    assert w.tolist() == [0.5, 0.5]
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        stale.backward()
    with pytest.raises(TypeError, match="no_grad"):
        descend(w, 0.25)


def test_a_read_leaves_the_version_alone(warm_copy):
    class Double(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            warm_copy(x, y := torch.empty(2))
            return 2 * y

    x = torch.ones(2, requires_grad=True)
    assert Double.apply(x).tolist() == [2, 2]
    assert x._version == 0


def test_a_write_to_any_saved_tensor_stops_the_backward_pass(warm_copy):
    w, x = torch.ones(2, requires_grad=True), torch.ones(2)
    for written in (x, w.detach()):
        loss = (w * w * x).sum()
        warm_copy(torch.zeros(2), written)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()


def test_a_batch_may_detach():
    @lr.kernel
    def double(x):
        for i in x:
            x[i] *= 2

    run, w = lr.batch(lambda w: double(w.detach()[1:])), torch.ones(2, requires_grad=True)
    run(w)
    assert w.tolist() == [1, 2]
    version = w._version
    lr.batch(lambda w: double(w.data))(w)
    assert w._version == version > 0
