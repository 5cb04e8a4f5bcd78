"""`ti.root` and the trees of dense nodes under it, which give a field its shape after it is declared.

A tree decides nothing about memory here: each field is an array of its own, in row-major order.
"""

import weakref
from dataclasses import dataclass
from typing import Any, Self

from lightrt.language.elements import Shape
from lightrt.language.primitives import at_compile_time
from lightrt.runtime.data.fields import as_shape
from lightrt.taichi.derivatives import ADJOINT, TANGENT
from lightrt.taichi.missing import missing

#: The leaf of each field that has one. A tree does not hold its fields, so a field is freed as any object is.
leaves: "weakref.WeakKeyDictionary[Any, SNode]" = weakref.WeakKeyDictionary()


@dataclass(eq=False, repr=False)
class SNode:
    """A root, a dense node, or the leaf that a field is placed at. A kernel may loop over the indices of any."""

    _extents: tuple[tuple[int, int], ...] = ()  # by axis, and of all the nodes from the root to this one together
    _parent: "SNode | None" = None
    _kind: str = "root"
    _offsets: tuple[int, ...] | None = None  # of a leaf

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(extent for _, extent in self._extents)

    @property
    def _bounds(self) -> tuple[tuple[int, int], ...]:
        firsts = self._offsets or (0,) * len(self._extents)
        return tuple((first, first + extent) for first, extent in zip(firsts, self.shape, strict=True))

    @at_compile_time
    def parent(self, n: int = 1) -> "SNode | None":
        """None above the root."""
        return self if n <= 0 else self._parent and self._parent.parent(n - 1)

    def dense(self, axes: tuple[int, ...], dimensions: Shape) -> "SNode":
        sizes, extents = as_shape(dimensions), dict(self._extents)
        if len(sizes) not in (1, len(axes)):
            raise ValueError(f"expected one size, or one for each of {len(axes)} axes, but got {sizes}")
        for axis, size in zip(axes, sizes * len(axes), strict=False):
            extents[axis] = extents.get(axis, 1) * size
        return SNode(tuple(sorted(extents.items())), self, "dense")

    def place(self, *placed: Any, offset: Shape | None = None) -> Self:
        """Allocate fields, their members or their components, which have no shape yet.

        A derivative that `needs_grad` has allocated along with its field is left as it is.
        """
        for each in placed:
            if isinstance(each, list | tuple):
                self.place(*each, offset=offset)
            elif hasattr(type(each), "_place"):
                each._place(self._leaf(offset))
            elif not (hasattr(type(each), "_relatives") and each._relatives.is_derivative and each.shape == self.shape):
                raise RuntimeError(f"only a field with no shape can be placed, but got {each!r}")
        return self

    def lazy_grad(self) -> None:
        """Give a `.grad` to each field of floats that has been placed under this node."""
        self._provide(ADJOINT)

    def lazy_dual(self) -> None:
        self._provide(TANGENT)

    def _provide(self, slot: str) -> None:
        for each in self._fields():
            if getattr(type(each), "_holds_floats", None) is None or each._holds_floats:
                each._provide(slot)

    def _leaf(self, offset: Shape | None) -> "SNode":
        return SNode(self._extents, self, "place", None if offset is None else as_shape(offset))

    def _path(self) -> list["SNode"]:
        """From the root to this node."""
        return [*(self._parent._path() if self._parent else ()), self]

    def _fields(self) -> list[Any]:
        """Those that are placed at this node or under it."""
        return [field for field, leaf in list(leaves.items()) if self in leaf._path()]

    def __getattr__(self, name: str) -> Any:
        raise missing("SNode", name)

    def __repr__(self) -> str:
        return f"<ti.SNode of type {self._kind}>"

    def __str__(self) -> str:
        return " => ".join(["ti.root", *(f"{each._kind} {list(each.shape)}" for each in self._path()[1:])])


root = SNode()


def leaf_for(shape: tuple[int, ...], offset: Shape | None) -> SNode:
    """That of a field that was given its shape when it was declared."""
    return (root.dense(tuple(range(len(shape))), shape) if shape else root)._leaf(offset)


class FieldsBuilder(SNode):
    """Another root, whose fields can be destroyed together."""

    finalized = False

    @property
    def root(self) -> Self:
        return self

    def finalize(self, raise_warning: bool = True) -> "SNodeTree":
        """`place` has allocated the fields already, so they can be used before this too."""
        self.finalized = True
        return SNodeTree(self)


@dataclass(eq=False)
class SNodeTree:
    _root: SNode
    destroyed: bool = False

    def destroy(self) -> None:
        """Make any later use of its fields an error."""
        if self.destroyed:
            raise RuntimeError("this tree has been destroyed already")
        self.destroyed = True
        for field in self._root._fields():
            field._destroy()
