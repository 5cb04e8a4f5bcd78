"""Reads vectors, matrices, structs and arrays of them as the numbers and plain arrays that they hold."""

from types import CellType
from typing import Any

from lightrt.compiler.frontend.guards.captures import Captures
from lightrt.compiler.frontend.model import fields
from lightrt.compiler.frontend.model.values import FieldView, Reference, Static, Struct, Tensor, Value, View
from lightrt.language import matrix, structs
from lightrt.language.elements import ArrayForm


def form_of(value: object) -> ArrayForm | None:
    form = getattr(type(value), "_form", None)
    return form if isinstance(form, ArrayForm) and form != ArrayForm() else None


def is_compound(value: object) -> bool:
    return isinstance(value, matrix.Matrix | structs.Struct) or form_of(value) is not None


class CompoundCaptures(Captures):
    def value_of(self, reference: Reference) -> Value:
        value = reference.value
        if isinstance(value, matrix.Matrix):
            entries = self._items(reference, "_entries")
            columns = () if isinstance(value, matrix.Vector) else (self._known(reference, "_columns"),)
            return Tensor(entries, (value.n, *columns))
        if isinstance(value, structs.Struct):
            return Struct(self._items(reference, "_entries"), self._known(reference, "_type"))
        form = form_of(value)
        if form is not None and form.struct:
            return FieldView(self._items(reference, "_members"), form)
        plain = super().value_of(reference)
        return fields.over(plain, form) if form is not None and isinstance(plain, View) else plain

    def constant(self, value: object) -> Value:
        if isinstance(value, matrix.Matrix):
            return Tensor(tuple(map(Static, value._entries)), value._shape)
        return self.cell(CellType(value), "a static value") if is_compound(value) else super().constant(value)

    def _items(self, owner: Reference, name: str) -> tuple[Value, ...]:
        held = self.attribute(Static(owner.value, owner), name)
        assert isinstance(held, Static)
        return tuple(self.item(held, position) for position in range(len(held.value)))

    def _known(self, owner: Reference, name: str) -> Any:
        reference = getattr(self.attribute(Static(owner.value, owner), name), "reference", None)
        assert reference
        return self.specialize(reference)
