"""Where each variable lives, and the statements that carry its value between the host and the stages.

A variable is the host's until a stage assigns it. From that point of the text on, it has a slot in the workspace.
The host may have branched around that stage, though, so it keeps a flag for each mutable variable that says
whether the value has really moved. In a loop, a variable that one turn moves and the next reads has its slot and its
flag from the start of the loop. One that the next turn does not read is the host's again at the start of each.

A number that a batch passes in a cell needs no slot, nor does what follows from it by arithmetic. Each stage that wants
one works it out again from its *formula*.
"""

from collections.abc import Iterable

from lightrt.backends.cuda import runtime_calls
from lightrt.compiler import ir
from lightrt.compiler.ir import Stmt, Type, Var
from lightrt.compiler.ir.operations import TRUE, const, select
from lightrt.compiler.ir.traversal import reads

#: In a stage, the address of the workspace's shared slots.
SHARED = Var("shared", Type.PTR)
_WORKSPACE = frozenset([ir.Buffer("workspace")])


class Sharing:
    def __init__(self, first_slot: int) -> None:
        self._first_slot = first_slot
        self.slots: dict[Var, int] = {}  # of the variables that are read after the stage that assigned them
        self._moved: dict[Var, Var | None] = {}  # the flags, by every variable that a stage has assigned
        self.formulas: dict[Var, ir.Load | ir.Assign] = {}

    def __contains__(self, var: Var) -> bool:
        return var in self._moved

    def copy(self) -> "Sharing":
        copy = Sharing(self._first_slot)
        copy.slots, copy._moved, copy.formulas = dict(self.slots), dict(self._moved), dict(self.formulas)
        return copy

    def expect(self, variables: Iterable[Var]) -> list[Var]:
        """From here on these may be on the device. Returns the flags of those that are mutable."""
        flags = [
            self._moved.setdefault(var, Var(f"{var.name}.moved", Type.BOOL, mutable=True) if var.mutable else None)
            for var in variables
        ]
        return [flag for flag in flags if flag]

    def move(self, variables: Iterable[Var]) -> list[Stmt]:
        """For the host, after it issues the stage that assigns these."""
        return [ir.Assign(flag, TRUE) for flag in self.expect(variables)]

    def moved_since(self, earlier: "Sharing") -> list[Var]:
        return [var for var in self._moved if var.mutable and var not in earlier]

    def take_back(self, variables: list[Var]) -> list[Stmt]:
        """For the host: these start again from zero, as they did at the start of the launch."""
        return [ir.Assign(var, const(0, var.type)) for var in (*variables, *self.expect(variables))]

    def load(self, variables: Iterable[Var]) -> tuple[list[Var], list[Stmt]]:
        """For the start of a stage: the parameters that it needs, and the statements that read the rest."""
        parameters: list[Var] = []
        loads: list[Stmt] = []
        wanted = dict.fromkeys(variables)
        for var, formula in reversed(self.formulas.items()):  # each reads only earlier ones
            wanted |= dict.fromkeys(reads((formula,)) if var in wanted else ())
        for var in wanted:
            if var in self.formulas:
                continue
            if var not in self:
                parameters.append(var)
            elif flag := self._moved[var]:
                parameters += var, flag
                loads.append(ir.If(flag, (ir.Load(var, *self._place(var)),)))
            else:
                loads.append(ir.Load(var, *self._place(var)))
        return parameters, [*loads, *(formula for var, formula in self.formulas.items() if var in wanted)]

    def store(self, variables: Iterable[Var]) -> ir.Body:
        """For the end of a stage, once every reader is known."""
        return tuple(ir.Store(*self._place(var), var) for var in variables if var in self.slots)

    def fetch(self, variables: Iterable[Var]) -> list[Stmt]:
        """For the host: wait for the device, and bring these up to date."""
        copies = {var: Var(var.name, var.type) for var in variables if var in self}
        fetch = runtime_calls.fetch([self._slot(var) for var in copies], list(copies.values()))
        return [fetch, *(ir.Assign(var, select(self._moved[var] or TRUE, copy, var)) for var, copy in copies.items())]

    def _slot(self, var: Var) -> int:
        return self.slots.setdefault(var, self._first_slot + len(self.slots))

    def _place(self, var: Var) -> tuple[ir.Array, tuple[ir.Expr]]:
        return ir.Array("shared", var.type, SHARED, (), (const(8),), True, _WORKSPACE), (const(self._slot(var)),)
