"""Borrows the memory of other libraries' arrays, without a copy. native/arrays/ has the launcher's side of this.

An importer takes such an array and returns a BorrowedArray, or raises with the reason why it cannot. The launcher
calls it at each launch.
"""

import functools
from typing import Any

import numpy as np

from lightrt import _native
from lightrt.compiler import ir
from lightrt.compiler.analysis.effects import effects_of
from lightrt.compiler.frontend.guards.captures import Captures
from lightrt.compiler.frontend.guards.objects import describe_value
from lightrt.compiler.frontend.translate import Translation
from lightrt.language.storage import ArrayImporter, Storage, is_array
from lightrt.runtime.data import devices
from lightrt.runtime.interop import torch_access

_PROTOCOLS = ("__cuda_array_interface__", "__array_interface__", "__array_struct__", "__dlpack__")
_IMMUTABLE_LIBRARIES = ("jax", "jaxlib", "tensorflow")
_DLPACK_VERSION = (1, 3)
_DLPACK_GPUS = (2, 13)  # CUDA's device memory and its managed memory
_LEGACY_STREAM = 1


def importer_of(value: object) -> ArrayImporter | None:
    """None unless the value is a foreign array."""
    if is_array(value) or isinstance(value, Storage | np.generic | type):
        return None
    if torch_access.is_tensor(value):
        return torch_access.importer_for(type(value))
    if exchange := _exchange(getattr(type(value), "__dlpack_c_exchange_api__", None)):
        return exchange
    return _import if _native.has_buffer(value) or any(_defines(value, name) for name in _PROTOCOLS) else None


def _defines(value: object, name: str) -> bool:
    """Runs no property or `__getattr__`, and leaves `__dict__` alone, since asking for it slows an instance down."""
    if hasattr(type(value), name):
        return True
    try:
        object.__getattribute__(value, name)
    except AttributeError:
        return False
    return True


@functools.cache
def _exchange(table: object) -> _native.Exchange | None:
    try:
        return _native.Exchange(table)
    except ValueError:
        return None


def _import(array: Any) -> _native.BorrowedArray:
    """DLPack comes last, because its first version cannot say whether the memory may be written."""
    is_writable = type(array).__module__.partition(".")[0] not in _IMMUTABLE_LIBRARIES
    if interface := getattr(array, "__cuda_array_interface__", None):
        (address, is_read_only), view = interface["data"], devices.loaded_cupy().asarray(array)
        if view.size and view.data.ptr != address:  # cupy copies what is on another GPU
            raise BufferError("it is not on cupy's current device; launch inside `with cupy.cuda.Device(...):`")
        return _native.BorrowedArray(array, view, is_writable and not is_read_only)
    if _native.has_buffer(array):
        return _native.BorrowedArray(array, np.asarray(memoryview(array), copy=False), is_writable)
    if hasattr(array, "__array_interface__") or hasattr(array, "__array_struct__"):
        return _native.BorrowedArray(array, np.asarray(array, copy=False), is_writable)
    return _native.BorrowedArray(array, _capsule_of(array), is_writable)


def _capsule_of(array: Any) -> object:
    options = {}
    if array.__dlpack_device__()[0] in _DLPACK_GPUS:
        options["stream"] = devices.loaded_cupy().cuda.get_current_stream().ptr or _LEGACY_STREAM
    try:
        return array.__dlpack__(max_version=_DLPACK_VERSION, copy=False, **options)
    except TypeError:  # it is older than these keywords
        return array.__dlpack__(**options)


def note_uses(kernel: str, translation: Translation, own_gradients: bool) -> None:
    """Gives each of torch's tensors the importer for what the program does with it. Until now it had a lenient one."""
    captures = translation.captures
    references = [captures.inputs.references[at] for at in captures.importers]
    tensors = [
        (each, each.parent.value) for each in references if each.parent and torch_access.is_tensor(each.parent.value)
    ]
    effects = effects_of(translation.program.body if tensors else ())
    for reference, tensor in tensors:
        is_attached = not own_gradients and ir.Buffer(reference.position) in effects.reads | effects.writes
        try:
            torch_access.Use(is_attached).apply_to(tensor)
        except BufferError as reason:
            what = f"{'parameter ' * reference.is_argument}{reference.path!r}"
            raise TypeError(f"{kernel}: {what} is {describe_value(reference.value)}, and {reason}") from None
        is_written = any(each.position == reference.position and each.through != "data" for each in translation.written)
        use = torch_access.Use(is_attached, is_written)
        captures.replace_importer(reference, torch_access.importer_for(type(tensor), use))


def slow_path(captures: Captures) -> str:
    """What makes every launch slower than it should be, if anything does."""
    slow = [
        repr(captures.inputs.references[at].path)
        for at, importer in captures.importers.items()
        if not _is_native(importer)
    ]
    return f"asked for the memory of {', '.join(slow)} through Python" if slow else ""


def _is_native(importer: ArrayImporter) -> bool:
    return isinstance(importer, _native.Exchange) and not torch_access.vets_every_tensor(importer)


def follow_streams(code: _native.Code, gpu: int, translation: Translation) -> None:
    """Memory from an exchange table is used on its library's current stream, and all other memory on cupy's."""
    captures = translation.captures
    importers = [
        captures.importers.get(at) for at, reference in captures.inputs.references.items() if is_array(reference.value)
    ]
    owners = [each if isinstance(each, _native.Exchange) else None for each in importers]
    if any(owners):
        code.follow_streams(
            gpu, tuple(dict.fromkeys(owners + [None] * bool(effects_of(translation.program.body).allocates)))
        )
