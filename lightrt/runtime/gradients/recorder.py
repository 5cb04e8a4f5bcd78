"""What `lr.Tape` and Taichi's contexts share: launches go to twins, and Python's own steps are noted between them."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Self

from lightrt import _native
from lightrt.compiler.definition import DerivativeKind
from lightrt.language.derivatives import stop_gradient
from lightrt.language.intrinsics import grouped
from lightrt.runtime.dispatch.decorators import kernel
from lightrt.runtime.dispatch.kernel import Kernel
from lightrt.runtime.gradients.derived import derived


@kernel
def _copy(target: Any, source: Any) -> None:
    for at in grouped(target):
        target[at] = source[at]


@kernel
def _forget(target: Any) -> None:
    for at in grouped(target):
        target[at] = stop_gradient(target[at])


class Recorder(_native.Tape):
    """See native/launch/tape.h."""

    _kind: ClassVar[DerivativeKind]

    def __init__(self, memory_budget: int) -> None:
        self._budget = memory_budget
        self._steps: list[tuple[int, Callable[[Any], None]]] = []  # each with the number of launches before it

    def __enter__(self) -> Self:
        self._open()
        return self

    def __exit__(self, *_: object) -> None:
        self._close()

    def _twin_of(self, launched: Kernel[..., Any]) -> Kernel[..., Any]:
        return derived(launched, self._kind)

    def _follow_write(self, target: Any, source: Any = None) -> None:
        """Python has just filled a field with a constant, or from `source`. A launch that does the same is recorded."""
        if not self._is_paused and target._array.dtype.kind == "f":
            _forget(target) if source is None else _copy(target, source)

    @contextlib.contextmanager
    def _paused(self) -> Iterator[None]:
        was_paused, self._is_paused = self._is_paused, True
        try:
            yield
        finally:
            self._is_paused = was_paused

    def _require_whole(self) -> None:
        if self._is_broken:
            raise RuntimeError("a launch under this tape has failed, so the tape no longer matches the arrays")
