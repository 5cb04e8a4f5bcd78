"""The launcher, the thread pool and the profiler. Private: the C sources in native/ document it."""

from collections.abc import Callable, Iterable
from types import CodeType
from typing import Any, Self, final

import numpy as np

FETCH_SELF: int
FETCH_GLOBAL: int
FETCH_CELL: int
FETCH_CLOSURE: int
FETCH_ATTRIBUTE: int
FETCH_LIST_ITEM: int
FETCH_TUPLE_ITEM: int
FETCH_ITEM: int
FETCH_DICT_ITEM: int
FETCH_OWN: int
FETCH_INHERITED: int
FETCH_BORROWED: int
FETCH_STORED: int
GUARD_TYPE_KEY: int
GUARD_IDENTITY: int
GUARD_CONSTANT: int
GUARD_LENGTH: int
GUARD_FUNCTION: int
GUARD_ABSENT: int
GUARD_ALIAS: int
GUARD_REFERENT: int
GUARD_APART: int
TAPE_WRITTEN: int
TAPE_NEW: int
NOWHERE_YET: int
ON_CPU: int
TAPE_READABLE: int
FRAME_VALUES: int
FRAME_CODE: int
FRAME_ORIGIN: int
FRAME_STATE: int
STATE_VARIABLES: int
STATUS_ABANDONED: int
STATUS_FIRST_SITE: int
PACK_DENSE: int
PACK_STRIDED: int
PACK_PY_FLOAT: int
PACK_PY_INT: int
PACK_INTEGER: int
PACK_REAL: int
PACK_COMPLEX: int
PACK_REFERENCE: int
PACK_BORROWED_DENSE: int
PACK_BORROWED_STRIDED: int
PACK_CUPY_DENSE: int
PACK_CUPY_STRIDED: int
BOX_CONSTANT: int
BOX_BOOL: int
BOX_INT: int
BOX_UINT: int
BOX_FLOAT: int
BOX_COMPLEX: int
BOX_TUPLE: int
BOX_ARRAY: int
BOX_OBJECT: int
BOX_SCALAR: int
BOX_DICT: int
BOX_REFERENCE: int
MOST_THREADS: int
USES_INTERNALS: int
LINEAR_ALGEBRA: dict[str, int]
FLAG_C_CONTIGUOUS: int
FLAG_F_CONTIGUOUS: int
FLAG_ALIGNED: int
FLAG_WRITEABLE: int
FLAG_DENSE_ROWS: int
FLAG_CUDA: int
FLAG_BORROWED: int
OWNER_FOR_NUMBA: int
BLOCK_THREADS: int
HEADER_SLOTS: int
SHARED_SLOTS: int
SCRATCH_BYTES: int
PARTIAL_SLOTS: int
LOG_SLOTS: int
STATUS_BYTES: int
WORKSPACE_BYTES: int

_Box = tuple[object, ...]  # see parse_box in output.h
_Stratum = tuple[int, int, tuple[float, float, float, float, float]]
_Intervals = tuple[int, int, float, int, float, int, float]

@final
class Code:
    def __new__(
        cls,
        entry: int | tuple[Callable[..., object], int],
        results: tuple[_Box, ...],
        sites: tuple[tuple[_Box, Callable[[Any], object]], ...],
        stages: int,
        keep_alive: object,
        module: object = ...,
        label: object = ...,
        /,
    ) -> Code: ...
    def keep_state(
        self,
        slots: int,
        variables: tuple[tuple[int, bool, object], ...],
        assignments: tuple[tuple[int, int, _Box], ...],
        /,
    ) -> None: ...
    def hold_back_stages(self) -> None: ...
    def follow_streams(self, gpu: int, owners: tuple[Exchange | None, ...], /) -> None: ...

@final
class BorrowedArray:
    def __new__(cls, original: object, keeper: object, is_writable: bool, /) -> BorrowedArray: ...
    @property
    def original(self) -> Any: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def ndim(self) -> int: ...
    @property
    def gpu(self) -> int | None: ...

def own_attribute(instance: object, name: str, default: object, /) -> Any: ...
def load_draws(path: str, /) -> dict[str, int]: ...

@final
class Exchange:
    def __new__(
        cls,
        table: object,
        vet: Callable[[Any], None] = ...,
        keep: Callable[[Any], object] = ...,
        offsets: tuple[int, int, int, int, int] = ...,
        on_gradient: Callable[[Any], object] = ...,
        is_written: bool = ...,
        /,
    ) -> Exchange: ...
    def __call__(self, array: object, /) -> BorrowedArray: ...

@final
class Callee:
    def __new__(cls, code: Code, on_failure: Callable[[BaseException, int], None], /) -> Callee: ...
    def addresses(self) -> tuple[int, int, int, int, int, int]: ...
    def read(self) -> tuple[int, float]: ...
    def reset(self) -> None: ...

@final
class CudaModule:
    def __new__(
        cls, device: int, image: bytes, stages: tuple[tuple[str, bool, int, int], ...], prints: bool, raw: int = ..., /
    ) -> CudaModule: ...

@final
class Counters:
    def __new__(cls, label: object, /) -> Counters: ...
    def read(self) -> tuple[int, int, _Stratum, _Stratum, _Intervals, list[tuple[float, int]]]: ...
    def callers(self) -> list[tuple[int, list[tuple[CodeType, int]]]]: ...
    def reset(self) -> None: ...

@final
class Specialization:
    def __new__(
        cls,
        type_keys: tuple[int, ...],
        types: tuple[type, ...],
        captures: tuple[tuple[int, int, object, object, int, object, int], ...],
        leaves: tuple[tuple[int, int, int, int, int], ...],
        code: Code,
        counters: Counters,
        on_out_of_range: Callable[[int, object, tuple[Any, ...]], object] | None,
        /,
    ) -> Specialization: ...

class Launcher:
    def __init__(
        self, names: tuple[str, ...], positional_only: int, positional: int, defaults: dict[str, object], /
    ) -> None: ...
    def __get__(self, instance: object, owner: type | None = None, /) -> Any: ...
    def _retire(self) -> None: ...
    def _install(self, specialization: Specialization, /) -> None: ...
    def _serves(self, arguments: tuple[Any, ...], /) -> bool: ...

@final
class CallCounter:
    def __new__(
        cls, method: Callable[..., Any], counts: dict[Any, int], on_first: Callable[..., object], /
    ) -> CallCounter: ...

class Recorder:
    def __new__(cls, trace_capacity: int, /) -> Self: ...
    @property
    def _scopes(self) -> dict[str, Any]: ...
    def timeit(self, name: str, /) -> TimedScope: ...
    def _start(self) -> None: ...
    def _stop(self) -> None: ...
    def _nodes(self) -> list[tuple[Any, int, int, int, tuple[int, ...]]]: ...
    def _events(self) -> list[tuple[int, ...]]: ...
    def _dropped(self) -> tuple[int, int]: ...

class TimedScope:
    def __new__(cls, label: object, recorder: Recorder = ..., /) -> Self: ...
    def __enter__(self) -> None: ...
    def __exit__(self, *exception: object) -> None: ...

def launch_each(kernel: Launcher, rows: Iterable[Any], results: list[Any] | None, /) -> list[Any] | None: ...
def type_key_of(value: object, /) -> int: ...
def array_flags(value: object, /) -> int | None: ...
def classify_arrays_with(is_plain: Callable[[type], bool], /) -> None: ...
def allow_guard_stubs(allowed: bool, /) -> None: ...
def has_buffer(value: object, /) -> bool: ...
def describe_clock() -> tuple[str, float]: ...
def set_seed(bits: int, /) -> None: ...
def set_threads(count: int, /) -> None: ...
def get_threads() -> int: ...
def cupy_layout_holds(array: object, pointer: object, describe: Callable[[Any], object], /) -> bool: ...
def read_cupy_arrays_with(
    kind: type, describe: Callable[[Any], object] | None, view_of: Callable[..., object], /
) -> None: ...
def read_cupy_stream_with(reader: object, /) -> None: ...
def current_cupy_stream(device: int, /) -> int: ...
def describe_gpu(device: int, /) -> tuple[str, int]: ...
def sync() -> None: ...
def time_devices_for(*audience: dict[Any, tuple[int, float]]) -> None: ...
def read_device_times() -> None: ...

class Tape:
    _budget: int
    _is_paused: bool
    @property
    def _count(self) -> int: ...
    @property
    def _gpu(self) -> int: ...
    @property
    def _changes(self) -> list[tuple[int, int]]: ...
    @property
    def _is_broken(self) -> bool: ...
    def _open(self) -> None: ...
    def _close(self) -> None: ...
    def _regions(self) -> bytes: ...
    def _reverse(self, begin: int, end: int, shadows: object = ..., seeds: object = ..., /) -> Any: ...

def current_tape() -> Any: ...
def make_recording(
    forward: Code, reverse: Code, gpu: int, slots: int, results: int, seeds: int, arrays: tuple[tuple[int, int], ...], /
) -> None: ...
def byte_range(array: object, /) -> tuple[int, int]: ...
