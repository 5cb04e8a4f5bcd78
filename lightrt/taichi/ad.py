"""`taichi.ad`. A tape saves what its launches overwrite, so Taichi's rules on access and on loops need not be kept."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from lightrt import _native
from lightrt.runtime.dispatch.kernel import Kernel
from lightrt.runtime.gradients.derived import DEFAULT_BUDGET, checked_budget
from lightrt.runtime.gradients.recorder import Recorder
from lightrt.runtime.interop.torch_access import is_tensor
from lightrt.taichi.derivatives import ADJOINT, TANGENT, linked
from lightrt.taichi.fields import Field

__all__ = ["FwdMode", "Tape", "clear_all_gradients", "grad_for", "grad_replaced", "no_grad"]


def clear_all_gradients() -> None:
    """Of every field. Those of ndarrays are left, as in Taichi."""
    _clear(ADJOINT)


def _clear(slot: str) -> None:
    for each in linked[slot]:
        with contextlib.suppress(RuntimeError):  # its tree has been destroyed
            each._array.fill(0)


def _derivative_of(field: Any, slot: str, role: str) -> Any:
    derivative = getattr(field, slot, None) if isinstance(field, Field) else None
    if derivative is None:
        option = "needs_grad" if slot == ADJOINT else "needs_dual"
        raise RuntimeError(f"{role} must be a field or an ndarray that was made with {option}=True, but is {field!r}")
    return derivative


class Tape(Recorder):
    """Records the kernels that are launched inside `with`, and on leaving adds the gradient of `loss` to each `.grad`.

    `validation` and `grad_check` look for faults that come of breaking Taichi's rules. There are none here to find.
    """

    _kind = "ti.ad.Tape"

    def __init__(
        self,
        loss: Any = None,
        clear_gradients: bool = True,
        validation: bool = False,
        grad_check: Sequence[Any] | None = None,
        *,
        memory_budget: int = DEFAULT_BUDGET,
    ) -> None:
        super().__init__(checked_budget(memory_budget))
        self.loss, self.clear_gradients = loss, clear_gradients
        self.entered = self.gradient_evaluated = False

    def __enter__(self) -> Self:
        if self.entered:
            raise RuntimeError("a tape can be entered only once")
        if is_tensor(self.loss):
            if self.loss.numel() != 1 or not self.loss.requires_grad:
                raise RuntimeError("a tensor that is the loss must hold one number, and have requires_grad=True")
            self.loss.detach().zero_()
        elif self.loss is not None:
            _derivative_of(self.loss, ADJOINT, "the loss")
            if self.loss._array.size != 1:
                raise RuntimeError(f"the loss must be one number, but is {self.loss!r}")
            if self.clear_gradients and not self.loss._is_ndarray:
                clear_all_gradients()
            self.loss._array.fill(0)
        self.entered = True
        return super().__enter__()

    def __exit__(self, kind: object = None, *_: object) -> None:
        super().__exit__()
        if kind is None and self.loss is not None:
            self.grad()

    def grad(self) -> None:
        """With no `loss`, it starts from whatever each `.grad` holds."""
        if not self.entered or self.gradient_evaluated:
            raise RuntimeError("a tape's gradients can be evaluated once, after it has been entered")
        self._require_whole()
        self.gradient_evaluated = True
        if is_tensor(self.loss):
            self.loss.grad = self.loss.detach().clone().fill_(1) if self.loss.grad is None else self.loss.grad.fill_(1)
        elif self.loss is not None:
            self.loss._adjoint.from_numpy(np.ones(self.loss._array.shape))
        end = self._count
        with self._paused():
            for position, step in reversed(self._steps):
                self._reverse(position, end)
                step(self)
                end = position
            self._reverse(0, end)


class FwdMode(Recorder):
    """Inside `with`, each launch carries the derivative by `param`, along `seed`, into the `.dual` of its fields."""

    _kind = "dual"

    def __init__(
        self, loss: Any, param: Any, seed: Sequence[float] | None = None, clear_gradients: bool = True
    ) -> None:
        super().__init__(0)
        self.loss, self.param, self.seed, self.clear_gradients = loss, param, seed, clear_gradients

    def __enter__(self) -> Self:
        for each in self.loss if isinstance(self.loss, list) else [self.loss]:
            _derivative_of(each, TANGENT, "the loss")
        dual = _derivative_of(self.param, TANGENT, "the parameter")
        seed = np.asarray([1.0] if self.seed is None or not len(self.seed) else self.seed)
        if seed.size != dual._array.size:
            raise RuntimeError(f"the parameter has {dual._array.size} numbers, so `seed` must have as many")
        if self.clear_gradients:
            _clear(TANGENT)
        dual.from_numpy(seed.reshape(dual._array.shape))
        return super().__enter__()

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        self.param._tangent.fill(0)


def grad_replaced(func: Callable[..., Any]) -> Any:
    """A tape does not look inside the function. In reverse it calls the one that `grad_for` names, as it was called."""

    @functools.wraps(func, updated=())
    def replaced(*args: Any, **keywords: Any) -> Any:
        tape = _native.current_tape()
        if not isinstance(tape, Tape) or tape._is_paused:
            return func(*args, **keywords)
        adjoint = vars(replaced)["grad"]
        if adjoint is None:
            raise RuntimeError(f"{func.__qualname__} has no gradient; give it one with @ti.ad.grad_for")
        tape._steps.append((tape._count, lambda _: adjoint(*args, **keywords)))
        with tape._paused():
            return func(*args, **keywords)

    vars(replaced)["grad"] = None
    return replaced


def grad_for(primal: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    if isinstance(primal, Kernel) or getattr(primal, "grad", ...) is not None:
        raise RuntimeError(f"{primal!r} must be decorated with @ti.ad.grad_replaced, and have no gradient yet")

    def register(func: Callable[..., Any]) -> Callable[..., Any]:
        primal.grad = func
        return func

    return register


def no_grad(func: Callable[..., Any]) -> Any:
    """A tape leaves the function out."""
    replaced = grad_replaced(func)
    replaced.grad = lambda *args, **keywords: None
    return replaced
