"""Finds the statements with which numba could reach outside an array, or read what it has just overwritten."""

import operator
from typing import Any

import numpy as np
from numba.core import ir, types
from numba.core.ir_utils import get_definition, guard
from numpy.polynomial.polynomial import polyval

from lightrt.backends.cpu.checked import overlap, shapes
from lightrt.backends.cpu.checked.writer import Writer

_BASIC = types.Integer | types.SliceType | types.EllipsisType | types.NoneType

#: The functions of numpy, other than ufuncs, that write into an argument or whose numba version trusts an index.
_PARAMETERS: list[tuple[Any, tuple[str, ...]]] = [
    (np.clip, ("a", "a_min", "a_max", "out")),
    (np.round, ("a", "decimals", "out")),
    (np.around, ("a", "decimals", "out")),
    (np.dot, ("a", "b", "out")),
    (np.outer, ("a", "b", "out")),
    (np.take, ("a", "indices", "axis")),
    (np.take_along_axis, ("arr", "indices", "axis")),
    (polyval, ("x", "c", "tensor")),
]


def check_accesses(function: Any, typemap: dict[str, Any], check_bounds: bool) -> bool:
    """Returns whether it has added anything."""
    has_grown = False
    for block in function.blocks.values():
        out = _Checker(function, block, typemap, check_bounds)
        for stmt in block.body:
            out.loc = stmt.loc
            checked = out.checked(stmt)
            out.body.append(checked)
        has_grown |= len(out.body) > len(block.body)
        block.body = out.body
    return has_grown


def _is_array(type: Any) -> bool:
    """One with no axes has one element, which numba reads before it writes."""
    return isinstance(type, types.Array) and type.ndim > 0


class _Checker(Writer):
    def __init__(self, function: Any, block: Any, typemap: dict[str, Any], check_bounds: bool) -> None:
        super().__init__(block)
        self._function, self._typemap, self._check_bounds = function, typemap, check_bounds

    def _type(self, var: Any) -> Any:
        type = self._typemap[var.name]
        return type.type if isinstance(type, types.Optional) else type

    def _shape(self, array: Any) -> Any:
        return self.let(ir.Expr.getattr(array, "shape", self.loc))

    def checked(self, stmt: Any) -> Any:
        """Writes what must come before the statement, and returns the statement to put after that."""
        if isinstance(stmt, ir.SetItem | ir.StaticSetItem):
            return self._store(stmt)
        expr = stmt.value if isinstance(stmt, ir.Assign) and isinstance(stmt.value, ir.Expr) else None
        if expr is None:
            return stmt
        if expr.op in ("getitem", "static_getitem"):
            given = expr.index if expr.op == "getitem" else expr.index_var
            if given is not None and (index := self._index(expr.value, given, is_store=False)) is not given:
                stmt.value = ir.Expr.getitem(expr.value, index, self.loc)
        elif expr.op == "inplace_binop" and expr.fn is not operator.imatmul:
            expr.rhs = self._operand(expr.rhs, expr.lhs)
        elif expr.op == "call":
            self._call(expr)
        return stmt

    def _store(self, stmt: Any) -> Any:
        target, value = stmt.target, stmt.value
        given = stmt.index if isinstance(stmt, ir.SetItem) else stmt.index_var
        index = self._index(target, given, is_store=True)
        if _is_array(self._type(target)) and _is_array(self._type(value)):
            if all(isinstance(each, _BASIC) for each in _items(self._type(given))):
                view = self.let(ir.Expr.getitem(target, index, self.loc))
                value = self._apart(value, view, self._type(value).ndim, self._rank_of_view(target, given))
            else:
                value = self.call(overlap.apart, value, target)
        if index is not given:
            return ir.SetItem(target, index, value, self.loc)
        stmt.value = value
        return stmt

    def _rank_of_view(self, array: Any, index: Any) -> int:
        kinds = _items(self._type(index))
        added = sum(isinstance(each, types.NoneType) - isinstance(each, types.Integer) for each in kinds)
        return int(self._type(array).ndim + added)

    def _apart(self, source: Any, target: Any, source_rank: int, rank: int) -> Any:
        if not rank:
            return source
        return self.call(overlap.apart_or_same if source_rank == rank else overlap.apart, source, target)

    def _index(self, whole: Any, index: Any, is_store: bool) -> Any:
        """Checks the index, and returns the one to use."""
        type, index_type = self._type(whole), self._type(index)
        if isinstance(type, types.NumpyFlatType):
            return self.call(shapes.flat_position, whole, index, self._check_bounds)
        kinds = _items(index_type)
        if not (_is_array(type) and any(map(_is_array, kinds))):
            return index
        is_tuple = isinstance(index_type, types.BaseTuple)
        items = [self.item(index, position) for position in range(len(kinds))] if is_tuple else [index]
        axis, left_out = 0, type.ndim - sum(map(_axes_taken, kinds))
        for position, kind in enumerate(kinds):
            if _is_array(kind):
                if isinstance(kind.dtype, types.Boolean):
                    self.call(shapes.require_mask, self._shape(whole), axis, self._shape(items[position]))
                elif self._check_bounds:
                    self.call(shapes.require_indices, self._shape(whole), axis, items[position])
                if is_store:
                    items[position] = self.call(overlap.apart, items[position], whole)
            axis += left_out if isinstance(kind, types.EllipsisType) else _axes_taken(kind)
        if not is_store:
            return index
        return self.let(ir.Expr.build_tuple(items, self.loc)) if is_tuple else items[0]

    def _operand(self, operand: Any, *outputs: Any) -> Any:
        """Of an element-wise operation that writes into `outputs`."""
        type, result = self._type(operand), operand
        for output in outputs:
            if _is_array(type) and isinstance(self._type(output), types.Array):
                rank = self._type(output).ndim
                self.call(shapes.require_broadcast, self._shape(operand), self._shape(output) if rank else (1,))
                result = self._apart(result, output, type.ndim, rank)
        return result

    def _call(self, call: Any) -> None:
        type, method = self._type(call.func), None
        function: Any = getattr(type, "typing_key", None)
        function = getattr(function, "ufunc", function)  # of numba.vectorize
        if isinstance(type, types.BoundFunction) and isinstance(type.this, types.Array):
            method = guard(get_definition, self._function, call.func)
            function = getattr(np, method.attr, None) if getattr(method, "op", None) == "getattr" else None
        parameters = next((names for each, names in _PARAMETERS if each is function), None)
        if not (parameters or isinstance(function, np.ufunc)):
            return
        if call.vararg is not None:
            spread = [self.item(call.vararg, position) for position in range(len(self._type(call.vararg)))]
            self._typemap.update(zip((each.name for each in spread), self._type(call.vararg), strict=True))
            call.args, call.vararg = [*call.args, *spread], None
        if parameters:
            self._library_call(call, function, parameters, method)
        elif function.signature is None and (outputs := call.args[function.nin :]):
            call.args = [*(self._operand(each, *outputs) for each in call.args[: function.nin]), *outputs]
            for other in outputs[1:]:
                self.call(shapes.require_output, self._shape(outputs[0]), self._shape(other))

    def _library_call(self, call: Any, function: Any, parameters: tuple[str, ...], method: Any) -> None:
        positional = list(zip(parameters, [method.value, *call.args] if method else call.args, strict=False))
        given = {name: var for name, var in (*positional, *call.kws) if self._type(var) != types.none}
        self._check_library_call(function, given)
        if "out" not in given or not _is_array(self._type(given["out"])):
            return

        def apart(name: str, var: Any) -> Any:
            return self.call(overlap.apart, var, given["out"]) if name != "out" and _is_array(self._type(var)) else var

        call.args = [apart(*each) for each in positional]
        call.kws = [(name, apart(name, var)) for name, var in call.kws]
        if method:
            call.func = self.let(ir.Expr.getattr(call.args.pop(0), method.attr, self.loc))

    def _check_library_call(self, function: Any, given: dict[str, Any]) -> None:
        """numba compiles its own library with no bounds checks."""
        if function in (np.take, np.take_along_axis) and "indices" in given and self._check_bounds:
            array, indices = given.get("a") or given["arr"], self.call(np.asarray, given["indices"])
            if "axis" in given:
                self.call(shapes.require_indices, self._shape(array), given["axis"], indices)
            elif function is np.take_along_axis:
                size = self.let(ir.Expr.build_tuple([self.call(np.size, array)], self.loc))
                self.call(shapes.require_indices, size, 0, indices)
        elif function is np.outer and "out" in given:
            sizes = [self.call(np.size, self.call(np.asarray, given[name])) for name in "ab"]
            self.call(shapes.require_output, self.let(ir.Expr.build_tuple(sizes, self.loc)), self._shape(given["out"]))
        elif function is polyval:
            self.call(shapes.require_coefficients, self.call(np.asarray, given["c"]))


def _items(index_type: Any) -> list[Any]:
    return list(index_type) if isinstance(index_type, types.BaseTuple) else [index_type]


def _axes_taken(kind: Any) -> int:
    if isinstance(kind, types.NoneType | types.EllipsisType):
        return 0
    return kind.ndim if isinstance(kind, types.Array) and isinstance(kind.dtype, types.Boolean) else 1
