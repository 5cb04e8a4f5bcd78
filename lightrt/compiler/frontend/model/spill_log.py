"""What one translation remembers of its spilled vectors and matrices."""

import ast
from collections.abc import Hashable
from dataclasses import dataclass, field

from lightrt.compiler.frontend.model.values import Spilled, Value
from lightrt.compiler.ir.builder import Arm


@dataclass
class SpillLog:
    # Counts of the stores translated so far. If one has not moved, nothing between two points has stored.
    stores: int = 0
    computed_stores: int = 0

    reloads: dict[Value, tuple[Spilled, int]] = field(default_factory=dict)  # where from, and at what count of stores
    tables: dict[Hashable, tuple[Arm, Spilled, object]] = field(default_factory=dict)  # with what keeps the key unique

    # The uses of a name at which it was stored into by a computed index, or had its last unknown component replaced.
    indexed: set[ast.Name | None] = field(default_factory=set)
    overwritten: set[ast.Name | None] = field(default_factory=set)
