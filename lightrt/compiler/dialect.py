"""The rules by which a function is read. Kernels, batches and Taichi's kernels each have their own.

Nothing after the front end sees a dialect: the passes and the back ends get only its BuildOptions.
"""

from dataclasses import dataclass, field
from types import CellType
from typing import Any, TypeAlias

import numpy as np

from lightrt.compiler import ir

#: A number's annotation is a numpy dtype, or one of the Python types, whose meaning the dialect gives.
NumberAnnotation: TypeAlias = np.dtype[Any] | type


@dataclass(frozen=True)
class NumberRules:
    """By default integers compute in 64 bits, floats promote as in numpy, and a float error gives inf or NaN."""

    #: Operands meet in the wider of their types, and the result is no wider. A Python number takes the default type
    #: once it meets a typed one or is stored, and `x += y` first converts y to the type of x.
    fixed_width: bool = False
    #: A float becomes an integer with no check, also as a bound of `range`.
    truncates_floats: bool = False
    #: Python's own numbers raise where Python raises, and where an integer would need over 64 bits.
    raises_as_python: bool = False


@dataclass(frozen=True)
class Rules:
    """Each flag is one way to depart from a kernel's rules, which docs/language.md gives."""

    numbers: NumberRules = NumberRules()
    #: A local keeps its first type, and ends with the block that made it.
    typed_locals: bool = False
    #: An index counts from zero alone. A bool is 0 or 1, and a list stands for its items.
    plain_indices: bool = False
    #: Every outermost loop is taken to be parallel, and `loop_config` applies to the next loop however far off.
    parallel_by_default: bool = False
    #: `for v in a` gives values, not indices.
    iterates_values: bool = False
    #: A loop runs in order, and its sums have the types of their terms.
    loops_in_order: bool = False
    #: Nothing outside the function can be assigned to, and a property is read before the launch.
    constant_objects: bool = False
    #: `a[i] += x` evaluates x before it reads the element.
    explicit_updates: bool = False
    #: A helper may assign to a template parameter, and a struct's method to `self`.
    by_reference: bool = False
    #: A function with no decorator is plain Python: its locals have no fixed type, and its short loops are unrolled.
    #: If it does not compile and its arguments are constants, Python runs it. A class can be called to make an object.
    python_helpers: bool = False
    #: A method's `self` is a template.
    static_self: bool = False
    #: `and`, `or`, `not` and chained comparisons take a vector component by component, and `any` and `all` a matrix.
    #: The arms of `x if c else y` meet as operands do, even if c is a constant.
    vector_logic: bool = False
    #: Lists, comprehensions and the size of a captured array are all settled at compile time, and so are calls of
    #: `math` and numpy on constants. A list can be changed, and a captured numpy array may serve as a constant.
    static_lists: bool = False
    #: The annotation of a helper or a local converts what it can: a number's applies to each component of a vector.
    loose_annotations: bool = False
    #: An integer is accepted for a bool parameter.
    integer_bools: bool = False
    #: The formats in strings are those of C's `printf`.
    printf_formats: bool = False
    #: The condition of an `assert` is tested only if indices are checked.
    debug_assertions: bool = False
    #: Python that the kernel language lacks is an error, where a kernel would be given to numba.
    never_numba: bool = False
    #: A tensor of torch's may require gradients, which the kernel's own `.grad` computes.
    own_gradients: bool = False
    #: numpy's operations on whole arrays are refused.
    elements_only: bool = False
    #: What messages call the module that has `template`, `grouped` and the like.
    module: str = "lr"

    @property
    def whole_arrays(self) -> bool:
        return not self.elements_only


KERNEL_RULES = Rules()
BATCH_RULES = Rules(NumberRules(raises_as_python=True), iterates_values=True, loops_in_order=True, never_numba=True)
TAICHI_RULES = Rules(
    NumberRules(fixed_width=True, truncates_floats=True),
    typed_locals=True,
    plain_indices=True,
    parallel_by_default=True,
    constant_objects=True,
    explicit_updates=True,
    by_reference=True,
    python_helpers=True,
    static_self=True,
    vector_logic=True,
    static_lists=True,
    loose_annotations=True,
    integer_bools=True,
    printf_formats=True,
    debug_assertions=True,
    never_numba=True,
    own_gradients=True,
    elements_only=True,
    module="ti",
)


@dataclass(frozen=True)
class Dialect:
    rules: Rules = KERNEL_RULES
    build: ir.BuildOptions = field(default_factory=ir.BuildOptions)
    check_bounds: bool = True
    default_fp: np.dtype[Any] = np.dtype(np.float64)  # noqa: RUF009 (a dtype is immutable)
    default_ip: np.dtype[Any] = np.dtype(np.int64)  # noqa: RUF009
    strict: bool = False  # a library call is an error, and so is the numba route
    follows: CellType | None = field(default=None, compare=False)  # holds the dialect in force, which may be replaced

    @property
    def current(self) -> "Dialect":
        return self if self.follows is None else self.follows.cell_contents

    @property
    def is_batch(self) -> bool:
        return self.build.is_batch

    def dtype_meant_by(self, annotation: NumberAnnotation) -> tuple[np.dtype[Any], bool]:
        """The dtype, and whether values of it are Python scalars."""
        if isinstance(annotation, np.dtype):
            return annotation, False
        complex_ = np.dtype(f"c{2 * self.default_fp.itemsize}")
        meanings = {bool: np.dtype(bool), int: self.default_ip, float: self.default_fp, complex: complex_}
        return meanings[annotation], not self.rules.numbers.fixed_width
