"""The numbers and arrays that the launcher passes at each launch, and the variables that receive them."""

from typing import Any, NamedTuple

import numpy as np

from lightrt import _native
from lightrt.compiler import ir
from lightrt.compiler.frontend.model import views
from lightrt.compiler.frontend.model.values import Complex, Number, Records, Reference, Static, View, as_member, enum_of
from lightrt.compiler.ir import Type, Var
from lightrt.compiler.ir.dtypes import part_type
from lightrt.compiler.ir.operations import cast
from lightrt.compiler.ir.outputs import number_output
from lightrt.language.storage import gpu_of


class Leaf(NamedTuple):
    """How the launcher packs one value into the context. It reads these members in this order."""

    packing: int
    position: int
    ndim: int = 0
    least: int = 0
    most: int = 0


class Inputs:
    def __init__(self) -> None:
        self.leaves: list[Leaf] = []
        self.references: dict[int, Reference] = {}  # of the leaves, by position
        self.wholes: dict[Var, ir.Output] = {}  # for each slot of the context, in order: the value that it is part of
        self.examples: dict[Var, Any] = {}  # what the extents and the real numbers are in the call being compiled
        self._floats: dict[Var, Reference] = {}
        self._objects: dict[int, ir.Output] = {}

    def are_on_gpu(self) -> bool:
        return any(gpu_of(each.value) is not None for each in self.references.values())

    def origin_of(self, view: View) -> Reference | None:
        """The launch's value that it is a view of, if that is certain."""
        [buffer, *others] = view.buffers
        return None if others or buffer.position is None else self.references[buffer.position]

    def floats_of_class(self, kind: type) -> dict[Var, Reference]:
        """The slots of the numbers that are passed as instances of this subclass of float."""
        return {slot: each for slot, each in self._floats.items() if isinstance(each.value, kind)}

    def is_writable(self, buffer: ir.Buffer) -> bool:
        if buffer.position is None:
            return True
        return bool((_native.array_flags(self.references[buffer.position].value) or 0) & _native.FLAG_WRITEABLE)

    def _add(self, reference: Reference, leaf: Leaf, whole: ir.Output, slots: tuple[Var, ...]) -> None:
        self.references[reference.position] = reference
        self.leaves.append(leaf)
        self.wholes |= dict.fromkeys(slots, whole)

    def object(self, reference: Reference) -> ir.Output:
        """The object itself, which the code can only hand on."""
        if reference.position not in self._objects:
            slot = Var(reference.path, Type.PTR)
            whole = self._objects[reference.position] = ir.Output("reference", (slot,))
            self._add(reference, Leaf(_native.PACK_REFERENCE, reference.position), whole, (slot,))
        return self._objects[reference.position]

    def array(self, reference: Reference, flags: int) -> View:
        view, slots, is_dense = views.from_context(reference, flags)
        if flags & _native.FLAG_BORROWED:
            packing = _native.PACK_BORROWED_DENSE if is_dense else _native.PACK_BORROWED_STRIDED
        elif flags & _native.FLAG_CUDA:
            packing = _native.PACK_CUPY_DENSE if is_dense else _native.PACK_CUPY_STRIDED
        else:
            packing = _native.PACK_DENSE if is_dense else _native.PACK_STRIDED
        self._add(reference, Leaf(packing, reference.position, reference.value.ndim), views.as_output(view), slots)
        self.examples |= zip(slots[2:], getattr(reference.value, "shape", ()), strict=False)
        return view

    def records(self, reference: Reference, flags: int) -> Records:
        array, buffers = reference.value, frozenset([ir.Buffer(reference.position)])
        is_aligned = bool(flags & _native.FLAG_ALIGNED) and array.dtype.isalignedstruct
        view, slots = views.parameter(
            reference.path, np.dtype(np.uint8), array.ndim, ir.Layout.STRIDED, is_aligned, buffers
        )
        self._add(reference, Leaf(_native.PACK_STRIDED, reference.position, array.ndim), views.as_output(view), slots)
        return Records((view,), array.dtype)

    def number(self, reference: Reference, dtype: np.dtype[Any], weak: bool) -> Number | Complex:
        """A number that is passed at each launch, as a `dtype`."""
        value, position, name, type = reference.value, reference.position, reference.path, part_type(dtype)
        if dtype.kind == "c":
            real, imag = Var(f"{name}.real", Type.F64), Var(f"{name}.imag", Type.F64)
            self._add(reference, Leaf(_native.PACK_COMPLEX, position), ir.Output("complex", (real, imag)), (real, imag))
            return Complex(cast(real, type), cast(imag, type), weak, reference)
        if type.is_float:
            self._floats[slot := Var(name, Type.F64)] = reference
            leaf = Leaf(_native.PACK_PY_FLOAT if isinstance(value, float) else _native.PACK_REAL, position)
        else:
            slot = Var(name, Type.U64 if type is Type.U64 else Type.I64)
            is_plain = isinstance(value, int) and type is not Type.U64
            packing = _native.PACK_PY_INT if is_plain else _native.PACK_INTEGER
            leaf = Leaf(packing, position, 0, type.least, type.most)
        self._add(reference, leaf, number_output(slot), (slot,))
        self.examples[slot] = float(value) if isinstance(value, float | np.floating) else int(value)
        return as_member(
            Number(cast(slot, type), weak, reference=reference),
            enum_of(Static(value)) if weak and type is Type.I64 else None,
        )
