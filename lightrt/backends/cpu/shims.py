"""Adapts numba's calling convention to slots, so that generated code can call a function that numba compiled.

int shim(const Slot *arguments, Slot *results, Slot *failure)
"""

import ctypes
import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import llvmlite.ir as llvm
import numba
import numpy as np
from numba.core import cgutils, types
from numba.core.callconv import excinfo_ptr_t
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.np.arrayobj import populate_array

from lightrt import _native
from lightrt.compiler import ir
from lightrt.compiler.foreign import Convention, ForeignFunction

_I32, _I64, _POINTER = llvm.IntType(32), llvm.IntType(64), cgutils.voidptr_t
_SLOTS = _I64.as_pointer()
_WIDEST = {"bool": types.int64, "int": types.int64, "uint": types.uint64, "float": types.float64}

_LAYOUTS = {ir.Layout.C: "C", ir.Layout.FORTRAN: "F"}

_serial_numbers = itertools.count()


def numba_type(value: ir.Output) -> Any:
    if value.kind == "tuple":
        return types.BaseTuple.from_types([numba_type(item) for item in value.items])
    if value.kind == "constant":
        return numba.typeof(value.detail)
    if value.kind == "reference":
        return numba.typeof(np.random.default_rng(0))
    element = numba.from_dtype(value.detail)
    if value.kind != "array":
        return element
    return types.Array(
        element, value.ndim, _LAYOUTS.get(value.layout, "A"), readonly=not value.writable, aligned=value.aligned
    )


class Callee(ForeignFunction):
    """One compiled version of a function."""

    failure_slots = 2  # numba's status code, and its description of the exception

    def __init__(
        self, overload: Any, arguments: ir.Output, result: Any, convention: Convention, releases_gil: bool
    ) -> None:
        self.overload = overload
        self.arguments = arguments
        self.result = result
        self.convention = convention
        self.boxed = convention is Convention.BOXED
        self.releases_gil = releases_gil
        self._number = next(_serial_numbers)

    def __str__(self) -> str:
        return f"{self.overload.fndesc.qualname}#{self._number}"

    def shim_name(self, prefix: str) -> str:
        return f"{prefix}_shim{self._number}"

    def add_shim(self, library: Any, prefix: str) -> None:
        context = self.overload.target_context
        module = library.create_ir_module(self.shim_name(prefix))
        function = llvm.Function(module, llvm.FunctionType(_I32, [_SLOTS] * 3), self.shim_name(prefix))
        function.attributes.add("alwaysinline")
        with context.push_code_library(library):
            _Shim(self, function).build(library)
        library.add_ir_module(module)

    def raise_failure(self, values: tuple[int, int]) -> None:
        _raiser()(*values)

    @property
    def lets_arrays_out(self) -> bool:
        """Whether it can hand an array to Python: as a result, in an exception, or in an objmode block."""
        module = self.overload.library._get_module_for_linking()  # the only one that a library from numba's cache has
        try:
            module.get_function("NRT_adapt_ndarray_to_python_acqref")
        except NameError:
            return not _is_plain(self.overload.signature.return_type)
        return True


def _is_plain(type: Any) -> bool:
    if isinstance(type, types.BaseTuple):
        return all(map(_is_plain, type))
    return isinstance(type, types.Number | types.Boolean | types.NoneType)


class _Shim:
    def __init__(self, callee: Callee, function: Any) -> None:
        self._callee, self._overload = callee, callee.overload
        self._context = callee.overload.target_context
        self._builder = llvm.IRBuilder(function.append_basic_block())
        self._api = self._context.get_python_api(self._builder)
        self._arguments, self._results, self._failure = function.args
        self._positions = itertools.count()
        self._cleanups: list[Callable[[], None]] = []
        # An array that may outlive the call needs numba's reference to its owner, which costs an allocation.
        self._owns_arrays = callee.boxed and callee.lets_arrays_out

    def build(self, library: Any) -> None:
        builder, context, signature = self._builder, self._context, self._overload.signature
        args = [
            context.cast(builder, self._read(item), numba_type(item), wanted)
            for item, wanted in zip(self._callee.arguments.items, signature.args, strict=True)
        ]
        thread = self._api.save_thread() if self._callee.releases_gil else None
        status, value = context.call_conv.call_function(
            builder, self._target(library), signature.return_type, signature.args, args
        )
        if thread is not None:
            self._api.restore_thread(thread)
        with builder.if_then(status.is_error, likely=False):
            if self._callee.boxed:
                context.call_conv.raise_error(builder, self._api, status)
            else:
                self._write(self._failure, [builder.sext(status.code, _I64), status.excinfoptr])
            self._return(_I32(1))
        if self._callee.result is object:
            boxed = self._box(status, value)
            self._write(self._results, [boxed])
            self._return(builder.zext(cgutils.is_null(builder, boxed), _I32))
        else:
            self._write(self._results, list(self._flattened(value, signature.return_type)))
            self._return(_I32(0))

    def _target(self, library: Any) -> Any:
        description = self._overload.fndesc
        if self._callee.convention is Convention.INLINED:
            library.add_linking_library(self._overload.library)
            return self._context.declare_function(self._builder.module, description)
        type = self._context.call_conv.get_function_type(description.restype, description.argtypes)
        address = self._overload.library.get_pointer_to_function(description.llvm_func_name)
        return self._builder.inttoptr(_I64(address), type.as_pointer())

    def _return(self, status: Any) -> None:
        for cleanup in self._cleanups:
            cleanup()
        self._builder.ret(status)

    def _slot(self, block: Any, position: int, type: Any) -> Any:
        return self._builder.bitcast(self._builder.gep(block, [_I64(position)]), type.as_pointer())

    def _next(self, type: Any) -> Any:
        return self._builder.load(self._slot(self._arguments, next(self._positions), type))

    def _write(self, block: Any, values: list[Any]) -> None:
        for position, value in enumerate(values):
            self._builder.store(value, self._slot(block, position, value.type))

    def _read(self, value: ir.Output) -> Any:
        builder, context, type = self._builder, self._context, numba_type(value)
        match value.kind:
            case "tuple":
                return context.make_tuple(builder, type, [self._read(item) for item in value.items])
            case "constant":
                return context.get_constant_generic(builder, type, value.detail)
            case "array":
                return self._read_array(type)
            case "reference":  # a Generator, which only a boxed call is given
                return self._api.to_native_value(type, self._next(_POINTER)).value
            case "complex":
                number = context.make_complex(builder, types.complex128)
                number.real, number.imag = self._next(llvm.DoubleType()), self._next(llvm.DoubleType())
                return context.cast(builder, number._getvalue(), types.complex128, type)
        wide = _WIDEST[value.kind]
        return context.cast(builder, self._next(context.get_value_type(wide)), wide, type)

    def _read_array(self, type: Any) -> Any:
        builder, context = self._builder, self._context
        owner, data = self._next(_POINTER), self._next(context.get_data_type(type.dtype).as_pointer())
        extents, strides = ([self._next(_I64) for _ in range(type.ndim)] for _ in range(2))
        if self._owns_arrays:
            unboxed = self._unboxed(type, owner)
            with builder.if_then(unboxed.is_error, likely=False):
                self._return(_I32(1))
            self._cleanups.append(lambda: context.nrt.decref(builder, type, unboxed.value))
            return unboxed.value
        array = context.make_array(type)(context, builder)
        itemsize = context.get_abi_sizeof(context.get_data_type(type.dtype))
        populate_array(array, data=data, shape=extents, strides=strides, itemsize=itemsize, meminfo=None)
        return array._getvalue()

    def _unboxed(self, type: Any, owner: Any) -> Any:
        builder, api = self._builder, self._api
        as_numpy = llvm.FunctionType(_POINTER, [_POINTER]).as_pointer()
        array = builder.call(builder.inttoptr(_I64(_native.OWNER_FOR_NUMBA), as_numpy), [owner])
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, array)):
            self._return(_I32(1))
        self._cleanups.append(lambda: api.decref(array))
        return api.to_native_value(type, array)

    def _flattened(self, value: Any, type: Any) -> Iterator[Any]:
        if isinstance(type, types.BaseTuple):
            for position, item in enumerate(type):
                yield from self._flattened(self._builder.extract_value(value, position), item)
        elif isinstance(type, types.Complex):
            yield from cgutils.unpack_tuple(self._builder, value, 2)
        elif type != types.none:
            yield value

    def _box(self, status: Any, value: Any) -> Any:
        builder, environment = self._builder, self._overload.environment
        restype = self._overload.signature.return_type
        pointer = builder.inttoptr(_I64(id(environment)), _POINTER)
        manager = self._api.get_env_manager(environment, self._context.get_env_body(builder, pointer), pointer)
        boxed = cgutils.alloca_once(builder, _POINTER)
        with builder.if_else(status.is_none) as (is_none, is_value):
            with is_none:
                builder.store(self._api.make_none(), boxed)
            with is_value:
                held = restype.type if isinstance(restype, types.Optional) else restype
                builder.store(self._api.from_native_return(held, value, manager), boxed)
        return builder.load(boxed)


@functools.cache
def _raiser() -> Callable[[int, int], None]:
    """Raises the exception that a helper reported from a thread that could not touch Python."""
    context = cpu_target.target_context
    with global_compiler_lock:
        library = context.codegen().create_library("lightrt_raiser")
        module = library.create_ir_module("lightrt_raiser")
        function = llvm.Function(module, llvm.FunctionType(llvm.VoidType(), [_I32, excinfo_ptr_t]), "lightrt_raise")
        builder = llvm.IRBuilder(function.append_basic_block())
        status = context.call_conv._get_return_status(builder, *function.args)
        context.call_conv.raise_error(builder, context.get_python_api(builder), status)
        builder.ret_void()
        library.add_ir_module(module)
        address = library.get_pointer_to_function("lightrt_raise")
    raiser: Any = ctypes.PYFUNCTYPE(None, ctypes.c_int, ctypes.c_void_p)(address)
    raiser.library = library
    return raiser  # type: ignore[no-any-return]
