"""Imports torch tensors, and refuses those whose memory is not their whole meaning. See native/arrays/exchange.c.

The quick way to tell is private to torch, so it is used only if it agrees with the public one.
"""

import ctypes
import functools
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from lightrt import _native
from lightrt.language.storage import ArrayImporter

_WORD = 8
_MOST_INNER_BYTES = 26 * _WORD  # torch asserts this of its TensorImpl
_NO_OFFSETS = (0, 0, 0, 0, 0)
_REQUIRES_GRAD = "_ZNK3c1010TensorImpl13requires_gradEv"  # c10::TensorImpl::requires_grad() const
_STAND_INS = ("Python", "Functionalize", "ZeroTensor", "FuncTorchBatched", "FuncTorchGradWrapper")

_slow_exchanges: list[_native.Exchange] = []


class Use(NamedTuple):
    """What a launch does with a tensor, which autograd must know of."""

    is_attached: bool = False  # it reads or writes it other than through `.detach()`
    is_written: bool = False  # so its version goes up, and a backward pass that has saved it raises

    def apply_to(self, tensor: Any) -> None:
        torch = sys.modules["torch"]
        if self.is_attached and tensor.requires_grad and torch.is_grad_enabled():
            remedy = "pass its .detach(), launch under torch.no_grad(), or give it to lr.torch_function as an argument"
            raise BufferError(f"it needs gradients, which a kernel does not record; {remedy}")
        if self.is_written:
            torch.autograd.graph.increment_version(tensor)


_UNUSED = Use()


def is_tensor(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def importer_for(kind: Any, use: Use = _UNUSED) -> ArrayImporter:
    torch = sys.modules["torch"]
    if kind.__getitem__ is not torch.Tensor.__getitem__:
        return _refuse_subclass
    return _exchange(use) or functools.partial(_import_publicly, use)


def vets_every_tensor(exchange: object) -> bool:
    return exchange in _slow_exchanges


def _refuse_subclass(tensor: Any) -> _native.BorrowedArray:
    raise BufferError("its class changes what its elements mean; pass its .as_subclass(torch.Tensor)")


@functools.cache
def _exchange(use: Use) -> _native.Exchange | None:
    torch, offsets = sys.modules["torch"], _find_offsets()
    in_python = use if offsets == _NO_OFFSETS else Use(use.is_attached)  # with the offsets, C bumps the version
    try:
        exchange = _native.Exchange(
            torch.Tensor.__dlpack_c_exchange_api__, _vet, _keep, offsets, in_python.apply_to, use.is_written
        )
    except (AttributeError, ValueError):
        return None
    if offsets == _NO_OFFSETS:
        _slow_exchanges.append(exchange)
    return exchange


def _import_publicly(use: Use, tensor: Any) -> _native.BorrowedArray:
    _vet(tensor)
    use.apply_to(tensor)
    if tensor.is_cuda:
        raise BufferError("this torch cannot say which stream it is using; upgrade it, or pass cupy.asarray(...) of it")
    return _native.BorrowedArray(tensor, tensor.detach().__dlpack__(max_version=(1, 0)), True)


def _vet(tensor: Any) -> None:
    """Each of these follows from the tensor's dispatch keys."""
    torch = sys.modules["torch"]
    if tensor.is_neg():
        raise BufferError("it is negated lazily; pass its .resolve_neg()")
    if tensor.is_conj():
        raise BufferError("it is conjugated lazily; pass its .resolve_conj()")
    if tensor.layout != torch.strided or tensor.is_nested or tensor.is_quantized:
        raise BufferError("it is sparse, nested or quantized; pass a dense tensor")
    if not (tensor.is_cpu or tensor.is_cuda):
        raise BufferError(f"it is on {tensor.device}; move it to the CPU or to a CUDA device")
    keys = torch._C._dispatch_keys(tensor)
    if any(keys.has(getattr(torch._C.DispatchKey, key)) for key in _STAND_INS):
        raise BufferError("it stands for another tensor, as under torch.func or torch.compile; pass a plain one")


def _keep(tensor: Any) -> object:
    """The tensor itself may be given other memory at any time. `numpy()` also forbids resizing this memory."""
    return tensor.detach().numpy() if tensor.is_cpu else tensor.untyped_storage()


def _word_at(address: int) -> int:
    return ctypes.c_uint64.from_address(address).value


def _first_offset(below: int, holds: Callable[[int], bool]) -> int:
    return next(filter(holds, range(_WORD, below, _WORD)))


def _find_version(tensor: Any) -> tuple[int, int]:
    """A tensor shares its counter with its `detach()`, and that alone of all that it does not share with its `data`."""
    probes = (tensor, tensor.detach(), tensor.data)

    def is_counter(at: int) -> bool:
        own, detached, data = (_word_at(each._cdata + at) for each in probes)
        return own == detached != data and min(own, data) > 1 << 16

    counter_at = _first_offset(_MOST_INNER_BYTES, is_counter)
    for _ in range(5):  # to a number that no count of references has
        sys.modules["torch"].autograd.graph.increment_version(tensor)
    words = (ctypes.c_uint32 * 6).from_address(_word_at(tensor._cdata + counter_at))
    return counter_at, 4 * next(at for at, word in enumerate(words) if word == tensor._version)


@functools.cache
def _find_offsets() -> tuple[int, int, int, int, int]:
    """Of the tensor proper in its Python object; in that, of its dispatch keys and of the pointer to its counter of
    versions; and of the version in that. Then the address of its method `requires_grad`."""
    torch = sys.modules["torch"]
    try:
        with torch.inference_mode(False):
            plain = torch.empty(2, dtype=torch.complex64, device="cpu")
            probes, inner = (plain, plain.conj(), plain.conj().imag), plain._cdata
            keys = [torch._C._dispatch_keys(each).raw_repr() for each in probes]
            inner_at = _first_offset(type(plain).__basicsize__, lambda at: _word_at(id(plain) + at) == inner)
            keys_at = _first_offset(_MOST_INNER_BYTES, lambda at: [_word_at(x._cdata + at) for x in probes] == keys)
            counter_at, version_at = _find_version(plain)
            method = ctypes.PYFUNCTYPE(ctypes.c_bool, ctypes.c_void_p)((_REQUIRES_GRAD, ctypes.CDLL(torch._C.__file__)))
            if method(inner) or not method(plain.requires_grad_()._cdata):
                return _NO_OFFSETS
    except (AttributeError, OSError, RuntimeError, StopIteration):
        return _NO_OFFSETS
    return inner_at, keys_at, counter_at, version_at, ctypes.cast(method, ctypes.c_void_p).value or 0
