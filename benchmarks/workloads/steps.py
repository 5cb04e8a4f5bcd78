"""A workload's step function, apart from the kernels that it launches."""

from collections.abc import Callable, Mapping
from types import FunctionType
from typing import Any

from benchmarks.harness.work import Work
from kernels.workloads import WORKLOADS
from lightrt.runtime.dispatch.kernel import Kernel


class Steps(Work):
    """Some steps of the workload named `kernel`. The arrays hold the whole outcome."""

    @classmethod
    def of(cls, name: str, size: int, steps: int) -> "Steps":
        problem = WORKLOADS[name].problem(size)
        code = WORKLOADS[name].direct.__code__
        return cls(name, steps=steps, **{each: problem[each] for each in code.co_varnames[1 : code.co_argcount]})

    @property
    def source(self) -> str:
        # The result is dropped, since it may hold a peer's own containers, which cannot leave its process.
        return f"{super().source}\nNone"


def kernels_of(name: str) -> dict[str, Kernel]:
    step = WORKLOADS[name].direct
    used = {each: step.__globals__.get(each) for each in step.__code__.co_names}
    return {each: value for each, value in used.items() if isinstance(value, Kernel)}


def launching(name: str, kernels: Mapping[str, Callable[..., Any]]) -> FunctionType:
    """A copy of the step function that launches these kernels in place of lightrt's."""
    step = WORKLOADS[name].direct
    return FunctionType(step.__code__, step.__globals__ | {each: kernels[each] for each in kernels_of(name)})
